"""How much a ClusterQueue can get of one resource in one flavor: now, and at most.

Queues and cohorts form a tree. Each lends its parent what its lendingLimit allows, and keeps the rest for itself.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from bot.model import kinds
from bot.model.kinds import Availability
from bot.model.kueue import ClusterQueue, Cohort
from bot.model.meta import Meta
from bot.model.quantity import Quantity, parse
from bot.model.snapshot import Snapshot

QueueOrCohort = ClusterQueue | Cohort
QuotaUse = Callable[[ClusterQueue, str, str], int]  # of a flavor and a resource


class _Share(NamedTuple):
    """Of a queue, or of a cohort with all that is below it."""

    quota: int
    used: int
    kept: int  # of the quota, what is never lent
    may_borrow: int | None  # None is no limit

    @property
    def lent(self) -> int:
        return self.quota - self.kept

    @property
    def used_of_parent(self) -> int:
        return max(0, self.used - self.kept)


class QuotaRoom(NamedTuple):
    nominal: int
    used: int
    free: int  # with what it could borrow now
    most: int  # if nothing else ran, anywhere in its cohort


def _as_reported(queue: ClusterQueue, flavor: str, resource: str) -> int:
    return queue.reserved(flavor).get(resource, 0)


class Quotas:
    def __init__(self, snapshot: Snapshot, use: QuotaUse = _as_reported) -> None:
        self._use = use
        self._cohorts = {cohort.name: cohort for cohort in snapshot.list(kinds.COHORT)}
        self._children: dict[str, list[QueueOrCohort]] = {}
        members: list[QueueOrCohort] = [*snapshot.list(kinds.CLUSTER_QUEUE), *self._cohorts.values()]
        for member in members:
            if member.parent:
                self._children.setdefault(member.parent, []).append(member)
        self._sees_cohorts = snapshot.knows(kinds.COHORT)
        self._sees_cohorts |= snapshot.availability(kinds.COHORT) == Availability.NOT_INSTALLED
        self._shares: dict[tuple[int, str, str], _Share] = {}

    def may_be_more(self, queue: ClusterQueue) -> bool:
        """A Cohort object that is not in view may add quota of its own."""
        return bool(queue.parent) and not self._sees_cohorts

    def room(self, queue: ClusterQueue, flavor: str, resource: str) -> QuotaRoom:
        root, *below = [self._share(member, flavor, resource) for member in reversed(self._ancestry(queue))]
        free, most = root.quota - root.used, root.quota
        for share in below:
            if share.may_borrow is not None:
                free = min(free, share.lent + share.may_borrow - share.used_of_parent)
                most = min(most, share.lent + share.may_borrow)
            free += max(0, share.kept - share.used)
            most += share.kept
        own = self._share(queue, flavor, resource)
        return QuotaRoom(nominal=own.quota, used=own.used, free=max(0, free), most=most)

    def fellows(self, queue: ClusterQueue) -> list[ClusterQueue]:
        """The other queues with which it shares quota."""
        return [other for other in self._queues_below(self._ancestry(queue)[-1]) if other is not queue]

    def _queues_below(self, member: QueueOrCohort) -> Iterator[ClusterQueue]:
        if isinstance(member, ClusterQueue):
            yield member
            return
        for child in self._children.get(member.name, ()):
            yield from self._queues_below(child)

    def _ancestry(self, queue: ClusterQueue) -> list[QueueOrCohort]:
        """From the queue up. Cohorts that are each other's parents count as none."""
        members: list[QueueOrCohort] = [queue]
        seen = set()
        while name := members[-1].parent:
            if name in seen:
                return [queue]
            seen.add(name)
            members.append(self._cohorts.setdefault(name, Cohort(Meta(name))))  # a cohort needs no object
        return members

    def _share(self, member: QueueOrCohort, flavor: str, resource: str) -> _Share:
        key = id(member), flavor, resource
        if key not in self._shares:
            self._shares[key] = self._add_up(member, flavor, resource)
        return self._shares[key]

    def _add_up(self, member: QueueOrCohort, flavor: str, resource: str) -> _Share:
        def amount(text: Quantity | None) -> int | None:
            return None if text is None else parse(resource, text)

        stated = member.spec.quota(flavor, resource)
        quota = parse(resource, stated.nominal_quota) if stated else 0
        used = 0
        if isinstance(member, ClusterQueue):
            used = self._use(member, flavor, resource)
        else:
            for child in self._children.get(member.name, ()):
                share = self._share(child, flavor, resource)
                quota += share.lent
                used += share.used_of_parent
        may_lend = amount(stated.lending_limit) if stated else None
        kept = 0 if may_lend is None else max(0, quota - may_lend)
        return _Share(quota, used, kept, may_borrow=amount(stated.borrowing_limit) if stated else None)
