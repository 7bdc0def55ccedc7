"""Muting, unmuting and acknowledging."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

from bot.commands.targets import NoSuchTarget, Target, resolve
from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.incidents.incident import Incident, Stage, Transition
from bot.incidents.mutes import Mute
from bot.model.audience import Audience
from bot.model.workloads import Workload
from bot.services.alerting.scan import record_changes
from bot.store.database import Database
from bot.views.document import Page, RenderContext
from bot.views.messages import mutes as view


class Requester(NamedTuple):
    """Someone who may be answered, and the channel of ours that they are in."""

    user: str
    channel: str  # as it is configured; empty where the audience sees everything
    context: RenderContext


def visible(mutes: Sequence[Mute], channel: str, audience: Audience) -> list[Mute]:
    return [
        each
        for each in mutes
        if audience.namespaces is None or each.channel == channel or (not each.channel and audience.owns(each.scope))
    ]


def _scopes(target: Target, stuck_workloads: StuckWorkloads, audience: Audience) -> list[Workload]:
    named = resolve(target, stuck_workloads, audience)
    workloads = [*named.workloads, *map(stuck_workloads.workload_pods.workload_of, named.pods)]
    return workloads or [Workload(named.namespace or "", "", "")]


class Mutes:
    def __init__(self, database: Database) -> None:
        self._database = database

    def listed(self, requester: Requester) -> Page:
        with self._database.reading() as records:
            return view.listed(
                visible(records.mutes(requester.context.now), requester.channel, requester.context.audience),
                requester.context,
            )

    def mute_target(
        self, requester: Requester, stuck_workloads: StuckWorkloads, target: Target, duration: timedelta, reason: str
    ) -> Page:
        return self.mute(requester, _scopes(target, stuck_workloads, requester.context.audience), duration, reason)

    def mute(self, requester: Requester, scopes: Sequence[Workload], duration: timedelta, reason: str = "") -> Page:
        now = requester.context.now
        mutes = [
            Mute(*scope, requester.channel, now + duration, requester.user, reason) for scope in dict.fromkeys(scopes)
        ]
        with self._database.writing() as records:
            for old in records.mutes(now):
                if old.scope in scopes and old.channel == requester.channel:
                    records.remove(old)
            records.add(*mutes)
        return view.muted(mutes, requester.context)

    def unmute(self, requester: Requester, stuck_workloads: StuckWorkloads, target: Target) -> Page:
        """By name too, since what was muted may be gone. A team can lift only its own mutes."""
        audience, scopes = requester.context.audience, []
        with suppress(NoSuchTarget):
            scopes = _scopes(target, stuck_workloads, audience)
        with self._database.writing() as records:
            mutes = visible(records.mutes(requester.context.now), requester.channel, audience)
            own = [each for each in mutes if audience.namespaces is None or each.channel == requester.channel]
            ended = [
                each
                for each in own
                if each.scope in scopes
                or target.as_namespace in ("", each.namespace)
                or (each.kind and target.names(*each.scope))
            ]
            for each in ended:
                records.remove(each)
        return view.unmuted(ended, [each for each in mutes if each not in ended], requester.context)

    def acknowledge(self, requester: Requester, incidents: Sequence[Incident]) -> int:
        """Returns how many were still open."""
        with self._database.writing() as records:
            found = [
                each
                for each in (records.incidents.get(one.id) for one in incidents)
                if each and each.stage == Stage.OPEN
            ]
            for incident in (each for each in found if not each.acknowledged_by):
                incident.acknowledged_by = requester.user
                record_changes(records, incident, [Transition.ACKNOWLEDGED], requester.context.now)
                for thread in records.outbox.threads_of(incident):
                    thread.revise(urgent=True)
        return len(found)
