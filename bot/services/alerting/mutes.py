"""Muting, unmuting and acknowledging."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

from msgspec.structs import replace

from bot.commands.targets import NoSuchTarget, Target, resolve
from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.incidents.incident import Incident, Stage, Transition
from bot.incidents.mutes import Mute
from bot.model.audience import Audience
from bot.model.workloads import Workload
from bot.services.alerting.incident_log import record_changes
from bot.store.database import Database
from bot.views.document import Page, RenderContext
from bot.views.messages import mutes as view


class Requester(NamedTuple):
    """Someone who may be answered, and the channel of ours that they are in."""

    user: str
    channel: str  # as it is configured; empty where the audience sees everything
    context: RenderContext


def visible_mutes(mutes: Sequence[Mute], channel: str, audience: Audience) -> list[Mute]:
    """A team sees its own mutes, and those that the platform has put on what the team owns."""
    if audience.namespaces is None:
        return list(mutes)
    visible = []
    for mute in mutes:
        is_from_platform = not mute.channel and audience.owns(mute.scope)
        if mute.channel == channel or is_from_platform:
            visible.append(mute)
    return visible


def _scopes(target: Target, stuck_workloads: StuckWorkloads, audience: Audience) -> list[Workload]:
    named = resolve(target, stuck_workloads, audience)
    workloads = list(named.workloads)
    for pod in named.pods:
        workloads.append(stuck_workloads.workload_pods.workload_of(pod))
    if workloads:
        return workloads
    return [Workload(named.namespace or "", kind="", name="")]


def _is_named(mute: Mute, target: Target) -> bool:
    """By its name alone, since what was muted may be gone from the cluster."""
    if target.as_namespace in ("", mute.namespace):
        return True
    return bool(mute.kind) and target.names(*mute.scope)


def _may_lift(requester: Requester, mute: Mute) -> bool:
    """A team can lift only its own mutes."""
    return requester.context.audience.namespaces is None or mute.channel == requester.channel


class Mutes:
    def __init__(self, database: Database) -> None:
        self._database = database

    def listed(self, requester: Requester) -> Page:
        context = requester.context
        with self._database.reading() as records:
            mutes = visible_mutes(records.mutes(context.now), requester.channel, context.audience)
        return view.listed(mutes, context)

    def mute_target(
        self, requester: Requester, stuck_workloads: StuckWorkloads, target: Target, duration: timedelta, reason: str
    ) -> Page:
        scopes = _scopes(target, stuck_workloads, requester.context.audience)
        return self.mute(requester, scopes, duration, reason=reason)

    def mute(self, requester: Requester, scopes: Sequence[Workload], duration: timedelta, reason: str = "") -> Page:
        """Replaces any mute that the same channel has put on the same scope."""
        now = requester.context.now
        mutes = []
        for scope in dict.fromkeys(scopes):
            mute = Mute(
                namespace=scope.namespace,
                kind=scope.kind,
                name=scope.name,
                channel=requester.channel,
                until=now + duration,
                by=requester.user,
                reason=reason,
            )
            mutes.append(mute)
        with self._database.writing() as records:
            for old in records.mutes(now):
                if old.scope in scopes and old.channel == requester.channel:
                    records.remove(old)
            records.add(*mutes)
        return view.muted(mutes, requester.context)

    def unmute(self, requester: Requester, stuck_workloads: StuckWorkloads, target: Target) -> Page:
        context = requester.context
        scopes = []
        with suppress(NoSuchTarget):
            scopes = _scopes(target, stuck_workloads, context.audience)
        ended = []
        remaining = []
        with self._database.writing() as records:
            for mute in visible_mutes(records.mutes(context.now), requester.channel, context.audience):
                is_meant = mute.scope in scopes or _is_named(mute, target)
                if is_meant and _may_lift(requester, mute):
                    records.remove(mute)
                    ended.append(mute)
                else:
                    remaining.append(mute)
        return view.unmuted(ended, remaining, context)

    def acknowledge(self, requester: Requester, incidents: Sequence[Incident]) -> int:
        """Returns how many were still open."""
        still_open = 0
        with self._database.writing() as records:
            for clicked in incidents:
                incident = records.incidents.get(clicked.id)  # read again, since a scan may have changed it
                if incident is None or incident.stage != Stage.OPEN:
                    continue
                still_open += 1
                is_platform_s = not requester.channel and incident.facts.root_cause is not None
                if incident.acknowledger(of_root_cause=is_platform_s):
                    continue
                incident.acknowledged_by = incident.acknowledged_by or requester.user
                if is_platform_s:
                    incident.told = replace(incident.told, platform_acknowledged_by=requester.user)
                record_changes(records, incident, [Transition.ACKNOWLEDGED], now=requester.context.now)
                for thread in records.outbox.threads_of(incident):
                    thread.revise(urgent=True)
        return still_open
