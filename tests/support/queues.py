"""Kueue's and Volcano's objects, with the statuses that their controllers would write."""

from tests.support.objects import GPU, container, owned_by, pod, stamp

KUEUE = "kueue.x-k8s.io"
VOLCANO = "scheduling.volcano.sh/v1beta1"
GATE = [{"name": f"{KUEUE}/admission"}]


def custom(api_version, kind, name, namespace=None, meta=None, **body):
    metadata = {"name": name, "uid": f"{kind}-{name}", "creationTimestamp": stamp(), **(meta or {})}
    if namespace:
        metadata["namespace"] = namespace
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


def of_kueue(kind, name, namespace=None, meta=None, version="v1beta2", **body):
    return custom(f"{KUEUE}/{version}", kind, name, namespace, meta, **body)


def condition(name, status="True", message="", reason="", minutes=0):
    at = stamp(minutes=minutes)
    return {"type": name, "status": status, "reason": reason or name, "message": message, "lastTransitionTime": at}


def flavor(name="a100", **spec):
    return of_kueue("ResourceFlavor", name, spec=spec)


def local_queue(name="training", to="research", namespace="shop", **spec):
    return of_kueue("LocalQueue", name, namespace, spec={"clusterQueue": to, **spec})


def resource_groups(quotas):
    """`quotas` has the GPUs of each flavor: a number, or the whole entry."""
    flavors = []
    for name, quota in quotas.items():
        entry = quota if isinstance(quota, dict) else {"nominalQuota": quota}
        flavors.append({"name": name, "resources": [{"name": GPU, **entry}]})
    return [{"coveredResources": [GPU], "flavors": flavors}]


def cluster_queue(name="research", quotas=None, used=None, inactive="", version="v1beta2", pending=0, **spec):
    reservation = [{"name": each, "resources": [{"name": GPU, "total": n}]} for each, n in (used or {}).items()]
    active = condition("Active", "False" if inactive else "True", inactive)
    return of_kueue(
        "ClusterQueue",
        name,
        version=version,
        spec={"namespaceSelector": {}, "resourceGroups": resource_groups(quotas or {"a100": 8}), **spec},
        status={"flavorsReservation": reservation, "conditions": [active], "pendingWorkloads": pending},
    )


def pod_set(gpus, count=1, name="main", min_count=None, meta=None, **spec):
    template = {"metadata": meta or {}, "spec": {"containers": [container(limits={GPU: gpus})], **spec}}
    return {"name": name, "count": count, "template": template} | ({"minCount": min_count} if min_count else {})


def workload(name, *pod_sets, said=None, owner=None, namespace="shop", minutes=0, status=None, **spec):
    """Of the Job of that name, unless `owner` says otherwise. A number stands for one pod with that many GPUs."""
    pod_sets = [each if isinstance(each, dict) else pod_set(each) for each in pod_sets]
    meta = {"creationTimestamp": stamp(minutes=minutes), **owned_by(owner or f"Job/{name}")}
    conditions = [condition("QuotaReserved", "False", said, "Pending")] if said else []
    spec = {"queueName": "training", "podSets": pod_sets, **spec}
    return of_kueue(
        "Workload", f"job-{name}-1", namespace, meta, spec=spec, status={"conditions": conditions} | (status or {})
    )


def admitted(
    name,
    gpus,
    queue="research",
    in_flavor="a100",
    conditions=("QuotaReserved", "Admitted"),
    checks=(),
    meta=None,
    **options,
):
    assignment = {"name": "main", "flavors": {GPU: in_flavor}, "resourceUsage": {GPU: gpus}}
    status = {
        "admission": {"clusterQueue": queue, "podSetAssignments": [assignment]},
        "conditions": list(map(condition, conditions)),
        "admissionChecks": list(checks),
    }
    return workload(name, pod_set(gpus, meta=meta), status=status, **options)


def volcano_queue(name="speech", gpus=None, allocated=0, state="Open", **spec):
    capability = {} if gpus is None else {"capability": {GPU: gpus}}
    status = {"state": state, "allocated": {GPU: allocated}}
    return custom(VOLCANO, "Queue", name, spec=capability | spec, status=status)


def volcano_group(name, members, gpus=0, phase="Pending", owner=None, queue="speech", namespace="shop", seen=True):
    spec = {"minMember": members, "queue": queue, "minResources": {GPU: gpus, f"requests.{GPU}": gpus}}
    status = {"phase": phase, "conditions": [condition("Unschedulable")] if seen else []}
    meta = owned_by(f"Job.batch.volcano.sh/{name}" if owner is None else owner)
    return custom(VOLCANO, "PodGroup", name, namespace, meta, spec=spec, status=status)


def volcano_pod(group, number, gpus=2, **options):
    meta = {"annotations": {"scheduling.k8s.io/group-name": group}}
    owner = f"Job.batch.volcano.sh/{group}"
    return pod(f"{group}-{number}", more={GPU: gpus}, owner=owner, meta=meta, schedulerName="volcano", **options)


def definition(kind, version):
    """A CustomResourceDefinition that checks no field."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": kind.resource},
        "spec": {
            "group": kind.group,
            "scope": "Namespaced" if kind.namespaced else "Cluster",
            "names": {"plural": kind.plural, "kind": kind.name},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }
