{{/*
Keeps replicas apart, by preference alone, so that the bot still runs on the last node.
The scheduler skips all of the constraints on a node that has no zone, which is why there is an anti-affinity too.
*/}}
{{- define "why-pending.spread" -}}
{{- $selector := dict "matchLabels" (include "why-pending.selector" . | fromYaml) -}}
{{- $ownNode := dict "weight" 100 "podAffinityTerm" (dict "topologyKey" "kubernetes.io/hostname" "labelSelector" $selector) -}}
{{- $affinity := dict "podAntiAffinity" (dict "preferredDuringSchedulingIgnoredDuringExecution" (list $ownNode)) -}}
{{- range $kind, $rules := .Values.affinity -}}
{{- $_ := set $affinity $kind $rules -}}
{{- end -}}
affinity: {{ toJson $affinity }}
topologySpreadConstraints:
  {{- range .Values.topologySpreadConstraints }}
  - {{ set (deepCopy .) "labelSelector" (.labelSelector | default $selector) | toJson }}
  {{- else }}
  {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
  - topologyKey: {{ . }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector: {{ toJson $selector }}
    matchLabelKeys: [pod-template-hash] # a rollout's old pods do not count
  {{- end }}
  {{- end }}
{{- end }}
