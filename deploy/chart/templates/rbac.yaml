{{- define "why-pending.namespacedRules" }}
  - apiGroups: [""]
    resources: [pods, events, persistentvolumeclaims, limitranges, resourcequotas, serviceaccounts]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets, daemonsets, controllerrevisions]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [get, list, watch]
  - apiGroups: [autoscaling.k8s.io]
    resources: [verticalpodautoscalers]
    verbs: [get, list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims, resourceclaimtemplates]
    verbs: [get, list, watch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads, localqueues]
    verbs: [get, list, watch]
  - apiGroups: [scheduling.volcano.sh, scheduling.x-k8s.io, scheduling.k8s.io]
    resources: [podgroups]
    verbs: [get, list, watch]
  - apiGroups: [datadoghq.com]
    resources: [extendeddaemonsets]
    verbs: [get, list, watch]
  - apiGroups: [metrics.k8s.io]
    resources: [pods]
    verbs: [get, list]
{{- end }}
{{- define "why-pending.subjects" }}
  - kind: ServiceAccount
    name: {{ include "why-pending.name" . }}
    namespace: {{ .Release.Namespace | quote }}
  {{- range (.Values.member).subjects }}
  - apiGroup: rbac.authorization.k8s.io
    kind: {{ .kind }}
    name: {{ .name | quote }}
  {{- end }}
{{- end }}
{{- if and (not (.Values.member).enabled) (or (.Values.member).tokenSecret (.Values.member).subjects) }}
{{- fail "member.tokenSecret and member.subjects need member.enabled, which installs the role without the bot" }}
{{- end }}
{{- /* The namespaces that are read in this cluster. "" stands for the whole cluster. */}}
{{- $scopes := .Values.namespaces | default (list "") }}
{{- if and (not (.Values.member).enabled) (.Values.settings).clusters }}
{{- $inherited := $scopes }}
{{- $scopes = list }}
{{- range .Values.settings.clusters }}
{{- if not (or .kubeconfig .context) }}
{{- $own := $inherited }}
{{- if kindIs "slice" .namespaces }}
{{- $own = .namespaces }}
{{- else if .namespaces }}
{{- $own = regexFindAll "[^,\\s]+" (toString .namespaces) -1 }}
{{- end }}
{{- $scopes = concat $scopes ($own | default (list "")) }}
{{- end }}
{{- end }}
{{- $scopes = has "" $scopes | ternary (list "") (uniq $scopes) }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "why-pending.metadata" . | nindent 2 }}
  {{- with (.Values.serviceAccount).annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- range $scopes }}
{{- $kind := ternary "ClusterRole" "Role" (empty .) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ include "why-pending.wideName" $ }}
  {{- with . }}
  namespace: {{ . | quote }}
  {{- end }}
rules:
  {{- include "why-pending.namespacedRules" $ }}
  {{- if empty . }}
  - apiGroups: [""]
    resources: [nodes, namespaces, persistentvolumes]
    verbs: [get, list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [get, list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [get, list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments]
    verbs: [get, list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceslices, deviceclasses]
    verbs: [get, list, watch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [clusterqueues, resourceflavors, cohorts, admissionchecks, workloadpriorityclasses]
    verbs: [get, list, watch]
  - apiGroups: [scheduling.volcano.sh]
    resources: [queues]
    verbs: [get, list, watch]
  - apiGroups: [karpenter.sh]
    resources: [nodepools, nodeclaims]
    verbs: [get, list, watch]
  - apiGroups: [karpenter.k8s.aws]
    resources: [ec2nodeclasses]
    verbs: [get, list, watch]
  - apiGroups: [karpenter.azure.com]
    resources: [aksnodeclasses]
    verbs: [get, list, watch]
  - apiGroups: [eks.amazonaws.com]
    resources: [nodeclasses]
    verbs: [get, list, watch]
  - apiGroups: [metrics.k8s.io]
    resources: [nodes]
    verbs: [get, list]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ include "why-pending.wideName" $ }}
  {{- with . }}
  namespace: {{ . | quote }}
  {{- end }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ include "why-pending.wideName" $ }}
subjects:
  {{- include "why-pending.subjects" $ }}
{{- end }}
{{- if has "" $scopes }}
{{- $name := printf "%s.autoscaler-status" (include "why-pending.wideName" .) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-autoscaler-status]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}
subjects:
  {{- include "why-pending.subjects" . }}
{{- end }}
