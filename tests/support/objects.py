"""Builders of API objects, as plain data that both a dump and the real API server accept."""

import json
from datetime import UTC, datetime, timedelta

from bot.cluster.decode import Decoder
from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.model import kinds
from bot.model.builder import Builder
from bot.model.kinds import Availability
from bot.views.document import RenderContext
from bot.views.render.inline import plain

T0 = datetime(2026, 3, 2, 10, tzinfo=UTC)
ZONE, HOST = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
GPU = "nvidia.com/gpu"


def stamp(moment=T0, **later):
    return (moment + timedelta(**later)).strftime("%Y-%m-%dT%H:%M:%SZ")


_OTHER_OWNERS = {
    "Rollout": "argoproj.io/v1alpha1",
    "Workflow": "argoproj.io/v1alpha1",
    "ExtendedDaemonSetReplicaSet": "datadoghq.com/v1alpha1",
}


def api_version(kind):
    known = kinds.find(kind)
    return f"{known.group}/{known.versions[0]}".lstrip("/") if known else _OTHER_OWNERS[kind]


def thing(kind, name, /, namespace="shop", meta=None, **body):
    known = kinds.find(kind)
    metadata = {"name": name, "uid": f"{kind}-{name}", "creationTimestamp": stamp(), **(meta or {})}
    metadata |= {"namespace": namespace} if known.namespaced else {}
    return {"apiVersion": api_version(kind), "kind": kind, "metadata": metadata, **body}


def node(name, cpu="4", memory="16Gi", zone="a", labels=None, taints=(), more=None, ready="True", **spec):
    """A taint is written `key=value:effect`."""
    sizes = {"cpu": cpu, "memory": memory, "pods": "110", **(more or {})}
    spec["taints"] = [taint(each) for each in taints]
    status = {"capacity": sizes, "allocatable": sizes, "conditions": [{"type": "Ready", "status": ready}]}
    return thing(
        "Node",
        name,
        meta={"labels": {HOST: name, **({ZONE: zone} if zone else {}), **(labels or {})}},
        spec=spec,
        status=status,
    )


def clones(original, change):
    """What a fix's `clone` adds: fresh nodes, or the CSINodes that go with them."""
    for number in range(change["count"]):
        name = "-".join(["new", change["name"], *sorted(set(change["labels"].values())), str(number)])
        labels = original["metadata"].get("labels", {}) | change["labels"] | {HOST: name}
        twin = original | {"metadata": {"name": name, "labels": labels}}
        if original["kind"] == "Node":
            taints = original["spec"].get("taints", [])
            twin["spec"] = {"taints": [each for each in taints if not each["key"].startswith("node.kubernetes.io/")]}
        yield twin


def taint(text):
    pair, _, effect = text.partition(":")
    key, _, value = pair.partition("=")
    return {"key": key, "effect": effect or "NoSchedule", **({"value": value} if value else {})}


def down(name, **options):
    return node(name, taints=["node.kubernetes.io/unreachable"], ready="Unknown", **options)


def control_plane():
    return node(
        "cp", labels={"node-role.kubernetes.io/control-plane": ""}, taints=["node-role.kubernetes.io/control-plane"]
    )


def container(name="app", cpu=None, memory=None, more=None, limits=None, **fields):
    requests = {key: value for key, value in {"cpu": cpu, "memory": memory, **(more or {})}.items() if value}
    whole = {key: value for key, value in requests.items() if "/" in key or key.startswith("hugepages")}
    return {
        "name": name,
        "image": f"registry.example/{name}:1",
        "resources": {"requests": requests, "limits": whole | (limits or {})},
        **fields,
    }


