{{/* The settings file. */}}
{{- define "why-pending.settings" -}}
{{- toYaml (merge (dict "channel" .Values.slack.channel "namespaces" .Values.namespaces) .Values.settings) -}}
{{- end }}

{{/*
Fails on a name that the bot would refuse to start with, and goes on into routes and clusters.
It takes the `values`, their `place` for the message, and `known`, which is all of setting-names.yaml, with the `level` to use.
*/}}
{{- define "why-pending.checkNames" -}}
{{- $names := get .known .level -}}
{{- range $key, $value := .values -}}
  {{- $name := regexReplaceAll "([a-z])([A-Z])" (trim $key) "${1}_${2}" | replace "-" "_" | lower | trimPrefix "why_pending_" -}}
  {{- if not (has $name $names) -}}
    {{- $near := list -}}
    {{- range $names -}}
      {{- if or (hasPrefix (trunc 3 $name) .) (hasSuffix (trunc -7 $name) .) }}{{ $near = append $near . }}{{ end -}}
    {{- end -}}
    {{- $hint := ternary "see docs/settings.md" (printf "did you mean %s?" (join " or " $near)) (empty $near) -}}
    {{- fail (printf "%s.%s is not a setting; %s" $.place $key $hint) -}}
  {{- end -}}
  {{- if and (hasKey $.known $name) (eq $.level "settings") (kindIs "slice" $value) -}}
    {{- range $index, $item := $value -}}
      {{- if kindIs "map" $item -}}
        {{- $place := printf "%s.%s[%d]" $.place $key $index -}}
        {{- include "why-pending.checkNames" (dict "values" $item "place" $place "known" $.known "level" $name) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end }}
