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
        concerns_team = audience.owns(mute.scope) if mute.kind else audience.reach.sees(mute.namespace)
        is_from_platform = not mute.channel and concerns_team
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


def _named(mutes: Sequence[Mute], target: Target, scopes: Sequence[Workload]) -> list[Mute]:
    """Those on just what the target names, and none on what lies within it. A namespace comes before its namesakes.

    `scopes` is what the target names in the cluster. Names count too, since what was muted may be gone from there.
    """
    on_namespace = [mute for mute in mutes if not mute.kind and mute.namespace == target.as_namespace]
    if on_namespace or any(not scope.kind for scope in scopes):
        return on_namespace
    on_workloads = [mute for mute in mutes if mute.kind]
    return [mute for mute in on_workloads if mute.scope in scopes or target.names(*mute.scope)]


def _to_end(named: Sequence[Mute], channel: str) -> list[Mute]:
    """A channel's own. If the default channel has none, it may end a team's, but never by saying `all`."""
    own = [mute for mute in named if mute.channel == channel]
    if own or channel:
        return own
    return [mute for mute in named if mute.namespace]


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
        with self._database.writing() as records:
            mutes = visible_mutes(records.mutes(context.now), requester.channel, context.audience)
            ended = _to_end(_named(mutes, target, scopes), requester.channel)
            for mute in ended:
                records.remove(mute)
        remaining = [mute for mute in mutes if mute not in ended]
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
