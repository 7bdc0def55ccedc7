"""Muting, unmuting and acknowledging."""

from collections.abc import Callable, Sequence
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
from bot.services.requester import Requester
from bot.store.database import Database
from bot.views.document import Page
from bot.views.messages import mutes as view


def visible_mutes(mutes: Sequence[Mute], requester: Requester) -> list[Mute]:
    """A team sees its own mutes, and those that the platform has put on what the team owns."""
    if requester.is_platform:
        return list(mutes)
    audience = requester.context.audience
    visible = []
    for mute in mutes:
        is_from_platform = not mute.channel and _concerns(audience, mute.scope)
        if mute.channel in requester.channels or is_from_platform:
            visible.append(mute)
    return visible


def may_end(mute: Mute, requester: Requester) -> bool:
    return requester.is_platform or mute.channel in requester.channels


def _concerns(audience: Audience, scope: Workload) -> bool:
    return audience.owns(scope) if scope.kind else audience.reach.sees(scope.namespace)


def _channels_to_mute(scope: Workload, requester: Requester) -> list[str]:
    """The platform's mutes have no channel. Anyone else's hold in those of their channels that the scope concerns."""
    if requester.is_platform:
        return [""]
    return [channel for channel, audience in requester.channels.items() if _concerns(audience, scope)]


def scopes_of(target: Target, stuck_workloads: StuckWorkloads, audience: Audience) -> list[Workload]:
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


def _to_end(named: Sequence[Mute], requester: Requester) -> list[Mute]:
    """A channel's own. If the default channel has none, it may end a team's, but never by saying `all`."""
    own = [mute for mute in named if mute.channel in (requester.channels or [""])]
    if own or not requester.is_platform:
        return own
    return [mute for mute in named if mute.namespace]


class Unmuted(NamedTuple):
    ended: list[Mute]
    remaining: list[Mute]


class Mutes:
    def __init__(self, database: Database) -> None:
        self._database = database

    def listed(self, requester: Requester) -> list[Mute]:
        with self._database.reading() as records:
            return visible_mutes(records.mutes(requester.context.now), requester)

    def mute(self, requester: Requester, scopes: Sequence[Workload], duration: timedelta, reason: str = "") -> Page:
        """Replaces any mute that the same channel has put on the same scope."""
        now = requester.context.now
        mutes = {}
        for scope in scopes:
            for channel in _channels_to_mute(scope, requester):
                mutes[scope, channel] = Mute(
                    namespace=scope.namespace,
                    kind=scope.kind,
                    name=scope.name,
                    channel=channel,
                    until=now + duration,
                    by=requester.user,
                    reason=reason,
                )
        with self._database.writing() as records:
            for old in records.mutes(now):
                if (old.scope, old.channel) in mutes:
                    records.remove(old)
            records.add(*mutes.values())
        return view.muted(list(mutes.values()), requester.context)

    def unmute(self, requester: Requester, stuck_workloads: StuckWorkloads, target: Target) -> Unmuted:
        scopes = []
        with suppress(NoSuchTarget):
            scopes = scopes_of(target, stuck_workloads, requester.context.audience)
        return self._end(requester, lambda mutes: _to_end(_named(mutes, target, scopes), requester))

    def unmute_one(self, requester: Requester, mute_id: int) -> Unmuted:
        return self._end(requester, lambda mutes: [each for each in mutes if each.id == mute_id])

    def _end(self, requester: Requester, choose: Callable[[Sequence[Mute]], list[Mute]]) -> Unmuted:
        with self._database.writing() as records:
            mutes = visible_mutes(records.mutes(requester.context.now), requester)
            ended = [mute for mute in choose(mutes) if may_end(mute, requester)]
            for mute in ended:
                records.remove(mute)
        return Unmuted(ended, remaining=[mute for mute in mutes if mute not in ended])

    def acknowledge(self, requester: Requester, incidents: Sequence[Incident]) -> int:
        """Returns how many were still open."""
        still_open = 0
        with self._database.writing() as records:
            for clicked in incidents:
                incident = records.incidents.get(clicked.id)  # read again, since a scan may have changed it
                if incident is None or incident.stage != Stage.OPEN:
                    continue
                still_open += 1
                is_platform_s = requester.is_platform and incident.facts.root_cause is not None
                if incident.acknowledger(of_root_cause=is_platform_s):
                    continue
                incident.acknowledged_by = incident.acknowledged_by or requester.user
                if is_platform_s:
                    incident.told = replace(incident.told, platform_acknowledged_by=requester.user)
                record_changes(records, incident, [Transition.ACKNOWLEDGED], now=requester.context.now)
                for thread in records.outbox.threads_of(incident):
                    thread.revise(urgent=True)
        return still_open
