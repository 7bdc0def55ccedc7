"""For a stuck rollout: what it changed against the pods that still serve, and whether those are in its way."""

from collections.abc import Iterator

from bot.fixes import template_diff
from bot.fixes.pod_template import pod_from_newer_template
from bot.model.causes import Cause
from bot.model.findings import ROLLOUT_CHANGE
from bot.model.pods import refs
from bot.model.text import Fact, Phrase, listing, say
from bot.scheduling.overlay import Overlay
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.replay import Replay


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
    """Against the pods that still serve. Where their revisions are not in view, only the images can be compared."""
    if not pending.old_pods:
        return
    old, new = pending.old_pods[-1], pending.pod
    before, after = (pending.history.revision_of(pending.workload, pod) for pod in (old, new))
    if before and after:
        yield from _sentence(template_diff.harder_to_start(before.spec, after.spec, cause, container))
    elif cause != Cause.VOLUME_MOUNT:
        yield from _sentence(list(template_diff.changed_images(old.spec, new.spec, container)))


def _sentence(changes: list[Fact]) -> Iterator[Phrase]:
    if changes:
        yield say(ROLLOUT_CHANGE, changes=listing(changes, 4))
