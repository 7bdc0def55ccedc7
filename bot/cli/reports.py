"""Runs the reports that Slack has too, adding the options that choose a cluster and the form of the answer."""

from collections.abc import Collection, Sequence, Set
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any, NoReturn

from bot.cli.log_tails import log_tails
from bot.cli.output import Format, FullAnswer, OutputOption, exit_with, print_answer, refuse_damage, refuse_false_calm
from bot.cli.prometheus import PrometheusReading
from bot.cli.sources import ClusterSource, FilesOption, InReach, KubeconfigOption, KubeContextOption, PrometheusOption
from bot.commands import notes
from bot.commands.grammar import has_help_option
from bot.commands.parser import GrammarCommand, build_command, given_options
from bot.commands.pods_needed import pods_needed
from bot.commands.questions import Disruptions, Explain, Question, ShowQuotas, usage_wanted
from bot.commands.targets import NoSuchTarget, Target
from bot.commands.what_ifs import HeavyQuestion, Resize, Scale, WhatIf, namespaces_named_in
from bot.config.load import load_settings
from bot.config.settings import Settings
from bot.diagnosis.states.not_created import namespaces_with_refusals
from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.model import kinds
from bot.model.errors import ExpectedError, UsageError
from bot.model.pods import PodSelection
from bot.model.snapshot import Snapshot
from bot.views.document import RenderContext


def _terminal_options(
    files: FilesOption = None,
    output: OutputOption = Format.TEXT,
    kubeconfig: KubeconfigOption = None,
    context: KubeContextOption = None,
    prometheus_url: PrometheusOption = None,
) -> None:
    """This is never called. Typer reads the options from its parameters."""


class ReportCommand(GrammarCommand):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params = [*self.params, *build_command(_terminal_options).params]

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except UsageError:
            if not has_help_option(args):
                raise
            return super().parse_args(ctx, ["--help"])  # as in Slack, a mistake does not stand in the way of help

    def invoke(self, ctx: Any) -> NoReturn:
        question = self.request(ctx)
        assert isinstance(question, Question)
        source = ClusterSource(
            ctx.params["files"], ctx.params["kubeconfig"], ctx.params["context"], ctx.params["prometheus_url"]
        )
        form = Format(ctx.params["output"])
        full = ask(question, source, form, option_notes=notes.on_options(question, given_options(ctx), form))
        shows_logs = isinstance(question, Explain) and question.details and not source.files
        print_answer(full, form, log_tails(full.answer, source) if shows_logs else ())
        exit_with(stuck=full.answer.stuck)


def ask(question: Question, source: ClusterSource, form: Format, *, option_notes: Sequence[str] = ()) -> FullAnswer:
    settings = load_settings()
    reach = _reach_for(question, source, settings)
    question = _confined(question, reach.namespaces)
    prometheus = PrometheusReading(settings, source, question)
    pods = partial(_pods_wanted, question, settings, prometheus) if isinstance(question, Explain) else None
    builder, now = source.read(
        reach.namespaces,
        partial(usage_wanted, question),
        pods,
        more_kinds=[kinds.HORIZONTAL_AUTOSCALER] if isinstance(question, Scale) else [],
        config_maps_in=partial(_namespaces_with_new_pods, question),
    )
    prometheus_notes = prometheus.add_to(builder, now)
    snapshot = builder.publish()
    context = RenderContext(now, cluster=settings.cluster_name, runbooks=settings.runbooks)
    stuck_workloads = StuckWorkloads(snapshot, now, settings.group_labels, settings.never_tolerate)
    try:
        answer = question.answer(stuck_workloads, context)
    except ExpectedError as error:
        refuse_damage(snapshot.gaps.damaged_files)  # what the question lacks may be in such a file
        if isinstance(error, NoSuchTarget) and reach.notes:
            error.hint = " ".join(reach.notes)
        raise
    is_about_all_pods = isinstance(question, HeavyQuestion) or (
        isinstance(question, Explain) and not question.target.text
    )
    if is_about_all_pods and not answer.stuck:
        refuse_false_calm(snapshot)
    if not answer.stuck:
        refuse_damage(snapshot.gaps.damaged_files)
    metrics_notes = notes.on_missing_metrics(question, snapshot, form)
    return FullAnswer(answer, snapshot, context, [*option_notes, *reach.notes, *prometheus_notes, *metrics_notes])


def _pods_wanted(
    question: Explain, settings: Settings, prometheus: PrometheusReading, snapshot: Snapshot, done: Set[PodSelection]
) -> Set[PodSelection]:
    now = datetime.now(UTC)
    prometheus.start(snapshot, now)
    return pods_needed(question.target, StuckWorkloads(snapshot, now, settings.group_labels), RenderContext(now), done)


def _namespaces_with_new_pods(question: Question, snapshot: Snapshot) -> Collection[str]:
    """Those in which a fix or a lost node could bring about pods that need a ConfigMap."""
    if isinstance(question, Explain):
        return {*snapshot.pending, *namespaces_with_refusals(snapshot)}
    if isinstance(question, Scale | Resize):
        return namespaces_named_in(question.target, snapshot)
    return snapshot.pods.keys() if isinstance(question, WhatIf) else ()


def _reach_of(target: Target, source: ClusterSource, settings: Settings) -> InReach:
    named = [target.likely_namespace] if target.likely_namespace else []
    return source.namespaces_in_reach(settings, named, is_guess=target.is_bare)


def _reach_for(question: Question, source: ClusterSource, settings: Settings) -> InReach:
    if isinstance(question, Explain):
        return _reach_of(question.target, source, settings)
    if isinstance(question, Disruptions | ShowQuotas):
        return _reach_of(Target(namespace=question.namespace), source, settings)
    if not source.files and not settings.namespaces and not source.api.may_list(kinds.POD):
        raise UsageError(_needs_whole_cluster(question, may_list_nodes=source.api.may_list(kinds.NODE)))
    return InReach(settings.namespaces)


def _needs_whole_cluster(question: Question, *, may_list_nodes: bool) -> str:
    missing = "pods across the cluster" if may_list_nodes else "nodes, or pods across the cluster"
    words = f"This needs nodes and the pods of every namespace, and these credentials may not list {missing}."
    if isinstance(question, Scale | Resize):
        return f"{words} With rights in one namespace, fit judges a manifest's quota and admission."
    return words


def _confined(question: Question, namespaces: Sequence[str]) -> Question:
    """A question about everything becomes one about the namespace that was read, so that its answer names that."""
    if len(namespaces) != 1:
        return question
    if isinstance(question, Explain) and question.target.as_namespace == "":
        return replace(question, target=Target(namespace=namespaces[0]))
    if isinstance(question, Disruptions | ShowQuotas) and not question.namespace:
        return replace(question, namespace=namespaces[0])
    return question
