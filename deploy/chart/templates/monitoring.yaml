{{- define "why-pending.monitoringMetadata" -}}
{{ include "why-pending.metadata" . }}
{{- with .Values.monitoring.labels }}
{{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- if .Values.monitoring.serviceMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "why-pending.monitoringMetadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "why-pending.selector" . | nindent 6 }}
  endpoints:
    - port: http
{{- end }}
{{- if .Values.monitoring.prometheusRule }}
{{- $ours := printf "namespace=%q, service=%q" .Release.Namespace (include "why-pending.name" .) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "why-pending.monitoringMetadata" . | nindent 2 }}
spec:
  groups:
    - name: why-pending
      rules:
        - alert: WhyPendingDown
          expr: {{ printf "absent(why_pending_leader{%s} == 1) or sum(increase(why_pending_job_failures_total{%s, task=\"scan\"}[3m])) > 0" $ours $ours | quote }}
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: No replica of why-pending is scanning, so stuck pods go unreported.
        - alert: WhyPendingCannotPost
          expr: {{ printf "max(why_pending_outbox_depth{%s}) > 0 and on () sum(increase(why_pending_slack_errors_total{%s}[15m])) > 0" $ours $ours | quote }}
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: why-pending has messages that Slack does not take.
{{- end }}
