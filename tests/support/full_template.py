"""A pod template as charts write them, and edits of it. The live tests hold these against the API server."""

import yaml

from tests.support.objects import thing

_TEMPLATE = """
metadata:
  creationTimestamp: null
  labels: {app: web, tier: ""}
  annotations: {checksum/config: aaa}
spec:
  serviceAccountName: web
  automountServiceAccountToken: false
  hostNetwork: false
  priorityClassName: ""
  nodeSelector: {}
  imagePullSecrets: [{name: registry}]
  hostAliases: []
  affinity:
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 10
          podAffinityTerm: {topologyKey: zone, namespaces: [], labelSelector: {matchLabels: {app: web}}}
  tolerations: [{key: spot, operator: Exists, value: "", effect: NoSchedule}]
  topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}}
  initContainers:
    - {name: migrate, image: "registry.example:5000/migrate", command: [sh, -c, "true"], args: [], resources: null}
    - {name: proxy, image: "proxy:latest", restartPolicy: Always, securityContext: {}}
    - {name: pinned, image: "pinned@sha256:0123456789012345678901234567890123456789012345678901234567890123"}
  containers:
    - name: app
      image: registry.example/app:1
      args: [--port=80, ""]
      tty: false
      ports: [{name: http, containerPort: 80}, {containerPort: 53, protocol: UDP, hostPort: 0}]
      env:
        - {name: PASSWORD, value: hunter2}
        - {name: EMPTY, value: ""}
        - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: CPUS, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
        - {name: MEGS, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}}
        - {name: TOKEN, valueFrom: {secretKeyRef: {name: token, key: token, optional: false}}}
      envFrom: [{configMapRef: {name: settings}, prefix: ""}]
      resources:
        requests: {cpu: 0.5, memory: 0.5Gi, ephemeral-storage: 1e9}
        limits: {cpu: 2000m, memory: 1024Mi}
      securityContext: {runAsUser: 0, allowPrivilegeEscalation: false, capabilities: {drop: [ALL], add: []}}
      readinessProbe: {httpGet: {port: http, httpHeaders: [{name: X, value: ""}]}, initialDelaySeconds: 0}
      livenessProbe: {grpc: {port: 80}, periodSeconds: 10, timeoutSeconds: 0}
      startupProbe: {tcpSocket: {port: 80}, failureThreshold: 30}
      lifecycle: {preStop: {httpGet: {port: 80}}}
      volumeMounts:
        - {name: config, mountPath: /etc/app, readOnly: false, subPath: ""}
        - {name: scratch, mountPath: /tmp}
  volumes:
    - {name: config, configMap: {name: config, items: [{key: a, path: a}]}}
    - {name: tls, secret: {secretName: tls, defaultMode: 256}}
    - {name: scratch, emptyDir: {sizeLimit: 1024Mi, medium: ""}}
    - {name: unstated, emptyDir: null}
    - {name: logs, hostPath: {path: /var/log}}
    - {name: facts, downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}}
    - name: identity
      projected: {sources: [{serviceAccountToken: {path: token}}, {secret: {name: extra, optional: true}}]}
    - name: work
      ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}}}
"""
GONE = object()
_APP = "spec.containers.0"

# By name: the field, its new value, and whether that starts a rollout.
EDITS = {
    "nothing": ("spec.hostNetwork", False, False),
    "a default is spelt out": (f"{_APP}.imagePullPolicy", "IfNotPresent", False),
    "a default is left out": (f"{_APP}.livenessProbe.periodSeconds", GONE, False),
    "a quantity is spelt otherwise": (f"{_APP}.resources.requests.cpu", "500m", False),
    "a checksum": ("metadata.annotations.checksum/config", "bbb", True),
    "an annotation goes": ("metadata.annotations.checksum/config", GONE, True),
    "a label without a value goes": ("metadata.labels.tier", GONE, True),
    "a variable's value": (f"{_APP}.env.0.value", "hunter3", True),
    "a variable goes": (f"{_APP}.env.5", GONE, True),
    "an argument goes": (f"{_APP}.args.1", GONE, True),
    "a probe": (f"{_APP}.readinessProbe.periodSeconds", 5, True),
    "a probe goes back to its default": (f"{_APP}.startupProbe.failureThreshold", GONE, True),
    "a mount": (f"{_APP}.volumeMounts.0.readOnly", True, True),
    "a pull policy": (f"{_APP}.imagePullPolicy", "Always", True),
    "a zero that means something goes": (f"{_APP}.securityContext.runAsUser", GONE, True),
    "a sidecar becomes an init container": ("spec.initContainers.1.restartPolicy", GONE, True),
    "an empty object goes": ("spec.initContainers.1.securityContext", GONE, True),
    "a volume's source": ("spec.volumes.0.configMap.name", "config-2", True),
}


def full_workload(kind="Deployment", path="spec.hostNetwork", value=False):
    template = parent = yaml.safe_load(_TEMPLATE)
    *steps, last = (int(step) if step.isdecimal() else step for step in path.split("."))
    for step in steps:
        parent = parent[step]
    if value is GONE:
        del parent[last]
    else:
        parent[last] = value
    workload = thing(kind, "web", spec={"selector": {"matchLabels": {"app": "web"}}, "template": template})
    return workload | {"metadata": {"name": "web", "namespace": "shop"}}
