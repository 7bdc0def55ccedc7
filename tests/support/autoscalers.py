"""The objects of Karpenter and the cluster autoscaler, as they write them. Times are minutes after T0; now is 10."""

import yaml

from bot.model import kinds
from tests.support.objects import GPU, ZONE, event, finding_of, node, pod, rule, stamp, taint, thing

TYPE, POOL = "node.kubernetes.io/instance-type", "karpenter.sh/nodepool"
GKE = "https://www.googleapis.com/compute/v1/projects/p/zones/{}/instanceGroups/gke-main-{}-grp"
UUID = "0a1b2c3d-0000-1111-2222-333344445555"
KNOWN = ("Pod", "Node", "NodeClaim", "Event")


def crd(kind, version=None):
    """Just enough for a real API server to serve the kind."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": kind.group,
        "scope": "Cluster",
        "names": {"kind": kind.name, "plural": kind.plural},
        "versions": [{"name": version or kind.versions[0], "served": True, "storage": True, "schema": schema}],
    }
    head = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    return head | {"metadata": {"name": kind.resource}, "spec": spec}


def condition(name, status, reason="", message=""):
    return {"type": name, "status": status, "reason": reason or name, "message": message}


def node_pool(name="apps", *rules, limits=None, used=None, taints=(), labels=None, conditions=(), meta=None, **spec):
    reference = {"kind": spec.pop("class_kind", "EC2NodeClass"), "name": "default"}
    claims = {"requirements": list(rules), "taints": [taint(each) for each in taints], "nodeClassRef": reference}
    spec |= {"template": {"metadata": {"labels": labels or {}}, "spec": claims}, "limits": limits or {}}
    status = {"resources": used or {}, "conditions": list(conditions) or [condition("Ready", "True")]}
    return thing("NodePool", name, meta=meta, spec=spec, status=status)


def node_class(*conditions, zones="abc", kind="EC2NodeClass", **spec):
    status = {"subnets": [{"zone": zone} for zone in zones], "conditions": list(conditions)}
    return thing(kind, "default", spec=spec, status=status)


def pool_node(name, pool="apps", cpu="4", memory="16Gi", labels=None, **options):
    return node(name, cpu, memory, labels={POOL: pool, TYPE: f"m.{cpu}", **(labels or {})}, **options)


def node_claim(name, minute, *conditions, cpu="4", more=None, node_name="", zone="a"):
    """Launched, unless its conditions say otherwise."""
    by_type = {each["type"]: each for each in (condition("Launched", "True"), *conditions)}
    sizes = {"cpu": cpu, "memory": "16Gi", **(more or {})}
    labels, status = {POOL: name.rpartition("-")[0]}, {"conditions": list(by_type.values())}
    if by_type["Launched"]["status"] == "True":
        labels |= {TYPE: f"m.{cpu}", ZONE: zone}
        status |= {"capacity": sizes, "allocatable": sizes, "nodeName": node_name}
    meta = {"labels": labels, "creationTimestamp": stamp(minutes=minute)}
    return thing("NodeClaim", name, meta=meta, spec={"resources": {"requests": sizes}}, status=status)


def cluster_event(kind, name, reason, message, minute):
    """About an object that is in no namespace, so the event is in `default`."""
    made = event(thing("Pod", name, "default"), reason, message, minute, "karpenter")
    return made | {"involvedObject": {"apiVersion": "karpenter.sh/v1", "kind": kind, "name": name}}


def refused_claim(name, error, minute):
    message = f"NodeClaim {name} event: creating instance, insufficient capacity, with fleet error(s), {error}"
    return cluster_event("NodeClaim", name, "InsufficientCapacityError", message, minute)


def group(name, size, most, scale_up="NoActivity", *, since=9, health="Healthy", error=None, **counts):
    registered = {"total": counts.get("registered", size), "notStarted": counts.get("not_started", 0)}
    registered["unready"] = {"total": counts.get("unready", 0)}
    node_counts = {"registered": registered, "longUnregistered": counts.get("lost", 0)}
    backoff = dict(zip(("errorCode", "errorMessage"), error, strict=True)) if error else {}
    return {
        "name": name,
        "health": {"status": health, "nodeCounts": node_counts, "cloudProviderTarget": size, "maxSize": most},
        "scaleUp": {"status": scale_up, "backoffInfo": backoff, "lastTransitionTime": stamp(minutes=since)},
    }


def status_map(*groups, minute=10, health="Healthy", text=None):
    written = stamp(minutes=minute).replace("T", " ").replace("Z", ".5 +0000 UTC")
    status = {"time": written, "autoscalerStatus": "Running", "clusterWide": {"health": {"status": health}}}
    data = {"status": text or yaml.safe_dump(status | {"nodeGroups": list(groups)})}
    return thing("ConfigMap", kinds.NODE_GROUPS.only[1], "kube-system", data=data)


def eks(name):
    return f"eks-{name}-{UUID}"


def eks_node(name, pool="web", labels=None, **options):
    return node(name, labels={"eks.amazonaws.com/nodegroup": pool, TYPE: "m.4", **(labels or {})}, **options)


def waiting(cpu="3", memory="1Gi", minute=-30, **options):
    return pod("api", cpu, memory, meta={"creationTimestamp": stamp(minutes=minute)}, **options)


def wants_gpu(**options):
    return waiting("1", more={GPU: "1"}, tolerations=[{"key": GPU, "operator": "Exists"}], **options)


def only(key, *values):
    return rule(key, "In", *values)


def full(name, cpu="3"):
    return pod(f"on-{name}", cpu, on=name, namespace="other", owner="ReplicaSet/other-v1")


def outlook_of(*items):
    """The finding for the pod `api`."""
    return finding_of(list(items), known=KNOWN)


def reasons(finding):
    return {pool.name: pool.reason for pool in finding.autoscaler.pools}
