"""A synthetic cluster of any size, with the bulk that real objects carry.

Each node runs 30 pods. There is one stuck pod for each node, in Deployments of ten, no two alike.
"""

import base64
import hashlib
import json
import textwrap
import uuid
from itertools import islice

import urllib3

from bot.model import kinds
from bot.model.kueue import QUEUE_LABEL
from tests.support.objects import (
    GPU,
    ZONE,
    away_from,
    container,
    controller,
    node,
    owned_by,
    pod,
    replica,
    spread,
    stamp,
    thing,
    usage,
)
from tests.support.queues import admitted, cluster_queue, flavor, local_queue, pod_set, workload

TEAMS, PODS_PER_NODE = 40, 30


def namespace_of(number):
    return f"team-{number % TEAMS}"


def _container(name, app, cpu, memory):
    return container(
        name,
        cpu,
        memory,
        env=[{"name": f"OPTION_{i}", "value": f"https://{app}.internal.example/endpoint/{i}"} for i in range(12)],
        ports=[{"name": "http", "containerPort": 8080, "protocol": "TCP"}],
        livenessProbe={"httpGet": {"path": "/healthz", "port": 8080, "scheme": "HTTP"}, "periodSeconds": 10},
        volumeMounts=[{"name": "config", "mountPath": "/config"}],
    )


