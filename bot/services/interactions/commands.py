"""The way in for slash commands and presses of buttons. Both pass the same check of who may see what."""

import logging
from collections.abc import Callable

from bot.model.audience import Audience
from bot.model.errors import StoreError, UsageError
from bot.services.alerting.digest import Digests
from bot.services.alerting.mutes import Mutes, Requester
from bot.services.alerting.thread_links import ThreadLinks
from bot.services.cluster import WatchedCluster
from bot.services.interactions.access import Origin, requester_for
from bot.services.interactions.actions import ButtonActions
from bot.services.interactions.answers import CommandAnswers, Reply
from bot.store.database import Database
from bot.views.finding import caveats
from bot.views.messages import help as help_view

__all__ = ["Interactions", "Origin", "Reply"]

log = logging.getLogger(__name__)

_NO_DATABASE = "The database cannot be reached, so nothing was read or changed. Questions about the cluster still work."


class Interactions:
    def __init__(self, cluster: WatchedCluster, database: Database, *, digests: Digests, links: ThreadLinks) -> None:
        mutes = Mutes(database)
        self._cluster = cluster
        self._answers = CommandAnswers(cluster=cluster, database=database, digests=digests, mutes=mutes, links=links)
        self._actions = ButtonActions(cluster, database, mutes=mutes, answers=self._answers)

    def command(self, text: str, origin: Origin) -> Reply:
        with self._cluster.turns.answering():
            return self._reply(origin, lambda requester: self._answers.answer(text, requester))

    def click(self, action: str, value: str, origin: Origin) -> Reply:
        with self._cluster.turns.answering():
            return self._reply(origin, lambda requester: self._actions.press(action, value, requester))

    def _reply(self, origin: Origin, work: Callable[[Requester], Reply]) -> Reply:
        router = self._cluster.current().router
        requester = requester_for(origin, router, self._cluster)
        if requester is None:
            refusal = help_view.ask_elsewhere if router.knows_routes else help_view.routes_unknown
            sees_nothing = Audience(frozenset())
            return Reply(refusal(router.default_channel), self._cluster.context(sees_nothing))
        try:
            return work(requester)
        except UsageError as error:
            page = help_view.plain_answer(str(error))
            page.footer += caveats(self._cluster.snapshot(), requester.context)
            return Reply(page, requester.context)
        except StoreError as error:
            log.warning("a command needed the database", extra={"reason": str(error)})
            return Reply(help_view.plain_answer(_NO_DATABASE), requester.context)
