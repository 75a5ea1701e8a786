{{- if .Values.httpRoute.enabled }}
{{- $name := include "sluice.name" . }}
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {{- include "sluice.metadata" (list . "") | nindent 2 }}
spec:
  parentRefs: {{ toJson .Values.httpRoute.parentRefs }}
  hostnames: {{ toJson .Values.httpRoute.hostnames }}
  # No timeouts and no retries: Sluice keeps each call's deadlines, and a retry from outside would be billed twice.
  rules:
    {{- if .Values.batch.enabled }}
    - matches: [{headers: [{name: x-gateway-priority, value: batch}]}]
      backendRefs: [{name: {{ $name }}-batch, port: {{ .Values.service.port }}}]
      timeouts: {request: 0s}
    {{- end }}
    - backendRefs: [{name: {{ $name }}, port: {{ .Values.service.port }}}]
      timeouts: {request: 0s}
{{- if .Values.httpRoute.envoyGateway }}
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: BackendTrafficPolicy
metadata: {{- include "sluice.metadata" (list . "") | nindent 2 }}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: HTTPRoute, name: {{ $name }}}]
  # The defaults stop at 1,024 streams.
  circuitBreaker: {maxConnections: 1000000, maxPendingRequests: 1000000, maxParallelRequests: 1000000}
  connection: {bufferLimit: 1Mi}
{{- end }}
{{- end }}
