{{- $data := dict }}
{{- range $vendor, $key := .Values.apiKeys }}
{{- if $key }}
{{- $_ := set $data (printf "%s_API_KEY" (upper $vendor)) (b64enc $key) }}
{{- end }}
{{- end }}
{{- if .Values.secrets.generate }}
{{- $earlier := (lookup "v1" "Secret" .Release.Namespace (include "sluice.name" .)).data | default dict }}
{{- $_ := set $data "SLUICE_ADMIN_TOKEN" ($earlier.SLUICE_ADMIN_TOKEN | default (randAlphaNum 43 | b64enc)) }}
{{- $_ := set $data "SLUICE_KEY" ($earlier.SLUICE_KEY | default (print "sk-sluice-" (randAlphaNum 43) | b64enc)) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata: {{- include "sluice.metadata" (list . "") | nindent 2 }}
data: {{- toYaml $data | nindent 2 }}
