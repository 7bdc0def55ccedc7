"""Turns the changes of one scan into outbox rows: new alerts, folds, edits and thread replies."""

from datetime import datetime, timedelta
from uuid import uuid4

from bot.config import Settings
from bot.incidents.incident import Change, Incident, Stage
from bot.incidents.outbox import FOLD_WINDOW, Kind, Message, Subject, should_fold
from bot.model.causes import Cause
from bot.services.lookout import Sight
from bot.store.records import Records

_URGENT = {Change.RESOLVED, Change.NEW_CAUSE, Change.NONE_READY, Change.TENFOLD, Change.MUTED}
_WITH_MENTION = (Change.NONE_READY, Change.TENFOLD, Change.REOPENED)
_REPLIES = (Change.NONE_READY, Change.TENFOLD, Change.NEW_CAUSE, Change.REMINDER)  # gravest first
_FOLD_REPLY_PAUSE = timedelta(minutes=10)


class Announcer:
    def __init__(self, records: Records, sight: Sight, settings: Settings, now: datetime) -> None:
        self._records, self._outbox, self._sight, self._settings, self._now = (
            records,
            records.outbox,
            sight,
            settings,
            now,
        )
        self._new: dict[str, list[Incident]] = {}

    def note(self, incident: Incident, changes: list[Change]) -> None:
        if not incident.announced:  # what a mute held back is announced when the mute ends, if it is still stuck
            if incident.stage == Stage.OPEN and not incident.muted_until and not incident.clear_since:
                incident.announced, incident.reminded_at = True, self._now
                if not self._reopen(incident):
                    self._new.setdefault(incident.channel, []).append(incident)
            return
        reply = next((change for change in _REPLIES if change in changes and not incident.muted_until), None)
        for thread in self._outbox.threads_of(incident) if changes else ():
            thread.revise(urgent=not _URGENT.isdisjoint(changes))
            if reply:
                self._reply(thread, incident, reply)
        if reply and Change.NEW_CAUSE in changes and self._is_outage(incident):
            self._tell_platform([incident])

    def finish(self, *, first_scan: bool) -> None:
        default = self._settings.channel
        outages = [
            each for channel, new in self._new.items() if channel != default for each in new if self._is_outage(each)
        ]
        if outages:  # one message, and one ping, for those who can mend the nodes
            self._tell_platform(self._new.pop(default, []) + outages)
        for channel, new in self._new.items():
            since = self._now - FOLD_WINDOW
            folding = bool(self._outbox.lately(channel, Kind.FOLD, since))
            if should_fold(
                len(new), len(self._outbox.lately(channel, Kind.ALERT, since)), folding=folding, first_scan=first_scan
            ):
                self._fold(channel, new)
                continue
            for each in new:
                self._outbox.enqueue(
                    Message(f"alert:{each.id}", Kind.ALERT, channel, self._now, Subject(self._mention(channel, each))),
                    [each],
                )

    def _is_outage(self, incident: Incident) -> bool:
        return incident.facts.cause == Cause.NODE_NOT_READY and incident.facts.explanations[0].shared is not None

    def _tell_platform(self, incidents: list[Incident]) -> None:
        default = self._settings.channel
        if untold := [
            each for each in incidents if all(thread.channel != default for thread in self._outbox.threads_of(each))
        ]:
            self._fold(default, untold)

    def _mention(self, channel: str, incident: Incident) -> str:
        if channel != self._settings.channel and self._is_outage(incident):
            return ""
        return self._sight.router.mention(channel, self._sight.survey.get(incident.workload))

    def _fold(self, channel: str, incidents: list[Incident]) -> None:
        lately = self._outbox.lately(channel, Kind.FOLD, self._now - FOLD_WINDOW)
        if lately:
            fold = lately[-1]
            fold.revise(urgent=True)
        else:
            mention = next(filter(None, (self._mention(channel, each) for each in incidents)), "")
            fold = self._outbox.enqueue(Message(f"fold:{uuid4().hex}", Kind.FOLD, channel, self._now, Subject(mention)))
        fold.joined_at = self._now
        self._outbox.link(fold, incidents)

    def _reopen(self, incident: Incident) -> bool:
        last = self._records.incidents.last_resolved(incident.workload, incident.since - self._settings.reopen_within)
        threads = [each for each in self._outbox.threads_of(last) if each.channel == incident.channel] if last else []
        for thread in threads:
            self._outbox.link(thread, [incident])
            thread.revise(urgent=True)
            self._reply(thread, incident, Change.REOPENED)
        if threads and self._is_outage(incident):
            self._tell_platform([incident])
        return bool(threads)

    def _reply(self, thread: Message, incident: Incident, change: Change) -> None:
        last = next((each for each in reversed(self._outbox.replies_to(thread)) if each.subject.change == change), None)
        if (
            last and not last.delivered and not last.attempted_at
        ):  # it has yet to go out, and will tell the present state
            self._outbox.link(last, [incident])
            return
        pause = self._settings.remind_every if change == Change.REMINDER else None
        if (
            last
            and thread.kind == Kind.FOLD
            and self._now - last.created_at < (pause * 0.9 if pause else _FOLD_REPLY_PAUSE)
        ):
            self._outbox.link(last, [incident])  # a storm gets one reply, kept up to date, as it got one message
            last.revise(urgent=False)
            return
        subject = Subject(self._mention(thread.channel, incident) if change in _WITH_MENTION else "", change)
        self._outbox.enqueue(
            Message(f"reply:{uuid4().hex}", Kind.REPLY, thread.channel, self._now, subject, thread.id), [incident]
        )
