"""Kueue's flavor assignment: each pod set takes one flavor, whole, from each resource group that it needs.

Kueue matches a flavor by its own labels and taints, and looks at its nodes only if it has a topology. Here they are
looked at for any flavor whose nodes are all that there will be, since admission alone runs nothing.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import islice, product
from operator import attrgetter
from typing import NamedTuple

from bot.model import kinds
from bot.model.kueue import ClusterQueue, KueueWorkload, PodSet, ResourceFlavor
from bot.model.meta import Labels
from bot.model.quantity import PODS, Amounts, parse_all
from bot.model.requests import pod_requests
from bot.model.selectors import Requirement, equalities
from bot.model.spec import PodSpec
from bot.model.taints import Taint, tolerated
from bot.pools.all_pools import Pools
from bot.queues.kueue import messages
from bot.queues.kueue.holders import Holders
from bot.queues.kueue.messages import Standing
from bot.queues.kueue.quota import QuotaRoom, Quotas
from bot.queues.kueue.room import FlavorNodes, NoRoom, RoomQuestion, Stayers
from bot.simulation.admission import admit

_MOST_COMBINATIONS = 2000


class PodSetDemand(NamedTuple):
    """What one pod set needs of one resource group."""

    pod_set: PodSet
    amounts: Amounts
    flavors: tuple[str, ...]  # those that suit its selector and tolerations, in the queue's order


_FlavorChoice = Sequence[tuple[PodSetDemand, str]]  # a flavor for each


class TopologyMismatch(Enum):
    NONE_OFFERED = auto()
    NOT_ASKED = auto()  # beside other flavors, one with a topology takes only work that asks for it
    NO_SUCH_LEVEL = auto()


class FlavorMismatch(NamedTuple):
    flavor: ResourceFlavor
    why: Taint | Requirement | TopologyMismatch


class Unsuited(NamedTuple):
    """No flavor of a resource group suits a pod set."""

    pod_set: PodSet
    mismatches: list[FlavorMismatch]


class Uncovered(NamedTuple):
    """The queue has no quota at all for a resource."""

    pod_set: PodSet
    resource: str


class Shortage(NamedTuple):
    flavor: str
    resource: str
    asked: int  # by all the pod sets that would take this flavor
    room: QuotaRoom


class Shortfalls(NamedTuple):
    """All that is short with one choice of flavors."""

    quota: list[Shortage]  # the worst first
    room: list[NoRoom]

    @property
    def too_large(self) -> list[Shortage]:
        return [shortage for shortage in self.quota if shortage.asked > shortage.room.most]

    @property
    def distance(self) -> tuple[bool, bool, float, float]:
        of_quota = min(map(_share_free, self.quota), default=1)
        of_room = min((each.fit / each.question.wanted for each in self.room), default=1)
        return bool(self.too_large), bool(self.room), -of_quota, -of_room


class NeverEnough(NamedTuple):
    """Not even once all that can end has. What counts as free is what would be free then."""

    nearest: Shortfalls


class MustWait(NamedTuple):
    choices: list[Shortfalls]  # those that will serve later, the nearest first


NeverFits = Uncovered | Unsuited | NeverEnough
FlavorVerdict = NeverFits | MustWait | None  # None: there is quota for it now, and room if Kueue looks for that


class Supplies:
    """What all queues have to give, in one Snapshot."""

    def __init__(self, pools: Pools) -> None:
        self.pools = pools
        self.snapshot = pools.state.snapshot
        self.quotas = Quotas(self.snapshot)
        self.holders = Holders(pools)
        self.nodes = FlavorNodes(pools.state)


@dataclass
class Assigner:
    workload: KueueWorkload
    queue: ClusterQueue
    supplies: Supplies
    judged: KueueWorkload  # the one whose message holds for it: itself, or one that is just like it

    def verdict(self) -> FlavorVerdict:
        demands: list[PodSetDemand] = []
        for pod_set in self.workload.spec.pod_sets:
            for found in self._demands(pod_set):
                if not isinstance(found, PodSetDemand):
                    return found
                demands.append(found)

        never: list[Shortfalls] = []
        later: list[Shortfalls] = []
        for flavors in islice(product(*(demand.flavors for demand in demands)), _MOST_COMBINATIONS):
            choice = list(zip(demands, flavors, strict=True))
            if any(in_the_end := self._in_the_end(choice)):
                never.append(in_the_end)
            elif any(now := self._now(choice)):
                later.append(now)
            else:
                return None
        if later:
            return MustWait(sorted(later, key=attrgetter("distance")))
        if len(never) in (0, _MOST_COMBINATIONS):  # one that was not tried may serve
            return None
        return NeverEnough(min(never, key=attrgetter("distance")))

    def _in_the_end(self, choice: _FlavorChoice) -> Shortfalls:
        quotas = self.supplies.holders.quotas_in_the_end(self.workload, self.queue)
        shortages = self._shortages(choice, quotas)
        if quotas.may_be_more(self.queue):  # so Kueue's word counts, where it is that there will be enough
            message = self.judged.message
            shortages = [each for each in shortages if not messages.says_later(message, each.flavor) or _is_held(each)]
        questions = self._questions(choice, needs_more_quota=bool(shortages) and all(map(_is_held, shortages)))
        return Shortfalls(shortages, list(filter(None, map(self.supplies.nodes.in_the_end, questions))))

    def _now(self, choice: _FlavorChoice) -> Shortfalls:
        questions = [each for each in self._questions(choice) if each.flavor.spec.topology_name]
        lacks = list(filter(None, map(self.supplies.nodes.now, questions)))
        return Shortfalls(self._shortages(choice, self.supplies.quotas), lacks)

    def _questions(self, choice: _FlavorChoice, *, needs_more_quota: bool = False) -> Iterator[RoomQuestion]:
        """Without a topology, pods may run a few at a time, unless Kueue has evicted them for that.

        Whoever is told to raise a quota is also told whether the nodes would then hold them.
        """
        workload, snapshot, preemption = self.workload, self.supplies.snapshot, self.queue.spec.preemption
        is_refused_room = messages.standing_of(self.judged) is Standing.NO_ROOM
        # An admission check may bring nodes, so the present ones count only once Kueue says that they have no room.
        if not snapshot.knows(kinds.NODE) or (self.queue.has_checks and not is_refused_room):
            return
        may_preempt = {preemption.within_cluster_queue, preemption.reclaim_within_cohort} != {"Never"}
        stayers = Stayers.UNMANAGED_SERVERS if may_preempt else Stayers.SERVERS
        for demand, name in choice:
            flavor, pod_set = snapshot.get(kinds.RESOURCE_FLAVOR, name), demand.pod_set
            if flavor is None:
                continue
            question = RoomQuestion(
                flavor, pod_set, workload.namespace, pod_set.fewest, pod_set.topology_request, stayers
            )
            if flavor.spec.topology_name or workload.has_timed_out:
                yield question
            elif self.supplies.nodes.has_any(flavor, demand.amounts) and not self.supplies.pools.may_grow:
                yield question if needs_more_quota else question._replace(wanted=1, stayers=Stayers.DAEMONS)

    def _demands(self, pod_set: PodSet) -> Iterator[PodSetDemand | Uncovered | Unsuited]:
        amounts, is_kueue_s_count = self._requests(pod_set)
        groups = self.queue.spec.resource_groups
        # Kueue's configuration, which is not read, may tell it to pass over a resource.
        is_counted = is_kueue_s_count and messages.standing_of(self.judged) not in (Standing.PASSES, Standing.NO_ROOM)
        for resource in amounts:
            is_covered = resource == PODS or any(resource in group.covered_resources for group in groups)
            if not is_covered and (is_counted or messages.says_uncovered(self.judged.message, resource)):
                yield Uncovered(pod_set, resource)
        for group in groups:
            of_group = {resource: amounts[resource] for resource in group.covered_resources if resource in amounts}
            if not of_group:
                continue
            mismatches = {each.name: self._mismatch(pod_set, each.name) for each in group.flavors}
            if suited := tuple(name for name, mismatch in mismatches.items() if mismatch is None):
                yield PodSetDemand(pod_set, of_group, suited)
            elif mismatches:
                yield Unsuited(pod_set, [mismatch for mismatch in mismatches.values() if mismatch])

    def _requests(self, pod_set: PodSet) -> tuple[Amounts, bool]:
        """For the fewest pods with which it may start, and whether these are Kueue's own figures."""
        fewest = pod_set.fewest
        reported = next((each for each in self.judged.status.resource_requests if each.name == pod_set.name), None)
        if reported and pod_set.count:
            amounts = {name: total * fewest // pod_set.count for name, total in parse_all(reported.resources).items()}
        else:
            spec, _ = admit(pod_set.spec, self.workload.namespace, self.supplies.snapshot)
            amounts = {name: amount * fewest for name, amount in pod_requests(spec).items()}
        amounts[PODS] = fewest
        return {name: amount for name, amount in amounts.items() if amount}, reported is not None

    def _mismatch(self, pod_set: PodSet, name: str) -> FlavorMismatch | None:
        flavor, spec = self.supplies.snapshot.get(kinds.RESOURCE_FLAVOR, name), pod_set.spec
        if flavor is None:
            return None
        for taint in flavor.spec.node_taints:
            if taint.repels and not tolerated(taint, spec.tolerations + flavor.spec.tolerations):
                return FlavorMismatch(flavor, taint)
        why = _unmet_requirement(spec, flavor.spec.node_labels) or self._topology_mismatch(pod_set, flavor)
        return FlavorMismatch(flavor, why) if why else None

    def _topology_mismatch(self, pod_set: PodSet, flavor: ResourceFlavor) -> TopologyMismatch | None:
        if not flavor.spec.topology_name:
            return TopologyMismatch.NONE_OFFERED if pod_set.topology_request.is_made else None
        if pod_set.topology_request.is_made:
            return TopologyMismatch.NO_SUCH_LEVEL if messages.says_no_level(self.judged.message, flavor.name) else None
        others = (self.supplies.snapshot.get(kinds.RESOURCE_FLAVOR, name) for name in self.queue.flavor_names)
        return TopologyMismatch.NOT_ASKED if any(each and not each.spec.topology_name for each in others) else None

    def _shortages(self, choice: _FlavorChoice, quotas: Quotas) -> list[Shortage]:
        asked: dict[tuple[str, str], int] = {}
        for demand, flavor in choice:
            for resource, amount in demand.amounts.items():
                asked[flavor, resource] = asked.get((flavor, resource), 0) + amount
        shortages = []
        for (flavor, resource), amount in asked.items():
            room = quotas.room(self.queue, flavor, resource)
            if amount > room.free:
                shortages.append(Shortage(flavor, resource, amount, room))
        return sorted(shortages, key=_share_free)


def _is_held(shortage: Shortage) -> bool:
    return shortage.asked <= shortage.room.most


def _share_free(shortage: Shortage) -> float:
    return shortage.room.free / shortage.asked


def _unmet_requirement(spec: PodSpec, labels: Labels) -> Requirement | None:
    """Only the keys that the flavor has are compared."""
    if unmet := _first_unmet(equalities(spec.node_selector), labels):
        return unmet
    by_term = [_first_unmet(term.match_expressions, labels) for term in spec.node_terms]
    return by_term[0] if by_term and all(by_term) else None


def _first_unmet(requirements: Sequence[Requirement], labels: Mapping[str, str]) -> Requirement | None:
    for requirement in requirements:
        if requirement.key in labels and not requirement.accepts(labels[requirement.key]):
            return requirement
    return None
