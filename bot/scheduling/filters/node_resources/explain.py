"""Words a lack of room: larger than any node, fragmented, simply full, or reserved but idle."""

from collections.abc import Iterator
from heapq import nlargest
from itertools import islice

from bot.model import kinds
from bot.model.causes import Cause, cause_of_resource
from bot.model.pods import Pod, ref, refs
from bot.model.quantity import CPU, PODS
from bot.model.slips import meant_by
from bot.model.text import Amount, Code, Count, Fact, Phrase, listing, say
from bot.scheduling.blocker import BlockerContext, nodes_that
from bot.scheduling.filters.node_resources.device_forms import whole_device
from bot.scheduling.node_sets import NodeSet, positions
from bot.scheduling.state import SchedulerState

_MOST_NODES_SEARCHED = 10  # for the holders of a device


def summary(context: BlockerContext, resource: str, short: NodeSet) -> Phrase:
    """`short` is every node that has too little of the resource free."""
    state, pod = context.state, context.pending.pod
    asked = Amount(resource, pod.requests[resource], named=True)
    node = _which_nodes(context, short)
    if context.candidates & ~short:  # those nodes lack something else
        return _not_all_at_once(context, resource)
    if resource == PODS:
        limit = Count(state.nodes[context.at].allocatable.get(PODS, 0), "pod")
        words = "No {node} can take another pod: {name} is at its limit of {limit}."
        return say(words, node=node, name=context.node, limit=limit)
    if pod.tied_to_node:
        free = Amount(resource, max(0, state.free(context.at, resource)))
        words = "This daemon pod can run only on {node}, which has {free} free of the {asked} that it needs."
        return say(words, node=context.node, free=free, asked=asked)
    if not context.candidates & ~state.smaller_than(resource, asked.value):
        return _too_large(context, asked)
    return _too_full(context, asked, node)


def _which_nodes(context: BlockerContext, nodes: NodeSet) -> str:
    """Finishes "no ..." so that it is true of these nodes."""
    return "node" if nodes == context.state.all_nodes else "node that it can use"


def _not_all_at_once(context: BlockerContext, resource: str) -> Phrase:
    requests = context.pending.pod.requests
    state, lacking = context.state, []
    for name, amount in requests.items():
        if state.short_of(name, amount) & ~state.served_by_devices(name) & context.candidates:
            lacking.append(name)
    needs: list[Fact] = []
    for name in lacking or [resource]:
        needs.append("a place for a pod" if name == PODS else Amount(name, requests[name], named=True))
    return say("No node that it can use has {needs} free at once.", needs=listing(needs, 4))


def near_resource(state: SchedulerState, resource: str) -> str | None:
    """For one that no node offers: one that some do, of nearly the same name."""
    if resource in state.resources:
        return None
    return meant_by(resource, state.resources)


def other_forms(context: BlockerContext, resource: str) -> list[str]:
    """For a device that is not to be had as it is asked for: the parts, shares or whole ones that nodes offer."""
    whole = whole_device(resource)
    return [other for other in _vendor_s_others(context, resource) if whole_device(other) == whole]


def _vendor_s_others(context: BlockerContext, resource: str) -> list[str]:
    """What the pod does not ask for. Where some node has the resource, only the nodes that it can use count."""
    state, domain = context.state, resource.partition("/")[0]
    among = context.candidates if resource in state.resources else state.all_nodes
    others = [name for name in state.resources if name.startswith(f"{domain}/") and name not in context.pod.requests]
    return [name for name in others if among & ~state.smaller_than(name, 1)]


def _offered_instead(context: BlockerContext, resource: str) -> Fact:
    near = near_resource(context.state, resource)
    others = [near] if near else other_forms(context, resource) or _vendor_s_others(context, resource)
    return say(" (some offer {others})", others=listing(map(Code, others))) if others else ""


