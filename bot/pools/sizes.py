"""Whether a pool can make a node that holds a pod beside the daemons, and whether its limits leave room for one."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from bot.model.hardware import INSTANCE_TYPE
from bot.model.pods import Pod
from bot.model.quantity import CPU, EPHEMERAL, GI, MEMORY, PODS, Amounts
from bot.model.requirements import ANYTHING, Requirements
from bot.model.text import Amount, Code, Fact, Phrase, listing, say
from bot.pools import machines
from bot.pools.machines import GENERAL_PURPOSE, SIZE_LABELS, size_by_name, size_labels
from bot.pools.pool import NODES, Ceiling, MachineType, Pool, PoolLimit


class Shortfall(NamedTuple):
    resource: str
    asked: int
    daemons: int
    ceiling: Ceiling

    @property
    def room(self) -> int:
        return max(0, self.ceiling.amount - self.daemons)

    def clause(self, pool: Pool) -> Phrase:
        resource = self.resource
        beside: Fact = say(" beside {amount} of daemons", amount=Amount(resource, self.daemons)) if self.daemons else ""
        return say(
            "the pod asks for {asked}, and no node of {pool} has more than {room}{beside}, since {why}",
            asked=Amount(resource, self.asked, named=True),
            pool=pool.title,
            room=Amount(resource, self.room),
            beside=beside,
            why=self.ceiling.set_by,
        )


class NodeSizes:
    """For one pod and one pool. `requirements` are what the two allow together."""

    def __init__(self, pod: Pod, pool: Pool, requirements: Requirements, daemons: Amounts) -> None:
        self._pod = pod
        self._pool = pool
        self._requirements = requirements
        self._daemons = daemons
        self._types = self._all_types()

    def _all_types(self) -> list[MachineType]:
        """Empty unless each type that it could get is known, by sight or by name. Today's nodes bound no choice."""
        seen = self._pool.machine_types
        if self._pool.node_pool is None:
            return list(seen.values())
        types = []
        for name in sorted(self._requirements.get(INSTANCE_TYPE, ANYTHING).only or ()):
            size = size_by_name(name)
            if name in seen:
                types.append(seen[name])
            elif size and size.memory:
                types.append(machines.estimated(name, size.cpus, size.memory, seen.values()))
            else:
                return []
        return types

    def _needed(self, resource: str) -> int:
        return self._pod.requests.get(resource, 0) + self._daemons.get(resource, 0)

    def shortfall(self) -> Shortfall | None:
        for resource, asked in self._pod.requests.items():
            for ceiling in self._ceilings(resource):
                if asked and self._needed(resource) > ceiling.amount:
                    return Shortfall(resource, asked, self._daemons.get(resource, 0), ceiling)
        return None

    def _ceilings(self, resource: str) -> Iterator[Ceiling]:
        pool = self._pool
        larger = say("allow larger machines in {pool}", pool=pool.title)
        if pool.node_pool is None:
            larger = say("add a node group with larger machines than {name} has", name=pool.name)
        if pool.node_pool and resource == EPHEMERAL:
            yield from filter(None, [pool.disk])
        elif resource != PODS and any(machine.allocatable.get(resource) for machine in self._types):
            names = [machine.name for machine in self._types if machine.name]
            why = say("it makes only {types}", types=listing(names)) if names else say("they are all alike")
            largest = max(self._types, key=lambda machine: _most(machine, resource))
            yield Ceiling(_most(largest, resource), why, larger, is_allocatable=not largest.is_estimate)
        elif resource == CPU and pool.node_pool and (counts := machines.cpu_counts(self._requirements)):
            why = say("its largest machine has {cpus}", cpus=Amount(CPU, counts[-1] * 1000, named=True))
            yield Ceiling(counts[-1] * 1000 - 1, why, larger, is_allocatable=False)
        for key, values, unit in size_labels(self._requirements, resource):
            if values.greatest is not None:  # the kubelet keeps some of a machine back, so the whole never fits
                why = say("it allows only {rule}", rule=Code(values.show(key)))
                yield Ceiling(values.greatest * unit - 1, why, larger, is_allocatable=False)

    def least_capacity(self, resource: str) -> int:
        """What a node for the pod would surely count for against a limit."""
        if resource == NODES:
            return 1
        if holding := [machine for machine in self._types if self._holds(machine)]:
            return min(machine.capacity.get(resource, 0) for machine in holding)
        floors = [(values.least or 0) * unit for _, values, unit in size_labels(self._requirements, resource)]
        needed = self._needed(resource)
        if resource in SIZE_LABELS:  # the kubelet keeps some back, and machines come in whole units
            _, unit = SIZE_LABELS[resource]
            needed = (needed // unit + 1) * unit
        return max([needed, *floors])

    def likely_capacity(self, resource: str) -> int:
        """Where its size is not known: that of a machine for general use, if the pool has one that holds the pod."""
        holding = [machine for machine in self.choice if self._holds(machine)]
        if self._types or resource not in SIZE_LABELS or not holding:
            return self.least_capacity(resource)
        usual = [each for each in holding if each.capacity[MEMORY] == each.capacity[CPU] * GENERAL_PURPOSE * GI // 1000]
        return (usual or holding)[0].capacity[resource]

    @cached_property
    def choice(self) -> list[MachineType]:
        """What a new node could be, the cheapest first."""
        likely = machines.likely_machines(self._requirements, self._pool.machine_types.values())
        return sorted(self._types or likely, key=machines.price)

    def _holds(self, machine: MachineType) -> bool:
        return all(self._needed(resource) <= machine.allocatable.get(resource, 0) for resource in (CPU, MEMORY))

    def limits_in_the_way(self) -> list[PoolLimit]:
        """A pool is blocked below its limit, once what is left is less than a node."""
        return [limit for limit in self._pool.limits if self.least_capacity(limit.resource) > limit.left]


def _most(machine: MachineType, resource: str) -> int:
    """That pods could have of it. An estimate rules out only what asks for the whole machine."""
    return machine.capacity.get(resource, 1) - 1 if machine.is_estimate else machine.allocatable.get(resource, 0)


def limit_clause(pool: Pool, limit: PoolLimit, needed: int) -> Phrase:
    """`needed` is the least that a node for the pod would add."""
    resource = limit.resource
    if pool.is_static:
        return say("{pool} is static: it keeps {count} nodes, whatever is Pending", pool=pool.title, count=limit.most)
    if resource == NODES:
        words = (
            "{pool} would be at its maximum size, {most}"
            if pool.is_forecast
            else "{pool} is at its maximum size, {most}"
        )
        return say(words, pool=pool.title, most=limit.most)
    words = "{pool} would use {used}" if pool.is_forecast else "{pool} uses {used}"
    words += " of the {most} that its limit allows"
    if limit.left > 0:
        words += ", and a node for this pod would add at least {needed}"
    return say(
        words,
        pool=pool.title,
        used=Amount(resource, limit.used),
        most=Amount(resource, limit.most, named=True),
        needed=Amount(resource, needed),
    )
