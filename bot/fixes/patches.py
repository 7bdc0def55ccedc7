"""Turns a change to a pod into a change to the object that people edit: a command, or YAML where a tool manages it."""

import dataclasses
import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import msgspec
from msgspec.structs import replace

from bot.fixes.merge_patch import combined
from bot.fixes.vertical_autoscalers import caps_between, without_caps
from bot.model.advice import Advice
from bot.model.controllers import Job
from bot.model.managers import ManagedBy, managed_by, manager_of
from bot.model.proposals import Command, JsonObject, kubectl
from bot.model.spec import PodSpec
from bot.model.taints import DEFAULT_TOLERATIONS
from bot.model.text import Code, Phrase, say
from bot.model.workloads import Workload
from bot.scheduling.changes import as_data
from bot.scheduling.pending_pods import PendingPods
from bot.simulation.daemon_pods import node_of_daemon_pod
from bot.simulation.desired import DesiredWorkload, WorkloadChange


@dataclass(frozen=True)
class PatchWorkload(WorkloadChange):
    """A strategic merge patch to the workload's own object. A subclass says what that does in a simulation."""

    patch: JsonObject

    def edit_workload(self, desired: DesiredWorkload) -> DesiredWorkload:
        return desired


@dataclass(frozen=True)
class NarrowDaemonSet(PatchWorkload):
    """A daemon pod's own affinity is its pin to one node, so no edit of the pod can say which nodes get one."""

    nodes: Collection[str]  # those that keep theirs

    def edit_workload(self, desired: DesiredWorkload) -> DesiredWorkload:
        pods = [pod for pod in desired.pods if node_of_daemon_pod(pod) in self.nodes]
        return dataclasses.replace(desired, pods=pods).edited(lambda spec: spec)


def with_pod_edit(advice: Advice, pending: PendingPods, edited: PodSpec, own: Sequence[JsonObject] = ()) -> Advice:
    """The advice, with how to give the workload's pods this spec. `own` are the patches that changes bring besides."""
    for_template = without_caps(edited, pending)
    if for_template != edited:
        advice = _with_caps(advice, pending, edited)
    if for_template == pending.pod.spec and not own:
        return advice
    advice = with_spec_patch(advice, pending, reduce(combined, [*own, _merge_patch(pending, for_template)]))
    named = {name for term in pending.pod.spec.required_affinity for name in term.namespaces}
    for namespace in {name for term in edited.required_affinity for name in term.namespaces} - named:
        advice = _naming(advice, namespace)
    return advice


def _naming(advice: Advice, namespace: str) -> Advice:
    """A command is hidden from those who may not see its namespace. YAML is shown to all, so it does not name it."""
    yaml = re.sub(rf"(?m)(namespaces:\n *- )'?{re.escape(namespace)}'?$", r"\1NAMESPACE_OF_THOSE_PODS", advice.yaml)
    commands = tuple(replace(command, namespace=namespace) for command in advice.commands)
    return replace(advice, yaml=yaml, commands=commands)


def _with_caps(advice: Advice, pending: PendingPods, edited: PodSpec) -> Advice:
    autoscaler, namespace = pending.vertical_autoscaler, pending.workload.namespace
    assert autoscaler is not None
    patch = autoscaler.patch_that_caps(caps_between(pending.pod.spec, edited, pending))
    if manager := manager_of(autoscaler):
        where = say("The VerticalPodAutoscaler belongs to {manager}, so change it there:", manager=manager.title)
        return replace(advice, where=where, yaml=msgspec.yaml.encode(patch).decode())
    document = msgspec.json.encode(patch).decode()
    commands = [kubectl(namespace, "patch", f"verticalpodautoscaler/{autoscaler.name}", "--type=merge", "-p", document)]
    if not pending.workload.behavior.is_periodic:  # whose run is made again
        names = sorted(pod.name for pod in pending.workload_pods if pod.pending and not pod.node)
        commands.append(kubectl(namespace, "delete", "pod", *names, "--ignore-not-found", "--wait=false"))
    return replace(advice, commands=(*commands, *advice.commands))


def with_spec_patch(advice: Advice, pending: PendingPods, spec_patch: JsonObject) -> Advice:
    """`spec_patch` is a strategic merge patch to the spec in the workload's template."""
    workload = pending.workload
    patch: JsonObject = {"spec": spec_patch}
    for field in reversed(workload.behavior.template_path):
        patch = {field: patch}
    return with_patch(advice, pending, patch, _short_command(workload, spec_patch))


def with_patch(advice: Advice, pending: PendingPods, patch: JsonObject, shorter: Command | None = None) -> Advice:
    """`patch` is a strategic merge patch to the workload's own object, and `shorter` a command that does the same."""
    workload = pending.workload
    where = _where_to_edit(pending)
    if where:
        yaml = re.sub(r"(?m)^ *- \$patch: replace\n", "", msgspec.yaml.encode(patch).decode())
        return replace(advice, where=where, yaml=yaml, notes=(*advice.notes, *_job_again(pending, patch)))
    document = msgspec.json.encode(patch).decode()
    command = shorter or kubectl(workload.namespace, "patch", target(workload), "-p", document)
    return replace(advice, commands=(command, *advice.commands))


