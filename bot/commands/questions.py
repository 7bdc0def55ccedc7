"""The questions about a cluster. Each holds its options, and can answer as a page, as JSON or as CSV."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta

from bot.commands.answer import Answer, need
from bot.commands.node_targets import selector_in_full
from bot.commands.targets import Resolved, Target, resolve
from bot.commands.what_ifs import HeavyQuestion, Resize, namespaces_named_in
from bot.diagnosis.states.not_created import namespaces_to_size
from bot.diagnosis.states.not_ready import NotReady
from bot.diagnosis.stuck_workloads import StuckWorkload, StuckWorkloads
from bot.model import kinds
from bot.model.errors import UsageError
from bot.model.events import Disruption
from bot.model.kinds import AnyKind
from bot.model.nodes import Node
from bot.model.past_use import DEFAULT_LOAD_PERIOD
from bot.model.pods import Pod
from bot.model.selectors import Selector
from bot.model.snapshot import Snapshot
from bot.model.text import Count, Fact, joined, say
from bot.model.workloads import Workload
from bot.reports import capacity, daemonsets, disruptions, headroom, nodes
from bot.reports.pools import PoolRow, pool_rows
from bot.reports.queues import queue_rows
from bot.reports.quotas import quota_rows, sees_all_quotas
from bot.views.document import Page, Part, RenderContext, Section
from bot.views.finding import titled
from bot.views.reports import capacity as capacity_view
from bot.views.reports import daemonsets as daemonsets_view
from bot.views.reports import disruptions as disruptions_view
from bot.views.reports import explain as explain_view
from bot.views.reports import explain_data, topics
from bot.views.reports import nodes as nodes_view
from bot.views.reports import not_ready as not_ready_view
from bot.views.reports import pools as pools_view
from bot.views.reports import quotas as quotas_view
from bot.views.reports.problem_list import OnRecord

_MOST_NOT_STUCK = 10


@dataclass(frozen=True)
class Explain:
    target: Target = field(default_factory=Target)
    details: bool = False
    among: frozenset[Workload] | None = None  # as in the thread of an alert group
    on_record: Callable[[Sequence[Workload]], OnRecord] = lambda _: OnRecord()
    topic: topics.Topic | None = None

    @property
    def is_brief(self) -> bool:
        return not (self.details or self.topic)

    def answer(self, stuck_workloads: StuckWorkloads, context: RenderContext) -> Answer:
        stuck_workloads = stuck_workloads.including(self.target.name)
        if not stuck_workloads.workloads:
            need(stuck_workloads.snapshot, kinds.POD)
        named = resolve(self.target, stuck_workloads, context.audience)
        if self.among is not None:
            named = Resolved(workloads=tuple(sorted(filter(context.audience.owns, self.among))))
        found = list(stuck_among(named, stuck_workloads, context))

        short = stuck_workloads.not_ready(_asked_about(named, context, stuck_workloads))
        failing = not_ready_view.failing(short)

        def page() -> Page:
            if self.topic == "changes":
                return topics.changes_page(found, named.workloads, stuck_workloads.workload_pods, context)
            if found:
                on_record = self.on_record([stuck.workload for stuck in found])
                if self.topic:
                    return topics.page(self.topic, found, context, on_record)
                result = explain_view.page(found, context, details=self.details, on_record=on_record)
                result.parts += not_ready_view.parts(failing, context)
                return result
            lines = list(_not_stuck(named, stuck_workloads, context, short))
            parts = [*([Section(lines)] if lines else ()), *not_ready_view.parts(short, context)]
            return Page("Running, but not ready" if failing else "Nothing is stuck", parts)

        return Answer(
            page=page,
            data=lambda: explain_data.data(found, short, context),
            csv_table=lambda: explain_data.csv_table(found, context),
            stuck=bool(found),
            workloads=found,
            not_ready=failing,
        )


def capacity_command(stuck: StuckWorkload | None) -> str:
    """The question about the room in a workload's own pool, or in the cluster if that cannot be told."""
    pool = stuck.pool if stuck else None
    return f"capacity -l {pool.key}={pool.name}" if pool else "capacity"


def _asked_about(
    named: Resolved, context: RenderContext, of_pods: StuckWorkloads | None = None
) -> Callable[[Workload], bool]:
    """With `of_pods`, a named pod that is not ready stands for its workload."""
    workloads = set(named.workloads)
    if of_pods:
        workloads.update(
            of_pods.workload_pods.workload_of(pod) for pod in named.pods if pod.is_unready or pod.was_refused
        )
    return lambda each: context.audience.owns(each) and (named.namespace in ("", each.namespace) or each in workloads)


