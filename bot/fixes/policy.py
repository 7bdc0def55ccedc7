"""Whether a fix may be offered. It reads the changes, whoever proposed them, and what a trial showed them to do."""

from collections.abc import Collection, Iterator, Sequence
from enum import IntEnum, auto
from typing import NamedTuple

from bot.fixes.drains import nodes_being_drained
from bot.fixes.new_nodes import DISK_ON_SPOT
from bot.fixes.plan import Plan
from bot.fixes.rollback import RollBack
from bot.fixes.strategy import SetStrategy
from bot.fixes.trials import Trial
from bot.fixes.vertical_autoscalers import caps_between
from bot.model import kinds
from bot.model.causes import Cause, cause_of_resource
from bot.model.nodes import ARCHITECTURE_LABELS
from bot.model.pods import Pod
from bot.model.proposals import Idea, OtherTolerates, Proposal
from bot.model.quantity import CPU, EPHEMERAL, MEMORY, exact, parse
from bot.model.requests import pod_requests
from bot.model.snapshot import Snapshot
from bot.model.spec import PodSpec
from bot.model.strategies import RECREATE
from bot.model.taints import CONTROL_PLANE, Taint, Toleration
from bot.model.text import Amount, Code, Phrase, say, without_repeats
from bot.scheduling.changes import AddNodes, PatchTemplate, Relabel, Uncordon
from bot.scheduling.contradictions import contradiction
from bot.scheduling.filters.node_affinity import OTHER_ARCHITECTURE, matching_nodes, selects_by
from bot.scheduling.filters.node_resources import peaks
from bot.scheduling.filters.node_resources.lower import cuts_between
from bot.scheduling.filters.taint_toleration import tolerated_nodes
from bot.scheduling.node_sets import NodeSet, positions, union
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.prices import Harm, comes_back, prices_of
from bot.scheduling.state import SchedulerState
from bot.simulation.objects import PutObject
from bot.simulation.quota import QuotaUsage, SetQuota

_ACCELERATORS = ("/gpu", "/tpu", "/neuron")


class Permission(IntEnum):
    ALLOWED = auto()
    LAST_RESORT = auto()  # shown only where nothing else helps
    VERY_LAST_RESORT = auto()  # and after any other, since it destroys something
    NEVER = auto()


class Ruling(NamedTuple):
    permission: Permission = Permission.ALLOWED
    prices: tuple[Phrase, ...] = ()  # what must be said beside it
    interrupts: bool = False  # it stops another workload's pods, and that is not harmless


_NEVER = Ruling(Permission.NEVER)
_PERMISSIONS = {
    Harm.NONE: Permission.ALLOWED,
    Harm.INTERRUPTS: Permission.ALLOWED,
    Harm.LOSES: Permission.VERY_LAST_RESORT,
    Harm.BREAKS_BUDGET: Permission.NEVER,
}


def _allowed(price: Phrase) -> Ruling:
    return Ruling(Permission.ALLOWED, (price,))


def _last_resort(*prices: Phrase) -> Ruling:
    return Ruling(Permission.LAST_RESORT, prices)


