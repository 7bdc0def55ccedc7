"""The commands that put right claims in the place of unbound ones, and mend a StatefulSet's claim templates."""

import shlex
from collections.abc import Mapping, Sequence

from msgspec import json

from bot.diagnosis.traces.claim_edits import EditClaim
from bot.fixes.patches import replacing, target
from bot.model.controllers import Controller
from bot.model.json_fields import PatchOperation
from bot.model.managers import manager_of
from bot.model.proposals import Command, kubectl
from bot.model.storage import Claim
from bot.model.text import Code, Phrase, say
from bot.scheduling.changes import as_data
from bot.scheduling.pending_pods import PendingPods

_KEEPS_CLAIMS = "--for=jsonpath={.spec.persistentVolumeClaimRetentionPolicy.whenScaled}=Retain"


def as_yaml(claims: Sequence[Claim]) -> str:
    """A line for each, so that it stays short on a phone."""
    documents = [{"apiVersion": "v1", "kind": "PersistentVolumeClaim", **as_data(claim)} for claim in claims]
    for document in documents:
        del document["status"]
    return "apiVersion: v1\nkind: List\nitems:\n" + "".join(f"- {_text(document)}\n" for document in documents)


def _text(value: object) -> str:
    return json.encode(value).decode()


def operations(edit: EditClaim, path: str = "") -> list[PatchOperation]:
    return [{"op": "add", "path": f"{path}/spec/{name}", "value": value} for name, value in edit.fields.items()]


def delete_unbound(claims: Sequence[Claim]) -> tuple[Command, Command]:
    """The first fails if a claim has been bound since, as when the commands are run twice."""
    namespace, names = claims[0].namespace, [f"pvc/{claim.name}" for claim in claims]
    check = kubectl(namespace, "wait", *names, "--for=jsonpath={.status.phase}=Pending", "--timeout=5s")
    return check, kubectl(namespace, "delete", *names, "--ignore-not-found")


def set_class(claim: Claim, edit: EditClaim) -> Command | None:
    """A class can be given to a claim that has none. Nothing else that matters here can be edited."""
    if claim.class_name is None and edit.fields.keys() == {"storageClassName"}:
        return kubectl(claim.namespace, "patch", f"pvc/{claim.name}", "-p", _text({"spec": edit.fields}))
    return None


def while_scaled_down(pending: PendingPods, first: int, commands: Sequence[Command]) -> list[Command] | None:
    """A StatefulSet makes a Pending pod's claim again at once, so its pods from position `first` on must go meanwhile.

    None if one of those has a node.
    """
    controller, namespace, subject = pending.controller, pending.workload.namespace, target(pending.workload)
    assert controller is not None
    names = list(controller.pod_names(controller.desired))[first:]
    going = [pod for pod in pending.workload_pods if pod.name in names]
    if any(pod.node for pod in going):
        return None
    before: list[Command] = []
    after: list[Command] = []
    retention = controller.spec.persistent_volume_claim_retention_policy
    if retention and retention.when_scaled != "Retain":  # it would delete their other claims, and the new ones
        for commands_then, policy in ((before, "Retain"), (after, retention.when_scaled)):
            patch = {"spec": {"persistentVolumeClaimRetentionPolicy": {"whenScaled": policy}}}
            commands_then.append(kubectl(namespace, "patch", subject, "-p", _text(patch)))
    if any(claim.bound for pod in going for claim in pending.snapshot.claims_of(pod)):
        before.append(kubectl(namespace, "wait", subject, _KEEPS_CLAIMS, "--timeout=5s"))
    return [
        *before,
        kubectl(namespace, "scale", subject, f"--current-replicas={controller.desired}", f"--replicas={first}"),
        kubectl(namespace, "delete", "pod", *sorted(pod.name for pod in going), "--ignore-not-found"),
        *commands,
        kubectl(namespace, "scale", subject, f"--replicas={controller.desired}"),
        *after,
    ]


def how_to_mend_templates(controller: Controller, edits: Mapping[int, EditClaim], subject: str) -> Phrase:
    """`edits` go by a template's position. The rest of the object is not kept here, so kubectl has to read it."""
    namespace = controller.namespace
    if manager := manager_of(controller):
        orphan = kubectl(namespace, "delete", subject, "--cascade=orphan")
        words = "Change it in {manager}. It cannot be edited, so just before that is applied, run {command}"
        return say(words, manager=manager.title, command=Code(shlex.join(orphan.argv)))
    patch = [each for at, edit in edits.items() for each in operations(edit, f"/spec/volumeClaimTemplates/{at}")]
    line = replacing(namespace, subject, ("--type=json", "-p", _text(patch)), "--cascade=orphan")
    return say("With this cluster as the current context, this does so and restarts no pod: {line}", line=line)
