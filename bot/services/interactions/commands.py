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
from bot.model.audience import EVERYONE, Audience
from bot.model.errors import StoreError, UsageError
from bot.model.text import Person, say
from bot.services.alerting.digest import Digests
from bot.services.alerting.mutes import Asker, Mutes
from bot.services.cluster import Lookout
from bot.store.database import Database
from bot.views.document import Action, Buttons, Note, Page, Reader
from bot.views.finding import caveats, target_of
from bot.views.messages import help as help_view
from bot.views.messages import history as history_view

log = logging.getLogger(__name__)

_MUTES = {Action.MUTE_HOUR: timedelta(hours=1), Action.MUTE_DAY: DAY}
# How long an answer waits for metrics: briefly where they only refine it, longer where they were asked for.
_GLANCE_SECONDS, _WAIT_SECONDS = 0.1, 20
_NOT_HERE = "That alert is no longer on record, or belongs to another channel."


class Place(NamedTuple):
    user: str
    channel_id: str
    channel_name: str = ""


class Reply(NamedTuple):
    page: Page
    reader: Reader
    public: bool = False


class Desk:
    def __init__(self, lookout: Lookout, database: Database, digests: Digests) -> None:
        self._lookout, self._database, self._digests, self._mutes = lookout, database, digests, Mutes(database)

    def command(self, text: str, place: Place) -> Reply:
        return self._checked(place, lambda asker: self._ask(text, asker))

    def click(self, action: str, value: str, place: Place) -> Reply:
        return self._checked(place, lambda asker: self._press(action, value, asker))

    def _checked(self, place: Place, work: Callable[[Asker], Reply]) -> Reply:
        asker = self._asker(place)
        if asker is None:
            return Reply(
                help_view.ask_elsewhere(self._lookout.settings.channel), self._lookout.reader(Audience(frozenset()))
            )
        try:
            with self._lookout.answering():
                return work(asker)
        except UsageError as error:
            page = help_view.plain_answer(str(error))
            page.footer += caveats(self._lookout.snapshot(), asker.reader)
            return Reply(page, asker.reader)
        except StoreError as error:
            log.warning("a command needed the database", extra={"reason": str(error)})
            return Reply(
                help_view.plain_answer(
                    "The database cannot be reached, so nothing was read or changed. "
                    "Questions about the cluster still work."
                ),
                asker.reader,
            )

    def _asker(self, place: Place) -> Asker | None:
        router = self._lookout.look().router
        # Once a name's ID is known, another channel that takes the name does not inherit its view.
        names = [place.channel_id, *(name for name, known in router.channel_ids.items() if known == place.channel_id)]
        names += [name for name in (f"#{place.channel_name}",) if name not in router.channel_ids]
        audience = router.audience(*names) or (EVERYONE if self._lookout.settings.answer_anywhere else None)
        if audience is None:
            return None
        channel = "" if audience == EVERYONE else next(name for name in names if name in router.channels)
        return Asker(place.user, channel, self._lookout.reader(audience))

    def _ask(self, text: str, asker: Asker, *, public: bool = False) -> Reply:
        request, reader = slash.parse(text), asker.reader
        match request:
            case slash.Help():
                return Reply(help_view.usage(slash.USAGE, reader), reader)
            case slash.ListMutes() | slash.Mute() | slash.Unmute():
                return Reply(self._muting(request, asker), reader)
            case slash.History():
                page = history_view.page(self._history(request.target, asker), reader)
            case slash.Digest():
                page = self._digests.page(asker.channel, reader.now - DAY, reader.now, reader)
            case _:
                page = self._answer(request, asker)
                reader = replace(reader, audience=reader.audience.reach)  # the answer holds only what it owns
        if public:
            page.footer.append(Note(say("Shared by {who}", who=Person(asker.user))))
        else:
            buttons = [("Share to channel", Action.SHARE, text.strip() or "explain")]
            if isinstance(request, Explain) and self._lookout.snapshot().knows("Node"):
                buttons.insert(0, ("Capacity", Action.ASK_CAPACITY, "capacity"))
            page.footer.append(Buttons(buttons))
        return Reply(page, reader, public)

    def _muting(self, request: slash.ListMutes | slash.Mute | slash.Unmute, asker: Asker) -> Page:
        if isinstance(request, slash.Mute):
            return self._mutes.mute_target(
                asker, self._lookout.look().survey, request.target, request.duration, request.reason
            )
        return (
            self._mutes.unmute(asker, self._lookout.look().survey, request.target)
            if isinstance(request, slash.Unmute)
            else self._mutes.listed(asker)
        )

    def _answer(self, question: Question, asker: Asker) -> Page:
        snapshot, reader = self._lookout.snapshot(), asker.reader
        if not snapshot.loaded:
            raise UsageError("I have no full view of the cluster yet. Ask again in a moment.")
        wanted = question.usage_wanted(snapshot)
        if wanted is None or wanted or isinstance(question, Nodes):
            self._lookout.want_usage(
                wanted, _GLANCE_SECONDS if wanted else _WAIT_SECONDS if isinstance(question, Capacity) else 2
            )
        notes = []
        if isinstance(question, Disruptions):
            try:
                with self._database.reading() as records:
                    question = replace(question, recorded=records.disruptions(reader.now - (question.since or DAY)))
            except StoreError:
                notes.append(Note("The database cannot be reached, so older disruptions are missing."))
        survey = self._lookout.look().survey
        try:
            page = question.answer(survey, reader).page()
        except NoSuchTarget:
            if not isinstance(question, Explain) or not (past := self._recall(question.target, asker)):
                raise
            page = history_view.last_diagnosis(question.target.name, past, reader)
        if not self._database.in_reach(reader.now):
            notes.append(Note("⚠️ The database cannot be reached, so no alert is being sent."))
        page.footer += [*notes, *caveats(survey.snapshot, reader)]
        return page

    def _recall(self, target: Target, asker: Asker) -> Incident | None:
        try:
            return next(iter(self._history(target, asker)), None) if target.name else None
        except StoreError:  # the answer is then that there is no such thing now, which is still true
            return None

    def _history(self, target: Target, asker: Asker) -> Sequence[Incident]:
        """With what was routed to the channel from a namespace that is gone."""
        audience = asker.reader.audience
        with self._database.reading() as records:
            found = records.incidents.history(target.name or target.namespace, audience.reach.namespaces, asker.channel)
            by_pod = records.incidents.reporting(target.name) if target.name else ()
        return [
            each
            for each in found
            if audience.owns(each.workload) or each.channel == asker.channel
            if target.as_namespace in ("", each.namespace)
            or target.names(*each.workload)
            or (each in by_pod and target.names(each.namespace, "Pod", target.name))
        ]

    def _press(self, action: str, value: str, asker: Asker) -> Reply:
        if action in (Action.ASK_DETAILS, Action.ASK_CAPACITY, Action.SHARE):
            return self._ask(value, asker, public=action == Action.SHARE)
        if action not in list(Action) or not (value.isascii() and value.isdecimal() and len(value) < 19):
            raise UsageError("This release does not know that button.")
        with self._database.reading() as records:
            if action == Action.ACKNOWLEDGE_ALL:
                fold = records.outbox.get(int(value))
                told = records.outbox.subjects(fold) if fold else []
                found = [each for each in told if fold and (each.resolved_at or each.concerns(fold.channel))]
            else:
                found = list(filter(None, [records.incidents.get(int(value))]))
        incidents = [each for each in found if asker.reader.audience.owns(each.workload)]
        if not incidents:
            raise UsageError(_NOT_HERE)
        workload = incidents[0].workload
        if action == Action.DETAILS:
            return self._ask(f"explain {target_of(workload)} --details", asker)
        if action == Action.CAPACITY:
            return self._ask("capacity", asker)
        if action in _MUTES:
            return Reply(self._mutes.mute(asker, [workload], _MUTES[Action(action)]), asker.reader)
        done = self._mutes.acknowledge(asker, incidents)
        return Reply(
            help_view.plain_answer("Acknowledged. There will be no reminders." if done else "That is over already."),
            asker.reader,
        )