class Policy:
    def __init__(self, never_tolerate: Collection[str] = ()) -> None:
        self._never_tolerate = never_tolerate

    def judge(self, plan: Plan, pending: PendingPods | None, trial: Trial | None = None) -> Ruling:
        """There are no pods for work that waits in a queue."""
        rulings = [self._on_others_toleration(change) for change in plan.changes if isinstance(change, OtherTolerates)]
        if pending and (plan.changes or trial):
            rulings += self._on_template(plan, pending)
            rulings += _on_cluster(plan, pending)
            rulings += _on_making_way([*plan.moved, *(trial.preempted if trial else ())], pending.snapshot)
        if trial and _does_harm(trial):
            return _NEVER
        if not rulings:
            return Ruling()
        return Ruling(
            max(ruling.permission for ruling in rulings),
            without_repeats(price for ruling in rulings for price in ruling.prices),
            interrupts=any(ruling.interrupts for ruling in rulings),
        )

    def allows(self, proposal: Proposal, pending: PendingPods) -> bool:
        return self.judge(Plan((proposal,)), pending).permission is Permission.ALLOWED

    def _on_others_toleration(self, change: OtherTolerates) -> Ruling:
        taint = change.taint
        is_barred = taint.key in self._never_tolerate or (taint.is_transient and not change.is_node_agent)
        return _NEVER if is_barred else Ruling()

    def _on_template(self, plan: Plan, pending: PendingPods) -> Iterator[Ruling]:
        """To correct a slip or to undo a change gives up nothing that anybody chose."""
        before = pending.pod.spec
        for step in plan.steps:
            after = _spec_after(before, step)
            if after is before:
                continue
            added = [toleration for toleration in after.tolerations if toleration not in before.tolerations]
            if any(toleration.key in self._never_tolerate for toleration in added):
                yield _NEVER
            yield from _on_observed_use(before, after, pending, is_undo=step.idea.is_undo)
            # One that comes with a patch of the template's own fields is admission's, as from a RuntimeClass.
            if not any(isinstance(change, PatchTemplate | RollBack) for change in step.changes):
                yield from (_on_toleration(toleration, pending) for toleration in added)
            if caps := caps_between(before, after, pending):
                yield from _on_caps(caps, before, after, pending) if step.idea == Idea.CAP else [_NEVER]
            elif not step.idea.is_undo and step.idea != Idea.CORRECT:
                yield from _on_requests(before, after, pending)
                yield from _on_placement(before, after, pending)
            before = after


def _spec_after(spec: PodSpec, step: Proposal) -> PodSpec:
    for change in step.changes:
        spec = change.earlier.pods[0].spec if isinstance(change, RollBack) else change.edit_pod(spec)
    return spec


def _on_toleration(toleration: Toleration, pending: PendingPods) -> Ruling:
    taint = Taint(toleration.key, toleration.value, toleration.effect)
    if not taint.key or taint.is_transient:
        return _NEVER
    if taint.key in CONTROL_PLANE:
        return _last_resort(say("It would share a machine with the control plane."))
    if taint.is_for_system_pods:
        return _last_resort(say("Those nodes are kept for the cluster's own components."))
    if _guards_unwanted_device(taint, pending):
        return _last_resort(say("It would take room on nodes that are kept for their devices."))
    if taint.key in ARCHITECTURE_LABELS:
        return _allowed(OTHER_ARCHITECTURE)
    return _allowed(say("Those nodes were set aside for something; ask their owner."))


def _guards_unwanted_device(taint: Taint, pending: PendingPods) -> bool:
    pod, state = pending.pod, pending.index
    if pod.spec.resource_claims:  # a fix puts it only where its claims are met
        return False
    nodes = state.taints.get(taint, 0)
    devices = {taint.key} if taint.key.endswith(_ACCELERATORS) else set()
    for resource in state.resources:
        is_device = resource.endswith(_ACCELERATORS) or resource == taint.key
        if is_device and nodes and not nodes & state.smaller_than(resource, 1):
            devices.add(resource)
    return bool(devices) and devices.isdisjoint(pod.requests)


def _on_observed_use(before: PodSpec, after: PodSpec, pending: PendingPods, *, is_undo: bool) -> Iterator[Ruling]:
    for resource in (CPU, MEMORY):
        for name, amount in cuts_between(before, after, resource).items():
            used = pending.observed_use(name, resource)
            if amount < used and not is_undo:
                yield _NEVER
            elif amount < used:
                words = "{name} has been seen to use {used}, and would ask for {asked} again."
                used_amount, asked = Amount(resource, used, named=True), Amount(resource, amount)
                yield _allowed(say(words, name=Code(name), used=used_amount, asked=asked))


def _on_requests(before: PodSpec, after: PodSpec, pending: PendingPods) -> Iterator[Ruling]:
    all_left = pod_requests(after)
    for resource, asked in pod_requests(before).items():
        left, amount = all_left.get(resource, 0), Amount(resource, asked)
        if left >= asked or (resource == EPHEMERAL and resource not in pending.index.resources):
            continue
        if cause_of_resource(resource) == Cause.EXTENDED_RESOURCE:
            yield _last_resort(say("It was written for {asked}, and may not run on fewer.", asked=amount))
        elif left * 2 < asked and not peaks.justifies(pending, before, resource, cuts_between(before, after, resource)):
            yield _last_resort(say("That is less than half of the {asked} that it asks for.", asked=amount))