def _too_large(context: BlockerContext, asked: Amount) -> Phrase:
    state = context.state
    sizes = state.sizes(asked.resource)
    largest = sizes.top(context.candidates)
    size = sizes.amounts[largest]
    node = _which_nodes(context, sizes.below(size + 1))
    if size == 0:
        hint = _offered_instead(context, asked.resource)
        return say("The pod asks for {asked}, and no {node} offers any{hint}.", asked=asked, node=node, hint=hint)
    capacity = state.nodes[largest].capacity.get(asked.resource, 0)
    kept_back = say(" allocatable of its {capacity}", capacity=Amount(asked.resource, capacity))
    return say(
        "The pod asks for {asked}, more than any {node} has even when empty: the largest, {name}, has {size}{of}.",
        of=kept_back if capacity >= asked.value else "",
        asked=asked,
        node=node,
        name=state.nodes[largest].name,
        size=Amount(asked.resource, size),
    )


def _too_full(context: BlockerContext, asked: Amount, node: str) -> Phrase:
    state, resource = context.state, asked.resource
    roomiest = state.roomiest(resource, context.candidates)
    most = state.free(roomiest, resource)
    total = state.free_room(resource).total(context.candidates)
    if state.free(state.roomiest(resource, state.all_nodes), resource) > most:
        node = _which_nodes(context, context.candidates)
    if most >= asked.value:
        words = "The only room for {asked}, on {best}, is promised to a pod of equal or higher priority."
    elif total >= asked.value:
        words = "No {node} has {asked} free: {count} have {total} in all, but at most {most} on one ({best}){idle}."
    elif total == 0:
        words = "No {node} has {asked} free: all of it is taken{idle}."
    else:
        words = "No {node} has {asked} free: the most is {most}, on {best}{idle}."
    return say(
        words,
        node=node,
        asked=asked,
        best=state.nodes[roomiest].name,
        most=Amount(resource, max(0, most)),
        total=Amount(resource, total),
        count=nodes_that(context.candidates),
        idle=_reserved_but_idle(context, asked),
    )


def _reserved_but_idle(context: BlockerContext, asked: Amount) -> Fact:
    """Said only where less than half of what is reserved is used, and the rest would have been enough."""
    snapshot, resource = context.pending.snapshot, asked.resource
    metrics = snapshot.get(kinds.NODE_METRICS, context.node)
    if metrics is None or resource not in metrics.used:
        return ""
    used = metrics.used[resource]
    reserved = snapshot.requested(context.node).get(resource, 0)
    unused = context.state.nodes[context.at].allocatable.get(resource, 0) - used
    if used * 2 >= reserved or unused < asked.value:
        return ""
    return say(
        ", though much is reserved but idle ({node} uses {used} of the {held} reserved)",
        node=context.node,
        used=Amount(resource, used),
        held=Amount(resource, reserved),
    )


def holders(context: BlockerContext, resource: str) -> Iterator[Phrase]:
    """Who has the room. Devices are few, so their holders are named across nodes."""
    state = context.state
    is_device = cause_of_resource(resource) == Cause.EXTENDED_RESOURCE
    searched = islice(positions(context.candidates), _MOST_NODES_SEARCHED) if is_device else [context.at]
    pods = []
    for at in searched:
        pods += [pod for pod in state.pods_on(at) if pod.requests.get(resource)]

    if pods and resource != PODS:
        largest = nlargest(3 if is_device else 2, pods, key=lambda pod: pod.requests[resource])
        shares = [_share(pod, resource, state, name_node=is_device) for pod in largest]
        if is_device:
            yield say("{resource} is held by {pods}.", resource=Code(resource), pods=listing(shares, total=len(pods)))
        else:
            yield say("The largest on {node}: {pods}.", node=context.node, pods=listing(shares))
    if terminating := [pod for pod in pods if pod.deleted]:
        yield say("Still terminating, and holding room until gone: {pods}.", pods=refs(terminating))
    if nominated := [pod for pod, at in state.nominated_pods_ahead_of(context.pending.pod) if at == context.at]:
        yield say("Room on {node} is promised to {pods}.", node=context.node, pods=refs(nominated))


def _share(pod: Pod, resource: str, state: SchedulerState, *, name_node: bool) -> Phrase:
    held = Amount(resource, pod.requests[resource], named=resource == CPU)
    used = state.snapshot.used_by(pod)
    if resource in used:
        return say("{pod} ({held}, using {used})", pod=ref(pod), held=held, used=Amount(resource, used[resource]))
    at = state.where(pod)
    if name_node and at is not None:
        return say("{pod} ({held} on {node})", pod=ref(pod), held=held, node=state.nodes[at].name)
    return say("{pod} ({held})", pod=ref(pod), held=held)
