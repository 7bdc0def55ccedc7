"""A workload that is in the cluster already, as a simulation's starting point."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from msgspec import structs

from bot.model.controllers import Job, revision_of
from bot.model.history import outdated_among
from bot.model.pods import Pod, Shape
from bot.model.revisions import Revision
from bot.model.spec import Template
from bot.model.strategies import RollingUpdate, Strategy
from bot.model.text import Phrase, say
from bot.scheduling.node_sets import positions
from bot.scheduling.overlay import Overlay
from bot.scheduling.pending_pods import PendingPods
from bot.simulation.claims import claims_made_for, claims_waiting_for_free_volumes, with_claims
from bot.simulation.cluster import Simulation
from bot.simulation.daemon_pods import daemon_nodes, node_of_daemon_pod
from bot.simulation.desired import EDITED, DesiredWorkload
from bot.simulation.quota import QuotaUsage
from bot.simulation.replicas import daemon_pods_of, replicas_of, shape_of, with_placement

MOST_SIMULATED = 20_000  # replicas


class RunningWorkload:
    def __init__(self, pending: PendingPods) -> None:
        self._pending = pending
        self._history = pending.history
        self._workload = pending.workload
        self._controller = pending.controller

    @cached_property
    def wanted_hash(self) -> str:
        return self._history.wanted_hash(self._workload, self._existing)

    @property
    def revisions(self) -> list[Revision]:
        return self._history.of(self._workload)

    @property
    def placed_now(self) -> int:
        """How many up-to-date replicas have a node."""
        desired = self.desired
        return len([pod for pod in desired.existing if pod.node and not pod.deleted and pod not in desired.outdated])

    @cached_property
    def desired(self) -> DesiredWorkload:
        if self._workload.behavior.rolls_replicas:
            return self._at(self.wanted_hash, self._pending.template)
        stuck = self._pending.replicas
        existing = [pod for pod in stuck if self._exists(pod)]
        if isinstance(self._controller, Job):  # its running pods would be made again too
            jobs = {pod.shape.owner for pod in stuck}
            running = [pod for pod in self._existing if pod.shape.owner in jobs and pod.node and not pod.deleted]
            return DesiredWorkload(self._workload, [*running, *stuck], running + existing)
        return DesiredWorkload(self._workload, stuck, existing)

    def rolled_back(self, revision: Revision) -> DesiredWorkload:
        return self._at(revision.hash, revision.template)

    def with_template(self, template: Template) -> DesiredWorkload:
        """One that is new, and so outdates every pod."""
        desired = self._at(EDITED, template)
        return replace(desired, outdated=frozenset(desired.existing))

    def simulation(self, *others: DesiredWorkload) -> Simulation:
        """In which it can be rolled out, beside these others."""
        claims = [claim for desired in (self.desired, *others) for claim in claims_made_for(desired)]
        snapshot, new_claims = with_claims(self._pending.index, claims)
        return Simulation(Overlay(self._pending.index, snapshot), QuotaUsage(snapshot, new_claims))

    def unchecked(self) -> Iterator[Phrase]:
        """What keeps any simulation of it from being proof."""
        behavior, label = self._workload.behavior, self._workload.label
        if self._controller and self._controller.spec.paused and self.desired.outdated:
            yield say("the rest of its rollout, which is paused")
        if behavior.rolls_replicas and self._controller is None:
            yield say("how many replicas {workload} wants, since it is not in view", workload=label)
        elif not behavior.rolls_replicas and (behavior.serves or behavior.one_pod_per_node) and not self._controller:
            yield say("what {workload} does next, since its controller is not simulated", workload=label)
        if claims_waiting_for_free_volumes(self.desired, self._pending.snapshot) > 1:
            yield say("whether there is a free volume for each replica")
        is_tied_down = behavior.keeps_pod_names or (behavior.one_pod_per_node and self.desired.outdated)
        if is_tied_down and self._pending.nodes_in_use & self._pending.index.down:
            yield say("its pods on nodes that are not ready, which are not replaced until those are back or deleted")

    def shape_from(self, template: Template, revision: str) -> Shape:
        """With what admission added to its live pods: to those of that revision, if there are any."""
        pods = [pod for pod in self._existing if revision_of(pod.labels) == revision] or self._existing
        return shape_of(self._workload, template, revision, self._pending.snapshot, like=pods)

    @cached_property
    def _existing(self) -> list[Pod]:
        return [pod for pod in self._pending.workload_pods or self._pending.pods if self._exists(pod)]

    def _exists(self, pod: Pod) -> bool:
        return not pod.has_ended and self._pending.snapshot.pod(pod.namespace, pod.name) is pod

    def _at(self, revision: str, template: Template | None) -> DesiredWorkload:
        """A stuck pod of that revision is the best model for more, since it shows what admission does today."""
        outdated = outdated_among(self._existing, revision)
        current = [pod for pod in self._existing if pod not in outdated]
        if template and self._pending.pod not in current:
            shape = self.shape_from(template, revision)
        elif current and self._pending.pod not in current:
            shape = current[-1].shape
        else:
            shape = self._pending.pod.shape
        desired = DesiredWorkload(self._workload, (), self._existing, outdated=outdated, controller=self._controller)
        if self._workload.behavior.one_pod_per_node:
            pods = daemon_pods_of(self._workload, shape, self._daemon_nodes(template))
        elif self._controller:
            pods = replicas_of(self._controller, shape, self._controller.desired)
        else:
            pods = self._replicas_by_guess(shape, desired)
        return replace(desired, pods=pods, strategy=self._strategy())

    def _strategy(self) -> Strategy:
        if self._controller:
            return self._controller.strategy
        if self._workload.behavior.uses_replica_sets:  # whatever it is, it has kept the old pods so far
            return Strategy(rolling_update=RollingUpdate(max_surge=len(self._pending.replicas), max_unavailable=0))
        return Strategy()

    def _daemon_nodes(self, template: Template | None) -> list[str]:
        """A pod stays on a node that has since been tainted, so nodes that have a running pod count too."""
        state = self._pending.index
        nodes = daemon_nodes(template.spec, state) if template else 0
        for pod in self._existing:
            if template is None or (pod.node and revision_of(pod.labels) in ("", self.wanted_hash)):
                nodes |= state.named(node_of_daemon_pod(pod))
        return [state.nodes[at].name for at in positions(nodes & ~state.down)]

    def _replicas_by_guess(self, shape: Shape, desired: DesiredWorkload) -> list[Pod]:
        """Without the controller in view, there are as many as there are pods. During a rollout, some are a surge."""
        if self._workload.behavior.keeps_pod_names:
            spec = shape.needs.spec
            return [
                Pod(pod.name, with_placement(shape, structs.replace(spec, volumes=pod.spec.volumes)))
                for pod in sorted(self._existing, key=lambda pod: (len(pod.name), pod.name))
            ]
        staying = [pod for pod in self._existing if not pod.deleted]
        placed = [pod for pod in staying if pod.node]
        return [Pod(pod.name, shape) for pod in (placed if desired.outdated and placed else staying)]
