{{- if not (.Values.member).enabled }}
{{- range keys .Values.settings }}
{{- if regexMatch "(?i)(database.?url|token|secret)$" . }}
{{- fail (printf "settings.%s would stand in a ConfigMap: use slack.existingSecret, database.existingSecret or prometheus.existingSecret" .) }}
{{- end }}
{{- end }}
{{- if regexMatch "(?i)prometheus.?url\":\"https?://[^/\"]*@" (toJson .Values.settings) }}
{{- fail "the password in prometheus_url would stand in a ConfigMap: set WHY_PENDING_PROMETHEUS_URL from a Secret, in extraEnv" }}
{{- end }}
{{- $known := .Files.Get "setting-names.yaml" | fromYaml }}
{{- include "why-pending.checkNames" (dict "values" .Values.settings "place" "settings" "known" $known "level" "settings") }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "why-pending.metadata" . | nindent 2 }}
data:
  settings.yaml: |
    {{- include "why-pending.settings" . | nindent 4 }}
{{- end }}
