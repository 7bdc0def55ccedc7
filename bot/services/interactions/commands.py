"""Answers commands and button clicks. Both pass the same check of who may see what."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

from bot.commands import slash
from bot.commands.questions import Capacity, Disruptions, Explain, Nodes, Question
from bot.commands.targets import NoSuchTarget, Target
from bot.incidents.digest import DAY
from bot.incidents.incident import Incident
from bot.model import kinds
from bot.model.audience import EVERYONE, Audience
from bot.model.errors import StoreError, UsageError
from bot.model.text import Mention, say
from bot.services.alerting.digest import Digests
from bot.services.alerting.mutes import Mutes, Requester
from bot.services.cluster import WatchedCluster
from bot.store.database import Database
from bot.views.document import Action, Actions, Context, Page, RenderContext
from bot.views.finding import caveats, target_of
from bot.views.messages import help as help_view
from bot.views.messages import history as history_view

log = logging.getLogger(__name__)

_MUTES = {Action.MUTE_HOUR: timedelta(hours=1), Action.MUTE_DAY: DAY}
# How long an answer waits for metrics: briefly where they only refine it, longer where they were asked for.
_GLANCE_SECONDS, _WAIT_SECONDS = 0.1, 20
_NOT_HERE = "That alert is no longer on record, or belongs to another channel."


class Origin(NamedTuple):
    user: str
    channel_id: str
    channel_name: str = ""


class Reply(NamedTuple):
    page: Page
    context: RenderContext
    public: bool = False


class Interactions:
    def __init__(self, cluster: WatchedCluster, database: Database, digests: Digests) -> None:
        self._cluster, self._database, self._digests, self._mutes = cluster, database, digests, Mutes(database)

    def command(self, text: str, origin: Origin) -> Reply:
        return self._checked(origin, lambda requester: self._ask(text, requester))

    def click(self, action: str, value: str, origin: Origin) -> Reply:
        return self._checked(origin, lambda requester: self._press(action, value, requester))

    def _checked(self, origin: Origin, work: Callable[[Requester], Reply]) -> Reply:
        requester = self._requester(origin)
        if requester is None:
            return Reply(
                help_view.ask_elsewhere(self._cluster.settings.channel), self._cluster.context(Audience(frozenset()))
            )
        try:
            with self._cluster.answering():
                return work(requester)
        except UsageError as error:
            page = help_view.plain_answer(str(error))
            page.footer += caveats(self._cluster.snapshot(), requester.context)
            return Reply(page, requester.context)
        except StoreError as error:
            log.warning("a command needed the database", extra={"reason": str(error)})
            return Reply(
                help_view.plain_answer(
                    "The database cannot be reached, so nothing was read or changed. "
                    "Questions about the cluster still work."
                ),
                requester.context,
            )

    def _requester(self, origin: Origin) -> Requester | None:
        router = self._cluster.current().router
        # Once a name's ID is known, another channel that takes the name does not inherit its view.
        names = [origin.channel_id, *(name for name, known in router.channel_ids.items() if known == origin.channel_id)]
        names += [name for name in (f"#{origin.channel_name}",) if name not in router.channel_ids]
        audience = router.audience(*names) or (EVERYONE if self._cluster.settings.answer_anywhere else None)
        if audience is None:
            return None
        channel = "" if audience == EVERYONE else next(name for name in names if name in router.channels)
        return Requester(origin.user, channel, self._cluster.context(audience))

    def _ask(self, text: str, requester: Requester, *, public: bool = False) -> Reply:
        request, context = slash.parse(text), requester.context
        match request:
            case slash.Help():
                return Reply(help_view.usage(slash.USAGE, context), context)
            case slash.ListMutes() | slash.AddMute() | slash.Unmute():
                return Reply(self._muting(request, requester), context)
            case slash.History():
                page = history_view.page(self._history(request.target, requester), context)
            case slash.Digest():
                page = self._digests.page(requester.channel, context.now - DAY, context.now, context)
            case _:
                page = self._answer(request, requester)
                context = replace(context, audience=context.audience.reach)  # the answer holds only what it owns
        if public:
            page.footer.append(Context(say("Shared by {who}", who=Mention(requester.user))))
        else:
            buttons = [("Share to channel", Action.SHARE, text.strip() or "explain")]
            if isinstance(request, Explain) and self._cluster.snapshot().knows(kinds.NODE):
                buttons.insert(0, ("Capacity", Action.ASK_CAPACITY, "capacity"))
            page.footer.append(Actions(buttons))
        return Reply(page, context, public)

    def _muting(self, request: slash.ListMutes | slash.AddMute | slash.Unmute, requester: Requester) -> Page:
        if isinstance(request, slash.AddMute):
            return self._mutes.mute_target(
                requester, self._cluster.current().stuck_workloads, request.target, request.duration, request.reason
            )
        return (
            self._mutes.unmute(requester, self._cluster.current().stuck_workloads, request.target)
            if isinstance(request, slash.Unmute)
            else self._mutes.listed(requester)
        )

    def _answer(self, question: Question, requester: Requester) -> Page:
        snapshot, context = self._cluster.snapshot(), requester.context
        if not snapshot.loaded:
            raise UsageError("I have no full view of the cluster yet. Ask again in a moment.")
        wanted = question.usage_wanted(snapshot)
        if wanted is None or wanted or isinstance(question, Nodes):
            self._cluster.want_usage(
                wanted, _GLANCE_SECONDS if wanted else _WAIT_SECONDS if isinstance(question, Capacity) else 2
            )
        notes = []
        if isinstance(question, Disruptions):
            try:
                with self._database.reading() as records:
                    question = replace(question, recorded=records.disruptions(context.now - (question.since or DAY)))
            except StoreError:
                notes.append(Context("The database cannot be reached, so older disruptions are missing."))
        stuck_workloads = self._cluster.current().stuck_workloads
        try:
            page = question.answer(stuck_workloads, context).page()
        except NoSuchTarget:
            if not isinstance(question, Explain) or not (past := self._recall(question.target, requester)):
                raise
            page = history_view.last_diagnosis(question.target.name, past, context)
        if not self._database.in_reach(context.now):
            notes.append(Context("⚠️ The database cannot be reached, so no alert is being sent."))
        page.footer += [*notes, *caveats(stuck_workloads.snapshot, context)]
        return page

    def _recall(self, target: Target, requester: Requester) -> Incident | None:
        try:
            return next(iter(self._history(target, requester)), None) if target.name else None
        except StoreError:  # the answer is then that there is no such thing now, which is still true
            return None

    def _history(self, target: Target, requester: Requester) -> Sequence[Incident]:
        """With what was routed to the channel from a namespace that is gone."""
        audience = requester.context.audience
        with self._database.reading() as records:
            found = records.incidents.history(
                target.name or target.namespace, audience.reach.namespaces, requester.channel
            )
            by_pod = records.incidents.reporting(target.name) if target.name else ()
        return [
            each
            for each in found
            if audience.owns(each.workload) or each.channel == requester.channel
            if target.as_namespace in ("", each.namespace)
            or target.names(*each.workload)
            or (each in by_pod and target.names(each.namespace, "Pod", target.name))
        ]

    def _press(self, action: str, value: str, requester: Requester) -> Reply:
        if action in (Action.ASK_DETAILS, Action.ASK_CAPACITY, Action.SHARE):
            return self._ask(value, requester, public=action == Action.SHARE)
        if action not in list(Action) or not (value.isascii() and value.isdecimal() and len(value) < 19):
            raise UsageError("This release does not know that button.")
        with self._database.reading() as records:
            if action == Action.ACKNOWLEDGE_ALL:
                fold = records.outbox.get(int(value))
                told = records.outbox.subjects(fold) if fold else []
                found = [each for each in told if fold and (each.resolved_at or each.concerns(fold.channel))]
            else:
                found = list(filter(None, [records.incidents.get(int(value))]))
        incidents = [each for each in found if requester.context.audience.owns(each.workload)]
        if not incidents:
            raise UsageError(_NOT_HERE)
        workload = incidents[0].workload
        if action == Action.DETAILS:
            return self._ask(f"explain {target_of(workload)} --details", requester)
        if action == Action.CAPACITY:
            return self._ask("capacity", requester)
        if action in _MUTES:
            return Reply(self._mutes.mute(requester, [workload], _MUTES[Action(action)]), requester.context)
        done = self._mutes.acknowledge(requester, incidents)
        return Reply(
            help_view.plain_answer("Acknowledged. There will be no reminders." if done else "That is over already."),
            requester.context,
        )
