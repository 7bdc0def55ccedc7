"""Muting, unmuting and acknowledging."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

from msgspec.structs import replace

from bot.commands.targets import NoSuchTarget, Target, resolve
from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.incidents.incident import Incident, Stage, Transition
from bot.incidents.mutes import Mute
from bot.model.audience import Audience
from bot.model.errors import UsageError
from bot.model.findings import RootCause
from bot.model.workloads import Workload
from bot.services.alerting.incident_log import record_changes
from bot.services.requester import Requester
from bot.store.database import Database
from bot.store.records import Records
from bot.views.document import Page
from bot.views.messages import mutes as view


def visible_mutes(records: Records, requester: Requester) -> list[Mute]:
    """A team sees its own mutes, and the platform's on what the team owns or on what holds that up."""
    mutes = list(records.mutes(requester.context.now))
    if requester.is_platform:
        return mutes
    audience = requester.context.audience
    own_root_keys = {""}  # which a mute has that is of no root cause
    if any(mute.root_cause for mute in mutes):
        outlines = records.incidents.outlines(list(filter(audience.owns, records.incidents.active_ids())))
        own_root_keys.update(outline.root_cause.key for outline in outlines if outline.root_cause)
    visible = []
    for mute in mutes:
        is_from_platform = not mute.channel and _concerns(audience, mute.scope) and mute.root_key in own_root_keys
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


def _named(
    mutes: Sequence[Mute], target: Target, scopes: Sequence[Workload], short_names: Mapping[str, str]
) -> list[Mute]:
    """Those on just what the target names, and none on what lies within it. A namespace comes before its namesakes.

    `scopes` is what the target names in the cluster. Names count too, since what was muted may be gone from there.
    A root cause goes by the name of its pool or component, and comes last.
    """
    on_scopes = [mute for mute in mutes if not mute.root_cause]
    named = [mute for mute in on_scopes if not mute.kind and mute.namespace == target.as_namespace]
    if not named and all(scope.kind for scope in scopes):
        named = [mute for mute in on_scopes if mute.kind and (mute.scope in scopes or target.names(*mute.scope))]
    if named or not target.text:
        return named
    subjects = {mute: mute.root_cause.subject for mute in mutes if mute.root_cause}
    typed = target.text.lower()
    return [mute for mute, name in subjects.items() if typed in (name.lower(), short_names.get(name, "").lower())]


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
            return visible_mutes(records, requester)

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
        return self._put(list(mutes.values()), requester)

    def mute_root_cause(
        self, requester: Requester, root_cause: RootCause | None, duration: timedelta, reason: str = ""
    ) -> Page:
        """In every channel, and with whatever it holds up later."""
        if not requester.is_platform:
            raise UsageError("A root cause can be muted only from the default channel.")
        if root_cause is None:
            raise UsageError("No root cause holds that workload up any more, so nothing was muted.")
        named = RootCause(root_cause.kind, root_cause.headline, root_cause.subject)  # all that a team may read of it
        until = requester.context.now + duration
        mute = Mute(
            namespace="", kind="", name="", channel="", until=until, by=requester.user, reason=reason, root_cause=named
        )
        return self._put([mute], requester)

    def _put(self, mutes: Sequence[Mute], requester: Requester) -> Page:
        replaced = {mute.subject for mute in mutes}
        with self._database.writing() as records:
            for old in records.mutes(requester.context.now):
                if old.subject in replaced:
                    records.remove(old)
            records.add(*mutes)
        return view.muted(mutes, requester.context)

    def unmute(self, requester: Requester, stuck_workloads: StuckWorkloads, target: Target) -> Unmuted:
        scopes = []
        with suppress(NoSuchTarget):
            scopes = scopes_of(target, stuck_workloads, requester.context.audience)
        short_names = requester.context.short_names
        return self._end(requester, lambda mutes: _to_end(_named(mutes, target, scopes, short_names), requester))

    def unmute_one(self, requester: Requester, mute_id: int) -> Unmuted:
        return self._end(requester, lambda mutes: [each for each in mutes if each.id == mute_id])

    def _end(self, requester: Requester, choose: Callable[[Sequence[Mute]], list[Mute]]) -> Unmuted:
        with self._database.writing() as records:
            mutes = visible_mutes(records, requester)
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
                is_with_platform = incident.facts.root_cause is not None or incident.told.platform_was_asked
                is_platform_s = requester.is_platform and is_with_platform
                if incident.acknowledger(of_platform=is_platform_s):
                    continue
                incident.acknowledged_by = incident.acknowledged_by or requester.user
                if is_platform_s:
                    incident.told = replace(incident.told, platform_acknowledged_by=requester.user)
                record_changes(records, incident, [Transition.ACKNOWLEDGED], now=requester.context.now)
                for message in (*records.outbox.threads_of(incident), *records.outbox.asks_about(incident)):
                    message.revise(urgent=True)
        return still_open
