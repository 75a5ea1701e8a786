{{- if .Values.egress.istioHosts }}
{{- $service := printf "%s-egress-%%s.%s.svc.cluster.local" (include "sluice.name" .) .Release.Namespace }}
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {{- include "sluice.metadata" (list . "-providers") | nindent 2 }}
spec:
  hosts: {{ toJson .Values.egress.istioHosts }}
  location: MESH_EXTERNAL
  resolution: DNS
  ports: [{name: tls, number: 443, protocol: TLS}]
{{- range $host := .Values.egress.istioHosts }}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {{- include "sluice.metadata" (list $ (printf "-%s" $host)) | nindent 2 }}
spec:
  hosts: [{{ quote $host }}]
  tls:
    {{- range $name, $workload := $.Values.egress.workloads }}
    {{- if .port }}
    - match: [{port: 443, sniHosts: [{{ quote $host }}], sourceNamespace: {{ quote .namespace }}, sourceLabels: {{ toJson .labels }}}]
      route: [{destination: {host: {{ printf $service $name }}, port: {number: 443}}}]
    {{- end }}
    {{- end }}
    # Everyone else goes straight there. So does Sluice, or its calls would come back to it.
    - match: [{port: 443, sniHosts: [{{ quote $host }}]}]
      route: [{destination: {host: {{ quote $host }}, port: {number: 443}}}]
{{- end }}
{{- range $name, $workload := .Values.egress.workloads }}
{{- if .port }}
---
# The workload's own TLS ends at Sluice's Envoy, on a port that no sidecar captures.
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {{- include "sluice.metadata" (list $ (printf "-egress-%s" $name)) | nindent 2 }}
spec:
  host: {{ printf $service $name }}
  trafficPolicy: {tls: {mode: DISABLE}}
{{- end }}
{{- end }}
{{- end }}
