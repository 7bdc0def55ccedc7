"""For a stuck rollout: what it changed against the pods that still serve, and whether those are in its way."""

from collections.abc import Iterator
from datetime import timedelta

from bot.fixes import template_diff
from bot.fixes.pod_template import pod_from_newer_template
from bot.model.causes import Cause
from bot.model.controllers import revision_of
from bot.model.findings import ROLLOUT_CHANGE
from bot.model.pods import refs
from bot.model.revisions import Revision
from bot.model.text import Fact, Phrase, listing, say
from bot.scheduling.overlay import Overlay
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.replay import Replay

_CAME_WITH = timedelta(minutes=15)  # the old pods may have had to stop first


def of_unscheduled(pending: PendingPods) -> Iterator[Phrase]:
    old_pods = pending.old_pods
    if not old_pods:
        return
    yield from _sentence(template_diff.harder_to_place(old_pods[-1], pending.pod))
    if Replay(pending.pod, Overlay(pending.index).without(old_pods)).fits:
        yield say("The old pods are themselves in the way: it would fit without {pods}.", pods=refs(old_pods))


def of_refused(serving: PendingPods) -> Iterator[Phrase]:
    """Where no new pod could be made, the template stands in for one, and is compared with the pods that serve."""
    if new := pod_from_newer_template(serving):
        yield from _sentence(template_diff.harder_to_admit(serving.pod, new))


def of_not_started(pending: PendingPods, cause: Cause, container: str = "") -> Iterator[Phrase]:
    """Against the pods that still serve, or else the revision before. Without revisions, only images are compared."""
    old = pending.old_pods[-1] if pending.old_pods else None
    after = pending.history.revision_of(pending.workload, pending.pod)
    before = pending.history.revision_of(pending.workload, old) if old else _just_replaced(pending, after)
    if before and after:
        yield from _sentence(template_diff.harder_to_start(before.spec, after.spec, cause, container))
    elif old and cause != Cause.VOLUME_MOUNT:
        yield from _sentence(list(template_diff.changed_images(old.spec, pending.pod.spec, container)))


def _just_replaced(pending: PendingPods, revision: Revision | None) -> Revision | None:
    """The revision before, if the pod came with the newest, and no other pod of that one has run."""
    revisions, made = pending.history.of(pending.workload), pending.pod.created
    if revision is None or revision is not revisions[0] or len(revisions) < 2 or not made or not revision.created:
        return None
    own = {pod.name for pod in pending.pods}
    others = (pod for pod in pending.workload_pods if pod.name not in own)
    has_run = any(pod.has_run and revision_of(pod.labels) == revision.hash for pod in others)
    return revisions[1] if made - revision.created < _CAME_WITH and not has_run else None


def _sentence(changes: list[Fact]) -> Iterator[Phrase]:
    if changes:
        yield say(ROLLOUT_CHANGE, changes=listing(changes, 4))
