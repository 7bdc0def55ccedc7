"""Compares a stuck pod with its workload's template, which may have moved on, or been overruled at admission."""

from msgspec.structs import replace

from bot.fixes.cron_jobs import run_again
from bot.fixes.vertical_autoscalers import without_caps
from bot.model.controllers import StatefulSet
from bot.model.pods import Pod
from bot.model.proposals import Idea, Proposal, kubectl
from bot.model.spec import PodSpec
from bot.model.text import say
from bot.scheduling.changes import with_spec
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.replay import Replay
from bot.simulation.replicas import shape_of

DELETE_STUCK_POD = say("delete the stuck pod, so that the next is made from the present template")


def pod_from_newer_template(pending: PendingPods) -> Pod | None:
    """The pod as the template would make it now, if that has changed since it was made. It keeps its own claims."""
    pod, template = pending.pod, pending.template
    if template is None or pod.tied_to_node or not pending.is_outdated:
        return None
    spec = shape_of(pending.workload, template, "", pending.snapshot, like=[pod]).needs.spec
    return with_spec(
        pod, replace(spec, volumes=pod.spec.volumes) if pending.workload.behavior.keeps_pod_names else spec
    )


def if_template_is_mended(pending: PendingPods) -> Proposal | None:
    """Where the template has been mended already, all that is left is to be rid of the pod."""
    newer = pod_from_newer_template(pending)
    if newer is None or not Replay(newer, pending.index).fits:
        return None
    return how_to_replace_pod(pending)._replace(idea=Idea.WAIT)


def how_to_replace_pod(pending: PendingPods) -> Proposal:
    pod, behavior = pending.pod, pending.workload.behavior
    if behavior.uses_replica_sets:  # its old ReplicaSet would only make the same pod again
        return Proposal(say("see that the newer pods become ready; the rollout then removes this one"))
    if isinstance(pending.controller, StatefulSet):
        partition = pending.controller.partition_for(pod.name)
        if partition is not None:
            words = "lower the update's partition to {partition}, then delete the stuck pod"
            return Proposal(say(words, partition=str(partition)))
    if behavior.is_periodic:
        return Proposal(say("start the run again from the present template"), commands=tuple(run_again(pending)))
    return Proposal(DELETE_STUCK_POD, commands=(kubectl(pod.namespace, "delete", "pod", pod.name),))


def set_at_admission(pending: PendingPods, edited: PodSpec) -> bool:
    """Whether an edit changes something that the pod did not get from its template, and so cannot be made there."""
    written, actual = pending.template.spec if pending.template else pending.before_dry_run, pending.pod.spec
    if written is None:
        return False
    if actual.affinity != edited.affinity and written.affinity is None:
        return True
    spread_changes = actual.topology_spread_constraints != edited.topology_spread_constraints
    if spread_changes and not written.topology_spread_constraints:
        return True
    for key, value in actual.node_selector.items():
        if value != edited.node_selector.get(key) and value != written.node_selector.get(key):
            return True
    return _changes_overruled_request(written, actual, without_caps(edited, pending))


def _changes_overruled_request(written: PodSpec, actual: PodSpec, edited: PodSpec) -> bool:
    in_template = {container.name: container for container in written.all_containers}
    for before, after in zip(actual.all_containers, edited.all_containers, strict=True):
        original = in_template.get(before.name)
        if original is None:
            continue
        for resource in original.resources.requests:
            request = before.request(resource)
            if request != original.request(resource) and request != after.request(resource):
                return True
    return False
