{{/* What every pod has, the test's too. */}}
{{- define "sluice.podBasics" -}}
serviceAccountName: {{ include "sluice.name" . }}
automountServiceAccountToken: {{ .Values.serviceAccount.mountToken }}
# A Service named sluice would otherwise fill the environment with SLUICE_ variables.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
  {{- with .Values.pod.uid }}
  runAsUser: {{ int . }}
  runAsGroup: {{ int . }}
  fsGroup: {{ int . }}
  fsGroupChangePolicy: OnRootMismatch
  {{- end }}
{{- range $key, $value := merge (pick .Values.pod "nodeSelector" "tolerations" "affinity" "priorityClassName") (pick .Values "imagePullSecrets") }}
{{- if $value }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "sluice.containerBasics" -}}
imagePullPolicy: {{ .Values.imagePullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end -}}

{{- define "sluice.envFrom" -}}
envFrom:
  - secretRef: {name: {{ include "sluice.name" . }}}
  {{- range .Values.secrets.env }}
  - secretRef: {name: {{ quote . }}}
  {{- end }}
{{- end -}}

{{/* Both containers have these, at the same paths. */}}
{{- define "sluice.sharedMounts" -}}
- {name: run, mountPath: /run/sluice}
{{- if include "sluice.tlsSecret" . }}
- {name: tls, mountPath: /etc/sluice/tls, readOnly: true}
{{- end }}
{{- end -}}

{{/* The next two take a list: the root, and a pool. */}}
{{- define "sluice.container" -}}
{{- $ := first . -}}
{{- $pool := last . -}}
name: sluice
image: {{ include "sluice.image" (list $ $.Values.image) | quote }}
command: [sluice, serve, --role, {{ quote $pool.roles }}]
{{ include "sluice.containerBasics" $ }}
{{ include "sluice.envFrom" $ }}
env:
  - {name: SLUICE_CONFIG, value: /etc/sluice/config/sluice.yaml}
  - {name: SLUICE_CACHE_DIR, value: /var/lib/sluice/cache}
  {{- range $.Values.env }}
  - {{ toJson . }}
  {{- end }}
ports:
  - {name: admin, containerPort: {{ $.Values.ports.admin }}}
resources: {{ toJson $pool.resources }}
volumeMounts:
  - {name: config, mountPath: /etc/sluice/config, readOnly: true}
  - {name: data, mountPath: /var/lib/sluice}
  - {name: tmp, mountPath: /tmp}
  {{- include "sluice.sharedMounts" $ | nindent 2 }}
  {{- if and $.Values.egress.caSecret (contains "processor" $pool.roles) }}
  - {name: egress-ca, mountPath: /etc/sluice/egress-ca, readOnly: true}
  {{- end }}
  {{- range $index, $name := $.Values.secrets.files }}
  - {name: secret-{{ $index }}, mountPath: /etc/sluice/secrets/{{ $name }}, readOnly: true}
  {{- end }}
# What is stuck cannot drain, so it does not get the pod's long grace period.
livenessProbe:
  httpGet: {path: /healthz, port: admin}
  timeoutSeconds: 5
  failureThreshold: 12
  terminationGracePeriodSeconds: 60
{{- end -}}

{{- define "sluice.envoyContainer" -}}
{{- $ := first . -}}
{{- $probe := dict "port" "clients" "scheme" (include "sluice.scheme" $ | upper) -}}
name: envoy
image: {{ include "sluice.image" (list $ $.Values.envoyImage) | quote }}
# Sluice writes this script. It keeps SIGTERM from Envoy, which would cut every stream, and has Sluice drain it.
command: [sh, /run/sluice/envoy.sh]
{{ include "sluice.containerBasics" $ }}
ports:
  - {name: clients, containerPort: {{ $.Values.ports.clients }}}
  {{- if $.Values.attach.enabled }}
  - {name: attach, containerPort: {{ $.Values.ports.attach }}}
  {{- end }}
resources: {{ toJson (last .).envoyResources }}
volumeMounts: {{- include "sluice.sharedMounts" $ | nindent 2 }}
# The processor answers both, so they test the way that calls take.
readinessProbe:
  httpGet: {{ merge (dict "path" "/readyz") $probe | toJson }}
  periodSeconds: 2
  timeoutSeconds: 5
livenessProbe:
  httpGet: {{ merge (dict "path" "/healthz") $probe | toJson }}
  timeoutSeconds: 5
  failureThreshold: 12
  terminationGracePeriodSeconds: 60
{{- end -}}
