"""`fit`: whether the workloads of a manifest would schedule, before it is applied."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Annotated

import typer

from bot.cli.output import Format, FullAnswer, OutputOption, exit_with, print_answer, print_note, refuse_damage
from bot.cli.prometheus import PrometheusReading, workloads_in
from bot.cli.sources import ClusterSource, FilesOption, KubeconfigOption, KubeContextOption, PrometheusOption
from bot.cluster.decode import Decoded
from bot.cluster.dumps.files import Files
from bot.cluster.manifest import ManifestDecoder
from bot.cluster.written import ComparingDecoder
from bot.commands.answer import need
from bot.commands.fit import fit_answer
from bot.commands.grammar import namespace_option
from bot.commands.notes import on_repeats
from bot.commands.parser import GrammarCommand, given_options
from bot.config.load import load_settings
from bot.model import kinds
from bot.model.errors import InputError, UsageError
from bot.model.text import Phrase
from bot.reports.fit.installation import fit_all
from bot.reports.fit.verdicts import ManifestFit
from bot.simulation.dry_runs import with_dry_runs
from bot.simulation.manifests import apply_manifest
from bot.views.document import RenderContext
from bot.views.finding import stray_files_note
from bot.views.render.inline import plain
from bot.views.reports.fit import no_workload_line, not_judged_line, warning_lines

_GOOD_MANIFEST = "Give Kubernetes objects, as from helm template or kustomize build"
_MOST_NAMED = 5

ManifestNamespaceOption = Annotated[str, namespace_option("For objects that name none; else the context's.")]
AllowScaleUpOption = Annotated[
    bool, typer.Option("--allow-scale-up", help="Pass what an autoscaler's pool can still grow to hold.")
]


class FitCommand(GrammarCommand):
    takes_paths = True


def _dry_run_mode(value: str) -> str:
    if value != "server":
        raise UsageError("--dry-run takes only the value server. Without the option, fit changes nothing either")
    return value


def fit(
    invocation: typer.Context,
    manifest: Annotated[str, typer.Argument(help="A file, a folder, or - for the output of helm template.")],
    namespace: ManifestNamespaceOption = "",
    allow_scale_up: AllowScaleUpOption = False,
    strict: Annotated[
        bool,
        typer.Option("--strict", help="Exit with 2 if nodes or a workload were not judged, or a right is missing."),
    ] = False,
    dry_run: Annotated[
        str | None,
        typer.Option(
            "--dry-run",
            metavar="server",
            parser=_dry_run_mode,
            autocompletion=lambda: ["server"],
            help="Have the API server admit one pod of each workload, so that webhooks and policies count.",
        ),
    ] = None,
    files: FilesOption = None,
    output: OutputOption = Format.TEXT,
    kubeconfig: KubeconfigOption = None,
    context: KubeContextOption = None,
    prometheus_url: PrometheusOption = None,
) -> None:
    """Whether a workload would schedule, before it is applied."""
    if manifest == "-" and "-" in (files or ()):
        raise UsageError("standard input can hold the manifest or the dump, not both")
    source = ClusterSource(files, kubeconfig, context, prometheus_url)
    verdict, full = judge(manifest, source, namespace=namespace, allow_scale_up=allow_scale_up, dry_run=bool(dry_run))
    print_answer(replace(full, notes=[*on_repeats(given_options(invocation)), *full.notes]), output)
    if strict and (gap := _what_strict_refuses(verdict)):
        raise InputError(f"--strict is set, and {gap}")
    exit_with(stuck=verdict.sticks)


def judge(
    manifest: str, source: ClusterSource, *, namespace: str, allow_scale_up: bool, dry_run: bool = False
) -> tuple[ManifestFit, FullAnswer]:
    if dry_run and source.files:
        raise UsageError("--dry-run=server asks the API server, so -f does not go with it")
    settings = load_settings()
    decoder = ManifestDecoder(namespace or source.default_namespace())
    objects = _read_manifest(manifest, decoder)
    namespaces = _namespaces_of(objects)
    is_default = not namespace and namespaces == [source.default_namespace()]  # so that -n is the advice
    reach = source.namespaces_in_reach(settings, [] if is_default else namespaces)
    notes = list(reach.notes)
    if namespace and namespaces and namespace not in namespaces:
        notes.append("-n/--namespace does not apply, because every object in the manifest names another namespace.")

    prometheus = PrometheusReading(settings, source, workloads_in(objects))
    builder, now = source.read(
        reach.namespaces,
        lambda _: namespaces,
        more_kinds=[kinds.HORIZONTAL_AUTOSCALER],
        config_maps_in=lambda _: namespaces,
        decoder=ComparingDecoder(objects),
        with_nodes=True,
    )
    notes += prometheus.add_to(builder, now)
    snapshot = builder.publish()
    refuse_damage(snapshot.gaps.damaged_files)
    if source.files:  # a dump without nodes is a slip, where rights without them are somebody's choice
        need(snapshot, kinds.NODE, kinds.POD)
    applied = apply_manifest(builder, objects, decoder.may_make)
    applied.not_judged.extend(decoder.not_judged)
    if dry_run:
        from bot.cluster.dry_run import server_to_ask  # a dump is read without importing the Kubernetes client

        applied = with_dry_runs(applied, server_to_ask(source.api, decoder))
    verdict = fit_all(applied, now, allow_scale_up=allow_scale_up, never_tolerate=settings.never_tolerate)
    reader = RenderContext(now, cluster=settings.cluster_name, runbooks=settings.runbooks)
    beside_data = [plain(line, reader) for line in _left_out(verdict)]
    return verdict, FullAnswer(fit_answer(verdict, reader), snapshot, reader, notes, beside_data)


def _read_manifest(manifest: str, decoder: ManifestDecoder) -> list[Decoded]:
    files = Files(decoder, _GOOD_MANIFEST)
    objects = list(files.read(manifest))
    refuse_damage(files.damaged)
    if not objects and not decoder.other_objects:
        name = "standard input" if manifest == "-" else manifest
        raise InputError(f"{name}: it holds only an empty list. {_GOOD_MANIFEST}")
    if note := stray_files_note(files.strays):
        print_note(plain(note, RenderContext(datetime.now(UTC))))
    return objects


def _namespaces_of(objects: Sequence[Decoded]) -> list[str]:
    namespaces = {getattr(item, "namespace", "") for _, item in objects}
    return sorted(namespaces - {""})


def _left_out(result: ManifestFit) -> Iterator[Phrase]:
    """A person who reads the log of a script should not have to look into its JSON or CSV for these."""
    yield from warning_lines(result)
    yield from map(not_judged_line, result.not_judged)
    if not result.workloads:
        yield no_workload_line(result)


def _what_strict_refuses(verdict: ManifestFit) -> str | None:
    if verdict.not_judged:
        names = [f"{each.kind}/{each.name}" for each in verdict.not_judged]
        return f"{_first_few(names)} could not be judged"
    if verdict.without_room and not verdict.sees_nodes:
        return "nodes could not be judged: that takes the right to list nodes, and pods across the cluster"
    if verdict.without_room:
        return "room could not be judged, since only some namespaces' pods are in view"
    if verdict.unread_rules:
        return f"{' and '.join(kind.plural for kind in verdict.unread_rules)} could not be listed"
    if verdict.unanswered:
        return f"the dry run gave no answer for {_first_few([workload.label for workload, _ in verdict.unanswered])}"
    return None


def _first_few(names: Sequence[str]) -> str:
    named = ", ".join(names[:_MOST_NAMED])
    return f"{named} and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else named
