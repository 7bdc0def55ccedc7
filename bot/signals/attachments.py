"""Reads which other node has a volume that a pod needs, and that only one node can have.

The objects tell that. The words of the event differ from release to release, and it is sent once and then expires.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from bot.model import kinds
from bot.model.memo import once_per_snapshot
from bot.model.pods import Pod
from bot.model.snapshot import Snapshot
from bot.model.storage import Claim

ATTACH_FAILED = "FailedAttachVolume"
UNMOUNTED = re.compile(r"unmounted volumes=\[([^\]]*)\]")


class HeldVolume(NamedTuple):
    claim: Claim
    node: str
    holder: Pod | None  # the pod that uses it there
    attachment: str  # the name of its VolumeAttachment, if that is in view


def claims_meant(pod: Pod, snapshot: Snapshot, message: str) -> Iterator[Claim]:
    """That of the volume which the message names. After a mere time-out, those that it lists. Otherwise all."""
    listed = UNMOUNTED.search(message)
    others = [each for each in pod.spec.volumes if listed and each.name not in listed[1].split()]
    mounted = {each.persistent_volume_claim.claim_name for each in others if each.persistent_volume_claim}
    for claim in snapshot.claims_of(pod):
        is_meant = f'"{claim.spec.volume_name}"' in message or 'for volume "' not in message
        if is_meant and claim.name not in mounted:
            yield claim


def held_volumes(pod: Pod, snapshot: Snapshot, reason: str = "", message: str = "") -> Iterator[HeldVolume]:
    """`reason` and `message` are those of the event that tells of the pod's failure, if there is one."""
    for claim in claims_meant(pod, snapshot, message):
        if not claim.spec.volume_name or _may_be_on_many_nodes(claim, snapshot):
            continue
        attachments = _attachments_of(claim, snapshot)
        if pod.node in attachments and reason != ATTACH_FAILED:
            continue
        users = _users_by_node(claim, snapshot)
        nodes = list(attachments)
        # The controller asks the driver only once it has let go of the other node, whatever pod is left there.
        has_asked_driver = pod.node in attachments or "rpc error" in message
        if reason == ATTACH_FAILED and not has_asked_driver:
            nodes += [node for node, user in users.items() if not user.pending and node not in attachments]
        for node in nodes:
            if node != pod.node:
                yield HeldVolume(claim, node, users.get(node), attachments.get(node, ""))


def _may_be_on_many_nodes(claim: Claim, snapshot: Snapshot) -> bool:
    """The controller goes by the volume's access modes, which may be more than the claim asked for."""
    volume = snapshot.get(kinds.VOLUME, claim.spec.volume_name)
    return claim.is_for_sharing or (volume is not None and volume.is_for_sharing)


def _users_by_node(claim: Claim, snapshot: Snapshot) -> dict[str, Pod]:
    """Of several on one node, one that has started."""
    shapes = snapshot.shapes([("claim", claim.namespace, claim.name)])
    users = [pod for shape in shapes for pod in snapshot.members[shape] if pod.node and not pod.has_ended]
    by_node: dict[str, Pod] = {}
    for user in sorted(users, key=lambda user: (user.pending, user.name)):
        by_node.setdefault(user.node, user)
    return by_node


def _attachments_of(claim: Claim, snapshot: Snapshot) -> dict[str, str]:
    """The nodes to which its volume is attached, each with the name of its VolumeAttachment."""
    known = _attachments(snapshot)
    volume = snapshot.get(kinds.VOLUME, claim.spec.volume_name)
    csi = volume.spec.csi if volume else None
    listed = known.get(f"kubernetes.io/csi/{csi.driver}^{csi.volume_handle}", {}) if csi else {}
    return listed | known.get(claim.spec.volume_name, {})


@once_per_snapshot
def _attachments(snapshot: Snapshot) -> dict[str, dict[str, str]]:
    """By the volume's name and then by node. A node's status has a name of its own for a volume."""
    found: dict[str, dict[str, str]] = {}
    for node in snapshot.nodes:
        for attached in node.status.volumes_attached:
            found.setdefault(attached.name, {})[node.name] = ""
    for attachment in snapshot.list(kinds.VOLUME_ATTACHMENT):
        spec = attachment.spec
        found.setdefault(spec.source.persistent_volume_name, {})[spec.node_name] = attachment.name
    return found
