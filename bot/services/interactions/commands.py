"""The way in for all that people do in Slack. Each request passes the same check of who may see what."""

import logging
from collections.abc import Callable, Mapping
from functools import partial

from bot.chat import Directory
from bot.model.errors import StoreError, UsageError
from bot.model.text import Fact
from bot.services.alerting.digest import Digests
from bot.services.alerting.thread_links import ThreadLinks
from bot.services.fleet import Fleet
from bot.services.interactions import size_dialog
from bot.services.interactions.access import AccessPolicy, Grant, NoAccess, Origin
from bot.services.interactions.actions import carry_out
from bot.services.interactions.answers import CommandAnswers, Readers, Reply
from bot.services.interactions.cluster_answers import ClusterAnswers
from bot.services.interactions.forecasts import RecentForecasts
from bot.services.interactions.home import home_page
from bot.services.interactions.seen_events import SeenEvents
from bot.services.interactions.threads import alert_thread
from bot.views.document import Action, one_line
from bot.views.messages import app_home
from bot.views.messages import help as help_view
from bot.views.render import buttons

__all__ = ["Interactions", "Origin", "Reply"]

log = logging.getLogger(__name__)


class Interactions:
    """A heavy question is only read and checked, and the caller is left its Reply's `finish`."""

    def __init__(self, fleet: Fleet, directory: Directory, *, digests: Digests, links: ThreadLinks) -> None:
        self._fleet = fleet
        self._digests = digests
        self._links = links
        self._access = AccessPolicy(fleet, directory)
        self._seen_events = SeenEvents(fleet)
        self._forecasts = {name: RecentForecasts(member.cluster) for name, member in fleet.members.items()}

    def takes_event(self, event_id: str, origin: Origin) -> bool:
        """Whether this replica is to answer a message. An outsider's gets no reply at all."""
        try:
            self._access.require_member(origin)
        except NoAccess:
            return False
        return self._seen_events.is_new(event_id)

    def command(self, text: str, origin: Origin) -> Reply:
        """A slash command, or a direct message."""
        return self._reply(origin, lambda: self._for_asker(origin).answer(text))

    def mention(self, text: str, origin: Origin, *, thread: str) -> list[Reply]:
        """Everyone reads an answer, and only the asker a refusal.

        In a channel that may see nothing, they read only that the asker got one.
        """

        def in_thread(answers: CommandAnswers) -> Reply:
            about = alert_thread(self._fleet, answers.clusters, origin.channel_id, thread) if thread else None
            return answers.answer(text, thread=about)

        try:
            grant = self._access.for_channel(origin)
        except NoAccess:
            notice = self.plain(help_view.ANSWERED_PRIVATELY)._replace(public=True)
            for_asker = partial(self._for_asker, origin, may_share=False)
            return [notice, self._reply(origin, lambda: in_thread(for_asker()))]
        return [self._reply(origin, lambda: in_thread(self._answers(grant, Readers.THREAD)))]

    def click(self, action_id: str, value: str, origin: Origin) -> Reply:
        def work() -> Reply:
            press = buttons.decode(action_id, value)
            if press.action == Action.SHARE:
                answers = self._answers(self._access.for_channel(origin), Readers.SHARED_WITH, press.cluster)
            else:
                answers = self._for_asker(origin, cluster=press.cluster)
            return carry_out(press, answers)

        return self._reply(origin, work)

    def try_size(self, value: str, typed: Mapping[str, str], origin: Origin) -> Reply:
        """`value` is that of the button that opened the dialog."""

        def work() -> Reply:
            press = buttons.decode(f"v2.{Action.TRY_SIZE}", value)
            asked = buttons.Press(Action.ASK, size_dialog.command(press.value, typed), press.cluster)
            return carry_out(asked, self._for_asker(origin, cluster=press.cluster))

        return self._reply(origin, work)

    def home(self, origin: Origin, *, outcome: Fact | None = None) -> Reply:
        def work() -> Reply:
            return Reply(home_page(self._for_asker(origin), outcome=outcome), self._fleet.context())

        return self._reply(origin, work, say=lambda note: Reply(app_home.only_a_note(note), self._fleet.context()))

    def plain(self, line: Fact) -> Reply:
        return Reply(one_line(line), self._fleet.context())

    def _for_asker(self, origin: Origin, *, cluster: str = "", may_share: bool = True) -> CommandAnswers:
        readers = Readers.ASKER_WHO_MAY_SHARE if may_share and self._access.may_share(origin) else Readers.ASKER
        return self._answers(self._access.for_asker(origin), readers, cluster)

    def _answers(self, grant: Grant, readers: Readers, only_cluster: str = "") -> CommandAnswers:
        if only_cluster and only_cluster in grant.unknown:
            raise NoAccess(help_view.routes_unknown(self._fleet.settings.channel))
        clusters = []
        for requester in grant.requesters:
            name = requester.context.cluster
            if only_cluster in ("", name):
                member = self._fleet.members[name]
                clusters.append(ClusterAnswers(member, requester, links=self._links, forecasts=self._forecasts[name]))
        unknown = () if only_cluster else grant.unknown
        return CommandAnswers(
            clusters, self._fleet.context(), unknown_clusters=unknown, digests=self._digests, readers=readers
        )

    def _reply(self, origin: Origin, work: Callable[[], Reply], *, say: Callable[[Fact], Reply] | None = None) -> Reply:
        def for_member() -> Reply:
            self._access.require_member(origin)
            with self._fleet.turns.answering():
                return work()

        reply = _whatever_goes_wrong(for_member, say or self.plain)
        heavy_work = reply.finish
        if heavy_work is None:
            return reply

        def finish() -> Reply:
            with self._fleet.turns.in_background():
                return _whatever_goes_wrong(heavy_work, reply.saying)

        return reply._replace(finish=finish)


def _whatever_goes_wrong(work: Callable[[], Reply], say: Callable[[Fact], Reply]) -> Reply:
    """There is a reply."""
    try:
        return work()
    except NoAccess as refusal:
        return say(refusal.reason)
    except UsageError as error:
        return say(str(error))
    except StoreError as error:
        log.warning("a command needed the database", extra={"reason": str(error)})
        return say(help_view.NO_DATABASE)
    except Exception:
        log.exception("a command failed")
        return say(help_view.BUG)
