"""The changes that fixes are made of. Each can be tried on a pod and a cluster, and can print itself as JSON."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.structs import replace

from bot.model.json_fields import ChangeData, PatchOperation
from bot.model.nodes import Node
from bot.model.pods import Needs, Pod
from bot.model.proposals import Change, JsonObject
from bot.model.spec import PodSpec
from bot.model.taints import CORDON
from bot.scheduling.node_template import NodeTemplate
from bot.scheduling.overlay import Overlay
from bot.scheduling.state import SchedulerState


class ClusterChange(Change, ABC):
    @abstractmethod
    def edit_cluster(self, state: Overlay) -> None: ...


def spec_after(spec: PodSpec, changes: Iterable[Change]) -> PodSpec:
    for change in changes:
        spec = change.edit_pod(spec)
    return spec


def pod_after(pod: Pod, changes: Iterable[Change]) -> Pod:
    spec = spec_after(pod.spec, changes)
    return pod if spec is pod.spec else with_spec(pod, spec)


def state_after(state: SchedulerState, changes: Iterable[Change]) -> Overlay:
    changed = Overlay(state)
    for change in changes:
        if isinstance(change, ClusterChange):
            change.edit_cluster(changed)
    return changed


@dataclass(frozen=True)
class EditTemplate(Change):
    """An edit is a function of the spec, so edits compose in any order and the patch is derived from the result."""

    edit: Callable[[PodSpec], PodSpec]

    def edit_pod(self, spec: PodSpec) -> PodSpec:
        return self.edit(spec)


@dataclass(frozen=True)
class PatchTemplate(EditTemplate):
    """It brings its own patch, since a pod's spec lacks some of a template's fields and admission changes others."""

    patch: JsonObject


@dataclass(frozen=True)
class PatchPod(Change):
    """All of a fix's edits, as one RFC 6902 patch."""

    operations: list[PatchOperation]
    after: PodSpec

    @classmethod
    def between(cls, before: PodSpec, after: PodSpec) -> "PatchPod":
        return cls(list(_differences("/spec", as_data(before), as_data(after))), after)

    def as_json(self, pod: Pod | None) -> list[ChangeData]:
        if pod is None:
            return []
        return [
            {"action": "patch", "kind": "Pod", "namespace": pod.namespace, "name": pod.name, "patch": self.operations}
        ]


@dataclass(frozen=True, eq=False)
class Uncordon(ClusterChange):
    node: Node
    at: int

    def edit_cluster(self, state: Overlay) -> None:
        state.uncordon(self.at)

    def as_json(self, pod: Pod | None) -> list[ChangeData]:
        spec = self.node.spec
        paths = ["/spec/unschedulable"] if spec.unschedulable else []
        for index in reversed(range(len(spec.taints))):  # from the end, so that no removal moves the next
            if spec.taints[index].key == CORDON:
                paths.append(f"/spec/taints/{index}")
        operations: list[PatchOperation] = [{"op": "remove", "path": path} for path in paths]
        return [{"action": "patch", "kind": "Node", "name": self.node.name, "patch": operations}]


@dataclass(frozen=True, eq=False)
class Relabel(ClusterChange):
    values: Mapping[tuple[int, str], str]  # by a node's position and a key
    nodes: Sequence[Node]  # all, as they are

    def edit_cluster(self, state: Overlay) -> None:
        state.relabel(self.values)

    def as_json(self, pod: Pod | None) -> list[ChangeData]:
        changes: list[ChangeData] = []
        for (at, key), value in self.values.items():
            node = self.nodes[at]
            patch = list(_differences("/metadata/labels", node.labels, node.labels | {key: value}))
            changes.append({"action": "patch", "kind": "Node", "name": node.name, "patch": patch})
        return changes


@dataclass(frozen=True)
class EvictPod(ClusterChange):
    pod: Pod

    def edit_cluster(self, state: Overlay) -> None:
        state.remove(self.pod)

    def as_json(self, pod: Pod | None) -> list[ChangeData]:
        return [{"action": "delete", "kind": "Pod", "namespace": self.pod.namespace, "name": self.pod.name}]


@dataclass(frozen=True)
class PodGoes(ClusterChange):
    """It is terminating already, so nothing is done to it, and it has no price."""

    pod: Pod

    def edit_cluster(self, state: Overlay) -> None:
        state.remove(self.pod)

    def as_json(self, pod: Pod | None) -> list[ChangeData]:
        return EvictPod(self.pod).as_json(pod)


@dataclass(frozen=True)
class AddNodes(ClusterChange):
    template: NodeTemplate
    count: int = 1
    is_promised: bool = True  # false where an autoscaler would add them, so that nothing may be verified by them
    puts_disk_on_spot: bool = False  # they are spot nodes, for a pod with a claim whose workload runs on none

    def edit_cluster(self, state: Overlay) -> None:
        state.add_nodes(self.template, self.count)

    def as_json(self, pod: Pod | None) -> list[ChangeData]:
        if not self.is_promised:
            return []
        change: ChangeData = {"action": "clone", "kind": "Node", "name": self.template.model.name, "count": self.count}
        return [{**change, "labels": self.template.changed_labels}]


def with_spec(pod: Pod, spec: PodSpec) -> Pod:
    """Its status names the claims that were made for it, which other entries would not have made."""
    status = pod.status if spec.resource_claims == pod.spec.resource_claims else None
    return replace(pod, shape=replace(pod.shape, needs=Needs.of(spec)), status=status)


def as_data(record: object) -> Any:
    """A record as plain JSON data, without the fields that stand at their defaults."""
    return msgspec.json.decode(msgspec.json.encode(record))


def _differences(path: str, old: Any, new: Any) -> Iterator[PatchOperation]:
    """Only add, remove and replace. A general library may also emit move, which the JSON output has never held."""
    if old == new:
        return
    are_lists = isinstance(old, list) and isinstance(new, list)
    if isinstance(old, dict) and isinstance(new, dict):
        yield from _differences_by_key(path, old, new)
    elif are_lists and len(old) == len(new):
        for index, (before, after) in enumerate(zip(old, new, strict=True)):
            yield from _differences(f"{path}/{index}", before, after)
    elif are_lists and new[: len(old)] == old:
        for appended in new[len(old) :]:
            yield {"op": "add", "path": f"{path}/-", "value": appended}
    else:
        yield {"op": "replace", "path": path, "value": new}


def _differences_by_key(path: str, old: JsonObject, new: JsonObject) -> Iterator[PatchOperation]:
    for key in old | new:
        escaped = key.replace("~", "~0").replace("/", "~1")
        if key not in new:
            yield {"op": "remove", "path": f"{path}/{escaped}"}
        elif key not in old:
            yield {"op": "add", "path": f"{path}/{escaped}", "value": new[key]}
        else:
            yield from _differences(f"{path}/{escaped}", old[key], new[key])
