"""What would keep an event from happening again. Where nothing general is true, nothing is said."""

from bot.incidents.digest import DayEvent
from bot.model.causes import Cause, PodState
from bot.model.findings import RootKind
from bot.model.text import Code, Fact, listing, say
from bot.reports.what_if.weak_spots import WeakSpot
from bot.views.document import RenderContext
from bot.views.finding import cluster_option, name_of

_BY_ROOT_CAUSE = {
    RootKind.POOL_LOST: "let its workloads run in a second pool, or keep a minimum of nodes in it",
    RootKind.POOL_FULL: "keep a node's worth of room free, or give the pool an autoscaler",
    RootKind.POOL_AT_LIMIT: "set the limit of {name} above its busiest hour, with room for a rollout",
    RootKind.POOL_FAILING: "give the workloads of {name} more machine types or zones, or a second pool",
    RootKind.NODES_NOT_READY: "keep enough room free to lose a node, in each zone that holds volumes too",
    RootKind.NODE_PRESSURE: "set requests and limits for {name} on the pods of those nodes",
    RootKind.DRAIN: "add nodes before draining others",
    RootKind.COMPONENT: "alert on that component's own health, so that it is mended before pods wait for it",
    RootKind.QUEUE: "alert when a queue stops admitting work, so that it is mended before a line forms",
}
_BY_CAUSE = {
    Cause.IMAGE_PULL: "check in CI that the image can be pulled before it is rolled out",
    Cause.VOLUME_ZONE: "keep a node in each zone that holds a volume",
    Cause.QUOTA: "keep the quota above the namespace's busiest hour, with room for a rollout",
}


def prevention(event: DayEvent) -> Fact | None:
    if event.root_cause:
        return say(_BY_ROOT_CAUSE[event.root_cause.kind], name=event.root_cause.subject)
    why = event.incidents[0].facts.why
    is_about_room = why.cause.info.state == PodState.UNSCHEDULABLE and why.cause not in _BY_CAUSE
    if is_about_room or (why.cause == Cause.QUOTA and why.change):
        return say("check manifests with {fit} before they are applied", fit=Code("why-pending fit"))
    return _BY_CAUSE.get(why.cause)


def weak_spot_line(spot: WeakSpot, context: RenderContext) -> Fact:
    words = [context.command, "what-if", "lose", f"zone={spot.name}" if spot.is_zone else spot.name]
    if context.is_one_of_many:
        words.append(cluster_option(context.cluster))
    return say(
        "losing the {place} {name} would take {workloads} down. {command} says why.",
        place="zone" if spot.is_zone else "node",
        name=spot.name,
        workloads=listing(map(name_of, spot.workloads)),
        command=Code(" ".join(words)),
    )
