"""The questions that take a simulation. In Slack, they wait for their turn."""

from dataclasses import dataclass

from bot.commands.answer import Answer, need
from bot.commands.node_targets import outage_of
from bot.commands.sizes import AskedReplicas, AskedSize
from bot.commands.targets import Target, only_one, resolve
from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.fixes.trials import Pause, never_pause
from bot.model import kinds
from bot.model.audience import Audience
from bot.model.errors import UsageError
from bot.model.snapshot import Snapshot
from bot.model.workloads import Workload
from bot.reports.what_if.forecast import forecast
from bot.reports.what_if.one_by_one import drain_one_by_one
from bot.reports.what_if.rehearsal import MOST_REHEARSED, Rehearsal
from bot.reports.what_if.resize import resize_prospect
from bot.reports.what_if.scale import scale_prospect
from bot.scheduling.node_sets import positions
from bot.views.document import RenderContext
from bot.views.finding import name_of
from bot.views.reports import one_by_one as one_by_one_view
from bot.views.reports import prospect_data, prospects
from bot.views.reports import what_if as what_if_view


@dataclass(frozen=True)
class WhatIf:
    """Nodes are lost or drained."""

    targets: tuple[str, ...]
    is_drain: bool = False
    one_by_one: bool = False  # only for a drain
    pause: Pause = never_pause

    def answer(self, stuck_workloads: StuckWorkloads, context: RenderContext) -> Answer:
        need(stuck_workloads.snapshot, kinds.NODE, kinds.POD)
        outage = outage_of(self.targets, stuck_workloads.index, is_drain=self.is_drain)
        live = stuck_workloads.workload_pods
        if self.one_by_one:
            drain = drain_one_by_one(live, outage, self._order(stuck_workloads), context.audience, pause=self.pause)
            return Answer(
                page=lambda: one_by_one_view.page(drain, self.targets, context),
                data=lambda: one_by_one_view.data(drain, context),
                csv_table=lambda: one_by_one_view.csv_table(drain, context),
                stuck=drain.forecast.sticks_or_blocks,
            )
        found = forecast(live, outage, context.audience, pause=self.pause)
        return Answer(
            page=lambda: what_if_view.page(found, self.targets, context),
            data=lambda: what_if_view.data(found, context),
            csv_table=lambda: what_if_view.csv_table(found, context),
            stuck=found.sticks_or_blocks,
        )

    def _order(self, stuck_workloads: StuckWorkloads) -> list[int]:
        """The positions of the nodes: as they were typed, and those of one selector by name."""
        index, order = stuck_workloads.index, []
        for target in self.targets:
            nodes = outage_of([target], index, is_drain=True).nodes
            order += sorted(positions(nodes), key=lambda at: index.nodes[at].name)
        return list(dict.fromkeys(order))


@dataclass(frozen=True)
class Scale:
    """`Scale(Target("shop/web"), parse_replicas("2x"))`. Without a count, it asks how many would fit."""

    target: Target
    replicas: AskedReplicas | None = None
    pause: Pause = never_pause

    def answer(self, stuck_workloads: StuckWorkloads, context: RenderContext) -> Answer:
        need(stuck_workloads.snapshot, kinds.NODE, kinds.POD)
        workload = one_workload(self.target, stuck_workloads, context.audience)
        if workload.behavior.one_pod_per_node:
            raise UsageError(f"{_titled(workload)} runs one pod on each node, so it has no replicas to scale.")
        rehearsal = _rehearsal(workload, stuck_workloads, self.pause, can_be="scaled: a Deployment or a StatefulSet")
        found = scale_prospect(rehearsal, self._count(rehearsal.controller.desired))
        return Answer(
            page=lambda: prospects.scale_page(found, context),
            data=lambda: prospect_data.scale_data(found, context),
            csv_table=lambda: prospect_data.scale_table(found, context),
            stuck=not found.prospect.would_run,
        )

    def _count(self, now: int) -> int | None:
        if self.replicas is None:
            return None
        count = self.replicas.given(now)
        if count < 0:
            raise UsageError(f"It wants {now} replicas now, so it cannot have {now - count} fewer.")
        if count > MOST_REHEARSED:
            raise UsageError(
                f"{count:,} replicas are too many to simulate: the most is {MOST_REHEARSED:,}. "
                "Leave out the number to see how many fit."
            )
        return count


@dataclass(frozen=True)
class Resize:
    """`Resize(Target("shop/web"), parse_sizes(["memory=12Gi"]))`. Without sizes, it asks for the most that fits."""

    target: Target
    sizes: tuple[AskedSize, ...] = ()
    container: str = ""  # else the one that asks for most
    pause: Pause = never_pause

    def answer(self, stuck_workloads: StuckWorkloads, context: RenderContext) -> Answer:
        need(stuck_workloads.snapshot, kinds.NODE, kinds.POD)
        workload = one_workload(self.target, stuck_workloads, context.audience)
        can_be = "resized: a Deployment, a StatefulSet or a DaemonSet"
        rehearsal = _rehearsal(workload, stuck_workloads, self.pause, can_be=can_be)
        found = resize_prospect(rehearsal, {size.resource: size.quantity for size in self.sizes}, self.container)
        readings = [size.reading for size in self.sizes if size.reading]
        return Answer(
            page=lambda: prospects.resize_page(found, readings, context),
            data=lambda: prospect_data.resize_data(found, readings, context),
            csv_table=lambda: prospect_data.resize_table(found, context),
            stuck=not found.prospect.would_run,
        )


HeavyQuestion = WhatIf | Scale | Resize


def one_workload(target: Target, stuck_workloads: StuckWorkloads, audience: Audience) -> Workload:
    """A pod stands for its workload. Unlike in `explain`, a workload comes before a namespace of the same name."""
    if not target.name:
        raise UsageError("Say which workload, like: what-if scale shop/web 20, or what-if resize shop/web memory=12Gi")
    namesakes = (each for each in stuck_workloads.snapshot.controllers() if each.name == target.name)
    candidates = (Workload.of_controller(each) for each in namesakes if each.behavior.is_workload)
    found = {workload for workload in candidates if target.names(*workload) and audience.owns(workload)}
    if not found:
        named = resolve(target, stuck_workloads, audience)
        found = {*named.workloads, *map(stuck_workloads.workload_pods.workload_of, named.pods)}
    if not found:
        raise UsageError(f"{target.name} is a namespace. Name one workload in it, like {target.name}/NAME.")
    return only_one(found, target)


def namespaces_named_in(target: Target, snapshot: Snapshot) -> set[str]:
    """Those in which it may name a workload or a pod, for reading more of them before the question is answered."""
    of_controllers = {each.namespace for each in snapshot.controllers() if each.name == target.name}
    return of_controllers | {namespace for namespace, pods in snapshot.pods.items() if target.name in pods}


def _rehearsal(workload: Workload, stuck_workloads: StuckWorkloads, pause: Pause, *, can_be: str) -> Rehearsal:
    if workload.is_bare_pod:
        raise UsageError(f"{name_of(workload)} is a pod with no controller. Name what can be {can_be}.")
    if not workload.behavior.rolls_replicas:
        raise UsageError(
            f"{_titled(workload)} is of a kind that what-if does not simulate. Name what can be {can_be}. "
            "In a terminal, fit judges a manifest of a Job, a CronJob or a Rollout."
        )
    return Rehearsal(stuck_workloads, workload, pause)


def _titled(workload: Workload) -> str:
    return f"{name_of(workload)} ({workload.plain_kind})"