def stuck_among(named: Resolved, stuck_workloads: StuckWorkloads, context: RenderContext) -> Iterator[StuckWorkload]:
    yield from stuck_workloads.worst_first(context.now, _asked_about(named, context))
    for pod in named.pods:
        stuck = stuck_workloads.get(stuck_workloads.workload_pods.workload_of(pod))
        if stuck and pod.pending and not pod.deleted:
            yield stuck.only(pod)
        elif stuck and stuck.missing and stuck.is_stuck and not pod.ready:  # it is why another is missing
            yield stuck


def _not_stuck(
    named: Resolved, stuck_workloads: StuckWorkloads, context: RenderContext, short: Sequence[NotReady]
) -> Iterator[Fact]:
    """Those that are `short` of ready pods have lines of their own."""
    told = {each.workload for each in not_ready_view.failing(short)}
    where = say(" in {cluster}", cluster=context.cluster) if context.is_one_of_many else ""
    if named.namespace is not None and told:
        place = say(" in {namespace}", namespace=named.namespace) if named.namespace else ""
        yield joined((say("No pod is Pending{place}, but not all are ready.", place=place), context.cluster_label))
    elif named.namespace is not None:
        yield _namespace_not_stuck(named.namespace, stuck_workloads.snapshot, context)
    for workload in [each for each in named.workloads if each not in told][:_MOST_NOT_STUCK]:
        ready, desired = stuck_workloads.workload_pods.readiness(workload)
        words = "{name} is not stuck{where}: {ready} of {desired} ready, and no pod is Pending."
        yield say(words, name=titled(workload), where=where, ready=ready, desired=desired)
    for pod in named.pods[:_MOST_NOT_STUCK]:
        if stuck_workloads.workload_pods.workload_of(pod) in told and (pod.is_unready or pod.was_refused):
            continue
        yield say(
            "The pod {namespace}/{name} is not stuck{where}: it is {state}{node}.",
            where=where,
            namespace=pod.namespace,
            name=pod.name,
            state=_state_of(pod),
            node=say(" on {node}", node=pod.node) if pod.node else "",
        )


def _namespace_not_stuck(namespace: str, snapshot: Snapshot, context: RenderContext) -> Fact:
    """An empty namespace stands for all that the audience sees."""
    count = 0 if namespace else snapshot.gaps.unread_pods
    for name, pods in snapshot.pods.items():
        if namespace in ("", name) and context.audience.sees(name):
            count += len(pods)
    where = say(" in {namespace}", namespace=namespace) if namespace else ""
    proof: Fact = say(": none of {count} is Pending", count=Count(count, "pod")) if count > 1 else ""
    return joined((say("Nothing is stuck{where}{proof}.", where=where, proof=proof), context.cluster_label))


def _state_of(pod: Pod) -> str:
    if pod.deleted:
        return "being deleted"
    if pod.phase == "Running" and not pod.ready:
        return "Running, but not ready,"
    return f"Failed ({pod.status.reason})" if pod.phase == "Failed" and pod.status and pod.status.reason else pod.phase


@dataclass(frozen=True)
class _PoolsSection:
    """The part of an answer that tells of the pools of some nodes. With all nodes, it has the empty pools too."""

    stuck_workloads: StuckWorkloads
    nodes: Sequence[Node]
    context: RenderContext

    def parts(self) -> list[Part]:
        """Without an autoscaler, a pool has nothing to tell but its nodes."""
        if not self.stuck_workloads.snapshot.has_autoscaled_pools:
            return []
        return list(pools_view.parts(self._rows(), self.context))

    def data(self) -> list[pools_view.PoolData]:
        return pools_view.data(self._rows(), self.context)

    def _rows(self) -> list[PoolRow]:
        are_all = len(self.nodes) == len(self.stuck_workloads.snapshot.nodes)
        return pool_rows(self.stuck_workloads.workload_pods.pools, None if are_all else self.nodes)


@dataclass(frozen=True)
class Capacity:
    options: capacity.Options = field(default_factory=capacity.Options)

    def answer(self, stuck_workloads: StuckWorkloads, context: RenderContext) -> Answer:
        snapshot = stuck_workloads.snapshot
        need(snapshot, kinds.NODE)
        options = replace(self.options, selector=selector_in_full(self.options.selector, stuck_workloads))
        _check_namespace(options.namespace, stuck_workloads, context)
        report = capacity.CapacityReport(snapshot, options, context.audience)
        if options.resources and report.nodes and not report.resources and not report.devices:
            advertised = ", ".join(stuck_workloads.index.resources)
            raise UsageError(f"No node advertises {' or '.join(options.resources)}. They have: {advertised}.")
        room = headroom.headroom(snapshot, report.columns) if snapshot.knows(kinds.POD) else None
        idle: Sequence[headroom.Idle] = []
        if options.usage:
            most = 3 if context.in_chat else 5
            idle = headroom.idlest(
                stuck_workloads, report.nodes, namespace=options.namespace, audience=context.audience, most=most
            )
        pools = _PoolsSection(stuck_workloads, report.nodes, context)
        losses = nodes_view.loss_parts(nodes.losses(snapshot, options.selector, context.now))
        return Answer(
            page=lambda: capacity_view.page(report, room, idle, context, pools=[*pools.parts(), *losses]),
            data=lambda: capacity_view.data(report, room, idle, pools=pools.data()),
            csv_table=lambda: capacity_view.csv_table(report),
        )