def member(app, group, number, cpu, memory, on=None, **spec):
    spec |= {
        "containers": [_container("app", app, cpu, memory), _container("proxy", app, "50m", "64Mi")],
        "volumes": [{"name": "config", "configMap": {"name": app}}],
        "tolerations": [
            {"key": f"node.kubernetes.io/{each}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
            for each in ("not-ready", "unreachable")
        ],
    }
    made = replica(
        app,
        number,
        on=on,
        namespace=namespace_of(group),
        said=None if on else "0/1 nodes are available: 1 Insufficient memory.",
        **spec,
    )
    made["metadata"]["uid"] = str(uuid.uuid5(uuid.NAMESPACE_DNS, made["metadata"]["name"]))
    if on:
        digest = hashlib.sha256(made["metadata"]["name"].encode()).hexdigest()
        made["status"]["conditions"] = [
            {"type": each, "status": "True", "lastTransitionTime": stamp()}
            for each in ("Initialized", "Ready", "ContainersReady", "PodScheduled")
        ]
        made["status"]["containerStatuses"] = [
            {
                "name": each["name"],
                "image": each["image"],
                "imageID": f"sha256:{digest}",
                "containerID": f"containerd://{digest}",
                "ready": True,
                "restartCount": 0,
                "state": {"running": {"startedAt": stamp()}},
            }
            for each in spec["containers"]
        ]
    return made


def running_pod(i, nodes):
    group = i // 20
    rules = {"affinity": away_from(f"svc{group}")} if group % 5 == 0 else {}
    return member(
        f"svc{group}", group, i % 20, f"{200 + group % 600}m", f"{3000 + group % 800}Mi", f"node-{i % nodes}", **rules
    )


def _owners(template, replicas):
    app = template["metadata"]["labels"]["app"]
    template["spec"].pop("nodeName", None)
    template = template | {"metadata": template["metadata"] | {"name": app}}
    yield controller("Deployment", template, replicas=replicas)
    yield controller(
        "ReplicaSet",
        template,
        {"replicas": replicas},
        {"name": f"{app}-v1", **owned_by(f"Deployment/{app}")},
        replicas=replicas,
    )


def stuck_pod(i):
    group, app = i // 10, f"stuck{i // 10}"
    rules = (
        {},
        {"nodeSelector": {"pool": f"pool-{group % 8}"}},
        {"affinity": away_from(app)},
        {"topologySpreadConstraints": spread(app, ZONE)},
    )
    return member(app, group, i % 10, f"{1000 + group}m", f"{60_000 + group}Mi", **rules[group % 4])


def deployments(nodes):
    yield from (running_pod(i, nodes) for i in range(nodes * PODS_PER_NODE))
    for i in range(0, nodes * PODS_PER_NODE, 20):
        yield from _owners(running_pod(i, nodes), 20)


def one_off_pods(nodes):
    """As a workflow engine makes them: no owner, and labels and requests of their own."""
    for i in range(nodes * PODS_PER_NODE):
        made = member(f"task{i}", i // 20, 0, f"{200 + i % 600}m", f"{3000 + i % 797}Mi", f"node-{i % nodes}")
        del made["metadata"]["ownerReferences"]
        made["metadata"]["labels"] = {"dag_id": f"dag{i // 20}", "run_id": made["metadata"]["uid"]}
        yield made


def stateful_sets(nodes):
    """Each pod has labels, a claim and a volume of its own."""
    total = nodes * PODS_PER_NODE
    for i in range(total):
        made, name = running_pod(i, nodes), f"svc{i // 20}-{i % 20}"
        made["metadata"] |= {"name": name, **owned_by(f"StatefulSet/svc{i // 20}")}
        made["metadata"]["labels"] |= {"statefulset.kubernetes.io/pod-name": name}
        made["spec"]["volumes"].append({"name": "data", "persistentVolumeClaim": {"claimName": f"data-{name}"}})
        yield made
    size = {"storage": "10Gi"}
    for i in range(total):
        name, spec = f"data-svc{i // 20}-{i % 20}", {"accessModes": ["ReadWriteOnce"], "storageClassName": "disk"}
        of_claim = spec | {"volumeName": f"pv-{i}", "resources": {"requests": size}}
        of_volume = spec | {"capacity": size, "csi": {"driver": "disk.example", "volumeHandle": f"vol-{i}"}}
        yield thing("PersistentVolumeClaim", name, namespace_of(i // 20), spec=of_claim, status={"phase": "Bound"})
        yield thing("PersistentVolume", f"pv-{i}", spec=of_volume, status={"phase": "Bound"})


def objects(nodes, running=deployments):
    """`running` makes the pods that run, and what belongs to them."""
    yield from (thing("Namespace", namespace_of(i)) for i in range(TEAMS))
    for i in range(nodes):
        yield node(f"node-{i}", "32", "128Gi", "abc"[i % 3], {"pool": f"pool-{i % 8}"}, ["batch"] * (i % 8 == 7))
    yield from map(stuck_pod, range(nodes))
    yield from running(nodes)
    for i in range(0, nodes, 10):
        yield from _owners(stuck_pod(i), 10)


def updates(count):
    """A manifest that raises the requests of this many of the running Deployments."""
    for group in range(count):
        yield next(_owners(member(f"svc{group}", group, 0, "900m", "4Gi"), 20))


def stalled_rollout(app, replicas, nodes, old, new):
    """A Deployment whose first revision runs, one pod to a node. Of its second, a quarter as many are Pending.

    `old` and `new` are each a memory request and more of a pod's spec.
    """
    surge = replicas // 4
    revisions = {
        "v1": [member(app, 0, i, "100m", old[0], f"node-{nodes[i]}", **old[1]) for i in range(replicas)],
        "v2": [member(app, 0, i, "100m", new[0], revision="v2", **new[1]) for i in range(surge)],
    }
    for number, (revision, pods) in enumerate(revisions.items(), 1):
        yield from pods
        spec = {key: value for key, value in pods[0]["spec"].items() if key != "nodeName"}
        template = {"metadata": pods[0]["metadata"] | {"name": app}, "spec": spec}
        meta = {"annotations": {"deployment.kubernetes.io/revision": str(number)}}
        of_set = meta | {"name": f"{app}-{revision}", **owned_by(f"Deployment/{app}")}
        yield controller("ReplicaSet", template, {"replicas": len(pods)}, of_set, replicas=len(pods))
    strategy = {"rollingUpdate": {"maxSurge": "25%", "maxUnavailable": 0}}
    yield controller("Deployment", template, {"readyReplicas": replicas}, meta, replicas=replicas, strategy=strategy)


def pod_metrics(nodes):
    for i in range(nodes * PODS_PER_NODE):
        meta = running_pod(i, nodes)["metadata"]
        yield usage(meta["name"], f"{i * 7919 % 900_000_000}n", f"{100_000 + i}Ki", meta["namespace"])


def job_pods(count):
    index = "batch.kubernetes.io/job-completion-index"
    return (
        pod(
            f"crunch-{i}",
            "2",
            "70Gi",
            namespace="team-0",
            owner="Job/crunch",
            labels={"job-name": "crunch", index: str(i)},
        )
        for i in range(count)
    )


def queues():
    """One ClusterQueue, which is full, with a LocalQueue for each team."""
    yield from (flavor(), cluster_queue(quotas={"a100": 800}, used={"a100": 800}))
    yield from (local_queue(namespace=namespace_of(i)) for i in range(TEAMS))
    yield from (admitted(f"holder-{i}", 8, namespace=namespace_of(i)) for i in range(100))


def waiting_jobs(count):
    """Suspended Jobs with their Workloads, of a hundred sizes."""
    for i in range(count):
        name, gpus, namespace = f"run-{i}", 1 + i % 8, namespace_of(i)
        containers = [_container("app", name, f"{1 + i % 100}", "8Gi")]
        containers[0]["resources"]["limits"] = {GPU: gpus}
        labels = {
            f"{prefix}{key}": name for prefix in ("", "batch.kubernetes.io/") for key in ("job-name", "controller-uid")
        }
        template = pod(name, namespace=namespace, labels=labels, containers=containers)
        yield controller("Job", template, meta={"labels": {QUEUE_LABEL: "training"}}, suspend=True)
        said = f"insufficient unused quota for {GPU} in flavor a100, {gpus} more needed"
        yield workload(name, pod_set(gpus, containers=containers), said=said, namespace=namespace, minutes=i // 100)


def write_dump(path, items):
    """As kubectl writes a List, without holding it all in memory."""
    with open(path, "w") as file:
        separator = '{\n    "apiVersion": "v1",\n    "items": [\n'
        for item in items:
            file.write(separator + textwrap.indent(json.dumps(item, indent=4, sort_keys=True), " " * 8))
            separator = ",\n"
        file.write('\n    ],\n    "kind": "List"\n}\n')


def store_in_etcd(plane, items):
    """Straight into etcd, which is many times faster than the API, and takes little from the bot's two cores."""

    def put(item):
        meta, kind = item["metadata"], kinds.find(item["kind"])
        folder = f"{kind.group}/{kind.plural}" if kind.is_custom else kind.plural
        if kind is kinds.NODE:
            folder = "minions"
        key = "/".join(filter(None, ("/registry", folder, meta.get("namespace"), meta["name"])))
        return {
            "requestPut": {
                "key": base64.b64encode(key.encode()).decode(),
                "value": base64.b64encode(json.dumps(item).encode()).decode(),
            }
        }

    items = iter(items)
    while batch := list(islice(items, 100)):
        response = urllib3.request(
            "POST", f"{plane.etcd}/v3/kv/txn", json={"success": list(map(put, batch))}, timeout=120
        )
        assert response.status == 200, response.data
