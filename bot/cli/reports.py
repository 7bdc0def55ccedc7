"""The commands that ask one question and exit."""

import sys
from typing import Annotated, NoReturn

import typer

from bot.cli.output import Format, Output, finish, refuse_false_calm
from bot.cli.sources import ClusterSource, Files, Kubeconfig, KubeContext
from bot.cluster.decode import Decoder
from bot.cluster.dumps.load import files_in, read_file
from bot.commands import questions
from bot.commands.slash import comma_separated, parsed
from bot.commands.targets import Target
from bot.config import load_settings
from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.model import kinds
from bot.model.duration import parse_duration
from bot.model.errors import InputError, UsageError
from bot.model.selectors import parse_selector
from bot.reports.capacity import Options, Order
from bot.reports.fit import fit_all, may_autoscale
from bot.simulation.manifests import apply_manifest
from bot.views.document import RenderContext
from bot.views.render.inline import printable
from bot.views.reports import fit as fit_view

Namespace = Annotated[
    str, typer.Option("-n", "--namespace", metavar="NAME", help="Only this namespace.", show_default=False)
]
SelectorOption = Annotated[
    str, typer.Option("-l", "--selector", metavar="SELECTOR", help="Only nodes with these labels.", show_default=False)
]
_GOOD_MANIFEST = "Give a Deployment, StatefulSet, DaemonSet, Job, CronJob or Pod, as from helm template"


def _ask(question: questions.Question, source: ClusterSource, output: Format, namespace: str = "") -> NoReturn:
    settings = load_settings()
    builder, now = source.read(settings, namespace, question.usage_wanted)
    snapshot = builder.publish()
    reader = RenderContext(now, cluster=settings.cluster_name, runbooks=settings.runbooks)
    answer = question.answer(StuckWorkloads(snapshot, settings.group_labels), reader)
    if isinstance(question, questions.Explain) and not answer.stuck and not question.target.text:
        refuse_false_calm(snapshot)
    finish(answer, output, snapshot, reader)


def explain(
    target: Annotated[
        str, typer.Argument(help="A namespace, workload or pod, namespace/name or deploy/name.", show_default=False)
    ] = "",
    namespace: Namespace = "",
    details: Annotated[
        bool, typer.Option("-d", "--details", help="Show every node's blockers, and every fix in full.")
    ] = False,
    files: Files = None,
    output: Output = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: KubeContext = None,
) -> None:
    """What is stuck, why, and the fixes."""
    _ask(
        questions.Explain(Target(target, namespace), details),
        ClusterSource(files, kubeconfig, context),
        output,
        namespace,
    )


def capacity(
    group_by: Annotated[
        list[str] | None,
        typer.Option(
            "-g", "--group-by", metavar="KEY", help="node, namespace, pod or a node label. Repeat for a tree."
        ),
    ] = None,
    resources: Annotated[
        list[str] | None, typer.Option("-r", "--resource", metavar="TEXT", help="Only resources whose name holds this.")
    ] = None,
    usage: Annotated[bool, typer.Option("-u", "--usage", help="Add real use, from metrics.k8s.io.")] = False,
    selector: SelectorOption = "",
    namespace: Annotated[
        str,
        typer.Option(
            "-n", "--namespace", metavar="NAME", help="List only this namespace's requests.", show_default=False
        ),
    ] = "",
    taint: Annotated[
        list[str] | None, typer.Option(metavar="TAINT", help="Only nodes with this taint: KEY or KEY=VALUE.")
    ] = None,
    exclude_taint: Annotated[
        list[str] | None, typer.Option(metavar="TAINT", help="Leave out nodes with this taint.")
    ] = None,
    sort: Annotated[Order, typer.Option(help="By name, or by a figure, largest first.")] = "name",
    show_zero: Annotated[bool, typer.Option("-z", "--show-zero", help="Show empty rows too.")] = False,
    files: Files = None,
    output: Output = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: KubeContext = None,
) -> None:
    """Requested, limits, used, allocatable and free."""
    options = Options(
        group_by=comma_separated(group_by) or ("node",),
        resources=comma_separated(resources),
        selector=parsed(parse_selector, selector),
        with_taints=comma_separated(taint),
        without_taints=comma_separated(exclude_taint),
        namespace=namespace,
        usage=usage,
        sort=sort,
        show_zero=show_zero,
    )
    _ask(questions.Capacity(options), ClusterSource(files, kubeconfig, context), output)


def nodes(
    selector: SelectorOption = "",
    files: Files = None,
    output: Output = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: KubeContext = None,
) -> None:
    """Node inventory and health."""
    _ask(questions.Nodes(parsed(parse_selector, selector)), ClusterSource(files, kubeconfig, context), output)


def daemonsets(
    namespace: Namespace = "",
    files: Files = None,
    output: Output = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: KubeContext = None,
) -> None:
    """Nodes that lack a healthy daemon pod, and why."""
    _ask(questions.DaemonSets(namespace), ClusterSource(files, kubeconfig, context), output)


def disruptions(
    namespace: Namespace = "",
    since: Annotated[
        str, typer.Option(metavar="DURATION", help="Only those of the last 2h, say.", show_default=False)
    ] = "",
    files: Files = None,
    output: Output = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: KubeContext = None,
) -> None:
    """Pods that were preempted, evicted or collected."""
    _ask(
        questions.Disruptions(namespace, parsed(parse_duration, since) if since else None),
        ClusterSource(files, kubeconfig, context),
        output,
        namespace,
    )


def fit(
    manifest: Annotated[str, typer.Argument(help="A file, a folder, or - for the output of helm template.")],
    namespace: Annotated[
        str,
        typer.Option("-n", "--namespace", metavar="NAME", help="For objects that name none; else the context's."),
    ] = "",
    files: Files = None,
    output: Output = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: KubeContext = None,
) -> None:
    """Whether a workload would schedule, before it is applied."""
    if manifest == "-" and "-" in (files or ()):
        raise UsageError("standard input can hold the manifest or the dump, not both")
    source = ClusterSource(files, kubeconfig, context)
    settings, decoder = load_settings(), Decoder(namespace or source.default_namespace())
    items = [
        item for path in files_in([manifest], _GOOD_MANIFEST) for item in read_file(path, decoder, mend=_GOOD_MANIFEST)
    ]
    if decoder.passed_over:
        print(printable(f"NOTE not judged: {', '.join(sorted(decoder.passed_over))}"), file=sys.stderr)
    builder, now = source.read(
        settings, "", lambda _: sorted({getattr(item, "namespace", "") for _, item in items} - {""})
    )
    snapshot = builder.publish()
    questions.need(snapshot, kinds.NODE, kinds.POD)
    fits = fit_all(builder, *apply_manifest(builder, items))
    if not fits:
        raise InputError(f"{manifest}: it holds no workload. {_GOOD_MANIFEST}")
    reader, autoscaled = RenderContext(now, cluster=settings.cluster_name), may_autoscale(snapshot)
    answer = questions.Answer(
        lambda: fit_view.page(fits, autoscaled, reader),
        lambda: fit_view.data(fits, autoscaled, reader),
        lambda: fit_view.sheet(fits, reader),
        any(each.finding for each in fits),
    )
    finish(answer, output, snapshot, reader)
