"""What is installed in the cluster: each controller's pods, under the name that people know them by."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from bot.model import kinds
from bot.model.controllers import Controller, Deployment, ReplicaSet
from bot.model.memo import once_per_snapshot
from bot.model.pods import Pod, Shape
from bot.model.selectors import NAME_FIELD
from bot.model.snapshot import Snapshot
from bot.model.spec import PodSpec
from bot.model.text import Ref

_WORD = re.compile(r"[a-z0-9]+")
_SHORTEST_PART = 4  # a shorter word counts only at the start of another: `ebs` is not in `openebs`


@dataclass(eq=False)
class Program:
    namespace: str
    kind: str
    name: str
    spec: PodSpec
    is_daemon: bool
    controller: Controller | None = None
    pods_by_shape: list[Collection[Pod]] = field(default_factory=list)

    @cached_property
    def pods(self) -> list[Pod]:
        """Neither ended nor being deleted."""
        return [pod for pods in self.pods_by_shape for pod in pods if not pod.has_ended and not pod.deleted]

    @property
    def aside(self) -> Ref:
        return Ref(self.kind, self.namespace, self.name, is_aside=True)

    @cached_property
    def words(self) -> frozenset[str]:
        """Of its namespace, its name, its containers and their images. A registry's host says nothing."""
        names = [self.namespace, self.name]
        for container in self.spec.containers:
            host, _, path = container.image.partition("/")
            names += [container.name, path if "." in host else container.image]
        return frozenset(words_of(" ".join(names)))

    @cached_property
    def _pods_by_node(self) -> dict[str, list[Pod]]:
        by_node: dict[str, list[Pod]] = {}
        for pod in self.pods:
            by_node.setdefault(pod.node or _pinned_to(pod), []).append(pod)
        return by_node

    def pods_for(self, node: str) -> Sequence[Pod]:
        """Those that are on it, or wait to be."""
        return self._pods_by_node.get(node, ())

    def runs_on(self, node: str) -> bool:
        return any(pod.node for pod in self.pods_for(node))

    def has_word(self, word: str) -> bool:
        if len(word) < _SHORTEST_PART:
            return any(own.startswith(word) for own in self.words)
        return any(word in own for own in self.words)


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def sees_all_programs(snapshot: Snapshot) -> bool:
    """Whether one that is not found does not run in the cluster. The cloud may still run it outside."""
    return snapshot.knows(kinds.POD) and not snapshot.may_lack_namespaces


@once_per_snapshot
def named(snapshot: Snapshot, pattern: str) -> Sequence[Program]:
    """The name may come after that of a Helm release."""
    compiled = re.compile(f"(.*-)?({pattern})")
    return [program for program in programs(snapshot) if compiled.fullmatch(program.name)]


@once_per_snapshot
def programs(snapshot: Snapshot) -> Sequence[Program]:
    found: dict[tuple[str, str, str], Program] = {}
    for controller in snapshot.controllers((kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.DAEMON_SET)):
        key = controller.namespace, controller.kind, controller.name
        spec = controller.template.spec if controller.template else PodSpec()
        found[key] = Program(*key, spec, is_daemon=controller.behavior.one_pod_per_node, controller=controller)
    for shape, members in snapshot.members.items():
        if kind_and_name := _program_of(shape):
            key = shape.namespace, *kind_and_name
            if key not in found:
                is_daemon = shape.owner_behavior.one_pod_per_node and shape.owner_behavior.is_workload
                found[key] = Program(*key, shape.needs.spec, is_daemon=is_daemon)
            found[key].pods_by_shape.append(members)
    return [found[key] for key in sorted(found) if found[key].controller or found[key].pods]


def _program_of(shape: Shape) -> tuple[str, str] | None:
    owner, behavior = shape.owner, shape.owner_behavior
    if owner is None:
        return None
    if behavior is ReplicaSet.behavior:
        return Deployment.behavior.kind, owner.name.rpartition("-")[0] or owner.name
    if behavior.serves:
        return owner.kind, owner.name
    if behavior.one_pod_per_node and shape.needs.spec.containers:  # a static pod is owned by its node
        return "Pod", shape.needs.spec.containers[0].name
    return None


def _pinned_to(pod: Pod) -> str:
    for term in pod.spec.node_terms:
        for requirement in term.match_fields:
            if requirement.key == NAME_FIELD and requirement.values:
                return requirement.values[0]
    return ""
