"""What can be said where nodes are out of view, or some namespaces' pods, so that nodes look emptier than they are."""

from dataclasses import replace

from bot.model import kinds
from bot.model.causes import Cause
from bot.model.kinds import AnyKind, Availability
from bot.model.snapshot import Snapshot
from bot.reports.fit.verdicts import Fit


def sees_all_pods(snapshot: Snapshot) -> bool:
    """A dump that does not tell how it was made is believed, unless its own controllers count pods that it lacks."""
    if snapshot.only_namespaces or snapshot.gaps.only_namespaces is not None:
        return False
    if not snapshot.lone_namespace:
        return True
    return not any(each.ready and each.namespace != snapshot.lone_namespace for each in snapshot.controllers())


def can_judge_room(snapshot: Snapshot) -> bool:
    return snapshot.knows(kinds.NODE) and sees_all_pods(snapshot)


def withheld(snapshot: Snapshot, *wanted: AnyKind) -> list[AnyKind]:
    """Those that the API server would not list. Unlike a kind that a dump leaves out, nobody chose to do without."""
    return [kind for kind in wanted if snapshot.availability(kind) in (Availability.FORBIDDEN, Availability.FAILING)]


def without_room(fit: Fit, snapshot: Snapshot, *, may_grow: bool) -> Fit:
    """More pods only take room away, so what sticks still does, unless it waits for one of them to run beside.

    With a team's own rights no autoscaler is in view either, so where new nodes count, any node may yet come.
    """
    may_get_node = may_grow and snapshot.only_namespaces and fit.finding and fit.finding.replay
    if fit.finding and not may_get_node and not _may_have_unseen_partner(fit, snapshot):
        stall = fit.stall and fit.stall._replace(end_fits=None)
        return replace(fit, finding=fit.finding.unproven(), stall=stall, new_nodes=())
    return Fit(fit.workload, fit.wanted, placed=None, warnings=fit.warnings, notes=fit.notes, unchecked=fit.unchecked)


def _may_have_unseen_partner(fit: Fit, snapshot: Snapshot) -> bool:
    if fit.finding is None or fit.pod is None or Cause.POD_AFFINITY not in fit.finding.causes:
        return False
    in_view = {*snapshot.pods, *(snapshot.gaps.only_namespaces or ())}
    for term in fit.pod.spec.required_affinity:
        if term.namespace_selector or not in_view.issuperset(term.namespaces or [fit.pod.namespace]):
            return True
    return False
