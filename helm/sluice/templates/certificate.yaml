{{- if .Values.tls.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "sluice.metadata" (list . "") | nindent 2 }}
spec:
  secretName: {{ include "sluice.tlsSecret" . }}
  issuerRef: {{ toJson .Values.tls.issuerRef }}
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  dnsNames:
    {{- range .Values.tls.dnsNames }}
    - {{ quote . }}
    {{- else }}
    {{- range include "sluice.pools" . | fromYaml }}
    {{- if .serves }}
    {{- $name := printf "%s%s.%s" (include "sluice.name" $) .suffix $.Release.Namespace }}
    - {{ $name }}
    - {{ $name }}.svc
    - {{ $name }}.svc.cluster.local
    {{- end }}
    {{- end }}
    {{- end }}
{{- end }}
