"""Muting, unmuting and acknowledging."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

from bot.commands.targets import NoSuchTarget, Target, resolve
from bot.diagnosis.stuck_workloads import Survey
from bot.incidents.incident import Change, Incident, Stage
from bot.incidents.mutes import Mute
from bot.model.audience import Audience
from bot.model.workloads import Workload
from bot.services.alerting.scan import log
from bot.store.database import Database
from bot.views.document import Page, Reader
from bot.views.messages import mutes as view


class Asker(NamedTuple):
    """Someone who may be answered, and the channel of ours that they are in."""

    user: str
    channel: str  # as it is configured; empty where the audience sees everything
    reader: Reader


def visible(mutes: Sequence[Mute], channel: str, audience: Audience) -> list[Mute]:
    return [
        each
        for each in mutes
        if audience.namespaces is None or each.channel == channel or (not each.channel and audience.owns(each.scope))
    ]


def _scopes(target: Target, survey: Survey, audience: Audience) -> list[Workload]:
    named = resolve(target, survey, audience)
    workloads = [*named.workloads, *map(survey.families.workload_of, named.pods)]
    return workloads or [Workload(named.namespace or "", "", "")]


class Mutes:
    def __init__(self, database: Database) -> None:
        self._database = database

    def listed(self, asker: Asker) -> Page:
        with self._database.reading() as records:
            return view.listed(
                visible(records.mutes(asker.reader.now), asker.channel, asker.reader.audience), asker.reader
            )

    def mute_target(self, asker: Asker, survey: Survey, target: Target, duration: timedelta, reason: str) -> Page:
        return self.mute(asker, _scopes(target, survey, asker.reader.audience), duration, reason)

    def mute(self, asker: Asker, scopes: Sequence[Workload], duration: timedelta, reason: str = "") -> Page:
        now = asker.reader.now
        mutes = [Mute(*scope, asker.channel, now + duration, asker.user, reason) for scope in dict.fromkeys(scopes)]
        with self._database.writing() as records:
            for old in records.mutes(now):
                if old.scope in scopes and old.channel == asker.channel:
                    records.remove(old)
            records.add(*mutes)
        return view.muted(mutes, asker.reader)

    def unmute(self, asker: Asker, survey: Survey, target: Target) -> Page:
        """By name too, since what was muted may be gone. A team can lift only its own mutes."""
        audience, scopes = asker.reader.audience, []
        with suppress(NoSuchTarget):
            scopes = _scopes(target, survey, audience)
        with self._database.writing() as records:
            mutes = visible(records.mutes(asker.reader.now), asker.channel, audience)
            own = [each for each in mutes if audience.namespaces is None or each.channel == asker.channel]
            ended = [
                each
                for each in own
                if each.scope in scopes
                or target.as_namespace in ("", each.namespace)
                or (each.kind and target.names(*each.scope))
            ]
            for each in ended:
                records.remove(each)
        return view.unmuted(ended, [each for each in mutes if each not in ended], asker.reader)

    def acknowledge(self, asker: Asker, incidents: Sequence[Incident]) -> int:
        """Returns how many were still open."""
        with self._database.writing() as records:
            found = [
                each
                for each in (records.incidents.get(one.id) for one in incidents)
                if each and each.stage == Stage.OPEN
            ]
            for incident in (each for each in found if not each.acknowledged_by):
                incident.acknowledged_by = asker.user
                log(records, incident, [Change.ACKNOWLEDGED], asker.reader.now)
                for thread in records.outbox.threads_of(incident):
                    thread.revise(urgent=True)
        return len(found)
