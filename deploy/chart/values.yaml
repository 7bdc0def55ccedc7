slack:
  # Both are required, except in a member.
  # A Secret with SLACK_BOT_TOKEN, and SLACK_APP_TOKEN (Socket Mode) or SLACK_SIGNING_SECRET (HTTP mode).
  existingSecret: ""
  # The default channel, by ID or "#name".
  channel: ""

# Any other settings, as in the settings file: cluster_name, stuck_after, routes and so on.
settings: {}

# Namespaced mode: read only these, with a Role in each and no cluster-wide rights.
namespaces: []

kubeconfigs:
  # A Secret with the kubeconfigs for settings.clusters. Each key becomes a file in /etc/clusters. See docs/clusters.md.
  existingSecret: ""

# For settings.prometheus_url, if it needs a bearer token. See docs/prometheus.md.
prometheus:
  # A Secret with the token under this key. Each key becomes a file in /etc/prometheus-tokens, for settings.clusters.
  existingSecret: ""
  secretKey: token

# For a cluster that a bot elsewhere watches. Of the other values, only namespaces and serviceAccount then apply.
member:
  # Install just the service account and its read-only role.
  enabled: false
  # Also make a Secret with a token of that account, which never expires.
  tokenSecret: false
  # Who else gets the role, such as {kind: Group, name: why-pending}. The kind is User or Group.
  subjects: []

image:
  repository: why-pending
  tag: "" # the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

database:
  # A Secret with PostgreSQL's URL under this key. Without one, SQLite on a volume.
  existingSecret: ""
  secretKey: WHY_PENDING_DATABASE_URL
  size: 1Gi
  storageClass: "" # the cluster's default; never NFS, on which SQLite's locks do not hold

# More than one needs PostgreSQL, and gets a PodDisruptionBudget.
replicas: 1

# For about 1,500 nodes with a zone down; see docs/performance.md. At 5,000 nodes, raise the limit to 1Gi.
resources:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    memory: 768Mi

# So that the bot is not Pending when it is needed. Give a name alone to use a class that exists.
priorityClass:
  create: false
  name: ""
  value: 1000000

# OpenShift gives a pod its user and the volume's group, and refuses one that names its own.
# auto asks the cluster, which `helm template` cannot do: set true there.
openShift: auto

# These need the Prometheus Operator. The rules rely on the ServiceMonitor.
monitoring:
  serviceMonitor: false
  prometheusRule: false
  labels: {}
  # With prometheusRule: an alert for each stuck workload, for Alertmanager to route to a pager.
  incidentAlerts:
    enabled: false
    impacts: [down, degraded] # also: stalled, waiting
    labels: {severity: warning}

serviceAccount:
  # These give the pod a cloud identity, for a kubeconfig's login plugin.
  annotations: {}

# Replicas prefer different nodes and zones. A podAntiAffinity or constraints of your own replace the chart's.
affinity: {}
# One without a labelSelector gets that of the bot's pods.
topologySpreadConstraints: []

nodeSelector: {}
tolerations: []
podAnnotations: {}
podLabels: {}
extraEnv: []
