"""What a TARGET names: a namespace, a workload or a pod."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from itertools import chain

from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.model import kinds
from bot.model.audience import Audience
from bot.model.controllers import Controller, behavior_of
from bot.model.errors import UsageError
from bot.model.meta import is_built_in
from bot.model.pods import Pod
from bot.model.workloads import Workload
from bot.views.finding import target_of

_MOST_NAMED = 5
_SHORT_NAMES = {
    "deploy": "deployment",
    "sts": "statefulset",
    "ds": "daemonset",
    "rs": "replicaset",
    "cj": "cronjob",
    "po": "pod",
    "ns": "namespace",
}
_KINDS = {kind.name.lower() for kind in (*kinds.CONTROLLERS, kinds.POD, kinds.NAMESPACE)} | {"rollout"}
_VERSION = re.compile(r"^v\d\w*\.")  # as in `deployments.v1.apps`


def _kind(word: str) -> str:
    """The kind in the singular, from any of the ways in which kubectl lets one write it."""
    word = word.partition(".")[0]  # as in `deployment.apps/web`, which kubectl prints
    if word in _SHORT_NAMES:
        return _SHORT_NAMES[word]
    singular = word.removesuffix("s")
    return singular if singular in _KINDS else word


def _names_kind(word: str, kind: str) -> bool:
    """A typed API group tells a kind from its namesake, as `statefulset.apps.kruise.io` does."""
    if _kind(word) != _kind(kind.lower()):
        return False
    typed_group = _VERSION.sub("", word.partition(".")[2])
    group = behavior_of(kind).group
    if not typed_group or not group:
        return True
    return typed_group == group or (is_built_in(typed_group) and is_built_in(group))


@dataclass(frozen=True)
class Target:
    """`name`, `namespace/name`, `kind/name` or `namespace/kind/name`, as it was typed."""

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
        """The namespace that this would name, or None if it cannot name one. An empty name stands for all."""
        if not self.parts:
            return self.namespace
        if self.namespace not in ("", self.name):
            return None
        if len(self.parts) == 1:
            return self.name
        if len(self.parts) == 2 and _kind(self.parts[0]) == "namespace":
            return self.name
        return None

    @property
    def is_bare(self) -> bool:
        """One word, which may name a namespace or something in any."""
        return len(self.parts) == 1 and not self.namespace

    @property
    def likely_namespace(self) -> str:
        """Before the cluster is read. `shop/web` and `-n shop` name one, `deploy/web` names none, and `shop` may."""
        if self.namespace or not self.parts:
            return self.namespace
        first = self.parts[0]
        begins_with_kind = len(self.parts) == 2 and (is_kind(first) or "." in first)
        return self.as_namespace or ("" if begins_with_kind else first)

    def names(self, namespace: str, kind: str, name: str) -> bool:
        """Whether this is a way to write that object."""
        if self.name != name.lower() or self.namespace not in ("", namespace):
            return False
        qualifiers = self.parts[:-1]
        if not qualifiers:
            return True
        namespace_matches = qualifiers[0] == namespace
        kind_matches = _names_kind(qualifiers[-1], kind)
        if len(qualifiers) == 2:
            return namespace_matches and kind_matches
        return namespace_matches or kind_matches


class NoSuchTarget(UsageError):
    """Near matches are slow to find, and are not needed if another cluster has the target."""

    def __init__(self, target: Target, near_matches: Callable[[], list[str]], hint: str = "") -> None:
        super().__init__()
        self.target = target
        self.near_matches = near_matches
        self.hint = hint

    @property
    def complaint(self) -> str:
        target = self.target
        where = f" in {target.namespace}" if target.namespace and target.text else ""
        return f"No namespace, workload or pod is named {(target.text or target.namespace)[:100]}{where}."

    def __str__(self) -> str:
        message = self.complaint
        if near := self.near_matches():
            message += f" Did you mean {' or '.join(near)}?"
        return f"{message} {self.hint}".rstrip()


@dataclass(frozen=True)
class Resolved:
    namespace: str | None = None  # empty for all namespaces, and None if the target names workloads or pods
    workloads: tuple[Workload, ...] = ()
    pods: tuple[Pod, ...] = ()


def resolve(target: Target, stuck_workloads: StuckWorkloads, audience: Audience) -> Resolved:
    """What the audience may not see gets the same answer as what does not exist, so that no name leaks."""
    namespaces = visible_namespaces(stuck_workloads, audience)
    if target.as_namespace == "" or target.as_namespace in namespaces:
        return Resolved(target.as_namespace)

    # Stuck workloads, pods and controllers are tried first, because listing every workload of a large cluster is slow.
    workloads = []
    for workload in stuck_workloads.workloads:
        if not workload.is_bare_pod and target.names(*workload) and audience.owns(workload):
            workloads.append(workload)
    pods = []
    for pod in _pods_named(target, stuck_workloads, namespaces):
        workload = stuck_workloads.workload_pods.workload_of(pod)
        if audience.owns(workload) and workload not in workloads:
            pods.append(pod)
    if workloads or pods:
        return Resolved(workloads=tuple(workloads), pods=tuple(pods))

    workloads = [workload for workload in _controllers_named(target, stuck_workloads) if audience.owns(workload)]
    if workloads:
        return Resolved(workloads=tuple(workloads))

    every_workload = dict.fromkeys(workloads_in(stuck_workloads, namespaces))
    known = [workload for workload in every_workload if audience.owns(workload)]
    workloads = [workload for workload in known if target.names(*workload)]
    if workloads:
        return Resolved(workloads=tuple(workloads))
    raise NoSuchTarget(target, lambda: _suggestions(target.name or target.namespace, known, namespaces))


def is_kind(word: str) -> bool:
    return _kind(word) in _KINDS


def visible_namespaces(stuck_workloads: StuckWorkloads, audience: Audience) -> set[str]:
    with_stuck_workloads = {workload.namespace for workload in stuck_workloads.workloads}
    reach = audience.reach
    return {name for name in stuck_workloads.snapshot.namespace_names | with_stuck_workloads if reach.sees(name)}


def _pods_named(target: Target, stuck_workloads: StuckWorkloads, namespaces: set[str]) -> Iterator[Pod]:
    for namespace in sorted(namespaces):
        pod = stuck_workloads.snapshot.pod(namespace, target.name)
        if pod and target.names(namespace, "Pod", pod.name):
            yield pod


def _controllers_named(target: Target, stuck_workloads: StuckWorkloads) -> Iterator[Workload]:
    name = target.name
    for controller in stuck_workloads.snapshot.controllers():
        if controller.metadata.name == name and _is_top(controller):
            workload = Workload.of_controller(controller)
            if target.names(*workload):
                yield workload


def workloads_in(
    stuck_workloads: StuckWorkloads, namespaces: set[str], has_name: Callable[[str], bool] = lambda _: True
) -> Iterator[Workload]:
    """A workload may come more than once."""
    for controller in stuck_workloads.snapshot.controllers():
        if has_name(controller.metadata.name) and _is_top(controller) and controller.namespace in namespaces:
            yield Workload.of_controller(controller)
    with_pods = (stuck_workloads.workload_pods.workloads_in(namespace) for namespace in sorted(namespaces))
    yield from (each for each in chain(*with_pods, stuck_workloads.workloads) if has_name(each.name))


def _is_top(controller: Controller) -> bool:
    return not controller.behavior.has_parent or not controller.metadata.owner


def _suggestions(typed: str, workloads: Iterable[Workload], namespaces: set[str]) -> list[str]:
    targets_by_name = {workload.name: f"{workload.namespace}/{workload.name}" for workload in workloads}
    targets_by_name.update({name: name for name in namespaces})
    # The name of a pod that is gone still begins with the name of its workload.
    owners = [name for name in targets_by_name if typed.startswith(f"{name}-") and name not in namespaces]
    similar = get_close_matches(typed, targets_by_name, n=3, cutoff=0.7)
    if not similar:
        similar = [name for name in targets_by_name if typed in name][:3]
    return list(dict.fromkeys(targets_by_name[name] for name in [*owners[:1], *similar]))


def only_one(namesakes: Collection[Workload], target: Target) -> Workload:
    """For a command that takes a single workload."""
    first, *others = sorted(namesakes)[:_MOST_NAMED]
    if others:
        names = " or ".join(map(target_of, (first, *others)))
        raise UsageError(f"{len(namesakes)} workloads are named {target.name}. Say which, like {names}.")
    return first
