"""Traces the blocker that gives an unschedulable pod's headline."""

from bot.diagnosis.traces import admission, claims, devices, drivers, nodes, volumes
from bot.diagnosis.traces.device_plugins import trace_device_plugin
from bot.diagnosis.traces.trace import Trace
from bot.model import kinds
from bot.model.causes import Cause
from bot.model.findings import RootCause, RootKind
from bot.model.proposals import Idea, Proposal
from bot.model.text import Code, Ref, say
from bot.scheduling.blocker import Blocker, BlockerContext
from bot.scheduling.contradictions import contradiction
from bot.scheduling.filters import lost_labels
from bot.scheduling.filters.node_affinity import LabelMissing
from bot.scheduling.filters.node_ports import PortTaken
from bot.scheduling.filters.node_resources.fit import InsufficientResource, NoSuchDevice
from bot.scheduling.filters.node_volume_limits import AttachLimitReached, DriverMissing
from bot.scheduling.filters.taint_toleration import NodeNotReady, UntoleratedTaint
from bot.scheduling.filters.volume_binding import NoVolume, VolumeNodeAffinityConflict
from bot.scheduling.filters.volume_claims import ClaimNotReady

_OF_OWN_RULES = (Cause.NODE_AFFINITY, Cause.VOLUME_ZONE, Cause.POD_AFFINITY, Cause.POD_ANTI_AFFINITY)
_OF_LABELS = (Cause.NODE_AFFINITY, Cause.VOLUME_ZONE, Cause.POD_AFFINITY, Cause.TOPOLOGY_SPREAD)
_SERVICE_DAEMON = "svclb-"  # k3s gives each LoadBalancer Service a DaemonSet that holds its ports


def trace_blocker(blocker: Blocker, context: BlockerContext) -> Trace | None:
    trace = _trace(blocker, context)
    if trace and trace.root_cause:  # such as the driver that should have labelled the node
        return trace
    return _of_lost_labels(blocker, context) or trace or _of_unseen_autoscaler(blocker, context)


def _of_lost_labels(blocker: Blocker, context: BlockerContext) -> Trace | None:
    pending = context.pending
    lost = lost_labels.lost_labels(pending)
    if not lost or not (blocker.cause in _OF_LABELS or blocker.new_node_helps):
        return None
    summary = say("{why} {loss}", why=blocker.summary(context), loss=lost_labels.describe(lost, pending))
    headline = say("nodes have lost their label {key}", key=Code(lost[0].key))
    root_cause = RootCause(RootKind.COMPONENT, headline, subject=lost[0].key)
    return Trace(summary, tuple(lost_labels.in_words(pending)), root_cause=root_cause, is_whole=False)


def _of_unseen_autoscaler(blocker: Blocker, context: BlockerContext) -> Trace | None:
    """A patch would have to repeat its other policies, so none can be written."""
    pending = context.pending
    if not isinstance(blocker, InsufficientResource) or pending.vertical_autoscaler:
        return None
    if not any(pending.is_autoscaled(container.name, blocker.resource) for container in pending.pod.spec.containers):
        return None
    words = "set {field} in the workload's VerticalPodAutoscaler to what a node has room for, and delete the stuck pods"
    advice = Proposal(say(words, field=Code("maxAllowed")), idea=Idea.CUT)
    return Trace(blocker.summary(context), (advice,), is_whole=False)


def _trace(blocker: Blocker, context: BlockerContext) -> Trace | None:
    pending, state = context.pending, context.state
    node = state.nodes[context.at]
    if context.pod.tied_to_node and node.serverless and not blocker.goes_without_saying:
        return nodes.takes_no_daemons(pending, node, node.serverless)
    if blocker.cause in _OF_OWN_RULES and (clash := contradiction(context.pod, state)):
        return Trace(clash, (), is_whole=False)
    if blocker.cause == Cause.DEVICE_CLAIM:
        return devices.trace_devices(blocker, context)
    match blocker:
        case NodeNotReady():
            return _not_ready(blocker, context)
        case UntoleratedTaint():
            words = "{count} closed by the start-up taint {taint}"
            symptom = say(words, count=blocker.count(context), taint=Code(blocker.taint.key))
            return nodes.startup_taint(symptom, blocker.taint, node, state.snapshot)
        case LabelMissing():
            return admission.added_selector(pending, blocker.key, blocker.value)
        case NoSuchDevice():
            return admission.added_request(pending, blocker.resource) or trace_device_plugin(blocker.resource, context)
        case PortTaken():
            return _port_of_daemon(blocker, context)
    return _of_storage(blocker, context)


def _of_storage(blocker: Blocker, context: BlockerContext) -> Trace | None:
    state = context.state
    match blocker:
        case ClaimNotReady():
            claim = state.snapshot.get(kinds.VOLUME_CLAIM, blocker.fault.claim, context.pod.namespace)
            return claims.unbound(claim, state) if claim else None
        case NoVolume():
            return claims.unbound(blocker.claim, state, context.candidates)
        case VolumeNodeAffinityConflict():
            return volumes.out_of_reach(context, blocker.claim)
        case AttachLimitReached():
            return volumes.leftover_attachments(context, blocker.driver)
        case DriverMissing():
            symptom = "No node that it can use could mount its volume"
            return drivers.node_plugin(symptom, blocker.driver, state.nodes[context.at], state)
    return None


def _not_ready(blocker: NodeNotReady, context: BlockerContext) -> Trace:
    node = context.state.nodes[context.at]
    symptom = say("{count} not ready", count=blocker.count(context))
    trace = nodes.not_ready(symptom, node, context.state.snapshot)
    if trace is None:
        advice = (nodes.repair(node, blocker.names(context)),)
        trace = Trace(blocker.summary(context), advice, root_cause=blocker.root_cause(context), is_whole=False)
    return trace._replace(evidence=tuple(nodes.own_words(node)))


def _port_of_daemon(blocker: PortTaken, context: BlockerContext) -> Trace | None:
    """Another DaemonSet's pod would come straight back, and is on every new node too."""
    pod = context.pod
    holder = next((other for other, at in blocker.holders.pods() if at == context.at), None)
    if holder is None or not holder.tied_to_node or holder.shape.owner in (None, pod.shape.owner):
        return None
    owner = holder.shape.owner
    assert owner is not None
    which = Ref(
        owner.kind, holder.namespace, owner.name if holder.shape.owner_behavior.is_workload else holder.name, True
    )
    port = str(blocker.port.host_port)
    words = "Host port {port} is taken on {node} by a daemon{which}, which would come straight back if it were deleted."
    if pod.name.startswith(_SERVICE_DAEMON):
        text = say(
            "change the ports of this LoadBalancer Service, or remove the other Service that has {port}", port=port
        )
    elif pod.spec.host_network:
        text = say("have the program listen on another port, or remove one of the two if they do the same job")
    else:
        text = say("pick another hostPort or none, or remove one of the two if they do the same job")
    return Trace(say(words, port=port, node=context.node, which=which), (Proposal(text),), is_whole=False)
