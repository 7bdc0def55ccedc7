"""Keeps the answers to `what-if` for a moment, so that a repeated question is simulated once."""

import weakref
from collections.abc import Hashable
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

from bot.commands.what_ifs import HeavyQuestion, WhatIf
from bot.diagnosis.recent import HOLD
from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.model import kinds
from bot.model.snapshot import Snapshot
from bot.services.cluster import ClusterView, WatchedCluster
from bot.views.document import Page, RenderContext


class KeptForecast(NamedTuple):
    """It holds words, and neither the simulation nor the Snapshot."""

    page: Page
    made_from: weakref.ref[StuckWorkloads]
    basis: list[Any]
    was_trusted: bool
    began: datetime
    ended: datetime

    def is_of(self, view: ClusterView) -> bool:
        return self.made_from() is view.stuck_workloads

    def copy_of_page(self) -> Page:
        """Each reply adds its own notes and buttons."""
        return Page(self.page.title, list(self.page.parts), list(self.page.footer))


class RecentForecasts:
    """Of one cluster. An answer is given again only to readers who may see exactly the same."""

    def __init__(self, cluster: WatchedCluster) -> None:
        self._cluster = cluster
        self._kept: dict[Hashable, KeptForecast] = {}

    def answer(self, question: HeavyQuestion, context: RenderContext) -> KeptForecast:
        """`context.now` is when it was asked, which may be some time ago."""
        cluster, asked = self._cluster, context.now
        key = question, context.audience.namespaces, context.audience.workloads
        self._kept = {other: kept for other, kept in self._kept.items() if asked - kept.ended < HOLD}
        began, view = cluster.clock(), cluster.current()
        kept = self._kept.get(key)
        if kept and self._will_do(kept, view, asked=asked, is_of_nodes=isinstance(question, WhatIf)):
            return kept
        answer = replace(question, pause=cluster.turns.give_way).answer(view.stuck_workloads, context)
        kept = self._kept[key] = KeptForecast(
            answer.page(),
            made_from=weakref.ref(view.stuck_workloads),
            basis=_basis(view.snapshot),
            was_trusted=view.snapshot.trusted,
            began=began,
            ended=cluster.clock(),
        )
        return kept

    def _will_do(self, kept: KeptForecast, view: ClusterView, *, asked: datetime, is_of_nodes: bool) -> bool:
        """If nothing has changed, or it was under way when asked for again.

        On a large cluster, also if only pods have. But not for one workload, whose answer one pod can overturn.
        """
        if kept.is_of(view):
            return True
        if not kept.was_trusted or kept.ended > self._cluster.clock():  # either way, its age is not known
            return False
        return asked < kept.ended or (
            is_of_nodes and self._cluster.recent.lends and kept.basis == _basis(view.snapshot)
        )


def _basis(snapshot: Snapshot) -> list[Any]:
    """What people change on the advice of an answer, before they ask again."""
    return [snapshot.objects.get(kind) for kind in (kinds.NODE, kinds.DISRUPTION_BUDGET, *kinds.OF_AUTOSCALERS)]
