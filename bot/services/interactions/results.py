"""Puts one request to each of several clusters, and makes one page of what they say."""

import logging
import time
from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from bot.commands import grammar, slash
from bot.commands.questions import Explain, Question
from bot.commands.requests import ForEachCluster
from bot.commands.targets import NoSuchTarget, Target
from bot.diagnosis.stuck_workloads import StuckWorkload
from bot.model.errors import StoreError, UsageError
from bot.model.text import Fact, joined, say
from bot.services.interactions.cluster_answers import ClusterAnswer, ClusterAnswers
from bot.views.document import Context, Page, Part, RenderContext, one_line
from bot.views.failures import contained, not_shown
from bot.views.messages import clusters as clusters_view
from bot.views.messages.clusters import CalmCluster
from bot.views.messages.help import NO_DATABASE
from bot.views.render.inline import plain
from bot.views.reports import problem_list

log = logging.getLogger(__name__)

_MOST_NEAR_MATCHES = 4


class Answered(NamedTuple):
    page: Page
    context: RenderContext
    about: StuckWorkload | None = None  # where it is about just one


class Results:
    """A cluster that cannot answer holds up no other, and becomes a note."""

    def __init__(self, clusters: Sequence[ClusterAnswers], request: ForEachCluster) -> None:
        self._clusters = clusters
        self._request = request
        self.answers: dict[ClusterAnswers, ClusterAnswer] = {}
        self._not_found: dict[ClusterAnswers, NoSuchTarget] = {}
        self._failures: dict[ClusterAnswers, str] = {}
        self._bugs: list[Part] = []
        if isinstance(request, Question):
            self._wait_for_metrics(request)
        self._ask_each()
        if isinstance(request, Explain) and not self.answers:
            self._look_back(request.target)

    def _wait_for_metrics(self, question: Question) -> None:
        """Every cluster starts to fetch them before any is waited for."""
        started = time.monotonic()
        for cluster in self._clusters[1:]:
            self._want_metrics(cluster, question, seconds_spent=inf)
        for cluster in self._clusters:
            self._want_metrics(cluster, question, seconds_spent=time.monotonic() - started)

    def _want_metrics(self, cluster: ClusterAnswers, question: Question, *, seconds_spent: float) -> None:
        with contained("Measured use", self._bugs):
            cluster.want_metrics(question, seconds_spent=seconds_spent)

    def _ask_each(self) -> None:
        for position, cluster in enumerate(self._clusters):
            try:
                self.answers[cluster] = cluster.answer(self._request)
            except NoSuchTarget as error:
                self._not_found[cluster] = error.with_traceback(None)  # which would keep the Snapshot alive
            except UsageError as error:
                self._failures[cluster] = str(error)
            except StoreError as error:  # they share the database, and each would wait for it in turn
                log.warning("a command needed the database", extra={"reason": str(error)})
                self._failures |= dict.fromkeys(self._clusters[position:], NO_DATABASE)
                return
            except Exception:
                self._failures[cluster] = plain(not_shown("The answer"), cluster.requester.context)

    def _look_back(self, target: Target) -> None:
        for cluster in self._not_found:
            if last := cluster.last_diagnosis(target):
                self.answers[cluster] = last

    def notes(self) -> list[Part]:
        """Ask for these once the page is made."""
        lines: list[tuple[Fact, RenderContext]] = []
        for cluster in self._clusters:
            if answer := self.answers.get(cluster):
                lines += [(note, answer.context) for note in answer.notes()]
                continue
            notes = cluster.caveats()
            if cluster in self._failures and len(self._clusters) > 1:
                notes.insert(0, self._failures[cluster])
            lines += [(note, cluster.requester.context) for note in notes]
        return clusters_view.small_print(lines, labelled=len(self._clusters) > 1) + self._bugs[:1]

    def error(self) -> UsageError:
        """Why no cluster has answered."""
        if not self._not_found:
            if len(self._clusters) > 1:
                return UsageError("No cluster can answer that.")
            return UsageError(*self._failures.values())
        errors = list(self._not_found.values())
        near = list(dict.fromkeys(name for error in errors for name in error.near_matches()))
        # `explain` is the default command, so a target that does not exist may have been meant as another command.
        hint = (
            grammar.suggest_command(errors[0].target.parts, slash.USAGE) if isinstance(self._request, Explain) else ""
        )
        return type(errors[0])(errors[0].target, lambda: near[:_MOST_NEAR_MATCHES], hint)

    def combined(self, of_all: RenderContext) -> Answered:
        """`of_all` is the context for a page that is about several clusters."""
        with_news = {cluster: answer for cluster, answer in self.answers.items() if not answer.is_empty}
        without = [cluster.as_calm() for cluster, answer in self.answers.items() if answer.is_empty]
        request = self._request
        if not with_news and len(without) > 1 and isinstance(request, Explain) and request.target == Target():
            return Answered(one_line(clusters_view.nothing_stuck(without)), of_all)

        shown = with_news or self.answers
        first, *others = shown.values()
        if not others:
            result = Answered(_page_of(first), first.context, first.stuck[0] if len(first.stuck) == 1 else None)
        elif isinstance(request, Explain) and any(each.stuck for each in shown.values()) and request.is_brief:
            stuck = [each.with_record(answer) for each, answer in shown.items()]
            result = Answered(
                clusters_view.problems([each for each in stuck if each.workloads], problem_list.page), of_all
            )
            result.page.footer += clusters_view.not_ready(stuck)
        else:
            result = Answered(_one_after_another([first, *others]), of_all)
        if with_news and without and isinstance(request, Explain):
            result.page.footer.append(Context(_not_stuck_in(without, request.target)))
        return result


def _not_stuck_in(clusters: Sequence[CalmCluster], target: Target) -> Fact:
    if target == Target():
        return clusters_view.nothing_stuck(clusters)
    return say("It is also in {names}, and not stuck there.", names=clusters_view.names(each.name for each in clusters))


def _page_of(answer: ClusterAnswer) -> Page:
    failures: list[Part] = []
    with contained(clusters_view.what_is_asked(answer.stuck, answer.context), failures):
        return answer.page()
    return Page("The answer could not be shown", failures)


def _one_after_another(answers: Sequence[ClusterAnswer]) -> Page:
    pages = [clusters_view.ClusterPage(_page_of(each), each.context) for each in answers[: clusters_view.MOST_SHOWN]]
    first = pages[0].page
    if all(answer.is_empty for answer in answers) and all(each.page == first for each in pages):
        return first
    title = joined(say("{name}: {title}", name=each.context.cluster, title=each.page.title) for each in pages)
    not_shown = [answer.context.cluster for answer in answers[len(pages) :]]
    return clusters_view.one_after_another(pages, title, not_shown=not_shown)
