"""Words a lack of room: larger than any node, fragmented, simply full, or reserved but idle."""

from collections.abc import Iterator
from difflib import get_close_matches
from heapq import nlargest

from bot.model import kinds
from bot.model.causes import Cause, cause_of_resource
from bot.model.pods import Pod
from bot.model.quantity import CPU, PODS
from bot.model.text import Amount, Code, Count, Fact, Phrase, listing, say
from bot.scheduling.blocker import BlockerContext, nodes_that, ref, refs
from bot.scheduling.state import NodeSet, positions


def summary(context: BlockerContext, resource: str, short: NodeSet) -> Phrase:
    state, pool, requests = context.state, context.candidates, context.pending.pod.requests
    asked = Amount(resource, requests[resource], named=True)
    node = "node" if short == state.all_nodes else "node that it can use"
    if context.pending.pod.tied_to_node and not pool & ~short and resource != PODS:
        free = Amount(resource, max(0, state.free(context.at, resource)))
        return say(
            "This daemon pod can run only on {node}, which has {free} free of the {asked} that it needs.",
            node=context.node,
            free=free,
            asked=asked,
        )
    if pool & ~short:  # those nodes lack something else
        lacking = [name for name, amount in requests.items() if state.short_of(name, amount) & pool] or [resource]
        needs = (Amount(name, requests[name], named=True) if name != PODS else "a place for a pod" for name in lacking)
        return say("No node that it can use has {needs} free at once.", needs=listing(needs, 4))
    if resource == PODS:
        limit = Count(state.nodes[context.at].allocatable.get(PODS, 0), "pod")
        return say(
            "No {node} can take another pod: {name} is at its limit of {limit}.",
            node=node,
            name=context.node,
            limit=limit,
        )
    if not pool & ~state.smaller_than(resource, asked.value):
        return _too_large(context, asked)
    best = state.roomiest(resource, pool)
    facts: dict[str, Fact] = {
        "node": node,
        "asked": asked,
        "best": state.nodes[best].name,
        "most": Amount(resource, max(0, state.free(best, resource))),
        "total": Amount(resource, total := state.free_room(resource).total(pool)),
        "count": nodes_that(pool),
        "idle": _idle(context, resource),
    }
    if state.free(best, resource) >= asked.value:
        return say("The only room for {asked}, on {best}, is promised to a pod of equal or higher priority.", **facts)
    if total >= asked.value:
        return say(
            "No {node} has {asked} free: {count} have {total} in all, but at most {most} on one ({best}){idle}.",
            **facts,
        )
    if total == 0:
        return say("No {node} has {asked} free: all of it is taken{idle}.", **facts)
    return say("No {node} has {asked} free: the most is {most}, on {best}{idle}.", **facts)


def _too_large(context: BlockerContext, asked: Amount) -> Phrase:
    state, sizes = context.state, context.state.sizes(asked.resource)
    largest = sizes.top(context.candidates)
    node = "node" if sizes.below(sizes.amounts[largest] + 1) == state.all_nodes else "node that it can use"
    if sizes.amounts[largest] == 0:
        others = [name for name in state.resources if name != asked.resource]
        near = get_close_matches(asked.resource, others, 1, 0.8)
        hint = say(" (some offer {near})", near=Code(near[0])) if near else ""
        return say("The pod asks for {asked}, and no {node} offers any{hint}.", asked=asked, node=node, hint=hint)
    return say(
        "The pod asks for {asked}, more than any {node} has even when empty: the largest, {name}, has {size}.",
        asked=asked,
        node=node,
        name=state.nodes[largest].name,
        size=Amount(asked.resource, sizes.amounts[largest]),
    )


def _idle(context: BlockerContext, resource: str) -> Fact:
    """Said only where less than half of what is reserved is used, and the rest would have been enough."""
    snapshot = context.pending.snapshot
    metrics = snapshot.get(kinds.NODE_METRICS, context.node)
    if metrics is None or resource not in metrics.used:
        return ""
    used, held = metrics.used[resource], snapshot.requested(context.node).get(resource, 0)
    if (
        used * 2 >= held
        or context.state.nodes[context.at].allocatable.get(resource, 0) - used < context.pending.pod.requests[resource]
    ):
        return ""
    return say(
        ", though much is reserved but idle ({node} uses {used} of the {held} reserved)",
        node=context.node,
        used=Amount(resource, used),
        held=Amount(resource, held),
    )


def holders(context: BlockerContext, resource: str) -> Iterator[Phrase]:
    """Who has the room. Devices are few, so their holders are named across nodes."""
    state, snapshot = context.state, context.pending.snapshot
    scarce = cause_of_resource(resource) == Cause.EXTENDED_RESOURCE
    places = [at for at, _ in zip(positions(context.candidates), range(10), strict=False)] if scarce else [context.at]
    pods = [pod for at in places for pod in state.pods_on(at) if pod.requests.get(resource)]

    def share(pod: Pod) -> Phrase:
        held, used = Amount(resource, pod.requests[resource], named=resource == CPU), snapshot.used_by(pod)
        if resource in used:
            return say("{pod} ({held}, using {used})", pod=ref(pod), held=held, used=Amount(resource, used[resource]))
        return say("{pod} ({held} on {node})" if scarce else "{pod} ({held})", pod=ref(pod), held=held, node=pod.node)

    if pods and resource != PODS:
        largest = nlargest(3 if scarce else 2, pods, key=lambda pod: pod.requests[resource])
        if scarce:
            yield say(
                "{resource} is held by {pods}.",
                resource=Code(resource),
                pods=listing(map(share, largest), 3, len(pods)),
            )
        else:
            yield say("The largest on {node}: {pods}.", node=context.node, pods=listing(map(share, largest)))
    if leaving := [pod for pod in pods if pod.deleted]:
        yield say("Still terminating, and holding room until gone: {pods}.", pods=refs(leaving))
    if promised := [pod for pod, at in state.nominated_pods_ahead_of(context.pending.pod) if at == context.at]:
        yield say("Room on {node} is promised to {pods}.", node=context.node, pods=refs(promised))