@dataclass(frozen=True)
class Nodes:
    selector: Selector = ()
    load_period: timedelta = DEFAULT_LOAD_PERIOD

    def answer(self, stuck_workloads: StuckWorkloads, context: RenderContext) -> Answer:
        need(stuck_workloads.snapshot, kinds.NODE)
        selector = selector_in_full(self.selector, stuck_workloads)
        entries = nodes.inventory(stuck_workloads.snapshot, selector, context.now, self.load_period)
        summary = nodes.summarise(entries)
        pools = _PoolsSection(stuck_workloads, [entry.node for entry in entries], context)
        losses = nodes.losses(stuck_workloads.snapshot, selector, context.now)
        return Answer(
            page=lambda: nodes_view.page(
                entries, summary, context, pools=pools.parts(), losses=losses, load_period=self.load_period
            ),
            data=lambda: nodes_view.data(entries, summary, pools=pools.data()),
            csv_table=lambda: nodes_view.csv_table(entries),
        )


@dataclass(frozen=True)
class DaemonSets:
    namespace: str = ""

    def answer(self, stuck_workloads: StuckWorkloads, context: RenderContext) -> Answer:
        snapshot = stuck_workloads.snapshot
        needed: list[AnyKind] = [kinds.NODE, kinds.POD]
        if not snapshot.knows(kinds.EXTENDED_DAEMON_SET):  # either kind of DaemonSet is enough
            needed.append(kinds.DAEMON_SET)
        need(snapshot, *needed)
        _check_namespace(self.namespace, stuck_workloads, context)
        found = daemonsets.coverage(stuck_workloads, self.namespace, context.audience)
        return Answer(
            page=lambda: daemonsets_view.page(found, stuck_workloads, context),
            data=lambda: daemonsets_view.data(found, stuck_workloads, context),
            csv_table=lambda: daemonsets_view.csv_table(found, stuck_workloads, context),
            stuck=any(coverage.stuck for coverage in found),
        )


@dataclass(frozen=True)
class Disruptions:
    namespace: str = ""
    since: timedelta | None = None
    recorded: Sequence[Disruption] = ()

    def answer(self, stuck_workloads: StuckWorkloads, context: RenderContext) -> Answer:
        if not stuck_workloads.snapshot.knows(kinds.EVENT):
            need(stuck_workloads.snapshot, kinds.POD)
        start = context.now - self.since if self.since else None
        found = disruptions.disruptions(
            stuck_workloads.snapshot, self.namespace, context.audience, start, self.recorded
        )
        if not found:
            _check_namespace(self.namespace, stuck_workloads, context)
        window = self.since.total_seconds() if self.since else None
        return Answer(
            page=lambda: disruptions_view.page(found, window, context),
            data=lambda: disruptions_view.data(found),
            csv_table=lambda: disruptions_view.csv_table(found),
        )


@dataclass(frozen=True)
class ShowQuotas:
    namespace: str = ""

    def answer(self, stuck_workloads: StuckWorkloads, context: RenderContext) -> Answer:
        snapshot = stuck_workloads.snapshot
        rows = quota_rows(snapshot, context.audience, self.namespace)
        if not rows:
            _check_namespace(self.namespace, stuck_workloads, context)
        queues = queue_rows(snapshot, context.audience, self.namespace)
        if not queues:
            need(snapshot, kinds.RESOURCE_QUOTA)
        known = rows if rows or sees_all_quotas(snapshot, context.audience, self.namespace) else None
        return Answer(
            page=lambda: quotas_view.page(known, queues, self.namespace, context),
            data=lambda: quotas_view.data(known, queues),
            csv_table=lambda: quotas_view.csv_table(known, queues),
        )


Question = Explain | Capacity | Nodes | DaemonSets | Disruptions | ShowQuotas | HeavyQuestion


def usage_wanted(question: Question, snapshot: Snapshot) -> Sequence[str] | None:
    """The namespaces whose pods' metrics would help, or None for all. The nodes' metrics are always read too."""
    if isinstance(question, Explain):
        return namespaces_to_size(snapshot)
    if isinstance(question, Capacity) and question.options.usage:
        return None
    if isinstance(question, Resize):  # so that a request below what its pods use is not passed in silence
        return sorted(namespaces_named_in(question.target, snapshot))
    return ()


def _check_namespace(namespace: str, stuck_workloads: StuckWorkloads, context: RenderContext) -> None:
    """A mistyped namespace must not read as an empty one."""
    if namespace:
        resolve(Target(namespace=namespace), stuck_workloads, context.audience)
