"""The Home tab: what is stuck for one person's teams, then their mutes and the room in each pool."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from bot.diagnosis.problems import Problem
from bot.incidents.mutes import Mute
from bot.model.text import At, Code, Fact, Strong, joined, say
from bot.reports.headroom import Headroom
from bot.reports.pools import PoolRoom
from bot.views.document import Action, Actions, Context, Divider, OfCluster, Page, Part, RenderContext, Section, text
from bot.views.failures import contained
from bot.views.finding import target_of
from bot.views.messages.clusters import MOST_SHOWN, CalmCluster, names, not_ready, nothing_stuck, problems
from bot.views.messages.mutes import mute_line
from bot.views.render.inline import bullet, first_lines
from bot.views.reports import problem_list
from bot.views.reports.headroom import free_line, outside_pools_line
from bot.views.reports.pools import room_line
from bot.views.reports.problem_list import StuckInCluster

_MAX_PROBLEMS = 15
_MAX_MUTES = 10
_MAX_POOLS = 12  # of each cluster
_REFRESH = ("Refresh", Action.REFRESH, "home")


class ListedMute(NamedTuple):
    mute: Mute
    can_be_ended: bool  # by the reader


class ClusterAtHome(NamedTuple):
    context: RenderContext
    stuck: StuckInCluster | None  # None if the cluster is not in view
    is_current: bool
    mutes: Sequence[ListedMute]
    pools: Sequence[PoolRoom]
    room: Headroom | None  # on the nodes that are in no pool
    has_pools: bool  # though the reader may use none


def page(
    clusters: Sequence[ClusterAtHome], context: RenderContext, *, notes: Callable[[], list[Part]], outcome: Fact | None
) -> Page:
    """`notes` say what is old or missing, so they stand at the top. They are known only once the problems are."""
    heading, *stuck = _stuck_parts(clusters)
    assert isinstance(heading, Section)
    parts = [Section(heading.lines, _REFRESH), Context(say("As of {time}", time=At(context.now))), *notes()]
    if outcome:
        parts.append(text(say("→ {outcome}", outcome=outcome)))
    parts += stuck
    with contained("The mutes", parts):
        parts += _mute_parts(clusters, context)
    with contained("The headroom", parts):
        parts += _room_parts(clusters)
    return Page("Home", parts)


def only_a_note(note: Fact) -> Page:
    heading = Strong("Which pods are stuck Pending, why, and what will unstick them")
    return Page("Home", [Section([heading, note], _REFRESH)])


def _stuck_parts(clusters: Sequence[ClusterAtHome]) -> list[Part]:
    troubled = [cluster.stuck for cluster in clusters if cluster.stuck and cluster.stuck.workloads]
    failing = not_ready([cluster.stuck for cluster in clusters if cluster.stuck])
    calm = []
    for cluster in clusters:
        if cluster.stuck and not cluster.stuck.workloads and not cluster.stuck.not_ready:
            calm.append(CalmCluster(cluster.context.cluster, cluster.is_current))
    if not troubled and failing:
        return [text(Strong("No pod is Pending, but not all are ready")), *failing]
    if not troubled:
        return [text(_calm_heading(calm, is_named=any(cluster.context.cluster_label for cluster in clusters)))]

    muted = {cluster.context.cluster: [listed.mute.scope for listed in cluster.mutes] for cluster in clusters}

    def mute_button(problem: Problem, context: RenderContext) -> list[Part]:
        workload = problem.workloads[0].workload
        if len(problem.workloads) > 1 or workload in muted[context.cluster]:
            return []
        return [Actions([("Mute 1 h", Action.ASK_MUTE, f"mute {target_of(workload)} 1h")])]

    listed = problems(troubled, partial(problem_list.page, most=_MAX_PROBLEMS, below_each=mute_button))
    parts = listed.parts + listed.footer + failing
    if calm:
        parts.append(Context(nothing_stuck(calm)))
    return parts


def _calm_heading(calm: Sequence[CalmCluster], *, is_named: bool) -> Fact:
    if not calm:
        return Strong("I cannot tell what is stuck")
    where = names(cluster.name for cluster in calm) if is_named else None
    if all(cluster.is_current for cluster in calm):
        return joined((say("✅ {title}", title=Strong("Nothing is stuck")), where))
    return joined((Strong("Nothing was stuck when last seen"), where))


def _mute_parts(clusters: Sequence[ClusterAtHome], context: RenderContext) -> Iterator[Part]:
    rows = []
    for cluster in clusters:
        label = cluster.context.cluster if len(clusters) > 1 else None
        for mute, can_be_ended in cluster.mutes:
            button = ("Unmute", Action.UNMUTE, str(mute.id)) if can_be_ended else None
            line = joined((mute_line(mute, cluster.context), label))
            rows.append(OfCluster(cluster.context, [Section([line], button)]))
    if rows:
        yield Divider()
        yield text(Strong("Muted"))
        yield from rows[:_MAX_MUTES]
    if left_out := rows[_MAX_MUTES:]:
        yield Context(say("{count} more: {command}", count=len(left_out), command=Code(f"{context.command} mute")))


def _room_parts(clusters: Sequence[ClusterAtHome]) -> Iterator[Part]:
    with_nodes = [cluster for cluster in clusters if cluster.pools or cluster.room]
    if with_nodes:
        yield Divider()
    for cluster in with_nodes[:MOST_SHOWN]:
        lines: list[Fact] = [joined((Strong("Headroom"), cluster.context.cluster_label))]
        lines += first_lines(cluster.pools, lambda room: bullet(room_line(room)), most=_MAX_POOLS, noun="pool")
        if cluster.room and not cluster.has_pools:
            lines.append(free_line(cluster.room))
        elif cluster.room and cluster.room.nodes:
            lines.append(bullet(outside_pools_line(cluster.room)))
        yield OfCluster(cluster.context, [Section(lines, ("Capacity", Action.ASK_CAPACITY, "capacity"))])
    if not_shown := [cluster.context.cluster for cluster in with_nodes[MOST_SHOWN:]]:
        yield Context(say("Not shown: {names}.", names=names(not_shown)))
