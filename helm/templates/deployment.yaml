{{- $isEmbedded := not (include "holdfast.hasDatabase" .) -}}
{{- $cache := include "holdfast.filteredCache" . -}}
{{- $hasFilteredVolume := or (eq $cache "folder") (and $cache (not $isEmbedded)) -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "holdfast.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicaCount }}
  {{- end }}
  strategy:
    {{- if or $isEmbedded .Values.filteredVolume.existingClaim }}
    {{- /* Only one process may open the embedded store, or a cache folder. */}}
    type: Recreate
    {{- else }}
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- end }}
  selector:
    matchLabels:
      {{- include "holdfast.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "holdfast.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/config" (include "holdfast.config" . | sha256sum)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- include "holdfast.pod" . | nindent 6 }}
      terminationGracePeriodSeconds: {{ include "holdfast.terminationGrace" . }}
      {{- with .Values.affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "holdfast.selector" . | nindent 14 }}
        {{- end }}
      containers:
        - name: holdfast
          {{- include "holdfast.container" . | nindent 10 }}
          args: [serve, --config, /etc/holdfast/holdfast.yaml]
          ports:
            - {name: http, containerPort: 8282}
            - {name: metrics, containerPort: {{ .Values.metrics.port }}}
          env:
            {{- range $store := list "database" "redis" }}
            {{- $secret := get $.Values $store }}
            {{- if $secret.existingSecret }}
            - name: HOLDFAST_{{ upper $store }}_URL
              valueFrom:
                secretKeyRef: {name: {{ quote $secret.existingSecret }}, key: {{ quote $secret.key }}}
            {{- end }}
            {{- end }}
            {{- include "holdfast.trustEnv" . | nindent 12 }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- with .Values.existingSecrets }}
          envFrom:
            {{- range . }}
            - secretRef: {name: {{ quote . }}}
            {{- end }}
          {{- end }}
          {{- /* On the metrics port, which has no TLS and its own limit on connections. */}}
          {{- range $probe, $path := dict "startupProbe" "/healthz" "readinessProbe" "/readyz" "livenessProbe" "/healthz" }}
          {{ $probe }}:
            {{- merge (dict) (get $.Values $probe | default dict) (dict "httpGet" (dict "path" $path "port" "metrics")) | toYaml | nindent 12 }}
          {{- end }}
          volumeMounts:
            - {name: config, mountPath: /etc/holdfast, readOnly: true}
            {{- if $isEmbedded }}
            - {name: data, mountPath: /data}
            {{- end }}
            {{- if $hasFilteredVolume }}
            - {name: filtered, mountPath: /filtered}
            {{- end }}
            {{- if .Values.tls.existingSecret }}
            - {name: tls, mountPath: /etc/holdfast-tls, readOnly: true}
            {{- end }}
            {{- include "holdfast.trustMount" . | nindent 12 }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "holdfast.fullname" . }}}
        {{- if $isEmbedded }}
        - name: data
          {{- if .Values.persistence.enabled }}
          persistentVolumeClaim:
            claimName: {{ .Values.persistence.existingClaim | default (include "holdfast.fullname" .) | quote }}
          {{- else }}
          emptyDir: {}
          {{- end }}
        {{- end }}
        {{- if $hasFilteredVolume }}
        - name: filtered
          {{- with .Values.filteredVolume.existingClaim }}
          persistentVolumeClaim: {claimName: {{ quote . }}}
          {{- else }}
          emptyDir: {}
          {{- end }}
        {{- end }}
        {{- with .Values.tls.existingSecret }}
        - name: tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- include "holdfast.trustVolume" . | nindent 8 }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
