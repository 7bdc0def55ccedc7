"""A pod that exists may still wait in a queue: behind Kueue's gate, or in a PodGroup that Volcano has not let in."""

from collections.abc import Hashable

from bot.diagnosis.explainers.explainer import Contribution, Explainer, UnscheduledPods
from bot.model import kinds
from bot.model.gangs import GangScheduler
from bot.model.kueue import ADMISSION_GATE, QUEUE_LABEL
from bot.model.kueue_links import kueue_workload_of
from bot.model.pods import Pod
from bot.model.snapshot import Snapshot
from bot.model.text import Code, say


class KueueAdmission(Explainer):
    needs = (kinds.KUEUE_WORKLOAD,)
    subject = "its place in Kueue's queue"

    def key(self, pod: Pod, snapshot: Snapshot) -> Hashable:
        """Each of a Deployment's pods has a Workload of its own."""
        workload = kueue_workload_of(pod, snapshot)
        if workload is None:
            return None
        return workload.spec.queue_name, workload.spec.active, workload.is_waiting, workload.message

    def concerns(self, pod: Pod) -> bool:
        return _is_gated(pod)

    def explain(self, unscheduled: UnscheduledPods) -> Contribution | None:
        pod = unscheduled.pending.pod
        workload = kueue_workload_of(pod, unscheduled.pending.snapshot)
        if workload is None:
            is_owed_one = _is_gated(pod) and QUEUE_LABEL in pod.labels and unscheduled.pending.exist
            if not is_owed_one or pod.shape.gang:  # a group gets its Workload only once it is whole
                return None
            return Contribution(unscheduled.queues.kueue.silence.without_workload(pod), before_filters=True)
        if workload.is_waiting and _is_gated(pod):
            return Contribution(unscheduled.queues.diagnose(workload), before_filters=True)
        if workload.status.admission and not pod.spec.scheduling_gates:
            words = "Kueue has admitted it to {queue}, which counts quota and not nodes. It holds that quota meanwhile."
            return Contribution(afterwords=(say(words, queue=Code(workload.status.admission.cluster_queue)),))
        return None


def _is_gated(pod: Pod) -> bool:
    return any(gate.name == ADMISSION_GATE for gate in pod.spec.scheduling_gates)


class VolcanoAdmission(Explainer):
    needs = (kinds.VOLCANO_POD_GROUP,)
    subject = "its place in Volcano's queue"

    def concerns(self, pod: Pod) -> bool:
        return pod.shape.gang is not None and pod.shape.gang.scheduler == GangScheduler.VOLCANO

    def explain(self, unscheduled: UnscheduledPods) -> Contribution | None:
        pod, snapshot = unscheduled.pending.pod, unscheduled.pending.snapshot
        if pod.shape.gang is None or not self.concerns(pod):
            return None
        group = snapshot.get(kinds.VOLCANO_POD_GROUP, pod.shape.gang.name, pod.namespace)
        finding = unscheduled.queues.volcano.hold_on(group) if group else None
        return Contribution(finding, before_filters=True) if finding else None
