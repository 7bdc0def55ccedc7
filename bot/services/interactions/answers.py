"""Answers the text of a command, whether someone typed it or a button held it."""

import shlex
from collections.abc import Callable, Sequence, Set
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

from bot.commands import slash
from bot.commands.questions import Capacity, Explain, capacity_command
from bot.commands.requests import Acknowledge, AlertRequest, Help, MuteRequest, Request, ShowDigest
from bot.commands.targets import NoSuchTarget
from bot.commands.vocabulary import Names, NotFollowed, Offer, Rephrased, Vocabulary
from bot.commands.what_ifs import HeavyQuestion, Resize, Scale
from bot.incidents.digest import DAY
from bot.model import kinds
from bot.model.text import Fact, Mention, say
from bot.services.alerting.digest import Digests
from bot.services.interactions.cluster_answers import ClusterAnswers
from bot.services.interactions.open_alerts import acknowledge, alerts_meant, ask_platform_for
from bot.services.interactions.results import Answered, Results
from bot.services.interactions.threads import AlertThread
from bot.views.document import Action, Actions, Button, Context, Page, RenderContext, Section, one_line
from bot.views.messages import clusters as clusters_view
from bot.views.messages import help as help_view
from bot.views.messages import next_questions
from bot.views.reports.problem_list import details_button

