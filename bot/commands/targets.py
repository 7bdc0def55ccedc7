"""What a TARGET names: a namespace, a workload or a pod."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property

from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.model import kinds
from bot.model.audience import Audience
from bot.model.errors import UsageError
from bot.model.pods import Pod
from bot.model.workloads import Workload

_SHORT = {
    "deploy": "deployment",
    "sts": "statefulset",
    "ds": "daemonset",
    "rs": "replicaset",
    "cj": "cronjob",
    "po": "pod",
    "ns": "namespace",
}
_KINDS = {kind.name.lower() for kind in (*kinds.CONTROLLERS, kinds.POD, kinds.NAMESPACE)} | {"rollout"}


class NoSuchTarget(UsageError):
    pass


def _kind(word: str) -> str:
    word = word.partition(".")[0]  # as in `deployment.apps/web`, which kubectl prints
    return _SHORT.get(word) or (word[:-1] if word[:-1] in _KINDS and word.endswith("s") else word)


@dataclass(frozen=True)
class Target:
    """`name`, `namespace/name`, `kind/name` or `namespace/kind/name`. A first word of two may be either."""

    text: str = ""
    namespace: str = ""  # from -n

    @cached_property
    def parts(self) -> list[str]:
        return [part for part in self.text.lower().split("/", 2) if part]

    @property
    def name(self) -> str:
        return self.parts[-1] if self.parts else ""

    @property
    def as_namespace(self) -> str | None:
        """The namespace that this would be, if it is one. Empty is all of them."""
        if not self.parts:
            return self.namespace
        is_one = len(self.parts) == 1 or (len(self.parts) == 2 and _kind(self.parts[0]) == "namespace")
        return self.name if is_one and self.namespace in ("", self.name) else None

    def names(self, namespace: str, kind: str, name: str) -> bool:
        *before, last = self.parts or [""]
        if last != name.lower() or self.namespace not in ("", namespace):
            return False
        if len(before) == 2:
            return before[0] == namespace and _kind(before[1]) == _kind(kind.lower())
        return not before or before[0] == namespace or _kind(before[0]) == _kind(kind.lower())


@dataclass(frozen=True)
class Resolved:
    namespace: str | None = None  # empty is all; None if the target is workloads or pods
    workloads: tuple[Workload, ...] = ()
    pods: tuple[Pod, ...] = ()


def resolve(target: Target, stuck_workloads: StuckWorkloads, audience: Audience) -> Resolved:
    """What the audience may not see is answered just as what does not exist."""
    snapshot, reach = stuck_workloads.snapshot, audience.reach
    namespaces = {
        name
        for name in snapshot.namespace_names | {each.namespace for each in stuck_workloads.workloads}
        if reach.sees(name)
    }
    if target.as_namespace == "" or target.as_namespace in namespaces:
        return Resolved(target.as_namespace)
    found = [
        each
        for each in stuck_workloads.workloads
        if not each.is_bare_pod and target.names(*each) and audience.owns(each)
    ]
    named = (
        pod
        for name in sorted(namespaces)
        if (pod := snapshot.pod(name, target.name)) and target.names(name, "Pod", pod.name)
    )
    pods = [pod for pod in named if audience.owns(stuck_workloads.workload_pods.workload_of(pod))]
    known: list[Workload] = []
    if not found and not pods:
        known = [
            each
            for each in dict.fromkeys((*_workloads(stuck_workloads, namespaces), *stuck_workloads.workloads))
            if audience.owns(each)
        ]
        found = [each for each in known if target.names(*each)]
    if found or pods:
        return Resolved(
            None,
            tuple(found),
            tuple(pod for pod in pods if stuck_workloads.workload_pods.workload_of(pod) not in found),
        )
    raise NoSuchTarget(_not_found(target, known, namespaces))


def _workloads(stuck_workloads: StuckWorkloads, namespaces: set[str]) -> Iterator[Workload]:
    for controller in stuck_workloads.snapshot.controllers():
        if controller.namespace in namespaces and (not controller.behavior.has_parent or not controller.metadata.owner):
            yield Workload.of_controller(controller)
    for namespace in sorted(namespaces):
        yield from stuck_workloads.workload_pods.workloads_in(namespace)


def _not_found(target: Target, workloads: list[Workload], namespaces: set[str]) -> str:
    typed = target.name or target.namespace
    known = {each.name: f"{each.namespace}/{each.name}" for each in workloads} | {name: name for name in namespaces}
    near = [name for name in known if typed.startswith(f"{name}-") and name not in namespaces][
        :1
    ]  # a pod of that workload
    near += get_close_matches(typed, known, 3, 0.7) or [name for name in known if typed in name][:3]
    hint = f" Did you mean {' or '.join(dict.fromkeys(known[name] for name in near))}?" if near else ""
    where = f" in {target.namespace}" if target.namespace and target.text else ""
    return f"No namespace, workload or pod is named {(target.text or target.namespace)[:100]}{where}.{hint}"
