"""Answers the text of a command, whether someone typed it or a button held it."""

from collections.abc import Callable, Sequence, Set
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

from bot.commands import slash
from bot.commands.questions import Explain, capacity_command
from bot.commands.requests import Help, MuteRequest, Request, ShowDigest
from bot.commands.targets import Names, NoSuchTarget
from bot.commands.vocabulary import Vocabulary
from bot.commands.what_ifs import HeavyQuestion
from bot.incidents.digest import DAY
from bot.model import kinds
from bot.model.text import Fact, Mention, say
from bot.services.alerting.digest import Digests
from bot.services.interactions.cluster_answers import ClusterAnswers
from bot.services.interactions.results import Answered, Results
from bot.services.interactions.threads import AlertThread
from bot.views.document import Action, Actions, Button, Context, Page, RenderContext, one_line
from bot.views.messages import clusters as clusters_view
from bot.views.messages import help as help_view
from bot.views.reports.problem_list import details_button


class Reply(NamedTuple):
    page: Page
    context: RenderContext
    public: bool = False  # everyone in the channel may read it
    # For a heavy question, this makes the answer, and `page` only says that it takes a while.
    finish: Callable[[], "Reply"] | None = None

    def finished(self) -> "Reply":
        """For a caller that can wait."""
        return self.finish() if self.finish else self

    def saying(self, line: Fact) -> "Reply":
        """To the same readers."""
        return Reply(one_line(line), self.context, public=self.public)


class Readers(Enum):
    ASKER = auto()
    ASKER_WHO_MAY_SHARE = auto()
    SHARED_WITH = auto()  # the channel, by a press of Share
    THREAD = auto()  # whoever opens the thread of a mention


class CommandAnswers:
    """For one request. `clusters` are those that its readers may see, and `of_all` is the context of no one cluster."""

    def __init__(
        self,
        clusters: Sequence[ClusterAnswers],
        of_all: RenderContext,
        *,
        unknown_clusters: Sequence[str],
        digests: Digests,
        readers: Readers,
    ) -> None:
        self.clusters = clusters
        self.of_all = of_all
        self.unknown_clusters = unknown_clusters
        self._digests = digests
        self._readers = readers

    def answer(self, text: str, *, thread: AlertThread | None = None, is_from_button: bool = False) -> Reply:
        command = slash.parse(text, self._vocabulary(thread))
        request = command.request
        clusters = [each for each in self.clusters if command.cluster in ("", each.cluster.name)]
        if not clusters:
            return Reply(one_line(clusters_view.routes_unknown([command.cluster]).line), self.of_all)
        is_in_thread = thread and thread.cluster in clusters and not command.means_everything
        if thread and is_in_thread and (about_thread := thread.about_it(request)):
            request, clusters = about_thread, [thread.cluster]

        reply = partial(self._reply, command, request, clusters, is_from_button=is_from_button)
        if not isinstance(request, HeavyQuestion):
            return reply()
        notice = one_line(help_view.TAKES_A_WHILE)
        return Reply(notice, self.of_all, public=self._readers == Readers.THREAD, finish=reply)

    def _reply(
        self, command: slash.SlashCommand, request: Request, clusters: Sequence[ClusterAnswers], *, is_from_button: bool
    ) -> Reply:
        answered = self._answered(request, clusters, is_from_button=is_from_button)
        if isinstance(answered, Reply):
            return answered
        page = answered.page
        if self.unknown_clusters and len(clusters) == len(self.clusters) and not command.cluster:
            page.footer.append(clusters_view.routes_unknown(self.unknown_clusters))
        if request == command.request:
            page.footer += [Context(note) for note in command.notes]
        if isinstance(request, Help | MuteRequest):  # these are never shared
            return Reply(page, answered.context, public=self._readers == Readers.THREAD)
        if self._readers == Readers.SHARED_WITH:
            page.footer.append(Context(say("Shared by {who}", who=Mention(clusters[0].requester.user))))
        if buttons := self._buttons(request, command.text, answered, clusters):
            page.footer.append(Actions(buttons))
        return Reply(page, answered.context, public=self._readers in (Readers.SHARED_WITH, Readers.THREAD))

    def _vocabulary(self, thread: AlertThread | None) -> Vocabulary:
        return Vocabulary(
            clusters=[*(each.cluster.name for each in self.clusters), *filter(None, self.unknown_clusters)],
            names_among=self._names_among,
            in_thread=thread is not None,
            subject=thread.subject if thread else "",
        )

    def _names_among(self, words: Set[str]) -> Names:
        found = [cluster.names_among(words) for cluster in self.clusters]
        return Names(
            namespaces={name for names in found for name in names.namespaces},
            workloads_and_pods={name for names in found for name in names.workloads_and_pods},
            stuck={name for names in found for name in names.stuck},
        )

    def _answered(
        self, request: Request, clusters: Sequence[ClusterAnswers], *, is_from_button: bool
    ) -> Answered | Reply:
        """A Reply if there is no answer, only a reason for that."""
        if isinstance(request, Help):
            names = [each.cluster.name for each in self.clusters]
            return Answered(help_view.usage(slash.USAGE, names, self.of_all), self.of_all)
        if isinstance(request, ShowDigest):
            now = self.of_all.now
            return Answered(*self._digests.page([each.requester for each in clusters], now - DAY, now))
        results = Results(clusters, request)
        if results.answers:
            answered = results.combined(self.of_all)
            answered.page.footer += results.notes()
            return answered
        error = results.error()
        is_untyped_name = is_from_button and isinstance(error, NoSuchTarget)  # which its words would repeat
        page = one_line(help_view.NO_LONGER_THERE if is_untyped_name else str(error))
        page.footer += results.notes()
        if self.unknown_clusters:
            page.footer.append(clusters_view.routes_unknown(self.unknown_clusters))
        return Reply(page, self.of_all, public=self._readers == Readers.THREAD)

    def _buttons(
        self, request: Request, text: str, answered: Answered, clusters: Sequence[ClusterAnswers]
    ) -> list[Button]:
        buttons = []
        if answered.about and isinstance(request, Explain) and not request.details:
            buttons.append(details_button(answered.about.workload))
        knows_nodes = any(each.cluster.snapshot().knows(kinds.NODE) for each in clusters)
        if isinstance(request, Explain) and knows_nodes and self._readers != Readers.SHARED_WITH:
            buttons.append(("Capacity", Action.ASK_CAPACITY, capacity_command(answered.about)))
        if self._readers == Readers.ASKER_WHO_MAY_SHARE:
            buttons.append(("Share to channel", Action.SHARE, text or "explain"))
        return buttons
