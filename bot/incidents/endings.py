"""What ended an incident, as far as the cluster shows. Where it shows nothing, nothing is claimed."""

from collections.abc import Sequence
from datetime import datetime

from bot.diagnosis.stuck_workloads import StuckWorkload
from bot.diagnosis.workload_pods import WorkloadPods
from bot.incidents.incident import Ending, Incident
from bot.model.causes import PodState
from bot.model.controllers import revision_of
from bot.model.pods import Pod


def stuck_revision(stuck: StuckWorkload, *, since: datetime) -> str:
    """The newest that has been stuck since then. Any newer one may be the mend."""
    for pod in reversed(stuck.pods):
        if pod.pending_since and pod.pending_since <= since:
            return revision_of(pod.labels)
    missing, all_pods = stuck.missing, stuck.workload_pods
    if missing and missing.since and missing.since <= since:
        return all_pods.history.wanted_hash(stuck.workload, all_pods.pods_of(stuck.workload))
    return ""


def ending_of(incident: Incident, all_pods: WorkloadPods) -> Ending | None:
    facts, workload = incident.facts, incident.workload
    controller = all_pods.snapshot.controller(*workload)
    pods = [pod for pod in all_pods.pods_of(workload) if not pod.deleted]
    started = [pod for pod in pods if pod.has_run and pod.created and pod.created >= incident.since]
    if controller is None and facts.most_desired and not pods and workload.behavior.serves:
        return Ending.DELETED
    if by_template := _by_template(incident, all_pods, pods, started):
        return by_template
    if facts.why.cause.info.state == PodState.UNSCHEDULABLE and _has_new_node(incident, all_pods, started):
        return Ending.NODES_ADDED
    # The counts of a Job and of a DaemonSet fall by themselves.
    is_scaled = workload.behavior.serves and not workload.behavior.one_pod_per_node
    if controller and is_scaled and controller.desired < facts.most_desired and not _any_was_stuck(incident, started):
        return Ending.SCALED_DOWN
    return None


def _by_template(
    incident: Incident, all_pods: WorkloadPods, pods: Sequence[Pod], started: Sequence[Pod]
) -> Ending | None:
    stuck = incident.facts.revision
    wanted = all_pods.history.wanted_hash(incident.workload, pods)
    if not stuck or wanted in ("", stuck) or any(revision_of(pod.labels) == stuck for pod in started):
        return None
    revisions = all_pods.history.of(incident.workload)
    if not revisions:  # then the pods that are left cannot tell a rollback from a rollout that was given up
        return Ending.TEMPLATE_CHANGED if started else None
    made = next((revision.created for revision in revisions if revision.hash == wanted), None)
    return Ending.ROLLED_BACK if made and made <= incident.since else Ending.TEMPLATE_CHANGED


def _has_new_node(incident: Incident, all_pods: WorkloadPods, started: Sequence[Pod]) -> bool:
    for pod in started:
        node = all_pods.snapshot.node(pod.node)
        joined = node.metadata.creation_timestamp if node else None
        if joined and joined > incident.since:
            return True
    return False


def _any_was_stuck(incident: Incident, started: Sequence[Pod]) -> bool:
    return any(pod.uid in incident.facts.uids for pod in started)
