"""Kueue's flavor assignment: each pod set takes one flavor, whole, from each resource group that it needs.

Flavors are matched against their own labels and taints, never against nodes.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import NamedTuple

from bot.model import kinds
from bot.model.kueue import ClusterQueue, KueueWorkload, PodSet, ResourceFlavor
from bot.model.meta import Labels
from bot.model.quantity import PODS, Amounts, parse_all
from bot.model.requests import pod_requests
from bot.model.selectors import Requirement, equalities
from bot.model.snapshot import Snapshot
from bot.model.spec import PodSpec
from bot.model.taints import Taint, tolerated
from bot.queues.kueue import messages
from bot.queues.kueue.quota import QuotaRoom, Quotas
from bot.simulation.admission import admit

_MOST_COMBINATIONS = 2000


class PodSetDemand(NamedTuple):
    """What one pod set needs of one resource group."""

    pod_set: PodSet
    amounts: Amounts
    flavors: tuple[str, ...]  # those that suit its selector and tolerations, in the queue's order


class FlavorMismatch(NamedTuple):
    flavor: ResourceFlavor
    why: Taint | Requirement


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


class TooLarge(NamedTuple):
    shortage: Shortage  # in the flavor that comes nearest


class MustWait(NamedTuple):
    shortages: list[Shortage]  # one for each flavor that will serve later, the nearest first


FlavorVerdict = Uncovered | Unsuited | TooLarge | MustWait | None  # None: there is quota for it now


@dataclass
class Assigner:
    workload: KueueWorkload
    queue: ClusterQueue
    quotas: Quotas
    snapshot: Snapshot

    def verdict(self) -> FlavorVerdict:
        demands: list[PodSetDemand] = []
        for pod_set in self.workload.spec.pod_sets:
            for found in self._demands(pod_set):
                if not isinstance(found, PodSetDemand):
                    return found
                demands.append(found)

        too_large: list[Shortage] = []
        waits: dict[str, Shortage] = {}  # by flavor
        for choice in islice(product(*(demand.flavors for demand in demands)), _MOST_COMBINATIONS):
            shortages = list(self._shortages(demands, choice))
            if not shortages:
                return None
            if lasting := [shortage for shortage in shortages if self._lasts(shortage)]:
                too_large.append(min(lasting, key=_share_within_reach))
            else:
                worst = min(shortages, key=_share_free)
                waits.setdefault(worst.flavor, worst)
        if waits:
            return MustWait(sorted(waits.values(), key=_share_free, reverse=True))
        if len(too_large) == _MOST_COMBINATIONS:  # one that was not tried may serve
            return None
        return TooLarge(max(too_large, key=_share_within_reach))

    def _demands(self, pod_set: PodSet) -> Iterator[PodSetDemand | Uncovered | Unsuited]:
        amounts, is_kueue_s_count = self._requests(pod_set)
        groups = self.queue.spec.resource_groups
        for resource in amounts:
            is_covered = any(resource in group.covered_resources for group in groups)
            # Kueue's configuration, which is not read, may tell it to pass over a resource.
            is_counted = is_kueue_s_count or messages.says_uncovered(self.workload.message, resource)
            if resource != PODS and is_counted and not is_covered:
                yield Uncovered(pod_set, resource)
        for group in groups:
            of_group = {resource: amounts[resource] for resource in group.covered_resources if resource in amounts}
            if not of_group:
                continue
            mismatches = {each.name: self._mismatch(pod_set.spec, each.name) for each in group.flavors}
            if suited := tuple(name for name, mismatch in mismatches.items() if mismatch is None):
                yield PodSetDemand(pod_set, of_group, suited)
            elif mismatches:
                yield Unsuited(pod_set, [mismatch for mismatch in mismatches.values() if mismatch])

    def _requests(self, pod_set: PodSet) -> tuple[Amounts, bool]:
        """For the fewest pods with which it may start, and whether these are Kueue's own figures."""
        fewest = pod_set.count if pod_set.min_count is None else min(pod_set.count, pod_set.min_count)
        reported = next((each for each in self.workload.status.resource_requests if each.name == pod_set.name), None)
        if reported and pod_set.count:
            amounts = {name: total * fewest // pod_set.count for name, total in parse_all(reported.resources).items()}
        else:
            spec, _ = admit(pod_set.spec, self.workload.namespace, self.snapshot)
            amounts = {name: amount * fewest for name, amount in pod_requests(spec).items()}
        amounts[PODS] = fewest
        return {name: amount for name, amount in amounts.items() if amount}, reported is not None

    def _mismatch(self, spec: PodSpec, name: str) -> FlavorMismatch | None:
        flavor = self.snapshot.get(kinds.RESOURCE_FLAVOR, name)
        if flavor is None:
            return None
        for taint in flavor.spec.node_taints:
            if taint.repels and not tolerated(taint, spec.tolerations + flavor.spec.tolerations):
                return FlavorMismatch(flavor, taint)
        unmet = _unmet_requirement(spec, flavor.spec.node_labels)
        return FlavorMismatch(flavor, unmet) if unmet else None

    def _shortages(self, demands: Sequence[PodSetDemand], flavors: Sequence[str]) -> Iterator[Shortage]:
        asked: dict[tuple[str, str], int] = {}
        for demand, flavor in zip(demands, flavors, strict=True):
            for resource, amount in demand.amounts.items():
                asked[flavor, resource] = asked.get((flavor, resource), 0) + amount
        for (flavor, resource), amount in asked.items():
            room = self.quotas.room(self.queue, flavor, resource)
            if amount > room.free:
                yield Shortage(flavor, resource, amount, room)

    def _lasts(self, shortage: Shortage) -> bool:
        if self.quotas.may_be_more(self.queue) and messages.says_later(self.workload.message, shortage.flavor):
            return False
        return shortage.asked > shortage.room.most


def _share_within_reach(shortage: Shortage) -> float:
    return shortage.room.most / shortage.asked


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
