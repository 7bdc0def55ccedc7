"""A pod of a gang is scheduled only together with the rest. So the members are counted, and then placed together.

The gang's scheduler has rules of its own, so no fix for such a pod is verified.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from weakref import WeakKeyDictionary

from bot.diagnosis.explainers.explainer import Contribution, Explainer, UnscheduledPods
from bot.fixes.finder import FixFinder
from bot.fixes.node_supply import anywhere
from bot.fixes.plan import Plan
from bot.fixes.together import room_for_all
from bot.model import kinds
from bot.model.causes import Cause
from bot.model.findings import Finding
from bot.model.gangs import Gang, GangScheduler, PodGroup
from bot.model.kinds import Availability
from bot.model.kueue_links import kueue_workload_of
from bot.model.pods import Pod, refs
from bot.model.proposals import Proposal, kubectl
from bot.model.slips import meant_by
from bot.model.snapshot import Snapshot
from bot.model.text import Code, Count, Fact, Phrase, listing, say
from bot.queues.words import ref_to_work
from bot.scheduling.blocker import Unchecked
from bot.scheduling.filters.node_resources.fit import NodeFull
from bot.scheduling.node_sets import positions
from bot.scheduling.replay import Replay
from bot.simulation.gang import MOST_MEMBERS, place_together

_REST_UNKNOWN = Contribution(unchecked=(Unchecked(say("whether the rest of its gang fits")),))
_OWN_RULES = Unchecked(say("the gang scheduler's own rules"))
_WITH_FEWER = say("Only if the work can do with fewer.")
_MOST_NODES_SEARCHED = 10


class GangScheduling(Explainer):
    def __init__(self) -> None:
        # Volcano tells each member something else, so each is diagnosed by itself, and all need the same answer.
        self._judged: WeakKeyDictionary[FixFinder, dict[Gang, Contribution | None]] = WeakKeyDictionary()

    def key(self, pod: Pod, snapshot: Snapshot) -> Hashable:
        """Volcano gives every pod that names no group a group of its own."""
        gang = pod.shape.gang
        if gang and gang.scheduler == GangScheduler.VOLCANO:
            group = snapshot.get(kinds.VOLCANO_POD_GROUP, gang.name, gang.namespace)
            if group and group.minimum <= 1:
                return group.spec.queue, group.status.phase
        return gang

    def explain(self, unscheduled: UnscheduledPods) -> Contribution | None:
        pending = unscheduled.pending
        gang = pending.pod.shape.gang
        if gang is None or not pending.exist:
            return _REST_UNKNOWN if gang or pending.pod.spec.workload_ref else None
        if gang.scheduler == GangScheduler.KUEUE:
            return _kueue_group(gang, pending.pod, pending.snapshot)
        kind = kinds.POD_GROUPS[gang.scheduler]
        group = pending.snapshot.get(kind, gang.name, gang.namespace)
        if group is None:
            return _missing_group(gang, unscheduled)
        if _takes_no_notice(gang, unscheduled) and not pending.pod.spec.has_other_scheduler:
            return _REST_UNKNOWN
        judged = self._judged.setdefault(unscheduled.finder, {})
        if gang not in judged:
            judged[gang] = _Members(group, gang, unscheduled).judge()
        return judged[gang]


def _finding(summary: Phrase, *advice: Proposal, evidence: Sequence[Phrase] = ()) -> Finding:
    return Finding(Cause.GANG, summary, tuple(evidence), advice)


def _missing_group(gang: Gang, unscheduled: UnscheduledPods) -> Contribution:
    snapshot, kind, name = unscheduled.pending.snapshot, kinds.POD_GROUPS[gang.scheduler], Code(gang.name)
    if not snapshot.knows(kind):
        is_ignored = snapshot.availability(kind) == Availability.NOT_INSTALLED
        if gang.scheduler != GangScheduler.KUBERNETES or unscheduled.status.was_rejected or is_ignored:
            return _REST_UNKNOWN
        words = "The scheduler leaves the pod alone until its PodGroup {name} exists and has enough members."
        look = kubectl(gang.namespace, "describe", f"{kind.resource}/{gang.name}")
        finding = _finding(say(words, name=name), Proposal(say("check that both are so"), commands=(look,)))
        doubt = say("PodGroups are not in view, so that is likely but not known.")
        return replace(_REST_UNKNOWN, headline=finding.in_doubt(doubt), before_filters=True)
    if _takes_no_notice(gang, unscheduled):
        return _REST_UNKNOWN
    summary = say("The pod belongs to the PodGroup {name}, which does not exist.", name=name)
    advice = [Proposal(say("create the PodGroup {name}", name=name))]
    if near := meant_by(gang.name, (group.name for group in snapshot.list(kind, gang.namespace))):
        summary = say("{symptom} Its namespace has {near}.", symptom=summary, near=Code(near))
        advice.insert(0, Proposal(say("name {near} in the pods' template, if that was meant", near=Code(near))))
    return replace(_REST_UNKNOWN, headline=_finding(summary, *advice), before_filters=True)


def _takes_no_notice(gang: Gang, unscheduled: UnscheduledPods) -> bool:
    """Whether the scheduler may lack the coscheduling plugin, and so ignore its label."""
    reasons = unscheduled.status.reasons
    if gang.scheduler != GangScheduler.COSCHEDULING or any(reason.cause == Cause.GANG for reason in reasons):
        return False
    return bool(reasons) or not unscheduled.pending.pod.spec.has_other_scheduler


def _too_few(title: Fact, *, wanted: int, members: int, setting: str) -> Finding:
    words = "{title} starts only with {wanted}, and {members}. More nodes would not help."
    summary = say(words, title=title, wanted=Count(wanted, "pod"), members=Count(members, "exists", "exist"))
    create = say(
        "create {pods}, or find out what keeps the rest from being made", pods=Count(wanted - members, "more pod")
    )
    lower = say("lower {setting} to {count}", setting=Code(setting), count=members)
    return _finding(summary, Proposal(create), Proposal(lower, costs=(_WITH_FEWER,)))


def _kueue_group(gang: Gang, pod: Pod, snapshot: Snapshot) -> Contribution | None:
    """Kueue makes no Workload until all the pods exist. Once it admits them, they are scheduled one by one."""
    wanted = pod.shape.annotations.kueue_group_size
    members = [member for member in snapshot.members_of(gang) if member.phase != "Failed"]
    if not pod.spec.scheduling_gates or kueue_workload_of(pod, snapshot):
        return None
    if not wanted.isdecimal() or len(members) >= int(wanted):
        return None
    title = say("Kueue's pod group {name}", name=Code(gang.name))
    finding = _too_few(title, wanted=int(wanted), members=len(members), setting="pod-group-total-count")
    return Contribution(finding, before_filters=True)


@dataclass
class _Members:
    group: PodGroup
    gang: Gang
    unscheduled: UnscheduledPods

    @property
    def _title(self) -> Phrase:
        owner = self.group.metadata.owner
        if owner and self.group.name.startswith(owner.name):  # the rest of such a name is a UID
            return say("The gang of {name}", name=ref_to_work(self.group).name)
        return say("The PodGroup {name}", name=Code(self.group.name))

    def judge(self) -> Contribution | None:
        pending, wanted = self.unscheduled.pending, self.group.minimum
        members = [member for member in pending.snapshot.members_of(self.gang) if member.phase != "Failed"]
        waiting = [member for member in members if not member.node]
        missing = wanted - (len(members) - len(waiting))
        if wanted <= 1 or missing <= 0:
            return None
        if len(members) < wanted:
            finding = _too_few(self._title, wanted=wanted, members=len(members), setting=self.group.minimum_field)
            return replace(_REST_UNKNOWN, headline=finding, before_filters=True)
        if self.unscheduled.replay is None or len(waiting) > MOST_MEMBERS:
            return _REST_UNKNOWN
        return self._place(waiting, missing)

    def _place(self, waiting: Sequence[Pod], missing: int) -> Contribution:
        placed, unplaced, refusal = place_together(waiting, self.unscheduled.pending.index)
        needs = say("{title} needs {pods} at once", title=self._title, pods=Count(self.group.minimum, "pod"))
        if refusal is None or len(placed) >= missing:
            fits = say("{needs}, and by the default scheduler's rules that many fit.", needs=needs)
            return Contribution(afterwords=(fits,), unchecked=(_OWN_RULES,))
        if not placed:  # whatever keeps this pod off every node is the cause
            none_fits = say("{needs}, so a fix must make room for all of them.", needs=needs)
            return Contribution(evidence=(none_fits,), unchecked=(_OWN_RULES,), rules_out=(Cause.GANG,))

        fit = self.group.minimum - missing + len(placed)
        nearest = refusal.groups[0]
        summary = say(
            "{needs}, and {fit}. For the next, the nearest node, {node}, is ruled out: {why}.",
            needs=needs,
            fit=Count(fit, "fits", "fit"),
            node=refusal.state.nodes[nearest.best(refusal.state)].name,
            why=listing(blocker.label() for blocker in nearest.blockers),
        )
        holders = self._holders(refusal)
        advice = [*self._more_nodes([*placed, *unplaced[: missing - len(placed)]]), *self._other_ways(holders, fit)]
        evidence = [say("Outside the gang, that room is held by {pods}.", pods=refs(holders))] if holders else []
        return Contribution(_finding(summary, *advice, evidence=evidence), unchecked=(_OWN_RULES,))

    def _more_nodes(self, pods: Sequence[Pod]) -> list[Proposal]:
        finder, index = self.unscheduled.finder, self.unscheduled.pending.index
        steps = room_for_all(pods, index, finder.templates, sources=anywhere(finder.pools), preferred=0, are_all=True)
        return [Plan(tuple(steps)).as_one()] if steps else []

    def _holders(self, refusal: Replay) -> list[Pod]:
        """Of what the nearest nodes are short of, the largest first."""
        nearest, index = refusal.groups[0], self.unscheduled.pending.index
        resource = next((blocker.resource for blocker in nearest.blockers if isinstance(blocker, NodeFull)), None)
        if resource is None:
            return []
        holders = []
        for at in islice(positions(nearest.nodes), _MOST_NODES_SEARCHED):
            for pod in index.pods_on(at):
                if pod.requests.get(resource) and not pod.tied_to_node and pod.shape.gang != self.gang:
                    holders.append(pod)
        return sorted(holders, key=lambda pod: pod.requests[resource], reverse=True)

    def _other_ways(self, holders: Sequence[Pod], fit: int) -> Iterator[Proposal]:
        if holders:
            yield Proposal(say("wait until other work leaves room"))
        text = say(
            "run it with {pods}, and lower {field} to match",
            pods=Count(fit, "pod"),
            field=Code(self.group.minimum_field),
        )
        yield Proposal(text, costs=(_WITH_FEWER,))
