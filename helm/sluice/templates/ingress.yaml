{{- define "sluice.nginxAnnotations" -}}
nginx.ingress.kubernetes.io/backend-protocol: {{ include "sluice.scheme" . | upper }}
nginx.ingress.kubernetes.io/proxy-buffering: "off"
nginx.ingress.kubernetes.io/proxy-request-buffering: "off"
nginx.ingress.kubernetes.io/proxy-http-version: "1.1"
nginx.ingress.kubernetes.io/proxy-read-timeout: "3600"
nginx.ingress.kubernetes.io/proxy-send-timeout: "3600"
# Sluice has its own limit, and refuses in the client's dialect.
nginx.ingress.kubernetes.io/proxy-body-size: "0"
{{- end }}
{{- with .Values.ingress }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "sluice.metadata" (list $ "") | nindent 2 }}
  annotations: {{- mergeOverwrite (include "sluice.nginxAnnotations" $ | fromYaml) (.annotations | default dict) | toYaml | nindent 4 }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecretName }}
  tls: [{hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecretName }}}]
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ include "sluice.name" $ }}, port: {number: {{ $.Values.service.port }}}}
{{- end }}
{{- end }}
