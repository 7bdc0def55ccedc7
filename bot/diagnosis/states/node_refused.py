"""Finds workloads whose pods a kubelet fails as they come, so that their controller makes new ones for ever."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import pairwise

from bot.diagnosis.states.missing_pods import MissingPods, workload_behind
from bot.diagnosis.states.not_ready import NotReady
from bot.diagnosis.workload_pods import WorkloadPods
from bot.model.causes import Cause
from bot.model.controllers import Controller
from bot.model.findings import Finding, RootCause, RootKind
from bot.model.pods import Pod
from bot.model.proposals import Command, Proposal
from bot.model.redaction import quote
from bot.model.text import Code, Count, Fact, Phrase, listing, say
from bot.model.workloads import Workload
from bot.signals.node_refusal import NodeRefusal, of_deleted_pods, of_pod

_LONGEST_PAUSE = timedelta(minutes=20)  # a DaemonSet waits up to 15 before it tries again
_STILL_NEWS = timedelta(days=1)
_MOMENT = timedelta(seconds=5)  # in which a scheduler gets to a new pod
# The scheduler found room that the kubelet does not have, or the node is ailing.
_OF_NODE = (
    "OutOf", "NodeAffinity", "NodePorts", "UnexpectedAdmissionError", "TopologyAffinityError", "SMTAlignmentError",
    "Evicted", "NodeShutdown",
)  # fmt: skip
# The pod asks for what no kubelet gives unless it is set up for it.
_OF_TEMPLATE = ("SysctlForbidden", "AppArmor", "PodOSNotSupported", "InvalidNodeInfo")


def refused_by_nodes(short: Sequence[Controller], all_pods: WorkloadPods) -> Iterator[MissingPods]:
    snapshot = all_pods.snapshot
    found: dict[Workload, list[NodeRefusal]] = {}
    for pods in snapshot.faulty.values():
        for pod in pods:
            if pod.shape.owner and (refusal := of_pod(pod, snapshot)):
                found.setdefault(all_pods.workload_of(pod), []).append(refusal)
    for controller in short:
        for refusal in of_deleted_pods(controller, snapshot):
            found.setdefault(workload_behind(controller, snapshot), []).append(refusal)
    ongoing = {workload: _ongoing(workload, refusals, all_pods) for workload, refusals in found.items()}
    hit = Counter((refusals[-1].node, refusals[-1].reason) for refusals in ongoing.values() if refusals)
    for workload, refusals in ongoing.items():
        if refusals:
            yield _missing(workload, refusals, all_pods, is_shared=hit[refusals[-1].node, refusals[-1].reason] > 1)


def refused_for_good(all_pods: WorkloadPods) -> Iterator[NotReady]:
    """Pods that nothing makes again. They would keep an alert open for ever, so they get only a line, for a day."""
    for pods in all_pods.snapshot.faulty.values():
        for pod in pods:
            refusal = None if pod.shape.owner or pod.deleted else of_pod(pod, all_pods.snapshot)
            if refusal and all_pods.now - refusal.at < _STILL_NEWS:
                words = "The kubelet on {node} refused it, and nothing makes it again: {message}"
                summary = say(words, node=pod.node, message=quote(refusal.message or refusal.reason))
                yield NotReady(all_pods.workload_of(pod), 0, 1, Finding(Cause.NODE_REFUSED, summary), [pod])


def _ongoing(workload: Workload, refusals: list[NodeRefusal], all_pods: WorkloadPods) -> list[NodeRefusal]:
    """Oldest first. Failed pods stay for weeks. They are history once a later pod gets further, or none is tried."""
    others = [pod for pod in all_pods.pods_of(workload) if not pod.was_refused and not _is_new_on_node(pod)]

    def is_overcome(refusal: NodeRefusal) -> bool:
        made = refusal.pod.created if refusal.pod else refusal.at
        successors = (pod for pod in others if not pod.tied_to_node or refusal.node in ("", pod.node))
        later = (pod for pod in successors if pod.created and made and pod.created >= made)
        return any(pod.node or (pod.created and all_pods.now - pod.created > _MOMENT) for pod in later)

    refusals = sorted(refusals, key=lambda refusal: (refusal.at, refusal.pod is not None))
    last = refusals[-1]
    owner = all_pods.snapshot.controller_of(workload.namespace, last.pod.shape.owner) if last.pod else None
    if all_pods.now - last.at > _LONGEST_PAUSE or (owner and owner.ready >= owner.desired) or is_overcome(last):
        return []
    run = [last]
    for later, earlier in pairwise(reversed(refusals)):
        if later.at - earlier.at > _LONGEST_PAUSE:
            break
        run.append(earlier)
    return run[::-1] if len(run) > 1 or (owner and owner.behavior.one_pod_per_node) else []


def _is_new_on_node(pod: Pod) -> bool:
    """Its kubelet has yet to say a word about it."""
    return pod.pending and bool(pod.node) and not (pod.status and pod.status.containers)


def _missing(
    workload: Workload, refusals: Sequence[NodeRefusal], all_pods: WorkloadPods, *, is_shared: bool
) -> MissingPods:
    pods = [pod for pod in all_pods.pods_of(workload) if not pod.deleted]
    nodes = {refusal.node for refusal in refusals}
    doomed = [pod for pod in pods if _is_new_on_node(pod) and (pod.node in nodes or "" in nodes)]
    failed = [refusal.pod for refusal in refusals[::-1] if refusal.pod]
    ready, desired = all_pods.readiness(workload)
    waiting = sum(pod.pending or pod.is_unready for pod in pods)
    size = max(0 if doomed else 1, desired - ready - waiting)
    finding = _diagnose(workload, refusals, all_pods, is_shared=is_shared)
    if len(failed) > 1:
        finding = finding.with_evidence(
            say("{count} so far.", count=Count(len(failed), "pod has failed", "pods have failed"))
        )
    return MissingPods(workload, size, refusals[0].at, finding, pods=(*doomed, *failed[:1]))


def _diagnose(
    workload: Workload, refusals: Sequence[NodeRefusal], all_pods: WorkloadPods, *, is_shared: bool
) -> Finding:
    last = refusals[-1]
    nodes = sorted({refusal.node for refusal in refusals if refusal.node and refusal.reason == last.reason})
    who: Fact = say("The kubelet on {nodes}", nodes=listing(nodes, 2)) if nodes else "The kubelet"
    words = quote(last.message.partition(". ")[0] or last.reason)
    summary = say("{who} refuses each of its pods: {message}", who=who, message=words)
    controller = all_pods.snapshot.controller(*workload)
    spec = controller.template.spec if controller and controller.template else last.pod.spec if last.pod else None

    if controller and spec and spec.node_name:
        text = say("remove {field} from the template, so that the scheduler finds a node", field=Code("nodeName"))
        return Finding(Cause.NODE_REFUSED, summary, proposals=(Proposal(text),), open_to_trials=True)
    if nodes and _is_node_s(workload, last, nodes, all_pods, is_shared=is_shared):
        return _node_s_fault(summary, last, nodes, may_cordon=_could_go_elsewhere(workload, nodes, all_pods))
    sysctls = [Code(each.name) for each in spec.security_context.sysctls if each.name in last.message] if spec else []
    what = say("the sysctl {names}", names=listing(sysctls)) if sysctls else say("what it refuses")
    proposals = (
        Proposal(say("remove {what} from the template", what=what)),
        Proposal(say("have the kubelets allow {what}", what=what if sysctls else "it"), "platform"),
    )
    return Finding(Cause.NODE_REFUSED, summary, proposals=proposals, open_to_trials=True)


def _is_node_s(
    workload: Workload, last: NodeRefusal, nodes: Sequence[str], all_pods: WorkloadPods, *, is_shared: bool
) -> bool:
    """By its reason. Failing that, if the same pod runs on other nodes, or this one refuses other workloads too."""
    if last.reason.startswith(_OF_NODE):
        return True
    twins = (pod for pod in all_pods.pods_of(workload) if last.pod and pod.labels == last.pod.labels)
    if any(pod.has_run and pod.node not in nodes for pod in twins):
        return True
    return is_shared and last.reason not in _OF_TEMPLATE


def _could_go_elsewhere(workload: Workload, nodes: Sequence[str], all_pods: WorkloadPods) -> bool:
    """Where several nodes refuse them, the next is likely to as well."""
    return len(nodes) == 1 < len(all_pods.snapshot.nodes) and not workload.behavior.one_pod_per_node


def _node_s_fault(summary: Phrase, last: NodeRefusal, nodes: Sequence[str], *, may_cordon: bool) -> Finding:
    names = listing(nodes)
    step = Proposal(say("mend what the kubelet on {nodes} complains of", nodes=names), "platform")
    if may_cordon:
        text = say("cordon {nodes}, so that pods go elsewhere; then mend what the kubelet complains of", nodes=names)
        step = Proposal(text, "platform", commands=(Command(("kubectl", "cordon", *nodes)),))
    subject = nodes[0] if len(nodes) == 1 else last.reason
    headline = say("the kubelet on {nodes} refuses pods", nodes=names)
    return Finding(
        Cause.NODE_REFUSED, summary, proposals=(step,), root_cause=RootCause(RootKind.COMPONENT, headline, subject)
    )
