"""Why a volume that exists cannot be reached, attached or mounted."""

import re

from bot.diagnosis.traces import drivers
from bot.diagnosis.traces.trace import Trace
from bot.model import kinds
from bot.model.nodes import HOSTNAME, Node
from bot.model.pods import Pod, ref
from bot.model.proposals import Command, Proposal, kubectl
from bot.model.snapshot import Snapshot
from bot.model.storage import Claim, PersistentVolume
from bot.model.text import Code, Count, Fact, listing, say
from bot.scheduling.blocker import BlockerContext
from bot.scheduling.filters.taint_toleration import failed_nodes
from bot.scheduling.filters.volume_binding import location_terms
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.state import SchedulerState
from bot.signals.attachments import ATTACH_FAILED, UNMOUNTED, HeldVolume, claims_meant, held_volumes
from bot.signals.kubelet import StartupFailure

STOP_THE_HOLDER = "stop the pod that holds it; a Deployment with such a volume needs the Recreate strategy"
_NAMES_A_NODE = re.compile(r"(hostname|node|nodename)$", re.I)  # as the keys of local storage drivers do
_DRIVER_IN_MESSAGE = re.compile(r"driver name (\S+) not found|does not contain driver (\S+)")
_NO_ANSWER = re.compile(r"code = (?:Unavailable|DeadlineExceeded)|\.sock")
_OUT_OF_SERVICE = "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute"


def out_of_reach(context: BlockerContext, claim_name: str) -> Trace | None:
    pod, state = context.pod, context.state
    claim = state.snapshot.get(kinds.VOLUME_CLAIM, claim_name, pod.namespace)
    volume = state.snapshot.get(kinds.VOLUME, claim.spec.volume_name) if claim else None
    if claim is None or volume is None:
        return None
    return _node_is_gone(pod, claim, volume, state) or _not_labelled(claim, volume, state.nodes[context.at], state)


def _node_is_gone(pod: Pod, claim: Claim, volume: PersistentVolume, state: SchedulerState) -> Trace | None:
    match location_terms(volume):
        case [[only]] if only.operator == "In" and len(only.values) == 1 and _NAMES_A_NODE.search(only.key):
            [node] = only.values
        case _:
            return None
    if state.match_requirement(only) or state.named(node) or node in state.domains(HOSTNAME):
        return None
    name = Code(claim.name)
    summary = say("The volume of {name} is local to {node}, which has left the cluster.", name=name, node=node)
    back = Proposal(say("bring {node} back, with its disk", node=node), "platform")
    loss = (say("The volume's data is lost for good."),)
    if not pod.shape.owner_behavior.keeps_pod_names:
        return Trace(
            summary, (back, Proposal(say("delete the claim {name}, and create it again", name=name), costs=loss))
        )
    commands = (
        kubectl(pod.namespace, "delete", "pvc", claim.name, "--wait=false"),
        kubectl(pod.namespace, "delete", "pod", pod.name),
    )
    afresh = Proposal(
        say("delete the claim and the pod, so that this replica starts empty"), costs=loss, commands=commands
    )
    return Trace(summary, (back, afresh))


def _not_labelled(claim: Claim, volume: PersistentVolume, node: Node, state: SchedulerState) -> Trace | None:
    """A driver's node plugin puts the driver's own topology labels on the node."""
    keys = [rule.key for term in location_terms(volume) for rule in term if rule.key not in node.labels]
    if not keys or volume.source is None or "kubernetes.io/" in keys[0]:
        return None
    words = "{node} lacks the label {key}, which the volume of {name} needs"
    symptom = say(words, node=node.name, key=Code(keys[0]), name=Code(claim.name))
    return drivers.node_plugin(symptom, volume.source.driver, node, state)


def leftover_attachments(context: BlockerContext, driver: str) -> Trace | None:
    state = context.state
    leftovers = list(state.leftover_attachments(context.at, driver).values())
    if not leftovers:
        return None
    summary = say(
        "{node} can attach no more volumes of {driver}: of the {limit} allowed, {count} no pod there uses.",
        node=context.node,
        driver=Code(driver),
        limit=state.attach_limit(context.at, driver) or 0,
        count=Count(len(leftovers), "is a VolumeAttachment that", "are VolumeAttachments that"),
    )
    volumes = listing(Code(each.spec.source.persistent_volume_name) for each in leftovers)
    describe = Command(("kubectl", "describe", "volumeattachment", *(each.name for each in leftovers[:3])))
    text = say("find out why {volumes} did not detach", volumes=volumes)
    return Trace(summary, (Proposal(text, "platform", commands=(describe,)),), is_whole=False)


