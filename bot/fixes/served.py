"""Which of a workload's earlier revisions served, as far as the cluster still shows."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from bot.model.controllers import Controller, revision_of
from bot.model.meta import condition
from bot.model.revisions import Revision
from bot.model.strategies import ON_DELETE, RECREATE
from bot.simulation.running import RunningWorkload

_LEFT_ALONE = timedelta(hours=1)  # nobody leaves a revision in place for longer while nothing of the workload serves
_SAME_MOMENT = timedelta(seconds=2)


class Earlier(NamedTuple):
    revision: Revision
    has_served: bool  # false where nothing shows whether it did
    ready: int = 0  # pods


def earlier_revisions(controller: Controller, running: RunningWorkload) -> list[Earlier]:
    """Newest first, without those that are known never to have served. None at all once the rollout has finished."""
    earlier = running.revisions[1:]
    existing = running.desired.existing
    ready = Counter(revision_of(pod.labels) for pod in existing if pod.ready and not pod.deleted)
    for revision in running.revisions:
        ready[revision.hash] = max(ready[revision.hash], revision.ready)

    # While an old pod serves, no rollout since has finished.
    if serving := [revision for revision in earlier if ready[revision.hash]]:
        return [Earlier(revision, has_served=True, ready=ready[revision.hash]) for revision in serving]
    status = controller.status
    if status.current_revision != status.update_revision and controller.strategy.type != ON_DELETE:
        return [Earlier(revision, has_served=True) for revision in earlier if revision.hash == status.current_revision]
    if not _is_unfinished(controller, running):
        return []
    stuck = {revision_of(pod.labels) for pod in existing if pod.pending}
    return [each for each in _by_their_times(controller, running.revisions) if each.revision.hash not in stuck]


def _is_unfinished(controller: Controller, running: RunningWorkload) -> bool:
    """Only a Deployment says so itself. Of other kinds, the stuck pods must have come with the revision."""
    existing = [pod for pod in running.desired.existing if not pod.deleted]
    if existing and all(pod.is_unready for pod in existing):  # without a probe, one that crashes is ready at first
        return True
    if controller.behavior.uses_replica_sets:
        progress = condition(controller.status.conditions, "Progressing")
        return progress is not None and progress.reason != "NewReplicaSetAvailable"
    if controller.status.current_revision and controller.status.current_revision == controller.status.update_revision:
        return False
    made = running.revisions[0].created
    times = [pod.created for pod in running.desired.existing if pod.created and pod.pending]
    return bool(made and times and min(times) - made < _LEFT_ALONE)


def _by_their_times(controller: Controller, revisions: list[Revision]) -> Iterator[Earlier]:
    """For a workload whose strategy has stopped all the old pods."""
    down_since, too_late = _down_since(controller), made_during_outage(controller, revisions)
    for successor, revision in pairwise(revisions):
        if revision in too_late:
            continue
        made = revision.created
        was_left_alone = bool(made and successor.created and successor.created - made > _LEFT_ALONE)
        # Under Recreate, the outage begins as the last revision that served is stopped.
        preceded_outage = bool(made and down_since and made < down_since - _SAME_MOMENT)
        yield Earlier(revision, was_left_alone or (preceded_outage and controller.strategy.type == RECREATE))


def made_during_outage(controller: Controller, revisions: list[Revision]) -> list[Revision]:
    """The earlier revisions that never became available. Times are to the second, so a close call is left out."""
    down_since = _down_since(controller)
    found = []
    for successor, revision in pairwise(revisions):
        if down_since is None or revision.created is None or revision.created < down_since:
            continue
        if max(revision.created, successor.created or down_since) >= down_since + _SAME_MOMENT:
            found.append(revision)
    return found


def _down_since(controller: Controller) -> datetime | None:
    available = condition(controller.status.conditions, "Available")
    return available.last_transition_time if available and available.status == "False" else None
