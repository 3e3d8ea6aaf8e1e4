{{/* These two are empty for no. */}}
{{- define "holdfast.hasDatabase" -}}
{{- if or .Values.database.existingSecret .Values.config.database }}yes{{ end -}}
{{- end }}

{{- define "holdfast.isScaled" -}}
{{- $most := .Values.autoscaling.enabled | ternary .Values.autoscaling.maxReplicas .Values.replicaCount -}}
{{- if gt (int $most) 1 }}yes{{ end -}}
{{- end }}

{{- define "holdfast.check" -}}
{{- $config := .Values.config -}}
{{- if not $config.catalogs -}}
  {{- fail "config.catalogs needs at least one catalog, such as [{name: lake, url: http://catalog:8181}]." -}}
{{- end -}}
{{- if and (include "holdfast.isScaled" .) (not (and (include "holdfast.hasDatabase" .) (or .Values.redis.existingSecret $config.redis))) -}}
  {{- fail "Several replicas need Postgres and Redis. Set database.existingSecret and redis.existingSecret, or run one replica." -}}
{{- end -}}
{{- range $store := list "database" "redis" -}}
  {{- if and (get $.Values $store).existingSecret (get $config $store) -}}
    {{- fail (printf "Set %s.existingSecret or config.%s, not both." $store $store) -}}
  {{- end -}}
{{- end -}}
{{- if or $config.metrics $config.dataDir (omit ($config.listen | default dict) "host" "trustedProxies") -}}
  {{- fail "The chart sets config.metrics, config.dataDir, config.listen.port and config.listen.tls. Use the values metrics, persistence, service and tls." -}}
{{- end -}}
{{- if and .Values.networkPolicy.catalogs (not .Values.networkPolicy.enabled) -}}
  {{- fail "networkPolicy.catalogs closes nothing unless networkPolicy.enabled is true. Set that, or empty the list." -}}
{{- end -}}
{{- if and .Values.policies.files .Values.policies.existingConfigMap -}}
  {{- fail "Set policies.files or policies.existingConfigMap, not both." -}}
{{- end -}}
{{- include "holdfast.checkFiltered" . -}}
{{- end }}

{{- define "holdfast.config" -}}
{{- $config := deepCopy .Values.config -}}
{{- $listen := merge (dict "port" 8282) ($config.listen | default dict) -}}
{{- if .Values.tls.existingSecret -}}
  {{- $_ := set $listen "tls" (dict "cert" "/etc/holdfast-tls/tls.crt" "key" "/etc/holdfast-tls/tls.key") -}}
{{- end -}}
{{- $_ := set $config "listen" $listen -}}
{{- $_ := set $config "metrics" (dict "port" (int .Values.metrics.port)) -}}
{{- $_ := set $config "dataDir" "/data/holdfast" -}}
{{- $cache := include "holdfast.filteredCache" . -}}
{{- if eq $cache "folder" }}{{ $_ := set $config.filteredReads "cache" "/filtered/cache" }}{{ end -}}
{{- /* A bucket's scratch files go under dataDir, where a replica with a database keeps nothing else. */ -}}
{{- if and $cache (include "holdfast.hasDatabase" .) }}{{ $_ := set $config "dataDir" "/filtered" }}{{ end -}}
{{- if .Values.database.existingSecret }}{{ $_ := set $config "database" "${HOLDFAST_DATABASE_URL}" }}{{ end -}}
{{- if .Values.redis.existingSecret }}{{ $_ := set $config "redis" "${HOLDFAST_REDIS_URL}" }}{{ end -}}
{{- /* A variable's value is not known here, so such settings stay as they were written. */ -}}
{{- if and $config.database $config.redis (not (contains "${" (toJson $config.replicas))) }}{{ $_ := set $config "replicas" (include "holdfast.replicas" . | fromYaml) }}{{ end -}}
{{- toYaml $config -}}
{{- end }}

{{/* With Redis as a second witness, a short lease does not cut reads short when Postgres is away. */}}
{{- define "holdfast.replicas" -}}
{{- $replicas := deepCopy (.Values.config.replicas | default dict) -}}
{{- if and (not (hasKey $replicas "outage")) (lt (include "holdfast.seconds" ($replicas.lease | default "10s") | int) 600) -}}
  {{- $_ := set $replicas "outage" "10m" -}}
{{- end -}}
{{- if and (not $replicas.lease) (include "holdfast.seconds" ($replicas.outage | default 0) | int) -}}
  {{- $_ := set $replicas "lease" "10s" -}}
{{- end -}}
{{- toYaml $replicas -}}
{{- end }}

{{/* A duration of the configuration, in whole seconds. */}}
{{- define "holdfast.seconds" -}}
{{- $text := toString . | replace " " "" -}}
{{- if not (regexMatch "^(0|[0-9]+(\\.[0-9]+)?(ms|s|m|h|d))$" $text) -}}
  {{- fail (printf "The chart works out timeouts from %q, so it must be a duration such as 90s." $text) -}}
{{- end -}}
{{- $unit := get (dict "" 1 "ms" 0.001 "s" 1 "m" 60 "h" 3600 "d" 86400) (regexFind "[a-z]+$" $text) -}}
{{- mulf (regexFind "^[0-9.]+" $text) $unit | ceil | int -}}
{{- end }}

{{/* The longest that a request may rightly be silent: a held poll, a filtered scan (FIRST_ANSWER_MS), or a hold
that waits at every step.
A replica that is cut off costs its lease and then its ticket's last extension. The default lease comes without a ticket. */}}
{{- define "holdfast.requestTimeout" -}}
{{- $config := .Values.config -}}
{{- $catalog := 0 -}}
{{- range $config.catalogs }}{{ $catalog = max $catalog (include "holdfast.seconds" (dig "timeout" "60s" .)) }}{{ end -}}
{{- $longest := add $catalog
      (include "holdfast.seconds" (dig "holds" "queue" "5s" $config))
      (include "holdfast.seconds" (dig "holds" "deadline" "90s" $config))
      (mul 2 (include "holdfast.seconds" (dig "replicas" "lease" "15s" $config))) -}}
{{- range $config.engines }}{{ $longest = max $longest (include "holdfast.seconds" (dig "pollHold" "20s" .)) }}{{ end -}}
{{- if include "holdfast.filteredCache" . }}{{ $longest = max $longest 600 }}{{ end -}}
{{- add $longest 15 -}}
{{- end }}

{{- define "holdfast.terminationGrace" -}}
{{- add 10
      (include "holdfast.seconds" (dig "shutdown" "delay" "0s" .Values.config))
      (include "holdfast.seconds" (dig "shutdown" "grace" "20s" .Values.config)) -}}
{{- end }}
