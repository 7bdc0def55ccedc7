"""The disruption budgets that would never let a drain end, and why."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from bot.fixes.advice import in_words
from bot.model.budgets import DisruptionBudget
from bot.model.findings import Fix
from bot.model.managers import manager_of
from bot.model.pods import Pod
from bot.model.proposals import Idea, Proposal
from bot.model.snapshot import Snapshot
from bot.model.text import Code, Count, Phrase, say
from bot.scheduling.evictions import BudgetUsage
from bot.simulation.evacuation import Evacuation

_ALLOW_ONE = say("set {rule}", rule=Code("maxUnavailable: 1"))


DELETE_UNREACHABLE = in_words(
    Proposal(say("once the machine is off, delete the Node instead of draining it"), "platform")
)


class BlockingBudget(NamedTuple):
    namespace: str
    name: str
    held: Sequence[Pod]  # they would stay on the drained nodes
    summary: Phrase
    fix: Fix


def blocking_budgets(evacuation: Evacuation, is_shown: Callable[[Pod], bool]) -> list[BlockingBudget]:
    """Those that hold a pod which may be shown. The evacuation has run."""
    if evacuation.evictions is None:
        return []
    held: dict[BudgetUsage, list[Pod]] = {}
    overlapping: set[BudgetUsage] = set()
    waiting: set[Pod] = set()
    lost: set[Pod] = set()
    for moves in evacuation.moves.values():
        waiting.update(moves.waiting.values())
        lost.update(moves.lost)
        for pod in filter(is_shown, moves.to_evict):
            budgets = evacuation.evictions.refusing(pod)
            overlapping.update(budgets if len(budgets) > 1 else ())
            for usage in budgets:
                held.setdefault(usage, []).append(pod)

    found = []
    for usage, pods in held.items():
        if usage in overlapping:
            summary = say("Another budget selects the same pods, and a pod that has two cannot be evicted.")
            advice = Proposal(say("narrow or delete one of them"))
        elif not all(map(is_shown, usage.pods)):  # its figures would tell of the others
            summary = say("With {rule}, it would allow no further eviction.", rule=Code(usage.budget.rule))
            advice = Proposal(say("ask whoever owns it to loosen it"))
        else:
            summary, advice = _why(usage, evacuation.simulation.state.snapshot, waiting=waiting, lost=lost)
        if advice.idea == Idea.OTHER:
            advice = _for_its_owner(advice, usage.budget)
        if not any(pod in waiting and is_shown(pod) for pod in usage.pods):
            advice = advice.with_cost(say("Then ask again, since the pods that it holds were not tried elsewhere."))
        found.append(
            BlockingBudget(usage.budget.namespace, usage.budget.name, pods, summary=summary, fix=in_words(advice))
        )
    return sorted(found, key=lambda budget: (budget.namespace, budget.name))


def _for_its_owner(edit: Proposal, budget: DisruptionBudget) -> Proposal:
    """An operator's budget guards something that only the operator can move, such as a database's primary."""
    manager = manager_of(budget)
    if manager is None or manager.tool:
        return edit._replace(target=budget)
    words = "have the operator of {owner} move the pods, since the budget is its own; many do once a node is cordoned"
    return Proposal(say(words, owner=manager.title))


def _why(usage: BudgetUsage, snapshot: Snapshot, *, waiting: set[Pod], lost: set[Pod]) -> tuple[Phrase, Proposal]:
    rule = Code(usage.budget.rule)
    if usage.desired is None:
        return say("It sets neither minAvailable nor maxUnavailable, so it allows no eviction."), Proposal(_ALLOW_ONE)
    if not usage.expected:
        words = (
            "{rule} needs pods whose controller has a number of replicas. These have none, so it allows no eviction."
        )
        one_fewer = Code(f"minAvailable: {max(0, usage.healthy - 1)}")
        return say(words, rule=rule), Proposal(say("set {rule} instead", rule=one_fewer))
    if usage.desired >= usage.expected:
        words = "With {rule} and {pods}, it allows no eviction even while all are ready."
        return say(words, rule=rule, pods=Count(usage.expected, "pod")), _loosen(usage, usage.desired, snapshot)

    keeps = say("With {rule} it keeps {pods} ready", rule=rule, pods=Count(usage.desired, "pod"))
    if not waiting.isdisjoint(usage.pods):
        summary = say("{keeps}, and the replacements for those that are evicted first would stick.", keeps=keeps)
        return summary, Proposal(say("first mend what would keep them Pending"), "platform", Idea.REPAIR)
    if not lost.isdisjoint(usage.pods):
        summary = say("{keeps}, and nothing brings back those that are evicted first.", keeps=keeps)
        return summary, Proposal(say("first start more of them on other nodes"), idea=Idea.REPAIR)
    summary = say("{keeps}, and only {healthy} so.", keeps=keeps, healthy=Count(usage.healthy, "is", "are"))
    return summary, Proposal(say("first get the others ready"), idea=Idea.REPAIR)


def _loosen(usage: BudgetUsage, desired: int, snapshot: Snapshot) -> Proposal:
    """For a budget that wants every pod ready."""
    if not all(pod.shape.owner_behavior.serves for pod in usage.pods):  # maxUnavailable would not count them
        return Proposal(say("set {rule}", rule=Code(f"minAvailable: {usage.expected - 1}")))
    instead = _ALLOW_ONE if usage.budget.spec.min_available is None else say("{set} instead", set=_ALLOW_ONE)
    if not usage.budget.needs_scale and not any(_has_only_disk(pod, snapshot) for pod in usage.pods):
        return Proposal(say("run {count} replicas, or {instead}", count=desired + 1, instead=instead))
    return Proposal(instead, costs=(say("It is then down until its new pod is ready."),) if usage.expected == 1 else ())


def _has_only_disk(pod: Pod, snapshot: Snapshot) -> bool:
    """Whether a further replica would need a claim that serves one node."""
    if pod.shape.owner_behavior.keeps_pod_names:
        return False
    shared = {source.claim_name for volume in pod.spec.volumes if (source := volume.persistent_volume_claim)}
    modes = [claim.spec.access_modes for claim in snapshot.claims_of(pod) if claim.name in shared]
    return ("ReadWriteOnce",) in modes or ("ReadWriteOncePod",) in modes
