"""Turns what is wrong with a pod's volume claims into one fix for all replicas, wherever those claims are written."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from bot.diagnosis.traces import claim_commands, claims, drivers
from bot.diagnosis.traces.claim_edits import EditClaim
from bot.diagnosis.traces.missing_claims import mend_missing
from bot.diagnosis.traces.trace import Trace
from bot.fixes.patches import target
from bot.model import kinds
from bot.model.causes import Cause
from bot.model.json_fields import ChangeData
from bot.model.managers import manager_of
from bot.model.proposals import Command, Idea, JsonObject, Proposal, kubectl
from bot.model.spec import EphemeralSource, PodSpec
from bot.model.storage import Claim
from bot.model.text import Code, Count, Phrase, listing, say, without_repeats
from bot.scheduling.changes import PatchTemplate, as_data
from bot.scheduling.node_sets import union
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.replay import Replay
from bot.simulation.claims import MakeClaims, claims_made_for
from bot.simulation.running import RunningWorkload

MOST_REPLICAS = 50  # each stuck pod that has a claim of its own is diagnosed by itself, with a trial of them all


class _Faulty(NamedTuple):
    volume: str
    claim: Claim
    edit: EditClaim
    costs: tuple[Phrase, ...]


def with_claims_mended(trace: Trace, pending: PendingPods) -> Trace | None:
    """The trace, led by a fix that can be tried. None if there is nothing to add to it."""
    pod, snapshot = pending.pod, pending.snapshot
    missing = {}
    for volume in pod.spec.volumes:
        name = volume.persistent_volume_claim.claim_name if volume.persistent_volume_claim else ""
        if snapshot.lacks(kinds.VOLUME_CLAIM, name, pod.namespace) and volume.name not in _templates(pending):
            missing[volume.name] = name
    mends, evidence = mend_missing(missing, pending)
    others = list(trace.proposals)
    if not missing and any(map(_edit_in, others)) and pending.exist and (mend := _mend_unbound(pending)):
        mends = [mend._replace(needs_quote=others[0].needs_quote)]
        others = [proposal for proposal in others if not _edit_in(proposal)]
    if not mends and not evidence:
        return None
    if mends and _is_kept_out_besides(pending):
        mends = [mends[0]._replace(awaits_node=True, doubt=say("Something else keeps it off every node too."))]
    return trace._replace(proposals=(*mends, *others), evidence=(*evidence, *trace.evidence), is_whole=False)


def _is_kept_out_besides(pending: PendingPods) -> bool:
    """Then a trial stalls, and yet the claim has to be mended."""
    blockers = [each for each in Replay(pending.pod, pending.index).blockers if each.cause != Cause.PVC]
    closed = union(blocker.nodes for blocker in blockers if not blocker.new_node_helps)
    return bool(closed) and closed == pending.index.all_nodes


def _edit_in(proposal: Proposal) -> EditClaim | None:
    return next((change for change in proposal.changes if isinstance(change, EditClaim)), None)


def _templates(pending: PendingPods) -> list[str]:
    templates = pending.controller.spec.volume_claim_templates if pending.controller else ()
    return [template.metadata.name for template in templates]


def _faulty(pending: PendingPods) -> Iterator[_Faulty]:
    pod = pending.pod
    volumes = [volume for volume in pod.spec.volumes if volume.persistent_volume_claim or volume.ephemeral]
    for volume, name in zip(volumes, pod.claim_names, strict=True):
        claim = pending.snapshot.get(kinds.VOLUME_CLAIM, name, pod.namespace)
        trace = claims.unbound(claim, pending.index) if claim else None
        if claim and trace and trace.proposals and (edit := _edit_in(trace.proposals[0])):
            yield _Faulty(volume.name, claim, edit, trace.proposals[0].costs)


def _mend_unbound(pending: PendingPods) -> Proposal | None:
    controller, faulty = pending.controller, list(_faulty(pending))
    if controller is None and pending.workload.behavior.keeps_pod_names:  # its claim templates are not in view
        return None
    is_large = max(len(pending.replicas), controller.desired if controller else 0) > MOST_REPLICAS
    if not faulty or (is_large and pending.pod is not pending.replicas[0] and _has_claim_for_each(pending)):
        return None
    ephemeral = {volume.name for volume in pending.pod.spec.volumes if volume.ephemeral}
    if lasting := [each for each in faulty if each.volume not in ephemeral]:
        faulty, mend = lasting, _remake(lasting, pending)
    else:
        mend = _edit_ephemeral(faulty, pending)
    if mend is None:
        return None
    costs = without_repeats(cost for each in faulty for cost in each.costs)
    idea = Idea.REPAIR if costs else Idea.CORRECT  # a guess, or less than was asked for, comes after a rollback
    return mend._replace(idea=idea, costs=(*costs, *mend.costs))


def _has_claim_for_each(pending: PendingPods) -> bool:
    return pending.pod.has_own_claims or bool(_templates(pending))


def _settings(faulty: Sequence[_Faulty]) -> Phrase:
    settings = without_repeats(say("{fields}", fields=each.edit.words) for each in faulty)
    return say("{settings}", settings=listing(settings))


def _edit_ephemeral(faulty: Sequence[_Faulty], pending: PendingPods) -> Proposal:
    edits = {each.volume: each.edit for each in faulty}

    def correct(spec: PodSpec) -> PodSpec:
        volumes = list(spec.volumes)
        for at, volume in enumerate(volumes):
            if volume.ephemeral and volume.name in edits:
                fields = as_data(volume.ephemeral.volume_claim_template.spec) | edits[volume.name].fields
                source = msgspec.convert({"volumeClaimTemplate": {"spec": fields}}, EphemeralSource)
                volumes[at] = replace(volume, ephemeral=source)
        return replace(spec, volumes=tuple(volumes))

    patch: JsonObject = {"volumes": []}
    for name, edit in edits.items():
        patch["volumes"].append({"name": name, "ephemeral": {"volumeClaimTemplate": {"spec": edit.fields}}})
    desired = RunningWorkload(pending).desired.edited(correct)
    names = {f"{pod.name}-{volume}" for pod in desired.pods for volume in edits}
    made = [claim for claim in claims_made_for(desired) if claim.name in names]
    text = say("set {settings} in its ephemeral volume", settings=_settings(faulty))
    return Proposal(text, changes=(PatchTemplate(correct, patch), MakeClaims(made)), doubt=_shortage(made, pending))


class _Remaking(NamedTuple):
    made: list[Claim]  # as they should be
    replaced: dict[str, _Faulty]  # those of them that exist, by name
    positions: list[int]  # of the replicas that have one of those from a claim template
    templates: dict[int, EditClaim]  # by position, the claim templates that are at fault
    left_out: list[str]  # later replicas' claims, which might be copies too: a template's source is not read


def _remaking(faulty: Sequence[_Faulty], pending: PendingPods) -> _Remaking:
    """Every wanted replica gets a right claim, but one that is bound, or that asks for something else, stays."""
    controller, templates = pending.controller, _templates(pending)
    plan = _Remaking([], {}, [], {}, [])
    for each in faulty:
        right = each.edit.applied(each.claim)
        if controller is None or each.volume not in templates:
            plan.made.append(right)
            plan.replaced[right.name] = each
            continue
        at = templates.index(each.volume)
        written, wrong = as_data(controller.spec.volume_claim_templates[at].spec), as_data(each.claim.spec)
        if all(written.get(name) in (wrong.get(name), None) for name in each.edit.fields):
            plan.templates[at] = each.edit
        for position, pod_name in enumerate(controller.pod_names(controller.desired)):
            name = f"{each.volume}-{pod_name}"
            existing = pending.snapshot.get(kinds.VOLUME_CLAIM, name, right.namespace)
            if existing and (existing.bound or existing.spec != each.claim.spec):
                continue
            if right.source and not existing:  # a copy of one replica's data may not be for the others
                plan.left_out.append(name)
                continue
            as_written = Claim.of(right.metadata, controller.spec.volume_claim_templates[at].spec)
            model = right if at in plan.templates or right.source else as_written
            plan.made.append(replace(model, metadata=replace(right.metadata, name=name)))
            if existing:
                plan.replaced[name] = each._replace(claim=existing)
                plan.positions.append(position)
    return plan


def _remake(faulty: Sequence[_Faulty], pending: PendingPods) -> Proposal | None:
    plan, controller, namespace = _remaking(faulty, pending), pending.controller, pending.pod.namespace
    old = [each.claim for each in plan.replaced.values()]
    if not old or len(plan.made) > MOST_REPLICAS * len(faulty) or _is_held(old, pending):
        return None
    which = Code(plan.made[0].name) if len(plan.made) == 1 else Count(len(plan.made), "claim")
    mend = Proposal(say("create {which} anew, with {settings}", which=which, settings=_settings(faulty)))

    check, delete = claim_commands.delete_unbound(old)
    create = kubectl(namespace, "create", "-f", "-")
    in_place = [
        command for each in plan.replaced.values() if (command := claim_commands.set_class(each.claim, each.edit))
    ]
    written, commands = plan.made, [check, delete, create]
    if len(in_place) == len(old):
        # Once one replica runs the next is made, so its claim has to be there first.
        written = [claim for claim in plan.made if claim.name not in plan.replaced]
        commands = [create, *in_place] if written else in_place
        mend = Proposal(say("give {which} {settings}", which=which, settings=_settings(faulty)))
    elif plan.positions:
        scaled = claim_commands.while_scaled_down(pending, min(plan.positions), [delete, create])
        is_copy = any(claim.source for claim in old)  # made from the template, it might come back empty
        if is_copy and not scaled:
            return None
        if scaled and (plan.templates or is_copy):
            commands = [check, *scaled]
            mend = mend._replace(notes=(say("It is scaled down meanwhile, which stops no running pod."),))
        else:
            written, commands = [], [check, delete, _delete_pods_of(old, pending)]
            mend = mend._replace(is_manual=bool(plan.templates))
    mend = mend._replace(commands=tuple(commands), doubt=_shortage(plan.made, pending) or _later_copies(plan))

    if controller and plan.templates:
        manager = manager_of(controller)
        if manager and not manager.tool:  # an operator would undo the scaling, and is the one to make the claims
            mend, written = mend._replace(target=controller), []
        else:
            mend = _with_template_mend(mend, plan, pending)
    elif not plan.positions and (managed := next(filter(manager_of, old), None)):
        cost = say("A claim cannot be edited, so delete the unbound one just before the change is applied.")
        mend, written = mend._replace(target=managed).with_cost(cost), []
    if written and not in_place:
        mend = mend._replace(notes=(*mend.notes, say("No claim that it deletes has data. Annotations are not copied.")))
    yaml = claim_commands.as_yaml(written) if written else ""
    return mend._replace(changes=(MakeClaims(plan.made, yaml, _as_patches(plan, namespace)),))


def _later_copies(plan: _Remaking) -> Phrase | None:
    if not plan.left_out or not plan.templates:
        return None
    return say(
        "If the template names that source too, {names} will stick next.", names=listing(map(Code, plan.left_out))
    )


def _as_patches(plan: _Remaking, namespace: str) -> list[ChangeData]:
    kind = kinds.VOLUME_CLAIM.name
    patches: list[ChangeData] = []
    for name, each in plan.replaced.items():
        patch = claim_commands.operations(each.edit)
        patches.append({"action": "patch", "kind": kind, "namespace": namespace, "name": name, "patch": patch})
    return patches


def _with_template_mend(mend: Proposal, plan: _Remaking, pending: PendingPods) -> Proposal:
    assert pending.controller is not None
    how = claim_commands.how_to_mend_templates(pending.controller, plan.templates, target(pending.workload))
    field = Code("volumeClaimTemplates")
    if mend.is_manual:
        return mend.with_cost(
            say("First mend {field}, or the claims come back as they were. {how}", field=field, how=how)
        )
    cost = say("Then mend {field} too, or replicas that are added later will stick.", field=field)
    return mend._replace(costs=(cost,), notes=(how, *mend.notes))


def _is_held(unbound: Sequence[Claim], pending: PendingPods) -> bool:
    """A claim cannot be deleted while a pod that has a node mounts it."""
    tags = [("claim", claim.namespace, claim.name) for claim in unbound]
    return any(pending.index.find(tags, lambda shape: True))


def _delete_pods_of(unbound: Sequence[Claim], pending: PendingPods) -> Command:
    names = {claim.name for claim in unbound}
    pods = sorted(pod.name for pod in pending.workload_pods if names.intersection(pod.claim_names))
    return kubectl(pending.pod.namespace, "delete", "pod", *pods, "--ignore-not-found", "--wait=false")


def _shortage(made: Sequence[Claim], pending: PendingPods) -> Phrase | None:
    """The simulation takes a provisioner to work, and may give one free volume to two claims."""
    state = pending.index
    taken: set[str] = set()
    for claim in made:
        known = state.snapshot.get(kinds.STORAGE_CLASS, claim.class_name)
        if known and known.provisions and not drivers.is_absent(known.driver, state):
            continue
        free = [volume.name for volume in state.free_volumes.suiting(claim) if volume.name not in taken]
        if not free:
            words = "Nothing is seen to make such volumes, and there is no free one for {name}."
            return say(words, name=Code(claim.name))
        taken.add(free[0])
    return None
