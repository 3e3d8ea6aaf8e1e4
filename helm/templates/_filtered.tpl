{{/* "folder" or "bucket", and empty if filtered reads are off. `filteredReads: {}` turns them on. */}}
{{- define "holdfast.filteredCache" -}}
{{- if kindIs "map" .Values.config.filteredReads -}}
  {{- hasPrefix "s3://" (toString .Values.config.filteredReads.cache) | ternary "bucket" "folder" -}}
{{- end -}}
{{- end }}

{{- define "holdfast.checkFiltered" -}}
{{- $settings := .Values.config.filteredReads -}}
{{- if eq (include "holdfast.filteredCache" .) "folder" -}}
  {{- if $settings.cache -}}
    {{- fail "config.filteredReads.cache must start with s3://. For a folder, leave it out: the chart mounts filteredVolume." -}}
  {{- end -}}
  {{- if include "holdfast.isScaled" . -}}
    {{- fail "Several replicas must share the cache of filtered reads. Set config.filteredReads.cache to s3://BUCKET/PREFIX, or run one replica." -}}
  {{- end -}}
{{- else if .Values.filteredVolume.existingClaim -}}
  {{- fail "filteredVolume.existingClaim is only for config.filteredReads with a folder as its cache." -}}
{{- end -}}
{{- if kindIs "map" $settings -}}
  {{- if and (or .Values.ingress.enabled .Values.httpRoute.enabled) (not .Values.config.publicUrl) -}}
    {{- fail "Set config.publicUrl: behind an ingress or a route, clients fetch filtered files from it." -}}
  {{- end -}}
  {{- /* A pod that passes its limit is killed whole, and takes the catalog's traffic with it. */ -}}
  {{- $limit := include "holdfast.bytes" (dig "limits" "memory" "" .Values.resources) | int64 -}}
  {{- $workers := mul ($settings.workers | default 2) (include "holdfast.bytes" ($settings.workerMemory | default "1GB")) -}}
  {{- $needed := add $workers 1073741824 -}}
  {{- if and $limit $workers (lt $limit $needed) -}}
    {{- fail (printf "resources.limits.memory must be at least %dMi: 1Gi for Holdfast, and workerMemory for each of config.filteredReads.workers." (divf $needed 1048576 | ceil | int64)) -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{/* A size of the configuration or of Kubernetes. It is 0 for anything else, such as a variable. */}}
{{- define "holdfast.bytes" -}}
{{- $text := toString . | lower | replace " " "" | trimSuffix "b" -}}
{{- $units := dict "" 1 "k" 1e3 "m" 1e6 "g" 1e9 "t" 1e12 "ki" 1024 "mi" 1048576 "gi" 1073741824 "ti" 1099511627776 -}}
{{- mulf (regexFind "^[0-9.e+]+" $text) (get $units (regexFind "[a-z]*$" $text)) | int64 -}}
{{- end }}
