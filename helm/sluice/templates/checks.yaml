{{- /* What a schema cannot compare. Each would otherwise fail later, in the cluster, and less clearly. */ -}}
{{- $name := include "sluice.name" . }}
{{- if not (regexMatch "^[a-z][a-z0-9-]*$" $name) }}
{{- fail (printf "%s cannot name a Service. Start the release's name with a letter, and leave out dots." $name) }}
{{- end }}

{{- range $component, $pool := include "sluice.pools" . | fromYaml }}
{{- with $pool.autoscaling }}
{{- if and .enabled (gt (int .minReplicas) (int .maxReplicas)) }}
{{- fail (printf "%s.autoscaling: minReplicas (%v) is above maxReplicas (%v)." $component .minReplicas .maxReplicas) }}
{{- end }}
{{- end }}
{{- end }}

{{- $ports := dict }}
{{- $used := concat (list "clients" "admin") (.Values.attach.enabled | ternary (list "attach") list) (empty .Values.egress.caSecret | ternary list (list "egress" "egressProxy")) }}
{{- range $used }}
{{- $_ := set $ports (print "ports." .) (get $.Values.ports .) }}
{{- end }}
{{- range $workload, $settings := .Values.egress.workloads }}
{{- with $settings.port }}
{{- $_ := set $ports (printf "egress.workloads.%s.port" $workload) . }}
{{- $service := printf "%s-egress-%s" $name $workload }}
{{- if gt (len $service) 63 }}
{{- fail (printf "egress.workloads.%s: its Service, %s, would have a name of over 63 characters." $workload $service) }}
{{- end }}
{{- end }}
{{- end }}
{{- $owners := dict }}
{{- range $setting, $port := $ports }}
{{- with get $owners (toString $port) }}
{{- fail (printf "%s and %s are both %v." . $setting $port) }}
{{- end }}
{{- $_ := set $owners (toString $port) $setting }}
{{- end }}

{{- if and .Values.monitoring.serviceMonitor (.Values.config.metrics).needsToken (not .Values.monitoring.tokenSecret) }}
{{- fail "With config.metrics.needsToken, every scrape would be refused. Set monitoring.tokenSecret." }}
{{- end }}
