"""What the cluster shows of the last changes to a workload, whether or not they are why it is stuck."""

from datetime import datetime
from typing import NamedTuple

from bot.diagnosis.states.jumps import last_rescale
from bot.diagnosis.workload_pods import WorkloadPods
from bot.fixes import template_diff
from bot.model.revisions import Revision
from bot.model.text import Fact
from bot.model.workloads import Workload


class LastRollout(NamedTuple):
    revision: int
    before: int | None  # the revision with which it is compared
    at: datetime | None
    changes: list[Fact]


class LastScaling(NamedTuple):
    before: int
    after: int
    at: datetime


def last_rollout(workload: Workload, workload_pods: WorkloadPods) -> LastRollout | None:
    """Against the revision that still serves, if an older one does, and otherwise the one before."""
    revisions = workload_pods.history.of(workload)
    if not revisions:
        return None
    newest, *earlier = revisions
    if not earlier:
        return LastRollout(newest.number, None, newest.created if newest.number == 1 else None, [])
    before = next((revision for revision in earlier if revision.ready), earlier[0])
    changes = template_diff.all_changes(before.spec, newest.spec)
    return LastRollout(newest.number, before.number, _began(newest, earlier), changes)


def _began(newest: Revision, earlier: list[Revision]) -> datetime | None:
    """A rollback takes up an old revision's object again, whose age is then not that of the rollout."""
    is_reused = any(each.created and newest.created and each.created > newest.created for each in earlier)
    return None if is_reused else newest.created


def last_scaling(workload: Workload, workload_pods: WorkloadPods) -> LastScaling | None:
    controller = workload_pods.snapshot.controller(*workload)
    rescale = last_rescale(controller, workload_pods.snapshot) if controller else None
    if controller is None or rescale is None or rescale.before in (0, controller.desired):
        return None
    return LastScaling(rescale.before, controller.desired, rescale.at)
