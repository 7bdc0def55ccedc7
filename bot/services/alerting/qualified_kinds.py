"""Carries incidents and mutes over from the first release, which stored every workload under its plain kind.

It knew OpenKruise's StatefulSet as `StatefulSet`, which now means only the built-in one. A migration cannot mend such
rows, because only the cluster can tell which of the two a row was about. Without this,
an upgrade would resolve their alerts, post them again, and end their mutes.
"""

from collections.abc import Collection
from datetime import datetime

from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.model.workloads import Workload
from bot.store.records import Records


def qualify_stored_kinds(records: Records, stuck_workloads: StuckWorkloads, now: datetime) -> None:
    """Only for when scans resume. While they run, a namesake that replaces a built-in workload is a new one."""
    recorded_uids = {incident.workload: incident.facts.uids for incident in records.incidents.active()}
    muted = {mute.scope for mute in records.mutes(now) if mute.kind}
    for stored in sorted({*recorded_uids, *muted}):
        meant = _workload_meant(stored, recorded_uids.get(stored, ()), stuck_workloads)
        if meant != stored and meant not in recorded_uids:  # a workload has one active incident at most
            records.change_kind(stored, meant.kind)


def _workload_meant(stored: Workload, uids: Collection[str], stuck_workloads: StuckWorkloads) -> Workload:
    """The owner of the recorded pods. If they are all gone, a namesake is meant only if there is no built-in one."""
    workload_pods = stuck_workloads.workload_pods
    namesakes = []
    for workload in workload_pods.workloads_in(stored.namespace):
        if workload != stored and workload.name == stored.name and workload.plain_kind == stored.kind:
            namesakes.append(workload)
    if not namesakes:
        return stored

    for candidate in (stored, *namesakes):
        if any(pod.uid in uids for pod in workload_pods.pods_of(candidate)):
            return candidate
    if workload_pods.pods_of(stored) or stuck_workloads.snapshot.controller(*stored):
        return stored
    return min(namesakes)
