"""The changes that fixes are made of. Each can apply itself to a trial, and print itself as JSON."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.structs import replace

from bot.model.findings import Command, kubectl
from bot.model.nodes import Node
from bot.model.pods import Needs, Pod
from bot.model.spec import PodSpec
from bot.model.taints import CORDON
from bot.scheduling.overlay import Overlay

JsonObject = dict[str, Any]


@dataclass
class Trial:
    """A pod and a cluster, both as they would be."""

    pod: Pod
    state: Overlay

    def after(self, changes: "tuple[AnyChange, ...]") -> "Trial":
        trial = Trial(self.pod, self.state.fork())
        for change in changes:
            change.apply(trial)
        return trial


@dataclass(frozen=True)
class EditPod:
    """An edit is a function of the spec, so edits compose in any order and the patch is derived from the result."""

    edit: Callable[[PodSpec], PodSpec]

    def apply(self, trial: Trial) -> None:
        trial.pod = with_spec(trial.pod, self.edit(trial.pod.spec))


@dataclass(frozen=True)
class PatchPod:
    """All of a fix's edits, as one RFC 6902 patch."""

    operations: list[JsonObject]

    @classmethod
    def between(cls, before: PodSpec, after: PodSpec) -> "PatchPod":
        return cls(list(_differences("/spec", as_data(before), as_data(after))))

    def as_json(self, pod: Pod) -> JsonObject:
        return {
            "action": "patch",
            "kind": "Pod",
            "namespace": pod.namespace,
            "name": pod.name,
            "patch": self.operations,
        }


@dataclass(frozen=True)
class Uncordon:
    node: Node
    at: int

    def apply(self, trial: Trial) -> None:
        trial.state.uncordon(self.at)

    def as_json(self, pod: Pod) -> JsonObject:
        spec = self.node.spec
        paths = ["/spec/unschedulable"] if spec.unschedulable else []
        for index in reversed(range(len(spec.taints))):  # from the end, so that no removal moves the next
            if spec.taints[index].key == CORDON:
                paths.append(f"/spec/taints/{index}")
        return {
            "action": "patch",
            "kind": "Node",
            "name": self.node.name,
            "patch": [{"op": "remove", "path": path} for path in paths],
        }

    @property
    def command(self) -> Command:
        return Command(("kubectl", "uncordon", self.node.name))


@dataclass(frozen=True)
class EvictPod:
    pod: Pod

    def apply(self, trial: Trial) -> None:
        trial.state.remove(self.pod)

    def as_json(self, pod: Pod) -> JsonObject:
        return {"action": "delete", "kind": "Pod", "namespace": self.pod.namespace, "name": self.pod.name}

    @property
    def command(self) -> Command:
        return kubectl(self.pod.namespace, "delete", "pod", self.pod.name)


@dataclass(frozen=True)
class AddNodes:
    node: Node
    at: int

    def apply(self, trial: Trial) -> None:
        trial.state.add_node(self.at)

    def as_json(self, pod: Pod) -> JsonObject:
        return {"action": "clone", "kind": "Node", "name": self.node.name}


AnyChange = EditPod | Uncordon | EvictPod | AddNodes


def with_spec(pod: Pod, spec: PodSpec) -> Pod:
    return replace(pod, shape=replace(pod.shape, needs=Needs.of(spec)))


def as_data(record: object) -> Any:
    """A record as plain JSON data, without the fields that stand at their defaults."""
    return msgspec.json.decode(msgspec.json.encode(record))


def _differences(path: str, old: Any, new: Any) -> Iterator[JsonObject]:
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


def _differences_by_key(path: str, old: JsonObject, new: JsonObject) -> Iterator[JsonObject]:
    for key in old | new:
        escaped = key.replace("~", "~0").replace("/", "~1")
        if key not in new:
            yield {"op": "remove", "path": f"{path}/{escaped}"}
        elif key not in old:
            yield {"op": "add", "path": f"{path}/{escaped}", "value": new[key]}
        else:
            yield from _differences(f"{path}/{escaped}", old[key], new[key])
