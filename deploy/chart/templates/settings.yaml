{{- if not (.Values.member).enabled }}
{{- $fromTheChart := dict "channel" .Values.slack.channel "namespaces" .Values.namespaces "listen" "*:8080" }}
{{- range $key, $value := .Values.settings }}
{{- if regexMatch "(?i)(database.?url|token|secret)$" $key }}
{{- fail (printf "settings.%s would stand in a ConfigMap: use slack.existingSecret, database.existingSecret or prometheus.existingSecret" $key) }}
{{- end }}
{{- $own := get $fromTheChart (include "why-pending.settingName" $key) }}
{{- if and $own $value (ne (toJson $own) (toJson $value)) }}
{{- fail (printf "settings.%s would be ignored, since the chart sets it to %s: remove it" $key (toJson $own)) }}
{{- end }}
{{- end }}
{{- if regexMatch "(?i)prometheus.?url\":\"https?://[^/\"]*@" (toJson .Values.settings) }}
{{- fail "the password in prometheus_url would stand in a ConfigMap: set WHY_PENDING_PROMETHEUS_URL from a Secret, in extraEnv" }}
{{- end }}
{{- $known := .Files.Get "known-settings.yaml" | fromYaml }}
{{- include "why-pending.checkSettings" (dict "value" .Values.settings "place" "settings" "known" $known "of" "settings") }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "why-pending.metadata" . | nindent 2 }}
data:
  settings.yaml: |
    {{- include "why-pending.settings" . | nindent 4 }}
{{- end }}