_LONGEST_WORD = 100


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
        try:
            return self._answer(text, thread, is_from_button=is_from_button)
        except NotFollowed as refusal:
            return self._not_followed(str(refusal), refusal.offers, thread)

    def _not_followed(self, reason: str, offers: Sequence[Offer], thread: AlertThread | None) -> Reply:
        """Only the asker reads it."""
        buttons = _as_buttons(offers) or (thread.next_questions if thread else list(next_questions.IN_GENERAL))
        context = thread.cluster.requester.context if thread else self.of_all
        return Reply(next_questions.not_followed(reason, buttons), context)

    def _answer(self, text: str, thread: AlertThread | None, *, is_from_button: bool) -> Reply:
        command = slash.parse(text, self._vocabulary(thread))
        request = command.request
        clusters = [each for each in self.clusters if command.cluster in ("", each.cluster.name)]
        if not clusters:
            return Reply(one_line(clusters_view.routes_unknown([command.cluster]).line), self.of_all)
        is_in_thread = thread and thread.cluster in clusters and not command.means_everything
        if thread and is_in_thread and (about_thread := thread.about_it(request)):
            request, clusters = about_thread, [thread.cluster]

        reply = partial(self._reply, command, request, clusters, thread, is_from_button=is_from_button)
        if not isinstance(request, HeavyQuestion):
            return reply()
        notice = one_line(help_view.TAKES_A_WHILE)
        return Reply(notice, self.of_all, public=self._readers == Readers.THREAD, finish=reply)

    def _reply(
        self,
        command: slash.SlashCommand,
        request: Request,
        clusters: Sequence[ClusterAnswers],
        thread: AlertThread | None,
        *,
        is_from_button: bool,
    ) -> Reply:
        answered = self._answered(request, clusters)
        if isinstance(answered, Results):
            return self._no_answer(answered, command, thread, is_from_button=is_from_button)
        page = answered.page
        if self.unknown_clusters and len(clusters) == len(self.clusters) and not command.cluster:
            page.footer.append(clusters_view.routes_unknown(self.unknown_clusters))
        if request == command.request or command.also or not isinstance(request, Explain | Capacity):
            page.footer += [Context(note) for note in command.notes]
        if command.also:
            page.footer.append(Actions(_as_buttons(command.also)))
        if isinstance(request, Help | MuteRequest | AlertRequest):  # these are never shared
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
            thread=thread.workloads if thread else (),
            root_cause=thread.root_cause if thread else None,
            now=self.of_all.now.astimezone(self.clusters[0].cluster.settings.timezone),
        )

    def _names_among(self, words: Set[str]) -> Names:
        return Names.of_clusters([cluster.names_among(words) for cluster in self.clusters])

    def _answered(self, request: Request, clusters: Sequence[ClusterAnswers]) -> Answered | Results:
        """The Results, if no cluster has an answer."""
        if isinstance(request, AlertRequest):
            return self._act_on_alerts(request, clusters)
        if isinstance(request, Help):
            names = [each.cluster.name for each in self.clusters]
            return Answered(help_view.usage(slash.USAGE, slash.EXAMPLES, names, self.of_all), self.of_all)
        if isinstance(request, ShowDigest):
            now = self.of_all.now
            return Answered(*self._digests.page([each.requester for each in clusters], now - DAY, now))
        results = Results(clusters, request)
        if results.answers:
            answered = results.combined(self.of_all)
            answered.page.footer += results.notes()
            return answered
        return results

    def _act_on_alerts(self, request: AlertRequest, clusters: Sequence[ClusterAnswers]) -> Answered:
        found = alerts_meant(request, clusters)
        act = acknowledge if isinstance(request, Acknowledge) else ask_platform_for
        lines = [act(incidents, cluster) for cluster, incidents in found.items()]
        cluster, incidents = next(iter(found.items()))
        page = Page(lines[0], [Section(lines)])
        if len(found) == len(incidents) == 1 and isinstance(request, Acknowledge):
            page.footer.append(Actions(next_questions.about(incidents[0].workload, incidents[0].facts.cause)))
        return Answered(page, cluster.requester.context)

    def _no_answer(
        self, results: Results, command: slash.SlashCommand, thread: AlertThread | None, *, is_from_button: bool
    ) -> Reply:
        error = results.error()
        if not isinstance(error, NoSuchTarget):
            reply = Reply(one_line(str(error)), self.of_all)
        elif is_from_button:  # nobody typed the name, which the error would repeat
            reply = Reply(one_line(help_view.NO_LONGER_THERE), self.of_all)
        else:
            is_one_word = command.text.isalpha() and not (command.cluster or error.near_matches() or error.hint)
            reason = f"I did not follow that, and I see nothing called {command.text[:_LONGEST_WORD]}."
            reply = self._not_followed(
                reason if is_one_word else str(error), _with_near_matches(command, error), thread
            )
        reply.page.footer += results.notes()
        if self.unknown_clusters:
            reply.page.footer.append(clusters_view.routes_unknown(self.unknown_clusters))
        return reply

    def _buttons(
        self, request: Request, text: str, answered: Answered, clusters: Sequence[ClusterAnswers]
    ) -> list[Button]:
        buttons = []
        if answered.about and isinstance(request, Explain) and not request.details:
            buttons.append(details_button(answered.about.workload))
        if answered.about and isinstance(request, Explain):
            buttons += next_questions.about(
                answered.about.workload, answered.about.quick.lead.cause, but=[request.topic]
            )
        knows_nodes = any(each.cluster.snapshot().knows(kinds.NODE) for each in clusters)
        if isinstance(request, Resize | Scale) and answered.context.cluster:
            buttons.append(
                next_questions.try_size("/".join(filter(None, (request.target.namespace, request.target.text))))
            )
        if isinstance(request, Explain) and not request.topic and knows_nodes and self._readers != Readers.SHARED_WITH:
            buttons.append(("Capacity", Action.ASK_CAPACITY, capacity_command(answered.about)))
        if self._readers == Readers.ASKER_WHO_MAY_SHARE:
            buttons.append(("Share to channel", Action.SHARE, text or "explain"))
        return buttons


def _as_buttons(offers: Sequence[Offer]) -> list[Button]:
    return [(offer.label, Action.ASK, offer.command) for offer in offers]


def _with_near_matches(command: slash.SlashCommand, error: NoSuchTarget) -> list[Offer]:
    """The same command, about each name that may have been meant."""
    words = shlex.split(command.text)
    if error.target.text not in words:
        return []
    offers = []
    for name in error.near_matches():
        meant = [name if word == error.target.text else word for word in words]
        offers.append(Offer(name, Rephrased(meant, command.cluster).text))
    return offers
