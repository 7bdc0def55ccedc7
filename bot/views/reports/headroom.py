"""Headroom and idle workloads, in words and as JSON data. The capacity report shows both, and the digest the first."""

from collections.abc import Iterator, Sequence
from typing import Annotated, TypedDict

from bot.model.json_fields import means
from bot.model.quantity import CPU, MEMORY, Amounts, in_base_units
from bot.model.text import Amount, Count, Fact, Strong, joined, listing, say
from bot.reports.headroom import Headroom, Idle, PoolLoad
from bot.views.document import Section, text
from bot.views.finding import name_of
from bot.views.render.inline import bullet
from bot.views.render.text_tables import percent
from bot.views.reports.shared_data import (
    ByResource,
    InBaseUnits,
    WorkloadData,
    workload_data,
)

_MAX_POOL_LOADS = 5


def headroom_section(headroom: Headroom) -> Section:
    if not headroom.nodes:
        return text(Strong("No node is open to an ordinary pod."))
    return text(*_headroom_lines(headroom))


def free_line(headroom: Headroom) -> Fact:
    return next(_headroom_lines(headroom)) if headroom.nodes else "No node is open to an ordinary pod."


def outside_pools_line(headroom: Headroom) -> Fact:
    return say("In no pool · {free} free", free=_cpu_and_memory(headroom.free))


def pool_loads_line(loads: Sequence[PoolLoad]) -> Fact:
    shares: list[Fact] = []
    for load in loads[:_MAX_POOL_LOADS]:
        if load.resource in (CPU, MEMORY):
            name = "CPU" if load.resource == CPU else load.resource
            share = say("{percent} of {name}", percent=percent(load.requested, load.allocatable), name=name)
        else:
            whole = Amount(load.resource, load.allocatable, named=True)
            share = say("{part} of {whole}", part=Amount(load.resource, load.requested), whole=whole)
        shares.append(say("{pool} {share}", pool=load.pool, share=share))
    return say("Requested: {shares}", shares=joined(shares))


def _headroom_lines(headroom: Headroom) -> Iterator[Fact]:
    yield say(
        "{title} {free}, on {count}.",
        title=Strong("Free for an ordinary pod:"),
        free=_cpu_and_memory(headroom.free),
        count=Count(headroom.nodes, "node"),
    )
    if headroom.largest:
        by_node = {}  # the node with the most CPU may also have the most memory, and is then named once
        for largest in headroom.largest:
            by_node[largest.node] = say("{free} (on {node})", free=_cpu_and_memory(largest.free), node=largest.node)
        yield say("Largest pod that fits: {options}.", options=joined(by_node.values(), ", or "))
    if headroom.stranded.get(CPU) or headroom.stranded.get(MEMORY):
        yield say(
            "Stranded: {free}, on nodes too full for a typical pod ({typical}).",
            free=_cpu_and_memory(headroom.stranded),
            typical=_cpu_and_memory(headroom.typical),
        )


def _cpu_and_memory(amounts: Amounts) -> Fact:
    return listing(Amount(resource, amounts.get(resource, 0), named=True) for resource in (CPU, MEMORY))


def idle_section(idle_workloads: Sequence[Idle]) -> Section:
    lines = []
    for idle in idle_workloads:
        figures = [say("reserves {amount}", amount=Amount(idle.resource, idle.requested, named=True))]
        if idle.used is not None:
            figures.append(say("uses {amount}", amount=Amount(idle.resource, idle.used)))
        if idle.peak:
            peak = Amount(idle.resource, idle.peak.amount)
            figures.append(say("used at most {peak} in {time} seen", peak=peak, time=idle.peak.time_seen))
        lines.append(bullet(say("{name}: {figures}", name=name_of(idle.workload), figures=joined(figures, ", "))))
    return text(Strong("Reserve most and use least"), *lines)


class LargestPodData(TypedDict):
    """The largest pod that fits, by one resource, with all that its node has free."""

    by: str
    node: str
    free: ByResource


class HeadroomData(TypedDict):
    """What is free for an ordinary pod. Nodes that are tainted, cordoned or not ready are left out."""

    nodes: int
    free: ByResource
    largest_pod: list[LargestPodData]
    typical_pod: Annotated[ByResource, means("The median requests of running pods, in cores and bytes.")]
    stranded: Annotated[ByResource, means("Free on nodes too full for a typical pod, in cores and bytes.")]


class IdleData(WorkloadData):
    resource: str
    requested: InBaseUnits
    used: Annotated[InBaseUnits | None, means("Null without metrics.k8s.io.")]
    peak: Annotated[InBaseUnits | None, means("As if all its pods had their peak at once. Null if not known.")]
    days_seen: Annotated[float | None, means("The time that `peak` covers.")]


def headroom_data(headroom: Headroom) -> HeadroomData:
    largest_pods: list[LargestPodData] = []
    for largest in headroom.largest:
        largest_pods.append({"by": largest.resource, "node": largest.node, "free": amounts_data(largest.free)})
    return {
        "nodes": headroom.nodes,
        "free": amounts_data(headroom.free),
        "largest_pod": largest_pods,
        "typical_pod": amounts_data(headroom.typical),
        "stranded": amounts_data(headroom.stranded),
    }


def idle_data(idle: Idle) -> IdleData:
    return {
        **workload_data(idle.workload),
        "resource": idle.resource,
        "requested": in_base_units(idle.resource, idle.requested),
        "used": None if idle.used is None else in_base_units(idle.resource, idle.used),
        "peak": in_base_units(idle.resource, idle.peak.amount) if idle.peak else None,
        "days_seen": idle.peak.days_seen if idle.peak else None,
    }


def amounts_data(amounts: Amounts) -> dict[str, float]:
    return {resource: in_base_units(resource, amount) for resource, amount in amounts.items()}
