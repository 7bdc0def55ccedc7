"""Why Volcano has not let a PodGroup into its queue. Its own refusal is only an event, and often there is none."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from bot.model import kinds
from bot.model.findings import Finding
from bot.model.gangs import PodGroup, VolcanoQueue
from bot.model.proposals import Command, Proposal
from bot.model.quantity import PODS, Amounts, add_to, spell
from bot.model.redaction import quote
from bot.model.slips import meant_object
from bot.model.snapshot import Snapshot
from bot.model.text import Amount, Code, Phrase, Ref, listing, say
from bot.model.workloads import top_owner
from bot.queues.words import (
    blocked,
    by_patch,
    held_by,
    largest_holders,
    on_object,
    queued,
    ref_to_work,
    whole_queue_blocked,
)

_WAIT = Proposal(say("wait: it starts by itself when there is room"))
_LET_IN = ("Inqueue", "Running", "Unknown")


class Volcano:
    """For one Snapshot."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    def hold_on(self, group: PodGroup) -> Finding | None:
        """None if nothing is known to keep it out of its queue."""
        queue = self._snapshot.get(kinds.VOLCANO_QUEUE, group.spec.queue)
        if self._snapshot.lacks(kinds.VOLCANO_QUEUE, group.spec.queue):
            return self._no_queue(group)
        if not group.awaits_queue:
            return None
        if queue and queue.status.state not in ("", "Open"):
            return _closed(queue)
        queues = list(self._ancestry(queue))
        for limiting in queues:
            if finding := _above_capability(group, limiting):
                return finding
        if finding := self._above_cluster(group):
            return finding
        for limiting in queues:
            if finding := self._full(group, limiting):
                return finding
        return self._by_its_word(group)

    def diagnose(self, group: PodGroup) -> Finding:
        """For a group that has no pods, because Volcano makes none until it is let in."""
        summary = say("Volcano has not yet let it into the queue {queue}.", queue=Code(group.spec.queue))
        text = say("wait; if it takes long, check that Volcano's scheduler runs")
        look = on_object("describe", kinds.VOLCANO_POD_GROUP, group)
        return self.hold_on(group) or queued(summary, Proposal(text, commands=(look,)))

    def _no_queue(self, group: PodGroup) -> Finding:
        name = Code(group.spec.queue)
        summary = say("It names the Volcano queue {name}, which does not exist, so Volcano passes it over.", name=name)
        create = Proposal(say("create the queue {name}", name=name), "platform")
        near = meant_object(group.spec.queue, kinds.VOLCANO_QUEUE, self._snapshot)
        if near is None:
            return blocked(summary, create)
        if group.metadata.owner:  # which has the name too, and cannot be edited if it is a Volcano Job
            correct = Proposal(say("submit it again to {near}, if that was meant", near=Code(near)))
        else:
            text = say("move its PodGroup to {near}, if that was meant", near=Code(near))
            correct = by_patch(text, "team", kinds.VOLCANO_POD_GROUP, group, {"queue": near})
        return blocked(summary, correct, create)

    def _ancestry(self, queue: VolcanoQueue | None) -> Iterator[VolcanoQueue]:
        """The root's capability is the cluster's, which is judged by itself."""
        seen = {"root"}
        while queue and queue.name not in seen:
            seen.add(queue.name)
            yield queue
            queue = self._snapshot.get(kinds.VOLCANO_QUEUE, queue.spec.parent)

    @cached_property
    def _allocatable(self) -> Amounts:
        total: dict[str, int] = {}
        for node in self._snapshot.nodes:
            add_to(total, node.allocatable)
        return total

    def _above_cluster(self, group: PodGroup) -> Finding | None:
        if not self._snapshot.knows(kinds.NODE):
            return None
        for resource, asked in group.resources.items():
            total = self._allocatable.get(resource, 0)
            if asked > total:
                words = "It needs {asked} at once, and all nodes together have {total}, so Volcano does not let it in."
                summary = say(words, asked=Amount(resource, asked, named=True), total=Amount(resource, total))
                add = say("add nodes with {more}", more=Amount(resource, asked - total, named=True))
                evidence = [say("An autoscaler adds no node for work that has not been let in.")]
                return blocked(summary, Proposal(add, "platform"), Proposal(say("ask for less")), evidence=evidence)
        return None

    @cached_property
    def _let_in(self) -> dict[str, list[PodGroup]]:
        """By queue, each group also under its queue's parents."""
        groups: dict[str, list[PodGroup]] = {}
        for group in self._snapshot.list(kinds.VOLCANO_POD_GROUP):
            if group.status.phase in _LET_IN:
                for queue in self._ancestry(self._snapshot.get(kinds.VOLCANO_QUEUE, group.spec.queue)):
                    groups.setdefault(queue.name, []).append(group)
        return groups

    def _full(self, group: PodGroup, queue: VolcanoQueue) -> Finding | None:
        others = self._let_in.get(queue.name, [])
        unplaced = [other for other in others if other.status.phase == "Inqueue"]
        taken = queue.allocated
        for other in unplaced:
            add_to(taken, other.resources)
        for resource, most in queue.capability.items():
            asked = group.resources.get(resource, 0)
            if not asked or taken.get(resource, 0) + asked <= most:
                continue
            if finding := self._held_for_good(group, queue, resource):
                return finding
            holders = largest_holders(resource, _shares(others, resource), list(map(ref_to_work, unplaced)))
            summary = say(
                "It waits in the Volcano queue {queue} for {asked}, where {free} of {most} is free.{held}",
                queue=Code(queue.name),
                asked=Amount(resource, asked, named=True),
                free=Amount(resource, max(0, most - taken.get(resource, 0))),
                most=Amount(resource, most),
                held=held_by(holders),
            )
            return queued(summary, _WAIT, evidence=_held_without_running(resource, unplaced))
        return None

    def _held_for_good(self, group: PodGroup, queue: VolcanoQueue, resource: str) -> Finding | None:
        servers = list(_shares(filter(self._serves, self._let_in.get(queue.name, [])), resource))
        wanted = sum(amount for _, amount in servers) + group.resources[resource]
        if wanted <= queue.capability[resource]:
            return None
        summary = say(
            "It waits in the Volcano queue {queue} for {asked}, which will not come free: it is held by {servers}.",
            queue=Code(queue.name),
            asked=Amount(resource, group.resources[resource], named=True),
            servers=largest_holders(resource, servers) or "",
        )
        more = _raise_capability(queue, {resource: wanted})
        return blocked(summary, more, Proposal(say("scale down what holds it")))

    def _serves(self, group: PodGroup) -> bool:
        owner = group.metadata.owner
        return owner is not None and top_owner(self._snapshot, group.namespace, owner).runs_until_stopped

    def _by_its_word(self, group: PodGroup) -> Finding | None:
        events = self._snapshot.events_of((kinds.VOLCANO_POD_GROUP, group.namespace, group.name), group.metadata.uid)
        refusals = [
            each.message for each in events if "quota insufficient" in each.message or "overused" in each.message
        ]
        if not refusals:
            return None
        words = "It waits to be let into the Volcano queue {queue}, until other work leaves room."
        evidence = [say("Volcano says: {message}", message=quote(refusals[0]))]
        unplaced = [other for other in self._snapshot.list(kinds.VOLCANO_POD_GROUP) if other.status.phase == "Inqueue"]
        for resource in group.resources:
            if resource != PODS and resource in refusals[0]:
                evidence += _held_without_running(resource, unplaced)
        return queued(say(words, queue=Code(group.spec.queue)), _WAIT, evidence=evidence)


