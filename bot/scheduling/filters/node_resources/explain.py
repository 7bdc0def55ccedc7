"""Words a lack of room: larger than any node, fragmented, simply full, or reserved but idle."""

from collections.abc import Iterator
from difflib import get_close_matches
from heapq import nlargest

from bot.model.causes import Cause, cause_of_resource
from bot.model.pods import Pod
from bot.model.quantity import CPU, PODS
from bot.model.text import Amount, Code, Count, Fact, Phrase, listing, say
from bot.scheduling.blocker import Scene, nodes_that, ref, refs
from bot.scheduling.state import NodeSet, positions


def summary(scene: Scene, resource: str, short: NodeSet) -> Phrase:
    view, pool, requests = scene.case.index, scene.pool, scene.case.pod.requests
    asked = Amount(resource, requests[resource], named=True)
    node = "node" if short == view.everywhere else "node that it can use"
    if scene.case.pod.tied_to_node and not pool & ~short and resource != PODS:
        free = Amount(resource, max(0, view.free(scene.at, resource)))
        return say(
            "This daemon pod can run only on {node}, which has {free} free of the {asked} that it needs.",
            node=scene.node,
            free=free,
            asked=asked,
        )
    if pool & ~short:  # those nodes lack something else
        lacking = [name for name, amount in requests.items() if view.short_of(name, amount) & pool] or [resource]
        needs = (Amount(name, requests[name], named=True) if name != PODS else "a place for a pod" for name in lacking)
        return say("No node that it can use has {needs} free at once.", needs=listing(needs, 4))
    if resource == PODS:
        limit = Count(view.nodes[scene.at].allocatable.get(PODS, 0), "pod")
        return say(
            "No {node} can take another pod: {name} is at its limit of {limit}.",
            node=node,
            name=scene.node,
            limit=limit,
        )
    if not pool & ~view.smaller_than(resource, asked.value):
        return _too_large(scene, asked)
    best = view.roomiest(resource, pool)
    facts: dict[str, Fact] = {
        "node": node,
        "asked": asked,
        "best": view.nodes[best].name,
        "most": Amount(resource, max(0, view.free(best, resource))),
        "total": Amount(resource, total := view.free_room(resource).total(pool)),
        "count": nodes_that(pool),
        "idle": _idle(scene, resource),
    }
    if view.free(best, resource) >= asked.value:
        return say("The only room for {asked}, on {best}, is promised to a pod of equal or higher priority.", **facts)
    if total >= asked.value:
        return say(
            "No {node} has {asked} free: {count} have {total} in all, but at most {most} on one ({best}){idle}.",
            **facts,
        )
    if total == 0:
        return say("No {node} has {asked} free: all of it is taken{idle}.", **facts)
    return say("No {node} has {asked} free: the most is {most}, on {best}{idle}.", **facts)


def _too_large(scene: Scene, asked: Amount) -> Phrase:
    view, sizes = scene.case.index, scene.case.index.sizes(asked.resource)
    largest = sizes.top(scene.pool)
    node = "node" if sizes.below(sizes.amounts[largest] + 1) == view.everywhere else "node that it can use"
    if sizes.amounts[largest] == 0:
        others = [name for name in view.resources if name != asked.resource]
        near = get_close_matches(asked.resource, others, 1, 0.8)
        hint = say(" (some offer {near})", near=Code(near[0])) if near else ""
        return say("The pod asks for {asked}, and no {node} offers any{hint}.", asked=asked, node=node, hint=hint)
    return say(
        "The pod asks for {asked}, more than any {node} has even when empty: the largest, {name}, has {size}.",
        asked=asked,
        node=node,
        name=view.nodes[largest].name,
        size=Amount(asked.resource, sizes.amounts[largest]),
    )


def _idle(scene: Scene, resource: str) -> Fact:
    """Said only where less than half of what is reserved is used, and the rest would have been enough."""
    snapshot = scene.case.snapshot
    metrics = snapshot.node_metrics(scene.node)
    if metrics is None or resource not in metrics.used:
        return ""
    used, held = metrics.used[resource], snapshot.requested(scene.node).get(resource, 0)
    if (
        used * 2 >= held
        or scene.case.index.nodes[scene.at].allocatable.get(resource, 0) - used < scene.case.pod.requests[resource]
    ):
        return ""
    return say(
        ", though much is reserved but idle ({node} uses {used} of the {held} reserved)",
        node=scene.node,
        used=Amount(resource, used),
        held=Amount(resource, held),
    )


def holders(scene: Scene, resource: str) -> Iterator[Phrase]:
    """Who has the room. Devices are few, so their holders are named across nodes."""
    view, snapshot = scene.case.index, scene.case.snapshot
    scarce = cause_of_resource(resource) == Cause.EXTENDED_RESOURCE
    places = [at for at, _ in zip(positions(scene.pool), range(10), strict=False)] if scarce else [scene.at]
    pods = [pod for at in places for pod in view.pods_on(at) if pod.requests.get(resource)]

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
            yield say("The largest on {node}: {pods}.", node=scene.node, pods=listing(map(share, largest)))
    if leaving := [pod for pod in pods if pod.deleted]:
        yield say("Still terminating, and holding room until gone: {pods}.", pods=refs(leaving))
    if promised := [pod for pod, at in view.rivals(scene.case.pod) if at == scene.at]:
        yield say("Room on {node} is promised to {pods}.", node=scene.node, pods=refs(promised))
