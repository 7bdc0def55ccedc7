{{- define "why-pending.monitoringMetadata" -}}
{{ include "why-pending.metadata" . }}
{{- with .Values.monitoring.labels }}
{{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- define "why-pending.alertLabels" -}}
{{ dict "severity" "warning" "namespace" .Release.Namespace "service" (include "why-pending.name" .) | toJson }}
{{- end }}
{{- if and (.Values.monitoring.incidentAlerts).enabled (not .Values.monitoring.prometheusRule) }}
{{- fail "monitoring.incidentAlerts needs monitoring.prometheusRule" }}
{{- end }}
{{- if and (not (.Values.member).enabled) .Values.monitoring.serviceMonitor }}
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
      honorLabels: true # or the target's `namespace` and `cluster` would displace the bot's
{{- end }}
{{- if and (not (.Values.member).enabled) .Values.monitoring.prometheusRule }}
{{- $ours := printf "namespace=%q, service=%q" .Release.Namespace (include "why-pending.name" .) }}
{{- /* For Prometheus to fill in. The metrics have the label only when the bot is given a list of clusters. */}}
{{- $inCluster := "{{ with $labels.cluster }} in {{ . }}{{ end }}" }}
{{- $about := "{{ with $labels.cluster }} about {{ . }}{{ end }}" }}
{{- $named := "{{ with $labels.cluster }} {{ . }}{{ end }}" }}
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
          # One alert if nothing leads at all. Otherwise one for each cluster that has no leader.
          expr: >-
            absent(why_pending_leader{ {{- $ours -}} } == 1)
            or (max by (cluster) (why_pending_leader{ {{- $ours -}} }) == 0
            and on () why_pending_leader{ {{- $ours -}} } == 1)
          for: 5m
          labels: {{ include "why-pending.alertLabels" . }}
          annotations:
            summary: No replica of why-pending is scanning{{ $named }}, so stuck pods go unreported.
        - alert: WhyPendingScansFailing
          expr: >-
            sum by (cluster) (rate(why_pending_job_failures_total{ {{- $ours }}, task="scan"}[15m]))
            / sum by (cluster) (rate(why_pending_scan_seconds_count{ {{- $ours -}} }[15m])) > 0.5
          for: 5m
          labels: {{ include "why-pending.alertLabels" . }}
          annotations:
            summary: Most scans of why-pending fail{{ $inCluster }}, so stuck pods go unreported.
        - alert: WhyPendingClusterOutOfView
          # The least, because a replica that cannot reach the cluster hands the lease to one that can.
          expr: min by (cluster) (why_pending_view_age_seconds{ {{- $ours -}} }) > 300
          labels: {{ include "why-pending.alertLabels" . }}
          annotations:
            summary: No replica of why-pending can read the cluster{{ $named }}, so stuck pods go unreported.
        - alert: WhyPendingCannotPost
          expr: >-
            max by (cluster) (why_pending_outbox_depth{ {{- $ours -}} }) > 0
            and on () sum(increase(why_pending_slack_errors_total{ {{- $ours -}} }[15m])) > 0
          for: 30m
          labels: {{ include "why-pending.alertLabels" . }}
          annotations:
            summary: why-pending has messages{{ $about }} that Slack does not take.
        - alert: WhyPendingOutboxGrowing
          # `for` is longer than the offset, so that a burst which then drains does not fire.
          expr: >-
            max by (cluster) (why_pending_outbox_depth{ {{- $ours -}} }) > 10
            and max by (cluster) (why_pending_outbox_depth{ {{- $ours -}} })
            >= max by (cluster) (why_pending_outbox_depth{ {{- $ours -}} } offset 10m)
          for: 15m
          labels: {{ include "why-pending.alertLabels" . }}
          annotations:
            summary: Messages{{ $about }} pile up in the outbox of why-pending, so alerts reach Slack late or not at all.
        - alert: WhyPendingSocketDown
          expr: max by (pod) (why_pending_socket_connected{ {{- $ours -}} }) == 0
          for: 5m
          labels: {{ include "why-pending.alertLabels" . }}
          annotations:
            summary: A replica of why-pending has no connection to Slack, so it gets no commands or clicks.
    {{- with .Values.monitoring.incidentAlerts }}
    {{- if .enabled }}
    {{- $service := include "why-pending.name" $ }}
    {{- $impacts := printf "impact=~%q" (join "|" .impacts) }}
    {{- $labels := merge (dict "service" $service "bot_namespace" $.Release.Namespace) (.labels | default dict) }}
    {{- /* A leader that has yet to read the incidents has neither metric. */}}
    {{- $leader := printf "(why_pending_leader{%s} == 1 and on (pod, cluster) why_pending_incidents_left_out{%s})" $ours $ours }}
    - name: why-pending-incidents
      rules:
        - alert: WhyPendingIncident
          # Only the leader is believed. While there is none, nothing is known, so what fires goes on firing.
          # A pod that nothing owns, as from `kubectl run`, wakes nobody.
          expr: >-
            topk by (cluster, namespace, workload) (1, max by (cluster, namespace, workload, cause, impact, actor) (
            label_replace(why_pending_incident{service={{ quote $service }}, {{ $impacts }}, workload!~"Pod/.*"},
            "namespace", "$1", "exported_namespace", "(.+)")
            and on (pod, cluster) {{ $leader }}))
            or (max by (cluster, namespace, workload, impact, actor) (
            ALERTS{alertname="WhyPendingIncident", service={{ quote $service }}, bot_namespace={{ quote $.Release.Namespace }}})
            unless on (cluster) {{ $leader }})
          # The empty label takes the cause out of the alert's identity, so that a new one does not page again.
          labels: {{ merge (dict "cause" "") $labels | toJson }}
          annotations:
            summary: {{ printf "{{ $labels.namespace }}/{{ $labels.workload }} is {{ $labels.impact }}%s{{ with $labels.cause }} ({{ . }}){{ end }}." $inCluster | quote }}
        - alert: WhyPendingIncidentsLeftOut
          expr: >-
            sum by (cluster) (why_pending_incidents_left_out{ {{- $ours }}, {{ $impacts -}} }
            and on (pod, cluster) {{ $leader }}) > 0
          labels: {{ merge (dict "namespace" $.Release.Namespace "actor" "platform") $labels | toJson }}
          annotations:
            summary: {{ printf "So much is stuck%s that {{ $value }} workloads have no alert of their own." $inCluster | quote }}
    {{- end }}
    {{- end }}
{{- end }}