def _shares(groups: Iterable[PodGroup], resource: str) -> Iterator[tuple[Ref, int]]:
    return ((ref_to_work(group), group.resources.get(resource, 0)) for group in groups)


def _held_without_running(resource: str, unplaced: list[PodGroup]) -> list[Phrase]:
    """A gang that fits nowhere shuts others out of an idle cluster."""
    holders = largest_holders(resource, _shares(unplaced, resource))
    if holders is None:
        return []
    return [say("Let in, and so holding room, though not running: {holders}.", holders=holders)]


def _closed(queue: VolcanoQueue) -> Finding:
    words = "the Volcano queue {name} is {state}, and lets nothing in"
    advice = Proposal(
        say("open the queue again"),
        "platform",
        costs=(say("Ask first: someone closed it for a reason."),),
        commands=(Command(("vcctl", "queue", "operate", "--name", queue.name, "--action", "open")),),
    )
    return whole_queue_blocked(queue.name, say(words, name=Code(queue.name), state=queue.status.state.lower()), advice)


def _above_capability(group: PodGroup, queue: VolcanoQueue) -> Finding | None:
    needs = group.resources
    above = {resource: most for resource, most in queue.capability.items() if needs.get(resource, 0) > most}
    if not above:
        return None
    summary = say(
        "It needs {asked} at once, and the capability of the Volcano queue {queue} is {most}, so it is never let in.",
        asked=listing(Amount(resource, needs[resource], named=True) for resource in above),
        queue=Code(queue.name),
        most=listing(Amount(resource, most) for resource, most in above.items()),
    )
    more = _raise_capability(queue, {resource: needs[resource] for resource in above})
    return blocked(summary, more, Proposal(say("submit it again with fewer or smaller pods, or to a larger queue")))


def _raise_capability(queue: VolcanoQueue, amounts: Amounts) -> Proposal:
    wanted = {resource: spell(resource, amount) for resource, amount in amounts.items()}
    text = say("raise the queue's capability to {wanted}", wanted=listing(wanted.values()))
    return by_patch(text, "platform", kinds.VOLCANO_QUEUE, queue, {"capability": wanted})
