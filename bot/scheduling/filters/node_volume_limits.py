"""NodeVolumeLimits: a CSI driver can attach only so many volumes to one node."""

from collections.abc import Iterator
from dataclasses import dataclass

from bot.model.causes import Cause
from bot.model.pods import Pod
from bot.model.text import Code, Count, Fact, Phrase, say
from bot.scheduling.blocker import Blocker, Distance, Remedy, Scene, Unchecked, movable, move
from bot.scheduling.changes import Trial
from bot.scheduling.pending_pods import Case
from bot.scheduling.state import View, csi_volumes, union, volume_handles


def check(pod: Pod, view: View) -> Iterator[Blocker | Unchecked]:
    wanted: dict[str, set[str]] = {}
    for driver, handle in csi_volumes(view.snapshot, pod):
        wanted.setdefault(driver, set()).add(handle)
    if wanted and not view.snapshot.knows("CSINode"):
        yield Unchecked(
            say("volume attach limits, since CSINodes are not in view"), (Cause.VOLUME_LIMIT,), bars_proof=False
        )
    for driver, handles in wanted.items():
        full = union(
            1 << at
            for at, limit in view.attach_limits(driver).items()
            if _over(view.attached(at, driver), handles, limit)
        )
        if full:
            yield AtLimit(full, Cause.VOLUME_LIMIT, Distance.ATTACH_LIMIT, driver)


def _over(attached: frozenset[str], handles: set[str], limit: int) -> bool:
    new = len(handles - attached)
    return new > 0 and len(attached) + new > limit


@dataclass(eq=False)
class AtLimit(Blocker):
    driver: str

    def label(self) -> Fact:
        return "can attach no more volumes"

    def summary(self, scene: Scene) -> Phrase:
        view = scene.case.index
        return say(
            "No node that it can use can attach its volumes: {node} has {used} of the {limit} that {driver} allows.",
            node=scene.node,
            used=len(view.attached(scene.at, self.driver)),
            limit=Count(view.attach_limits(self.driver)[scene.at], "volume"),
            driver=Code(self.driver),
        )

    def remedies(self, case: Case, trial: Trial, at: int) -> Iterator[Remedy]:
        users = [
            pod
            for pod in trial.view.pods_on(at)
            if movable(pod, case) and volume_handles(case.snapshot, [pod], self.driver)
        ]
        return move(users[:1], case)
