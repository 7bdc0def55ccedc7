{{- if not (.Values.member).enabled }}
{{- $sqlite := empty .Values.database.existingSecret }}
{{- if and $sqlite (gt (int .Values.replicas) 1) }}
{{- fail "more than one replica needs PostgreSQL: set database.existingSecret" }}
{{- end }}
{{- $kubeconfigs := (.Values.kubeconfigs).existingSecret }}
{{- $prometheusTokens := (.Values.prometheus).existingSecret }}
{{- range (.Values.settings).clusters }}
{{- if and (hasPrefix "/etc/prometheus-tokens/" (toString .prometheus_token_file)) (not $prometheusTokens) }}
{{- fail (printf "nothing would be at %s: set prometheus.existingSecret" .prometheus_token_file) }}
{{- end }}
{{- if and (hasPrefix "/etc/clusters/" (toString .kubeconfig)) (not $kubeconfigs) }}
{{- fail (printf "nothing would be at %s: set kubeconfigs.existingSecret" .kubeconfig) }}
{{- end }}
{{- end }}
{{- $openShift := .Capabilities.APIVersions.Has "security.openshift.io/v1" }}
{{- if kindIs "bool" .Values.openShift }}
{{- $openShift = .Values.openShift }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "why-pending.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    type: {{ ternary "Recreate" "RollingUpdate" $sqlite }}
  selector:
    matchLabels:
      {{- include "why-pending.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "why-pending.selector" . | nindent 8 }}
        {{- with omit (.Values.podLabels | default dict) "app.kubernetes.io/name" "app.kubernetes.io/instance" }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        checksum/settings: {{ include "why-pending.settings" . | sha256sum }}
        {{- /* Without this, the emptyDir at /tmp would keep the cluster autoscaler from removing the node. */}}
        {{- $evictable := dict "cluster-autoscaler.kubernetes.io/safe-to-evict" "true" }}
        {{- merge dict (.Values.podAnnotations | default dict) $evictable | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "why-pending.name" . }}
      enableServiceLinks: false # a Service named why-pending would set variables with our prefix
      terminationGracePeriodSeconds: 15
      {{- with include "why-pending.priorityClass" . }}
      priorityClassName: {{ . }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ . | quote }}
        {{- end }}
      {{- end }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      {{- include "why-pending.spread" . | nindent 6 }}
      securityContext:
        runAsNonRoot: true
        {{- if not $openShift }}
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        {{- end }}
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: why-pending
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [serve]
          envFrom:
            - secretRef:
                name: {{ .Values.slack.existingSecret | quote }}
          env:
            - name: WHY_PENDING_CONFIG
              value: /etc/why-pending/settings.yaml
            - name: WHY_PENDING_LISTEN
              value: "*:8080"
            - name: WHY_PENDING_DATABASE_URL
              {{- if $sqlite }}
              value: sqlite:////data/why-pending.db
              {{- else }}
              valueFrom:
                secretKeyRef:
                  name: {{ .Values.database.existingSecret | quote }}
                  key: {{ .Values.database.secretKey | quote }}
              {{- end }}
            {{- if $prometheusTokens }}
            - name: WHY_PENDING_PROMETHEUS_TOKEN_FILE
              value: {{ printf "/etc/prometheus-tokens/%s" (.Values.prometheus.secretKey | default "token") | quote }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: http
              containerPort: 8080
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 10
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: settings, mountPath: /etc/why-pending, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- if $kubeconfigs }}
            # The whole Secret, because a file mounted by subPath never sees a rotated token.
            - {name: kubeconfigs, mountPath: /etc/clusters, readOnly: true}
            {{- end }}
            {{- if $prometheusTokens }}
            - {name: prometheus-tokens, mountPath: /etc/prometheus-tokens, readOnly: true}
            {{- end }}
            {{- if $sqlite }}
            - {name: data, mountPath: /data}
            {{- end }}
      volumes:
        - name: settings
          configMap:
            name: {{ include "why-pending.name" . }}
        - name: tmp
          emptyDir: {}
        {{- with $kubeconfigs }}
        - name: kubeconfigs
          secret:
            secretName: {{ . | quote }}
            defaultMode: 292 # 0444, for whichever user and groups OpenShift assigns
        {{- end }}
        {{- with $prometheusTokens }}
        - name: prometheus-tokens
          secret:
            secretName: {{ . | quote }}
            defaultMode: 292
            optional: true # the bot runs without Prometheus
        {{- end }}
        {{- if $sqlite }}
        - name: data
          persistentVolumeClaim:
            claimName: {{ include "why-pending.name" . }}
        {{- end }}
{{- end }}
