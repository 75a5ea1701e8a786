apiVersion: v1
kind: ServiceAccount
metadata: {{- include "sluice.metadata" (list . "") | nindent 2 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
automountServiceAccountToken: false