def pod(
    name,
    cpu="100m",
    memory="128Mi",
    *,
    on=None,
    namespace="shop",
    labels=None,
    more=None,
    owner=None,
    meta=None,
    status=None,
    said=None,
    **spec,
):
    """With `on`, a running pod. `owner` is `Kind/name`, and `said` the scheduler's refusal."""
    spec.setdefault("containers", [container(cpu=cpu, memory=memory, more=more)])
    state = {"phase": "Pending"}
    if on:
        spec["nodeName"], state = on, {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    if said:
        state["conditions"] = [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": said}]
    meta = {"labels": {"app": name} if labels is None else labels, **owned_by(owner), **(meta or {})}
    return thing("Pod", name, namespace, meta, spec=spec, status=state | (status or {}))


def owned_by(owner):
    """`Kind/name`, or for a custom resource `Kind.group/name`."""
    if not owner:
        return {}
    qualified, _, name = owner.partition("/")
    kind, _, group = qualified.partition(".")
    version = f"{group}/v1" if group else api_version(kind)
    reference = {"apiVersion": version, "kind": kind, "name": name, "uid": f"{kind}-{name}", "controller": True}
    return {"ownerReferences": [reference]}


def replica(app, number, *sizes, revision="v1", labels=None, **options):
    """A Deployment's pod."""
    labels = {"app": app, "pod-template-hash": revision, **(labels or {})}
    return pod(f"{app}-{revision}-{number}", *sizes, labels=labels, owner=f"ReplicaSet/{app}-{revision}", **options)


def placed(name, waiting=None, message="", **options):
    """A Pending pod that has a node."""
    containers = [{"name": "app", "state": {"waiting": {"reason": waiting or "ContainerCreating", "message": message}}}]
    return pod(
        name,
        on="w1",
        status={"phase": "Pending", "conditions": [], "containerStatuses": containers} | options.pop("status", {}),
        **options,
    )


def controller(kind, template, status=None, meta=None, **spec):
    """Named after its template, a pod."""
    labels = template["metadata"]["labels"]
    spec["template"] = {"metadata": {"labels": labels}, "spec": template["spec"]}
    spec |= {} if kind == "Job" else {"selector": {"matchLabels": labels}}
    return thing(
        kind, template["metadata"]["name"], template["metadata"]["namespace"], meta, spec=spec, status=status or {}
    )


def deployment(*templates, replicas, on=(), pending=1, meta=None, status=None, **spec):
    """With a ReplicaSet for each template, a pod named after the Deployment. The last is the present one.

    The first revision has a running pod on each node in `on`, and the last has `pending` pods that wait.
    """
    app = templates[0]["metadata"]["name"]
    items = []
    for number, template in enumerate(templates, 1):
        revision = f"v{number}"
        numbered = {"annotations": {"deployment.kubernetes.io/revision": str(number)}}
        nodes = [*(on if number == 1 else ()), *[None] * (pending if number == len(templates) else 0)]
        made = {"creationTimestamp": stamp(minutes=number - len(templates))}
        of_set = numbered | made | {"name": f"{app}-{revision}", **owned_by(f"Deployment/{app}")}
        items.append(controller("ReplicaSet", template, {"replicas": len(nodes)}, of_set, replicas=len(nodes)))
        for ordinal, name in enumerate(nodes):
            items.append(replica(app, ordinal, revision=revision, on=name, meta=made, **template["spec"]))
    meta = dict(meta or {})
    meta["annotations"] = numbered["annotations"] | meta.get("annotations", {})
    status = {"readyReplicas": len(on)} | (status or {})
    return [*items, controller("Deployment", templates[-1], status, meta, replicas=replicas, **spec)]


def event(about, reason, message, minutes=0, source="kubelet", **fields):
    meta = about["metadata"]
    subject = {
        "apiVersion": about["apiVersion"],
        "kind": about["kind"],
        "namespace": meta["namespace"],
        "name": meta["name"],
        "uid": meta["uid"],
    }
    fields = {"type": "Warning", "source": {"component": source}, "lastTimestamp": stamp(minutes=minutes), **fields}
    return thing(
        "Event",
        f"{meta['name']}.{reason.lower()}.{minutes}",
        meta["namespace"],
        involvedObject=subject,
        reason=reason,
        message=message,
        **fields,
    )


def mounting(*claims):
    return [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]


def claim(name, storage_class="disk", mode="ReadWriteOnce", meta=None, **spec):
    spec |= {
        "accessModes": [mode],
        "resources": {"requests": {"storage": "10Gi"}},
        **({} if storage_class is None else {"storageClassName": storage_class}),
    }
    return thing(
        "PersistentVolumeClaim",
        name,
        meta=meta,
        spec=spec,
        status={"phase": "Bound" if "volumeName" in spec else "Pending"},
    )


def volume(name, at=None, size="10Gi", mode="ReadWriteOnce", meta=None, **spec):
    """`at` is the label, as (key, value), of the nodes that reach it."""
    spec |= {
        "capacity": {"storage": size},
        "accessModes": [mode],
        "storageClassName": "disk",
        "csi": {"driver": "disk.example", "volumeHandle": name},
    }
    spec |= (
        {"nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [rule(at[0], "In", at[1])]}]}}}
        if at
        else {}
    )
    return thing(
        "PersistentVolume", name, meta=meta, spec=spec, status={"phase": "Bound" if "claimRef" in spec else "Available"}
    )


def bound(name, at=None, mode="ReadWriteOnce", meta=None):
    held = volume(f"pv-{name}", at, mode=mode, meta=meta, claimRef={"namespace": "shop", "name": name})
    return [
        held,
        claim(name, mode=mode, volumeName=f"pv-{name}"),
    ]


def storage_class(name="disk", provisioner="disk.example", waits=True, **fields):
    return thing(
        "StorageClass",
        name,
        provisioner=provisioner,
        volumeBindingMode="WaitForFirstConsumer" if waits else "Immediate",
        **fields,
    )


def rule(key, operator, *values):
    return {"key": key, "operator": operator, **({"values": list(values)} if values else {})}


def node_affinity(*terms):
    """Each term is a list of rules. One on `metadata.name` is a field."""

    def term(rules):
        fields = [each for each in rules if each["key"] == "metadata.name"]
        return {
            name: found
            for name, found in {
                "matchFields": fields,
                "matchExpressions": [each for each in rules if each not in fields],
            }.items()
            if found
        }

    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term(each) for each in terms]}}}


