# What `settings` may hold, so that a slip is refused before it stops the bot. Tests hold this against the code.

# The names of the settings, and of what is inside some of them.
names:
  settings: [
    slack_bot_token, slack_app_token, slack_signing_secret, slack_api_url, channel, mention, mention_when, routes,
    command, answer_anywhere, runbooks, scan_interval, stuck_after, scale_up_after, waiting_after, resolve_after,
    reopen_within, remind_every, digest_at, timezone, group_labels, ignore_namespaces, ignore_selectors,
    never_tolerate, prometheus_url, prometheus_token_file, prometheus_token, prometheus_tenant, prometheus_labels,
    prometheus_network_devices, prometheus_disk_devices, cluster_name, clusters, namespaces, database_url, retention,
    listen, log_level
  ]
  routes: [
    channel, clusters, namespaces, labels, mention, mention_when, mention_in_outages, stuck_after
  ]
  clusters: [
    name, kubeconfig, context, kubectl_context, namespaces, prometheus_url, prometheus_token_file,
    prometheus_tenant, prometheus_labels
  ]
  runbooks: [
    default, cpu, memory, ephemeral-storage, extended-resource, pod-limit, taint, node-not-ready, node-pressure,
    cordoned, no-nodes, node-affinity, pod-affinity, pod-anti-affinity, topology-spread, host-port, pvc,
    volume-zone, volume-limit, device-claim, gated, queued, queue-blocked, gang, no-scheduler, preempting,
    scheduler-error, image-pull, container-config, volume-mount, sandbox, starting, node-refused, no-controller,
    quota, admission, terminating, not-ready, unknown
  ]
  labels: [
    matchLabels, matchExpressions
  ]

# The settings that are lists of settings, and the name that each item needs.
lists:
  routes: channel
  clusters: name

# The values that have a simple form. The bot alone checks the others.
forms:
  - of: [scan_interval, stuck_after, resolve_after, scale_up_after, waiting_after, reopen_within, retention]
    pattern: '0|([\d.]+[wdhms])+'
    like: 90s, 5m, 1h30m or 2d
  - of: [remind_every]
    pattern: '([\d.]+[wdhms])+|off|false|none|never'
    like: 4h, 1d or off
  - of: [digest_at]
    pattern: '\d?\d:\d\d(:00)?|off|false|none|never'
    like: '"09:00" or off'
  - of: [mention]
    pattern: '@?(?-i:[SUW][A-Z0-9]{2,}|here|channel)?'
    like: S0123ABCD, which is a user group's ID, or here
  - of: [mention_when]
    pattern: degraded|down|always
    like: degraded, down or always
  - of: [mention_in_outages]
    pattern: true|on|off|false|none|never
    like: true or false
  - of: [log_level]
    pattern: debug|info|warning|error
    like: debug, info, warning or error
