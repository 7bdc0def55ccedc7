{{/* The settings file. */}}
{{- define "why-pending.settings" -}}
{{- toYaml (merge (dict "channel" .Values.slack.channel "namespaces" .Values.namespaces) (.Values.settings | default dict)) -}}
{{- end }}

{{/* `stuck_after` may also be spelt `stuckAfter`, `stuck-after` or as its variable. */}}
{{- define "why-pending.settingName" -}}
{{- regexReplaceAll "([a-z])([A-Z])" (trim .) "${1}_${2}" | replace "-" "_" | lower | trimPrefix "why_pending_" -}}
{{- end }}

{{/*
The checks below fail on what the bot would refuse to start with. Each takes a `value`, its `place` for the message, and
`known`, which is all of known-settings.yaml. `of` says which of the names there apply.
*/}}
{{- define "why-pending.checkSettings" -}}
{{- range $key, $value := .value -}}
  {{- $name := include "why-pending.settingName" $key -}}
  {{- $place := printf "%s.%s" $.place $key -}}
  {{- include "why-pending.checkName" (dict "value" $name "place" $place "known" $.known "of" $.of) -}}
  {{- $setting := dict "value" $value "place" $place "known" $.known "of" $name -}}
  {{- if or (kindIs "invalid" $value) (has $value (list "" "null" "~")) -}}
    {{- /* It takes its default. */ -}}
  {{- else if and (hasKey $.known.lists $name) (eq $.of "settings") -}}
    {{- include "why-pending.checkList" $setting -}}
  {{- else if and (hasKey $.known.names $name) (kindIs "map" $value) -}}
    {{- include "why-pending.checkKeys" $setting -}}
  {{- else -}}
    {{- include "why-pending.checkForm" $setting -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{- define "why-pending.checkName" -}}
{{- $names := get .known.names .of -}}
{{- if not (has .value $names) -}}
  {{- $near := list -}}
  {{- range $names -}}
    {{- if or (hasPrefix (trunc 3 $.value) .) (hasSuffix (trunc -7 $.value) .) }}{{ $near = append $near . }}{{ end -}}
  {{- end -}}
  {{- $hint := ternary "see docs/settings.md" (printf "did you mean %s?" (join " or " $near)) (empty $near) -}}
  {{- fail (printf "%s is not a setting; %s" .place $hint) -}}
{{- end -}}
{{- end }}

{{- define "why-pending.checkList" -}}
{{- $needed := get .known.lists .of -}}
{{- if not (kindIs "slice" .value) -}}
  {{- fail (printf "%s must be a list, as in `- %s: …`" .place $needed) -}}
{{- end -}}
{{- range $index, $item := .value -}}
  {{- $place := printf "%s[%d]" $.place $index -}}
  {{- $given := list -}}
  {{- if kindIs "map" $item -}}
    {{- include "why-pending.checkSettings" (dict "value" $item "place" $place "known" $.known "of" $.of) -}}
    {{- range $key, $value := $item -}}
      {{- if $value }}{{ $given = append $given (include "why-pending.settingName" $key) }}{{ end -}}
    {{- end -}}
  {{- end -}}
  {{- if not (has $needed $given) -}}
    {{- fail (printf "%s needs a %s; YAML reads #name as a comment, unless it is quoted" $place $needed) -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{/* In `labels`, a key is a label's name unless what it holds has keys of its own. */}}
{{- define "why-pending.checkKeys" -}}
{{- range $key, $value := .value -}}
  {{- if or (ne $.of "labels") (contains "{" (toJson $value)) -}}
    {{- include "why-pending.checkName" (dict "value" $key "place" (printf "%s.%s" $.place $key) "known" $.known "of" $.of) -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{- define "why-pending.checkForm" -}}
{{- range .known.forms -}}
  {{- if and (has $.of .of) (not (regexMatch (printf "(?i)^(%s)$" .pattern) (toString $.value | trim))) -}}
    {{- fail (printf "%s cannot be %s; write it like %s" $.place (toJson $.value) .like) -}}
  {{- end -}}
{{- end -}}
{{- end }}
