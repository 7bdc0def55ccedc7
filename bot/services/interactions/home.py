"""Gathers one person's Home tab."""

from bot.commands.questions import Explain
from bot.model import kinds
from bot.model.errors import StoreError
from bot.model.text import Fact, say
from bot.reports.headroom import headroom
from bot.reports.node_columns import NodeColumns
from bot.reports.pools import nodes_in_no_pool, pool_rooms, pools_in_use
from bot.services.alerting.mutes import may_end
from bot.services.interactions.answers import CommandAnswers
from bot.services.interactions.cluster_answers import ClusterAnswer, ClusterAnswers
from bot.services.interactions.results import Results
from bot.views.document import Context, Page, Part
from bot.views.failures import contained
from bot.views.messages import app_home
from bot.views.messages import clusters as clusters_view
from bot.views.messages.app_home import ClusterAtHome, ListedMute
from bot.views.messages.wording import in_cluster


def home_page(answers: CommandAnswers, *, outcome: Fact | None) -> Page:
    """`outcome` is that of the button which has just been pressed there."""
    results = Results(answers.clusters, Explain())
    mutes = {cluster: _mutes(cluster) for cluster in answers.clusters}
    failures: list[Part] = []
    clusters = [_at_home(each, results.answers.get(each), mutes[each] or [], failures) for each in answers.clusters]

    def notes() -> list[Part]:
        found = results.notes() + failures
        if not results.answers:
            found.insert(0, Context(str(results.error())))
        if None in mutes.values():
            found.append(Context("The database cannot be reached, so mutes are not shown."))
        if answers.unknown_clusters:
            found.append(clusters_view.routes_unknown(answers.unknown_clusters))
        return found

    return app_home.page(clusters, answers.of_all, notes=notes, outcome=outcome)


def _mutes(cluster: ClusterAnswers) -> list[ListedMute] | None:
    """None while the database is away."""
    requester = cluster.requester
    if not cluster.database.is_prompt(requester.context.now):
        return None
    try:
        return [ListedMute(mute, may_end(mute, requester)) for mute in cluster.mutes.listed(requester)]
    except StoreError:
        return None


def _at_home(
    cluster: ClusterAnswers, answer: ClusterAnswer | None, mutes: list[ListedMute], failures: list[Part]
) -> ClusterAtHome:
    context, snapshot = cluster.requester.context, cluster.cluster.snapshot()
    pools = []
    room = None
    has_pools = False
    if answer and snapshot.knows(kinds.NODE):
        with contained(say("The headroom{where}", where=in_cluster(context)), failures):
            stuck_workloads = cluster.cluster.current().stuck_workloads
            live = stuck_workloads.workload_pods
            used = pools_in_use(stuck_workloads, context.audience)
            pools = pool_rooms(live.pools, used)
            others = nodes_in_no_pool(live.pools)
            has_pools = bool(live.pools.all)
            if used is None or not has_pools or used.has_any(others, live.pools):
                room = headroom(live.snapshot, NodeColumns(live.snapshot, others))
    stuck = cluster.with_record(answer) if answer else None
    return ClusterAtHome(
        context, stuck, is_current=snapshot.trusted, mutes=mutes, pools=pools, room=room, has_pools=has_pools
    )
