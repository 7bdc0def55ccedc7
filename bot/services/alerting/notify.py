"""Turns the changes of one scan into outbox rows: new alerts, folds, edits and thread replies."""

from datetime import datetime, timedelta
from uuid import uuid4

from bot.config import Settings
from bot.incidents.incident import Incident, Stage, Transition
from bot.incidents.lifecycle import REPEAT_PING
from bot.incidents.outbox import FOLD_WINDOW, Message, MessageKind, MessageSubject, should_fold
from bot.services.cluster import ClusterView
from bot.store.records import Records

_URGENT = {Transition.RESOLVED, Transition.NEW_CAUSE, Transition.NONE_READY, Transition.TENFOLD}
_WITH_MENTION = (Transition.NONE_READY, Transition.TENFOLD, Transition.REOPENED)
_REPLIES = (Transition.NONE_READY, Transition.TENFOLD, Transition.NEW_CAUSE, Transition.REMINDER)  # gravest first
_FOLD_REPLY_PAUSE = timedelta(minutes=10)


class Notifier:
    def __init__(self, records: Records, view: ClusterView, settings: Settings, now: datetime) -> None:
        self._records, self._outbox = records, records.outbox
        self._view, self._settings, self._now = view, settings, now
        self._mutes = records.mutes(now)
        for mute in self._mutes:
            mute.channel = mute.channel and view.router.spelling(mute.channel)
        self._new: dict[str, list[Incident]] = {}
        self._outages: list[Incident] = []

    def note(self, incident: Incident, changes: list[Transition]) -> None:
        self._follow_route(incident)
        mutes = [mute for mute in self._mutes if mute.covers(incident.workload, incident.channel)]
        muted = max((mute.until for mute in mutes), default=None)
        toggled, incident.muted_until = muted != incident.muted_until, muted
        reply = next((change for change in _REPLIES if change in changes and incident.announced and not muted), None)
        for thread in self._outbox.threads_of(incident) if changes or toggled else ():
            thread.revise(urgent=toggled or not _URGENT.isdisjoint(changes))
            if reply and incident.concerns(thread.channel):
                self._reply(thread, incident, reply)
            if (
                Transition.NODES_FAILED in changes
                and thread.channel != incident.channel
                and all(m.channel for m in mutes)
            ):
                self._reply(thread, incident, Transition.REOPENED)  # the platform had been told that it was over
        if incident.stage != Stage.OPEN or incident.clear_since:
            return
        # A team's mute does not keep failed nodes from those who can mend them.
        routed = incident.channel != self._settings.channel
        if routed and (changes or toggled) and incident.facts.is_outage and all(mute.channel for mute in mutes):
            self._outages.append(incident)
        if not incident.announced and not muted:  # what a mute held back is announced when it ends
            incident.announced, incident.reminded_at = True, self._now
            if not self._reopen(incident):
                self._new.setdefault(incident.channel, []).append(incident)

    def finish(self, *, first_scan: bool) -> None:
        self._tell_platform()
        since = self._now - FOLD_WINDOW
        for channel, new in self._new.items():
            # Alerts that an outage has held up would all arrive at once, and so count as new.
            backlog = self._outbox.unsent(channel, MessageKind.ALERT)
            held = [incident for message in backlog for incident in self._outbox.subjects(message)]
            lately = {*new, *held, *self._records.incidents.announced_since(channel, since)}
            if should_fold(len(new), len(lately), first_scan=first_scan) or self._outbox.unsent(
                channel, MessageKind.FOLD
            ):
                for message in backlog:
                    self._records.remove(message)
                self._fold(channel, held + new)
                continue
            for each in new:
                subject = self._opening(channel, [each])
                self._outbox.enqueue(
                    Message(f"alert:{uuid4().hex}", MessageKind.ALERT, channel, self._now, subject), [each]
                )

    def _follow_route(self, incident: Incident) -> None:
        """When a route changes, the old channel's message lets go, and the new channel is told afresh."""
        present = self._view.stuck_workloads.get(incident.workload)
        channel = self._view.router.destination(present).channel if present else incident.channel
        if channel != incident.channel and incident.announced:
            respelt = channel == self._view.router.spelling(incident.channel)
            for thread in (each for each in self._outbox.threads_of(incident) if each.channel == incident.channel):
                if respelt:
                    thread.channel = channel
                else:
                    self._outbox.unlink(thread, incident)
                    thread.revise(urgent=True)
            incident.announced = respelt
        incident.channel = channel

    def _tell_platform(self) -> None:
        """One message for an outage, though its workloads stick one after another."""
        default = self._settings.channel
        untold = [each for each in self._outages if all(t.channel != default for t in self._outbox.threads_of(each))]
        if untold and (fold := self._about_outage(MessageKind.FOLD)):
            fold.revise(urgent=True)
            self._outbox.link(fold, untold)
        elif untold:
            self._fold(default, self._new.pop(default, []) + untold)

    def _about_outage(self, kind: MessageKind) -> Message | None:
        """A message of the last hour that has told the default channel of nodes that are still down."""
        for message in self._outbox.made_since(kind, self._now - REPEAT_PING):
            subjects = self._outbox.subjects(message) if message.subject.change == Transition.NODES_FAILED else ()
            if any(each.stage == Stage.OPEN and each.facts.is_outage for each in subjects):
                return message
        return None

    def _opening(self, channel: str, incidents: list[Incident]) -> MessageSubject:
        """For a new alert or fold. The default channel is pinged once for an outage."""
        outage = channel == self._settings.channel and any(each.facts.is_outage for each in incidents)
        told = outage and (self._about_outage(MessageKind.FOLD) or self._about_outage(MessageKind.ALERT))
        mentions = (self._mention(channel, each) for each in incidents if not (told and each.facts.is_outage))
        return MessageSubject(next(filter(None, mentions), ""), Transition.NODES_FAILED if outage else "")

    def _mention(self, channel: str, incident: Incident) -> str:
        if channel != self._settings.channel and incident.facts.is_outage:
            return ""
        return self._view.router.mention(channel, self._view.stuck_workloads.get(incident.workload))

    def _fold(self, channel: str, incidents: list[Incident]) -> None:
        subject, since = self._opening(channel, incidents), self._now - FOLD_WINDOW
        # An edit pings nobody, so a fold that was posted without the mention cannot take in what needs it.
        lately = [
            each
            for each in (*self._outbox.folds_since(channel, since), *self._outbox.unsent(channel, MessageKind.FOLD))
            if each.subject.mention or not subject.mention
        ]
        if lately:
            fold = lately[-1]
            fold.revise(urgent=True)
        else:
            fold = self._outbox.enqueue(Message(f"fold:{uuid4().hex}", MessageKind.FOLD, channel, self._now, subject))
        fold.joined_at = self._now
        self._outbox.link(fold, incidents)

    def _reopen(self, incident: Incident) -> bool:
        last = self._records.incidents.last_resolved(incident.workload, incident.since - self._settings.reopen_within)
        threads = [each for each in self._outbox.threads_of(last) if each.channel == incident.channel] if last else []
        for thread in threads:
            self._outbox.link(thread, [incident])
            thread.revise(urgent=True)
            self._reply(thread, incident, Transition.REOPENED)
        return bool(threads)

    def _reply(self, thread: Message, incident: Incident, change: Transition) -> None:
        replies = [each for each in self._outbox.replies_to(thread) if each.subject.change == change]
        last = replies[-1] if replies else None
        if last and not last.delivered and not last.attempted_at:  # still to go out, with the present state
            self._outbox.link(last, [incident])
            return
        pause = self._settings.remind_every if change == Transition.REMINDER else None
        if (
            last
            and thread.kind == MessageKind.FOLD
            and self._now - last.created_at < (pause * 0.9 if pause else _FOLD_REPLY_PAUSE)
        ):
            self._outbox.link(last, [incident])  # a storm gets one reply, kept up to date, as it got one message
            last.revise(urgent=False)
            return
        flapping = change == Transition.REOPENED and any(
            each.subject.mention and self._now - each.created_at < REPEAT_PING for each in replies
        )
        subject = MessageSubject(
            self._mention(thread.channel, incident) if change in _WITH_MENTION and not flapping else "", change
        )
        self._outbox.enqueue(
            Message(f"reply:{uuid4().hex}", MessageKind.REPLY, thread.channel, self._now, subject, thread.id),
            [incident],
        )
