"""Turns a change to a pod into a change to the object that people edit: a command, or YAML where a tool manages it."""

import re
from typing import Any

import msgspec
from msgspec.structs import replace

from bot.fixes.pod_template import set_at_admission
from bot.model.findings import Advice, Command
from bot.model.spec import PodSpec
from bot.model.taints import DEFAULT_TOLERATIONS
from bot.model.text import say
from bot.model.workloads import Workload
from bot.scheduling.changes import as_data
from bot.scheduling.pending_pods import PendingPods

_PATCHABLE = ("Deployment", "StatefulSet", "DaemonSet", "CronJob")


def with_pod_edit(advice: Advice, pending: PendingPods, after: PodSpec) -> Advice:
    kind = pending.workload.kind
    if set_at_admission(pending, after):
        words = "{workload} does not say this: it has changed since the pod was made, or a webhook or policy sets it."
        return replace(advice, costs=(*advice.costs, say(words, workload=pending.workload.label)))
    patch: dict[str, Any] = {"spec": _merge_patch(pending, after)}
    if kind in (*_PATCHABLE, "Job", "ReplicaSet", "Rollout"):
        patch = {"spec": {"template": patch}}
    if kind == "CronJob":
        patch = {"spec": {"jobTemplate": patch}}
    if kind in ("StatefulSet", "CronJob") and not pending.from_manifest:  # neither replaces a Pending pod by itself
        then = say("Then delete the stuck {what}, so that it is made anew.", what="Job" if kind == "CronJob" else "pod")
        advice = replace(advice, costs=(*advice.costs, then))
    return with_patch(advice, pending, patch)


def with_patch(advice: Advice, pending: PendingPods, patch: dict[str, Any]) -> Advice:
    """`patch` is a strategic merge patch to the workload's own object."""
    workload, tool = pending.workload, _managed_by(pending)
    if pending.from_manifest:
        where = say("In the manifest of {workload}:", workload=workload.label)
    elif tool:
        where = say("{tool} manages {workload}, so change its source:", tool=tool, workload=workload.label)
    elif workload.kind in _PATCHABLE:
        return replace(advice, commands=(Command(_command(workload, patch), workload.namespace), *advice.commands))
    elif workload.kind in ("Pod", "Job"):
        where = say("Create {workload} again with:", workload=workload.label)
    else:
        where = say("Change what makes the pods of {workload}:", workload=workload.label)
    return replace(
        advice, where=where, yaml=re.sub(r"(?m)^ *- \$patch: replace\n", "", msgspec.yaml.encode(patch).decode())
    )


def _managed_by(pending: PendingPods) -> str:
    if pending.controller:
        return pending.controller.managed_by
    return "Helm" if pending.pod.labels.get("app.kubernetes.io/managed-by") == "Helm" else ""


def _command(workload: Workload, patch: dict[str, Any]) -> tuple[str, ...]:
    kubectl, target = ("kubectl", "-n", workload.namespace), f"{workload.kind.lower()}/{workload.name}"
    match patch["spec"].get("jobTemplate", patch)["spec"].get("template", {}).get("spec"):
        case {"containers": [{"name": name, "resources": resources}], **rest} if not rest:  # the usual fix, in short
            flags = (f"--{side}={','.join(map('='.join, amounts.items()))}" for side, amounts in resources.items())
            return (*kubectl, "set", "resources", target, "-c", name, *flags)
    return (*kubectl, "patch", target, "-p", msgspec.json.encode(patch).decode())


def _merge_patch(pending: PendingPods, after: PodSpec) -> dict[str, Any]:
    """A strategic merge patch. It goes by names, so it holds for a template that admission has not yet added to."""
    before = pending.pod.spec
    old, new = as_data(before), as_data(after)
    patch: dict[str, Any] = _changed(old, new)
    for field in ("containers", "initContainers"):
        if field in patch:
            pairs = zip(old[field], new[field], strict=True)
            patch[field] = [{"name": one["name"], **_changed(one, other)} for one, other in pairs if one != other]
    if "tolerations" in patch:  # this list is replaced whole
        kept = (
            pending.template.spec.tolerations
            if pending.template
            else [each for each in before.tolerations if each not in DEFAULT_TOLERATIONS]
        )
        patch["tolerations"] = as_data([*kept, *after.tolerations[len(before.tolerations) :]])
    if "topologySpreadConstraints" in patch:  # and this one merged by key, unless told otherwise
        patch["topologySpreadConstraints"] = [*new.get("topologySpreadConstraints", []), {"$patch": "replace"}]
    unmerged: dict[str, Any] = _without_merged_keys(patch)
    return unmerged


def _changed(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    patch: dict[str, Any] = {key: None for key in old if key not in new}
    for key, value in new.items():
        if value != old.get(key):
            patch[key] = _changed(old[key], value) if isinstance(value, dict) and key in old else value
    return patch


def _without_merged_keys(value: Any) -> Any:
    """Undo what the API server merges into a pod's selectors: in a template it would pin one revision for good."""
    if isinstance(value, list):
        return [_without_merged_keys(each) for each in value]
    if not isinstance(value, dict):
        return value
    keys = value.get("matchLabelKeys", []) + value.get("mismatchLabelKeys", [])
    if keys and "matchExpressions" in (selector := value.get("labelSelector") or {}):
        value = value | {
            "labelSelector": selector
            | {"matchExpressions": [each for each in selector["matchExpressions"] if each["key"] not in keys]}
        }
    return {key: _without_merged_keys(each) for key, each in value.items()}
