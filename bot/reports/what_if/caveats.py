"""What a forecast takes for granted, and what it could not check."""

from collections.abc import Iterator, Sequence
from itertools import islice

from bot.components.health import scheduler_trouble
from bot.diagnosis.workload_pods import WorkloadPods
from bot.model import kinds
from bot.model.audience import Audience
from bot.model.kinds import Availability
from bot.model.pods import Pod
from bot.model.snapshot import Snapshot
from bot.model.text import Count, Listing, Phrase, listing, say, without_repeats
from bot.simulation.evacuation import MOST_PREEMPTIONS, Evacuation, Moves, Outage

_MOST_OF_WORKLOADS = 3
_WHY_NO_BUDGETS = {
    Availability.FORBIDDEN: "reading them is forbidden",
    Availability.NOT_IN_DUMP: "the dump has none",
}


def knows_budgets(snapshot: Snapshot, audience: Audience) -> bool:
    malformed_in = [skipped.namespace for skipped in snapshot.skipped if skipped.kind == kinds.DISRUPTION_BUDGET.name]
    return snapshot.knows(kinds.DISRUPTION_BUDGET) and not any(map(audience.reach.sees, malformed_in))


def is_in_doubt(moves: Moves) -> bool:
    return bool(moves.unchecked or moves.doubts) or _has_other_scheduler(moves)


def notes(shown: Sequence[Moves], outage: Outage, live: WorkloadPods) -> Iterator[Phrase]:
    index = live.index
    if control_plane := outage.nodes & index.control_plane:
        words = "This takes {count} of {all}, and counts on the control plane to keep working."
        yield say(
            words, count=control_plane.bit_count(), all=Count(index.control_plane.bit_count(), "control plane node")
        )
    if outage.is_drain:
        if back := [moves for moves in shown if moves.nodes_after & outage.nodes]:
            yield say("A cordon does not keep {names} from coming back to a drained node.", names=_names(back))
    else:
        if waiting := [moves for moves in shown if moves.count and moves.workload.behavior.keeps_pod_names]:
            words = "While a failed node is still listed, {names} would get no new pod: delete the node once it is off."
            yield say(words, names=_names(waiting))
        if spread := [moves for moves in shown if any(map(_counts_failed_nodes, islice(moves.created, 1)))]:
            words = "Failed nodes count in the topology spread of {names} until they are deleted, so more may wait."
            yield say(words, names=_names(spread))
    yield from doubts(shown, live)


def doubts(shown: Sequence[Moves], live: WorkloadPods) -> Iterator[Phrase]:
    if shown and (trouble := scheduler_trouble(live.snapshot)):
        yield trouble
    of_workloads = (doubt for moves in shown for doubt in moves.doubts.values())
    yield from without_repeats(islice(of_workloads, _MOST_OF_WORKLOADS))


def unchecked(
    shown: Sequence[Moves], evacuation: Evacuation, live: WorkloadPods, *, audience: Audience
) -> list[Phrase]:
    snapshot = live.snapshot
    found = []
    if evacuation.evictions and not knows_budgets(snapshot, audience):
        why = _WHY_NO_BUDGETS.get(snapshot.availability(kinds.DISRUPTION_BUDGET), "not all of them could be read")
        found.append(say("PodDisruptionBudgets, since {why}", why=why))
    if any(moves.waiting for moves in shown):
        for title, reason in live.pools.unread.items():
            found.append(say("whether {autoscaler} would add nodes, since {why}", autoscaler=title, why=reason))
        if empty := [pool.name for pool in live.pools.autoscaled if not pool.is_described]:
            found.append(say("whether {pools} would grow, whose nodes only the cloud knows", pools=listing(empty)))
    if shown and evacuation.simulation.preemptions_tried >= MOST_PREEMPTIONS:
        found.append(say("preemption, beyond the first {count} tries", count=MOST_PREEMPTIONS))
    if others := [moves for moves in shown if _has_other_scheduler(moves)]:
        found.append(say("the rules of the scheduler of {names}, which is not the default", names=_names(others)))
    if custom := [moves for moves in shown if any(map(_has_unknown_owner, islice(moves.created, 1)))]:
        found.append(say("whether the controller of {names} makes the same pods again", names=_names(custom)))
    doubtful = [moves for moves in shown if moves.unchecked]
    found += without_repeats(phrase for moves in doubtful[:_MOST_OF_WORKLOADS] for phrase in moves.unchecked)
    if rest := doubtful[_MOST_OF_WORKLOADS:]:
        found.append(say("some needs of {names}", names=_names(rest)))
    return found


def _names(among: Sequence[Moves]) -> Listing:
    return listing(sorted(f"{moves.workload.namespace}/{moves.workload.name}" for moves in among))


def _has_other_scheduler(moves: Moves) -> bool:
    return any(pod.spec.has_other_scheduler for pod in islice(moves.created, 1))


def _has_unknown_owner(pod: Pod) -> bool:
    behavior = pod.shape.owner_behavior
    return not (behavior.template_path or behavior.serves)


def _counts_failed_nodes(pod: Pod) -> bool:
    return any(rule.node_taints_policy != "Honor" for rule in pod.spec.required_spread)