def pinned(name):
    return node_affinity([rule("metadata.name", "In", name)])


def beside(app, key=HOST, field="podAffinity", **more):
    return {field: {REQUIRED: [{"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}, **more}]}}


def away_from(app, key=HOST, **more):
    return beside(app, key, "podAntiAffinity", **more)


def spread(app, key=ZONE, skew=1, **more):
    return [
        {
            "maxSkew": skew,
            "topologyKey": key,
            "whenUnsatisfiable": "DoNotSchedule",
            "labelSelector": {"matchLabels": {"app": app}},
            **more,
        }
    ]


def budget(app, name=None, namespace="shop", status=None, **spec):
    spec.setdefault("selector", {"matchLabels": {"app": app}})
    return thing("PodDisruptionBudget", name or app, namespace, spec=spec, status=status or {})


def usage(name, cpu, memory, namespace="shop", kind="PodMetrics"):
    used = {"cpu": cpu, "memory": memory}
    return thing(
        kind,
        name,
        namespace,
        **({"usage": used} if kind == "NodeMetrics" else {"containers": [{"name": "app", "usage": used}]}),
    )


def as_list(items):
    return {"apiVersion": "v1", "items": list(items), "kind": "List"}


def decoded(items):
    return Decoder().array(json.dumps(list(items)).encode())


def builder_of(items, known=("Pod",)):
    """As from a dump: a kind is known if it is there, or is named."""
    builder = Builder()
    for kind, item in decoded(items):
        builder.put(kind, item)
    present = [kinds.find(item["kind"], item.get("apiVersion", "").rpartition("/")[0]) for item in items]
    for kind in {*map(kinds.find, known), *filter(None, present)}:
        builder.set_availability(kind, Availability.CURRENT)
    return builder


def stuck_workloads_of(items, known=("Pod",)):
    return StuckWorkloads(builder_of(items, known).publish(), RENDER_CONTEXT.now)


def finding_of(items, name="api", namespace="shop", known=("Pod",)):
    stuck_workloads = stuck_workloads_of(items, known)
    return finding_for(stuck_workloads, stuck_workloads.snapshot.pod(namespace, name))


def finding_for(stuck_workloads, pending_pod):
    """With its fixes. Every test that asks for one also holds that a quick diagnosis tells the same."""
    quick = stuck_workloads.cause_of(pending_pod)
    if pending_pod.deleted:
        return quick
    full = stuck_workloads.get(stuck_workloads.workload_pods.workload_of(pending_pod)).finding_of(pending_pod)
    assert what_is_told(quick) == what_is_told(full)
    return full


def what_is_told(finding):
    return finding.cause, finding.summary, finding.root_cause, finding.scaling_since, finding.nearest


RENDER_CONTEXT = RenderContext(T0 + timedelta(minutes=10))


def words(*facts):
    return " ".join(plain(each, RENDER_CONTEXT) for each in facts)


def told(finding):
    evidence = filter(None, (*finding.evidence, finding.other_nodes))
    return words(finding.summary, *evidence, *(fix.advice.text for fix in finding.fixes))


def proven(finding):
    return [words(fix.advice.text) for fix in finding.fixes if fix.advice.verified]


def first_finding(items, workload="web", **options):
    """That of the workload with this name, whether its pods are Pending or were never created."""
    stuck_workloads = StuckWorkloads(builder_of(items).publish(), RENDER_CONTEXT.now, **options)
    [stuck] = stuck_workloads.worst_first(RENDER_CONTEXT.now, lambda each: each.name == workload)
    quick = stuck.quick.diagnoses[0].finding
    assert what_is_told(quick) == what_is_told(stuck.diagnoses[0].finding)
    return stuck.diagnoses[0].finding


def complete(finding):
    return [words(fix.advice.text) for fix in finding.fixes if fix.advice.complete]


def commands_of(fix):
    return [" ".join(command.argv) for command in fix.advice.commands]


def costs_of(fix):
    return words(*fix.advice.costs, *fix.advice.notes)