def _on_caps(
    caps: dict[tuple[str, str], int], before: PodSpec, after: PodSpec, pending: PendingPods
) -> Iterator[Ruling]:
    """Nobody chose the request, but it comes from use. So a deep cut waits for more nodes, if those could hold it."""
    state, autoscaler = pending.index, pending.vertical_autoscaler
    assert autoscaler is not None
    rulings = list(_on_requests(before, after, pending))
    large_enough = _open_to(before, state)
    for (name, resource), amount in caps.items():
        large_enough &= ~state.smaller_than(resource, pod_requests(before)[resource])
        least = parse(resource, autoscaler.recommended(name).lower_bound.get(resource, 0))
        if amount < least:
            words = "The autoscaler reckons that {name} needs at least {least}."
            rulings.append(_last_resort(say(words, name=Code(name), least=Amount(resource, least, named=True))))
    for ruling in rulings:
        yield ruling if large_enough else ruling._replace(permission=Permission.ALLOWED)


def _on_placement(before: PodSpec, after: PodSpec, pending: PendingPods) -> Iterator[Ruling]:
    state = pending.index
    drops_selector = not before.node_selector.items() <= after.node_selector.items()
    drops_affinity = before.node_affinity not in (None, after.node_affinity)
    if (drops_selector or drops_affinity) and not contradiction(pending.pod, state):
        yield _last_resort()
    if pending.pod.claim_names:
        opened = _open_to(after, state) & ~_open_to(before, state)
        if any(state.nodes[at].is_spot for at in positions(opened)):
            yield _last_resort(DISK_ON_SPOT)


def _open_to(spec: PodSpec, state: SchedulerState) -> NodeSet:
    return matching_nodes(spec, state) & tolerated_nodes(spec, state)


def _on_cluster(plan: Plan, pending: PendingPods) -> Iterator[Ruling]:
    state = pending.index
    uncordoned = union(1 << change.at for change in plan.changes if isinstance(change, Uncordon))
    if uncordoned and (drained := uncordoned & nodes_being_drained(pending)):
        words = "A drain of {names} seems to be under way, and this would undo it."
        yield _last_resort(say(words, names=state.names(drained)))
    for change in plan.changes:
        match change:
            case SetQuota() if any(not exact(change.quota.spec.hard[line]) for line in change.limits):
                yield _NEVER  # a quota of zero is a ban
            case SetStrategy() if change.strategy.type == RECREATE:
                yield _last_resort()
            case AddNodes() if change.puts_disk_on_spot:
                yield _last_resort(DISK_ON_SPOT)
            case PutObject() if change.kind is kinds.NAMESPACE:  # its Pod Security level
                yield Ruling(Permission.VERY_LAST_RESORT)
            case Relabel() if any(_is_relied_on(at, key, state) for at, key in change.values):
                yield _NEVER


def _is_relied_on(at: int, key: str, state: SchedulerState) -> bool:
    """Whether a pod, placed or waiting, has chosen this node by the value that the label has now."""
    if key not in state.nodes[at].labels:
        return False
    specs = (shape.needs.spec for shape in state.snapshot.members)
    return any(selects_by(spec, key) and matching_nodes(spec, state) >> at & 1 for spec in specs)


def _on_making_way(pods: Sequence[Pod], snapshot: Snapshot) -> Iterator[Ruling]:
    for harm, why in prices_of(pods, snapshot):
        yield Ruling(_PERMISSIONS[harm], (why,), interrupts=True)
    quota = QuotaUsage(snapshot)
    for pod in pods:
        quota.remove(pod)
        if comes_back(pod, snapshot) and quota.refusal(pod):  # the quota came after the pod, or has been lowered
            yield _NEVER
        quota.add(pod)
    if pods and not snapshot.knows(kinds.DISRUPTION_BUDGET):
        yield _allowed(say("Disruption budgets are not in view, so check that none forbids it."))


def _does_harm(trial: Trial) -> bool:
    """It would leave something worse off than it is, or nobody can tell that it would not."""
    if trial.gave_up:
        return trial.stops_pods
    return bool(trial.stranded) or (trial.stalls and trial.stops_pods and trial.serves_fewer)