def _job_again(pending: PendingPods, patch: JsonObject) -> Iterator[Phrase]:
    """The rest of a Job is not kept here, so kubectl has to read it. What ties it to its old UID has to go."""
    workload = pending.workload
    if workload.behavior is not Job.behavior or pending.from_manifest or _manager(pending) or not pending.controller:
        return
    if any(pod.has_run for pod in pending.workload_pods):  # their work would be lost
        return
    labels = {"labels": dict.fromkeys(("controller-uid", "batch.kubernetes.io/controller-uid"))}
    whole = combined(patch, {"metadata": labels, "spec": {"selector": None, "template": {"metadata": labels}}})
    line = replacing(workload.namespace, target(workload), ("-p", msgspec.json.encode(whole).decode()))
    yield say("With this cluster as the current context, this makes it again: {line}", line=line)


def replacing(namespace: str, subject: str, patch: Sequence[str], *flags: str) -> Code:
    """A pipeline that deletes an object and makes it again, for a change to a field that cannot be edited."""
    steps = (
        kubectl(namespace, "get", subject, "-o", "json").argv,
        ("kubectl", "patch", "--local", "-f", "-", *patch, "-o", "json"),
        ("kubectl", "replace", "--force", *flags, "-f", "-"),
    )
    return Code(" | ".join(map(shlex.join, steps)))


def _where_to_edit(pending: PendingPods) -> Phrase | None:
    """None where kubectl can make the change, and nothing would undo it."""
    workload = pending.workload
    if pending.from_manifest:
        return say("In the manifest of {workload}:", workload=workload.label)
    if manager := _manager(pending):
        return say(
            "{workload} belongs to {manager}, so change it there:", manager=manager.title, workload=workload.label
        )
    if workload.behavior.is_patchable:
        return None
    if workload.behavior.must_be_recreated:
        return say("Create {workload} again with:", workload=workload.label)
    return say("Change what makes the pods of {workload}:", workload=workload.label)


def _manager(pending: PendingPods) -> ManagedBy | None:
    if pending.controller:
        return manager_of(pending.controller)
    return managed_by(pending.pod.labels, pending.pod.shape.annotations)


def target(workload: Workload) -> str:
    return f"{workload.kind.lower()}/{workload.name}"


def _short_command(workload: Workload, spec_patch: JsonObject) -> Command | None:
    """For the usual fixes, which change one container's resources or its image, and nothing else."""
    if list(spec_patch) != ["containers"] or len(spec_patch["containers"]) != 1:
        return None
    [container] = spec_patch["containers"]
    if container.keys() == {"name", "image"}:
        pair = f"{container['name']}={container['image']}"
        return kubectl(workload.namespace, "set", "image", target(workload), pair)
    if container.keys() != {"name", "resources"} or container["resources"] is None:
        return None
    flags = []
    for side, amounts in container["resources"].items():
        if amounts is None or None in amounts.values():  # it cannot remove a figure
            return None
        pairs = ",".join(f"{resource}={amount}" for resource, amount in amounts.items())
        flags.append(f"--{side}={pairs}")
    return kubectl(workload.namespace, "set", "resources", target(workload), "-c", container["name"], *flags)


def _merge_patch(pending: PendingPods, edited: PodSpec) -> JsonObject:
    """A strategic merge patch. It goes by names, so it holds for a template that admission has not yet added to."""
    old, new = as_data(pending.pod.spec), as_data(edited)
    patch = _changed_fields(old, new)
    for field in ("priority", "preemptionPolicy"):  # admission sets these from the class
        patch.pop(field, None)
    for field in ("containers", "initContainers"):
        if field in patch:
            patch[field] = _changed_containers(old[field], new[field])
    if "tolerations" in patch:  # this list is replaced whole
        patch["tolerations"] = _template_tolerations(pending, edited)
    if "topologySpreadConstraints" in patch:  # and this one merged by key, unless told otherwise
        patch["topologySpreadConstraints"] = [*new.get("topologySpreadConstraints", []), {"$patch": "replace"}]
    _remove_merged_label_keys(patch)
    return patch


def _changed_fields(old: JsonObject, new: JsonObject) -> JsonObject:
    patch: JsonObject = {key: None for key in old if key not in new}
    for key, value in new.items():
        if value == old.get(key):
            continue
        if isinstance(value, dict) and key in old:
            patch[key] = _changed_fields(old[key], value)
        else:
            patch[key] = value
    return patch


def _changed_containers(old: list[JsonObject], new: list[JsonObject]) -> list[JsonObject]:
    changed = []
    for before, after in zip(old, new, strict=True):
        if before != after:
            changed.append({"name": before["name"], **_changed_fields(before, after)})
    return changed


def _template_tolerations(pending: PendingPods, edited: PodSpec) -> Any:
    """Those that people wrote and those that the fix adds, without those that admission added to the pod."""
    on_pod = pending.pod.spec.tolerations
    if pending.template:
        written = pending.template.spec.tolerations
    else:
        written = tuple(toleration for toleration in on_pod if toleration not in DEFAULT_TOLERATIONS)
    return as_data(written + edited.tolerations[len(on_pod) :])


def _remove_merged_label_keys(value: Any) -> None:
    """Undo what the API server merges into a pod's selectors: in a template it would pin one revision for good."""
    if isinstance(value, list):
        for member in value:
            _remove_merged_label_keys(member)
    elif isinstance(value, dict):
        merged = value.get("matchLabelKeys", []) + value.get("mismatchLabelKeys", [])
        selector = value.get("labelSelector") or {}
        if merged and "matchExpressions" in selector:
            selector["matchExpressions"] = [rule for rule in selector["matchExpressions"] if rule["key"] not in merged]
        for member in value.values():
            _remove_merged_label_keys(member)
