"""The pod that a workload's controller would send to the API server. It holds environment values."""

from typing import Any

import msgspec

from bot.model.controllers import Controller, Job, ReplicaSet, revision_of
from bot.model.pods import Pod
from bot.model.spec import PodSpec
from bot.simulation.daemon_pods import with_daemon_tolerations
from bot.simulation.dry_runs import DryRunRequest

_UID = "00000000-0000-0000-0000-000000000000"  # of an owner that may not exist yet
_JOB_INDEX = "batch.kubernetes.io/job-completion-index"


def pod_of(written: dict[str, Any], request: DryRunRequest) -> dict[str, Any]:
    """`written` is the object in the manifest that holds the template, or a bare pod. It is used up."""
    controller, model = request.desired.controller, request.desired.pods[0]
    if controller is None:
        return _bare(written, "name", "generateName", "ownerReferences")
    spec = written["spec"]["jobTemplate"]["spec"] if "jobTemplate" in written["spec"] else written["spec"]
    pod = _bare(spec["template"])
    owner = _owner(controller, request)
    pod["metadata"] |= {"generateName": f"{owner['name']}-", "ownerReferences": [owner], "labels": dict(model.labels)}
    if controller.template and (account := controller.template.spec.service_account_name):
        pod["spec"]["serviceAccountName"] = account  # which an update keeps, even if the manifest leaves it out
    if controller.behavior.keeps_pod_names:
        _add_identity(pod, controller, model, service=spec.get("serviceName", ""))
    elif controller.behavior.one_pod_per_node:
        _add_node(pod, model)
    elif isinstance(controller, Job):
        _add_job(pod, owner["name"], is_indexed=spec.get("completionMode") == "Indexed")
    return pod


def _bare(template: dict[str, Any], *more_fields: str) -> dict[str, Any]:
    stated = template.get("metadata", {})
    fields = ("labels", "annotations", "finalizers", *more_fields)
    metadata = {field: stated[field] for field in fields if field in stated}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template.get("spec", {})}


def _owner(controller: Controller, request: DryRunRequest) -> dict[str, Any]:
    """Policies tell a controller's pods from bare ones by this."""
    behavior, name = controller.behavior, controller.name.rstrip("-")
    if behavior.uses_replica_sets:
        behavior, name = ReplicaSet.behavior, f"{name}-{revision_of(request.desired.pods[0].labels)}"
    elif behavior.is_periodic:
        behavior, name = Job.behavior, f"{name}-0"
    if request.owner:
        name = request.owner.name
    return {"apiVersion": f"{behavior.group}/v1", "kind": behavior.kind, "name": name, "uid": _UID, "controller": True}


def _add_identity(pod: dict[str, Any], controller: Controller, model: Pod, *, service: str) -> None:
    pod["metadata"]["name"] = model.name
    pod["metadata"]["labels"] |= {
        "statefulset.kubernetes.io/pod-name": model.name,
        "apps.kubernetes.io/pod-index": str(controller.first_ordinal),
    }
    claims = {each.metadata.name for each in controller.spec.volume_claim_templates}
    volumes = [volume for volume in pod["spec"].get("volumes", ()) if volume.get("name") not in claims]
    volumes += msgspec.to_builtins([volume for volume in model.spec.volumes if volume.name in claims])
    pod["spec"] |= {"hostname": model.name, "subdomain": service, "volumes": volumes}


def _add_node(pod: dict[str, Any], model: Pod) -> None:
    spec = pod["spec"]
    pod["metadata"]["labels"]["pod-template-generation"] = "1"
    added = with_daemon_tolerations(PodSpec(host_network=model.spec.host_network)).tolerations
    spec["tolerations"] = [*spec.get("tolerations", ()), *msgspec.to_builtins(added)]
    assert model.spec.affinity is not None
    pin = msgspec.to_builtins(model.spec.affinity.node_affinity)
    spec.setdefault("affinity", {}).setdefault("nodeAffinity", {}).update(pin)


def _add_job(pod: dict[str, Any], name: str, *, is_indexed: bool) -> None:
    metadata = pod["metadata"]
    for prefix in ("", "batch.kubernetes.io/"):
        metadata["labels"] |= {f"{prefix}job-name": name, f"{prefix}controller-uid": _UID}
    if is_indexed:
        metadata["labels"][_JOB_INDEX] = "0"
        metadata.setdefault("annotations", {})[_JOB_INDEX] = "0"