def not_mounted(symptom: Fact, pending: PendingPods, failure: StartupFailure, node: Node) -> Trace | None:
    """By the state of the driver. The node that it is attached to is `held_elsewhere`'s to find."""
    state, message = pending.index, failure.message
    if UNMOUNTED.search(message) and (twice := mounted_twice(pending.pod, state.snapshot)):
        return twice
    if named := _DRIVER_IN_MESSAGE.search(message):
        return drivers.node_plugin(symptom, named[1] or named[2], node, state)
    if "rpc error" in message and not _NO_ANSWER.search(message):  # the driver itself has answered
        return None
    for claim in claims_meant(pending.pod, state.snapshot, message):
        volume = state.snapshot.get(kinds.VOLUME, claim.spec.volume_name)
        if volume is None or volume.source is None:
            continue
        trace = drivers.node_plugin(symptom, volume.source.driver, node, state)
        if trace is None and (failure.reason == ATTACH_FAILED or "Attach" in message):
            trace = drivers.provisioner(symptom, volume.source.driver, state, "attacher")
        if trace:
            return trace
    return None


def mounted_twice(pod: Pod, snapshot: Snapshot) -> Trace | None:
    """The kubelet tells volumes apart by their driver and handle. It mounts one, and waits in silence for the other."""
    seen: dict[tuple[str, str], PersistentVolume] = {}
    for claim in snapshot.claims_of(pod):
        volume = snapshot.get(kinds.VOLUME, claim.spec.volume_name)
        if volume is None or volume.spec.csi is None or not volume.spec.csi.volume_handle:
            continue
        handle = volume.spec.csi.driver, volume.spec.csi.volume_handle
        if seen.get(handle) is volume:
            summary = say(
                "Two of its volumes name the claim {name}, and the kubelet mounts only one.", name=Code(claim.name)
            )
            return Trace(summary, (Proposal(say("name the claim in one volume, and mount that twice")),))
        if first := seen.get(handle):
            words = "The volumes {first} and {second} have one volumeHandle, so the kubelet mounts only one of them."
            step = Proposal(say("make one of them again, with a volumeHandle of its own"), "platform")
            return Trace(say(words, first=Code(first.name), second=Code(volume.name)), (step,))
        seen[handle] = volume
    return None


def held_elsewhere(pending: PendingPods, failure: StartupFailure) -> Trace | None:
    """A node that is gone or down comes first, since that one will not let go by itself."""
    state = pending.index
    held = list(held_volumes(pending.pod, state.snapshot, failure.reason, failure.message))
    for each in held:
        if state.snapshot.lacks(kinds.NODE, each.node):
            return _attached_to_gone_node(each.claim, each.node)
        if state.named(each.node) & state.down:
            return _attached_to_dead_node(each.claim, each.node, state)
    for each in held:
        if each.holder:
            return _in_use(each.claim, each.holder, pending)
    return _not_detached(held[0], state) if held else None


def _not_detached(held: HeldVolume, state: SchedulerState) -> Trace:
    words = "The volume of {name} is still attached to {node}, where no pod is seen to use it"
    symptom = say(words, name=Code(held.claim.name), node=held.node)
    volume = state.snapshot.get(kinds.VOLUME, held.claim.spec.volume_name)
    if volume and volume.source and (trace := drivers.provisioner(symptom, volume.source.driver, state, "attacher")):
        return trace
    subject = ("volumeattachment", held.attachment) if held.attachment else ("node", held.node)
    text = say("if this lasts, find out why {node} does not unmount or detach it", node=held.node)
    step = Proposal(text, "platform", commands=(Command(("kubectl", "describe", *subject)),))
    return Trace(say("{symptom}.", symptom=symptom), (step,))


def _attached_to_gone_node(claim: Claim, node: str) -> Trace:
    words = "The volume of {name} is still attached to {node}, which has left the cluster."
    text = say("see that the disk is detached in the storage, then delete its VolumeAttachment")
    return Trace(say(words, name=Code(claim.name), node=node), (Proposal(text, "platform"),))


def _attached_to_dead_node(claim: Claim, node: str, state: SchedulerState) -> Trace:
    words = "The volume of {name} is still attached to {node}, which is down."
    advice = Proposal(
        say("make sure that {node} is off, then mark it out of service", node=node),
        "platform",
        costs=(say("If it still runs, two writers could corrupt the data."),),
        commands=(Command(("kubectl", "taint", "node", node, _OUT_OF_SERVICE)),),
    )
    root_cause = failed_nodes(state, node)
    return Trace(say(words, name=Code(claim.name), node=node), (advice,), root_cause=root_cause)


def _in_use(claim: Claim, holder: Pod, pending: PendingPods) -> Trace:
    words = "The volume of {name} can be on one node at a time, and {holder} has it on {node}."
    summary = say(words, name=Code(claim.name), holder=ref(holder), node=holder.node)
    if holder.deleted:
        text = say("wait for {holder} to finish terminating, or find out what holds it", holder=ref(holder))
    elif holder in pending.old_pods:
        text = say(STOP_THE_HOLDER)
    elif holder in pending.workload_pods:
        text = say("run one replica, or give each its own claim, or use a ReadWriteMany volume")
    else:
        text = say("keep both pods on one node with a pod affinity, or use a ReadWriteMany volume")
    return Trace(summary, (Proposal(text),), is_whole=False)
