{{- define "why-pending.name" -}}
{{- ternary .Release.Name (printf "%s-why-pending" .Release.Name) (contains "why-pending" .Release.Name) | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{/* For objects outside the release's namespace, which two releases must not share. */}}
{{- define "why-pending.wideName" -}}
{{ include "why-pending.name" . }}.{{ .Release.Namespace }}
{{- end }}

{{- define "why-pending.selector" -}}
app.kubernetes.io/name: why-pending
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "why-pending.metadata" -}}
name: {{ include "why-pending.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "why-pending.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "why-pending.priorityClass" -}}
{{- .Values.priorityClass.name | default (ternary (include "why-pending.wideName" .) "" .Values.priorityClass.create) -}}
{{- end }}
