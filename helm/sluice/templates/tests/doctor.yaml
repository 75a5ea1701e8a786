apiVersion: v1
kind: Pod
metadata: {{- include "sluice.metadata" (list . "-doctor") | nindent 2 }}
    {{- if .Values.istio.sidecar }}
    sidecar.istio.io/inject: "true"
    {{- end }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
    sidecar.istio.io/nativeSidecar: "true"
spec:
  {{- include "sluice.podBasics" . | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: doctor
      image: {{ include "sluice.image" (list . .Values.image) | quote }}
      command:
        - sluice
        - doctor
        - {{ .Values.tests.url | default (include "sluice.url" .) | quote }}
        {{- if include "sluice.adminComponent" . }}
        - --admin-url=http://{{ include "sluice.name" . }}-admin.{{ .Release.Namespace }}.svc:{{ .Values.ports.admin }}
        {{- end }}
        {{- with .Values.tests.model }}
        - {{ printf "--model=%s" . | quote }}
        {{- end }}
      {{- include "sluice.containerBasics" . | nindent 6 }}
      {{- include "sluice.envFrom" . | nindent 6 }}
      resources:
        requests: {cpu: 50m, memory: 128Mi}
        limits: {memory: 256Mi}
  {{- with include "sluice.tlsSecret" . }}
      env: [{name: NODE_EXTRA_CA_CERTS, value: /etc/sluice/tls/ca.crt}]
      volumeMounts: [{name: authority, mountPath: /etc/sluice/tls, readOnly: true}]
  volumes:
    - name: authority
      secret: {secretName: {{ quote . }}, optional: true, items: [{key: ca.crt, path: ca.crt}]}
  {{- end }}
