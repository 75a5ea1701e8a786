{{- define "sluice.monitoringMetadata" -}}
{{- $ := first . -}}
{{- $metadata := include "sluice.metadata" (list $ (index . 1)) | fromYaml -}}
{{- $_ := merge $metadata.labels ($.Values.monitoring.labels | default dict) (last .) -}}
{{- toYaml $metadata -}}
{{- end }}
{{- if .Values.monitoring.serviceMonitor }}
{{- $marker := dict "app.kubernetes.io/component" "metrics" }}
---
apiVersion: v1
kind: Service
metadata: {{- include "sluice.monitoringMetadata" (list . "-metrics" $marker) | nindent 2 }}
spec:
  clusterIP: None
  # A pod that drains still ends calls, for as long as the grace period.
  publishNotReadyAddresses: true
  selector: {{- include "sluice.selector" . | nindent 4 }}
  ports:
    - {name: http-metrics, appProtocol: http, port: {{ .Values.ports.admin }}, targetPort: {{ .Values.ports.admin }}}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "sluice.monitoringMetadata" (list . "" dict) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- merge $marker (include "sluice.selector" . | fromYaml) | toYaml | nindent 6 }}
  jobLabel: app.kubernetes.io/name
  endpoints:
    - port: http-metrics
      path: /metrics
      interval: 15s
      {{- with .Values.monitoring.tokenSecret }}
      authorization: {credentials: {name: {{ quote . }}, key: token}}
      {{- end }}
{{- end }}
{{- if .Values.monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "sluice.monitoringMetadata" (list . "" dict) | nindent 2 }}
spec: {{- .Files.Get "monitoring/alerts.yaml" | required "monitoring/alerts.yaml is missing" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "sluice.monitoringMetadata" (list . "-dashboard" (dict "grafana_dashboard" "1")) | nindent 2 }}
data:
  # Grafana's sidecar puts every chart's dashboards into one folder, by this name.
  sluice.json: {{ .Files.Get "monitoring/dashboard.json" | toJson }}
{{- end }}
