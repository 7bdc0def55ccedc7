"""The claims of pods that do not exist yet, as they will stand once the volume controller has seen them."""

import dataclasses
from collections import ChainMap
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from bot.model import kinds
from bot.model.json_fields import ChangeData
from bot.model.meta import Meta
from bot.model.pods import Pod
from bot.model.snapshot import Key, Snapshot
from bot.model.storage import Claim, PersistentVolume, Phase
from bot.scheduling.changes import ClusterChange
from bot.scheduling.overlay import Overlay
from bot.scheduling.state import SchedulerState
from bot.simulation.desired import DesiredWorkload


def claims_made_for(desired: DesiredWorkload) -> Iterator[Claim]:
    templates = desired.controller.spec.volume_claim_templates if desired.controller else ()
    for pod in desired.pods:
        for volume in pod.spec.volumes:
            if volume.ephemeral:
                meta = Meta(f"{pod.name}-{volume.name}", pod.namespace)
                yield Claim.of(meta, volume.ephemeral.volume_claim_template.spec)
        for template in templates:
            yield Claim.of(Meta(f"{template.metadata.name}-{pod.name}", pod.namespace), template.spec)


def claims_without_volumes(desired: DesiredWorkload, snapshot: Snapshot) -> Iterator[Claim]:
    """Those that have to share out volumes that were made by hand."""
    for made in claims_made_for(desired):
        claim = snapshot.get(kinds.VOLUME_CLAIM, made.name, made.namespace) or made
        if claim.class_name is None:
            claim = replace(claim, spec=replace(claim.spec, storage_class_name=_default_class(snapshot)))
        storage_class = snapshot.get(kinds.STORAGE_CLASS, claim.class_name)
        if storage_class and storage_class.waits_for_pod and not storage_class.provisions and not claim.bound:
            yield claim


def claims_waiting_for_free_volumes(desired: DesiredWorkload, snapshot: Snapshot) -> int:
    """The replay finds a volume for each claim alone, and would give two claims the same one."""
    return len(list(claims_without_volumes(desired, snapshot)))


@dataclasses.dataclass(frozen=True, eq=False)
class MakeClaims(ClusterChange):
    """Claims that people make, each in the place of any that has its name."""

    claims: Sequence[Claim]
    yaml: str = ""  # for the command that reads `-f -`
    patches: Sequence[ChangeData] = ()  # what that comes to, for the claims that exist

    def edit_cluster(self, state: Overlay) -> None:
        # With a UID of their own, they do not inherit the events of those that they replace.
        made = [replace(claim, metadata=replace(claim.metadata, uid="made")) for claim in self.claims]
        state.snapshot, _ = with_claims(state, made, replacing=True)

    def as_json(self, pod: Pod | None) -> list[ChangeData]:
        return list(self.patches)


def with_claims(
    state: SchedulerState, claims: Iterable[Claim], *, replacing: bool = False
) -> tuple[Snapshot, list[Claim]]:
    """The cluster with those of the claims that it lacks, or with all if `replacing`, and which those are."""
    snapshot = state.snapshot
    added: dict[Key, Claim] = {}
    classes: dict[Key, Any] = {}
    taken: set[str] = set()
    for claim in claims:
        if not replacing and snapshot.get(kinds.VOLUME_CLAIM, claim.name, claim.namespace):
            continue
        class_name = _default_class(snapshot) if claim.class_name is None else claim.class_name
        spec = replace(claim.spec, storage_class_name=class_name)
        new = replace(claim, spec=spec)
        if volume := _volume_bound_at_once(new, state, taken):
            taken.add(volume.name)
            new = replace(new, spec=replace(spec, volume_name=volume.name), status=Phase("Bound"))
        elif storage_class := snapshot.get(kinds.STORAGE_CLASS, class_name):
            # Where its volume will be made is not known, so it is judged as one that waits for the pod.
            classes["", storage_class.name] = replace(storage_class, volume_binding_mode="WaitForFirstConsumer")
        added[claim.namespace, claim.name] = new
    if not added:
        return snapshot, []
    objects: dict[Any, Any] = dict(snapshot.objects)
    objects[kinds.VOLUME_CLAIM] = ChainMap(added, objects.get(kinds.VOLUME_CLAIM, {}))
    objects[kinds.STORAGE_CLASS] = {**objects.get(kinds.STORAGE_CLASS, {}), **classes}
    return dataclasses.replace(snapshot, objects=objects), list(added.values())


def _default_class(snapshot: Snapshot) -> str | None:
    for storage_class in snapshot.list(kinds.STORAGE_CLASS):
        if storage_class.is_default:
            return storage_class.name
    return None


def _volume_bound_at_once(claim: Claim, state: SchedulerState, taken: set[str]) -> PersistentVolume | None:
    snapshot = state.snapshot
    if claim.spec.volume_name:
        return snapshot.get(kinds.VOLUME, claim.spec.volume_name)
    storage_class = snapshot.get(kinds.STORAGE_CLASS, claim.spec.storage_class_name)
    if storage_class and storage_class.waits_for_pod:
        return None
    return next((volume for volume in state.free_volumes.suiting(claim) if volume.name not in taken), None)
