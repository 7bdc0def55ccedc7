"""For a volume claim that does not exist: the one that was meant, or one to model it on."""

from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from bot.diagnosis.traces.claim_commands import as_yaml
from bot.model import kinds
from bot.model.meta import Meta
from bot.model.proposals import Command, Idea, JsonObject, Proposal, kubectl
from bot.model.slips import elsewhere, is_own_name, meant_object, namesakes
from bot.model.spec import ClaimSource, ClaimSpec, PodSpec
from bot.model.storage import Claim
from bot.model.text import Code, Phrase, Ref, listing, say
from bot.model.workloads import Workload, top_owner, workload_of
from bot.scheduling.changes import PatchTemplate
from bot.scheduling.pending_pods import PendingPods
from bot.simulation.claims import MakeClaims


def mend_missing(volumes: dict[str, str], pending: PendingPods) -> tuple[list[Proposal], list[Phrase]]:
    """`volumes` has the missing claim's name for each volume's. Returns what to do, and the evidence."""
    snapshot, namespace = pending.snapshot, pending.pod.namespace
    meant: dict[str, str] = {}
    models: dict[str, Claim] = {}
    evidence: list[Phrase] = []
    costs: list[Phrase] = []
    for name in dict.fromkeys(volumes.values()):
        near_name = meant_object(name, kinds.VOLUME_CLAIM, snapshot, namespace)
        near = snapshot.get(kinds.VOLUME_CLAIM, near_name, namespace)
        # One that the pod mounts already is not the one that it lacks.
        if near and near.name not in pending.pod.claim_names and not near.metadata.deletion_timestamp:
            evidence.append(say("The namespace has a claim named {near}.", near=Code(near.name)))
            users = set(_users(near, pending))
            others = [Ref("Workload", namespace, user.name) for user in sorted(users - {pending.workload})]
            if others:
                costs.append(say("{near} is in use by {others}.", near=Code(near.name), others=listing(others)))
            may_mount = not others or near.is_for_sharing
            if pending.workload in users or (may_mount and not is_own_name(name, near.name, pending.workload.name)):
                meant[name] = near.name
            else:
                models[name] = near
        else:
            evidence += elsewhere(name, kinds.VOLUME_CLAIM, snapshot)
            if len(found := namesakes(name, kinds.VOLUME_CLAIM, snapshot) or _sibling(name, pending)) == 1:
                models[name] = found[0]
    if meant:
        corrected = {volume: meant[name] for volume, name in volumes.items() if name in meant}
        return [_correct(corrected)._replace(costs=tuple(costs))], evidence
    return [_create(models, costs, pending)] if models and pending.exist else [], evidence


def _sibling(name: str, pending: PendingPods) -> list[Claim]:
    """One of the claims whose names differ only in their last part, if other workloads use them and all are alike."""
    stem = name.rpartition("-")[0]
    claims = pending.snapshot.list(kinds.VOLUME_CLAIM, pending.pod.namespace)
    family = [claim for claim in claims if stem and claim.name.rpartition("-")[0] == stem]
    if len({(claim.class_name, claim.size, claim.spec.access_modes) for claim in family}) != 1:
        return []
    users = [set(_users(claim, pending)) for claim in family]
    return family[:1] if all(its and pending.workload not in its for its in users) else []


def _users(claim: Claim, pending: PendingPods) -> Iterator[Workload]:
    """A workload that is scaled to zero, or between its runs, still has its data there."""
    snapshot = pending.snapshot
    for shape in snapshot.shapes([("claim", claim.namespace, claim.name)]):
        for pod in islice(snapshot.members[shape], 1):
            yield workload_of(snapshot, shape) or Workload.of_bare_pod(pod.namespace, pod.name)
    for kind in kinds.CONTROLLERS:
        for controller in snapshot.list(kind, claim.namespace):
            volumes = controller.template.spec.volumes if controller.template else ()
            is_mounted = any(volume.persistent_volume_claim == ClaimSource(claim.name) for volume in volumes)
            stems = [f"{each.metadata.name}-{controller.name}" for each in controller.spec.volume_claim_templates]
            if is_mounted or claim.name.rpartition("-")[0] in stems:
                owner = controller.metadata.owner
                yield top_owner(snapshot, claim.namespace, owner) if owner else Workload.of_controller(controller)


def _correct(claims: dict[str, str]) -> Proposal:
    """`claims` has the right claim's name for each volume's."""

    def correct(spec: PodSpec) -> PodSpec:
        volumes = list(spec.volumes)
        for at, volume in enumerate(volumes):
            if volume.name in claims:
                volumes[at] = replace(volume, persistent_volume_claim=ClaimSource(claims[volume.name]))
        return replace(spec, volumes=tuple(volumes))

    patch: JsonObject = {
        "volumes": [{"name": volume, "persistentVolumeClaim": {"claimName": name}} for volume, name in claims.items()]
    }
    text = say("correct the claim's name to {names}", names=listing(map(Code, dict.fromkeys(claims.values()))))
    return Proposal(text, idea=Idea.CORRECT, changes=(PatchTemplate(correct, patch),))


def _create(models: dict[str, Claim], costs: list[Phrase], pending: PendingPods) -> Proposal:
    """Nothing is copied that would lead to the other claim's data. It comes after a rollback."""
    namespace = pending.pod.namespace
    claims = []
    for name, model in models.items():
        spec = ClaimSpec(model.spec.access_modes, model.class_name, volume_mode=model.spec.volume_mode)
        claims.append(Claim.of(Meta(name, namespace), replace(spec, resources=model.spec.resources)))
    like = listing(Ref(kinds.VOLUME_CLAIM.name, model.namespace, model.name) for model in models.values())
    text = say("give it a claim of its own, {names}", names=listing(map(Code, models)))
    empty = say("The new claim starts empty. Its size and class are a guess, taken from {like}.", like=like)
    # The command shows what the other claim asks for, so it is for those who may see that one.
    seen_in = next((model.namespace for model in models.values() if model.namespace != namespace), namespace)
    create = Command(kubectl(namespace, "create", "-f", "-").argv, seen_in)
    change = MakeClaims(claims, as_yaml(claims))
    return Proposal(text, idea=Idea.REPAIR, changes=(change,), costs=(*costs, empty), commands=(create,))
