"""Puts what several clusters have to say on one page."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from bot.diagnosis.stuck_workloads import StuckWorkload
from bot.model.text import Code, Count, Fact, Strong, joined, listing, say
from bot.views.document import Context, OfCluster, Page, Part, RenderContext, text
from bot.views.failures import contained
from bot.views.finding import cluster_option, name_of
from bot.views.messages.wording import in_cluster
from bot.views.render.inline import plain
from bot.views.reports.problem_list import StuckInCluster

MOST_SHOWN = 10
_MOST_NOTES = 6


class ClusterPage(NamedTuple):
    page: Page  # its first part names the cluster
    context: RenderContext


class CalmCluster(NamedTuple):
    """One in which nothing is stuck."""

    name: str
    is_current: bool


def one_after_another(pages: Sequence[ClusterPage], title: Fact, *, not_shown: Sequence[str] = ()) -> Page:
    result = Page(title, [OfCluster(context, page.parts, page.footer) for page, context in pages])
    if not_shown:
        words = "Not shown: {names}. To ask about one, add {option}."
        result.footer.append(Context(say(words, names=names(not_shown), option=Code(cluster_option(not_shown[0])))))
    return result


def problems(clusters: Sequence[StuckInCluster], make_page: Callable[[Sequence[StuckInCluster]], Page]) -> Page:
    """One list of all their problems. A cluster that breaks it is left out, and its stuck workloads are only named."""
    with suppress(Exception):  # it is raised again below, where it shows whose it is
        return make_page(clusters)
    sound = []
    failures: list[Part] = []
    for cluster in clusters:
        with contained(what_is_asked(cluster.workloads, cluster.context), failures):
            make_page([cluster])
            sound.append(cluster)
    result = make_page(sound) if sound else Page("Stuck workloads", [text(Strong("Stuck workloads"))])
    result.footer += failures
    return result


def not_ready(clusters: Sequence[StuckInCluster]) -> list[Part]:
    """A line for each cluster in which workloads run and fail."""
    parts: list[Part] = []
    for cluster in [each for each in clusters if each.not_ready][:MOST_SHOWN]:
        workloads = listing((name_of(each.workload) for each in cluster.not_ready), 5)
        line = say("Running, but not ready{where}: {names}.", where=in_cluster(cluster.context), names=workloads)
        parts.append(OfCluster(cluster.context, [Context(line)]))
    return parts


def what_is_asked(stuck: Sequence[StuckWorkload], context: RenderContext) -> Fact:
    """To begin the line that says that it could not be shown."""
    if not stuck:
        return say("The answer{where}", where=in_cluster(context))
    workloads = listing((name_of(each.workload) for each in stuck), MOST_SHOWN)
    return say("What holds up {workloads}{where}", workloads=workloads, where=in_cluster(context))


def names(clusters: Iterable[str]) -> Fact:
    return listing(clusters, MOST_SHOWN)


def routes_unknown(clusters: Sequence[str]) -> Context:
    """A cluster whose name is empty is only counted."""
    named: list[Fact] = list(filter(None, clusters))
    if unnamed := len(clusters) - len(named):
        named.append(Count(unnamed, "other cluster"))
    words = "⚠️ The namespaces of {names} are not in view, so I cannot tell whether anything there is yours."
    return Context(say(words, names=listing(named, MOST_SHOWN)))


def small_print(notes: Iterable[tuple[Fact, RenderContext]], *, labelled: bool) -> list[Part]:
    """If `labelled`, each line follows the names of the clusters of which it is true."""
    if not labelled:
        return [OfCluster(context, [Context(note)]) for note, context in notes]
    alike: dict[str, list[tuple[Fact, RenderContext]]] = {}
    for note, context in notes:
        alike.setdefault(plain(note, context), []).append((note, context))
    parts: list[Part] = []
    for group in alike.values():
        note, context = group[0]
        line = say("{names}: {note}", names=names(each.cluster for _, each in group), note=note)
        parts.append(OfCluster(context, [Context(line)]))
    if len(parts) > _MOST_NOTES:
        more = say("{count} on single clusters not shown.", count=Count(len(parts) - _MOST_NOTES, "more note"))
        return [*parts[:_MOST_NOTES], Context(more)]
    return parts


def nothing_stuck(clusters: Sequence[CalmCluster]) -> Fact:
    """Of a cluster that cannot be reached, only the past is known."""
    current = [cluster.name for cluster in clusters if cluster.is_current]
    away = [cluster.name for cluster in clusters if not cluster.is_current]
    sentences = []
    if current:
        sentences.append(say("Nothing is stuck in {names}.", names=names(current)))
    if away:
        sentences.append(say("Nothing was stuck in {names} when last seen.", names=names(away)))
    return joined(sentences, " ")
