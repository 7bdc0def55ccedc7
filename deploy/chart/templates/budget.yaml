{{- if and (not (.Values.member).enabled) (gt (int .Values.replicas) 1) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "why-pending.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  {{- if semverCompare ">=1.27.0-0" .Capabilities.KubeVersion.Version }}
  unhealthyPodEvictionPolicy: AlwaysAllow # so that a broken bot never holds up a drain
  {{- end }}
  selector:
    matchLabels:
      {{- include "why-pending.selector" . | nindent 6 }}
{{- end }}
