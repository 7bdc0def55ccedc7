"""The scheduler has made room by preempting pods of lower priority, and waits for them to leave."""

from collections.abc import Hashable

from bot.diagnosis.explainers.explainer import Contribution, Explainer, UnscheduledPods
from bot.model.causes import Cause
from bot.model.findings import Finding, advise
from bot.model.pods import Pod
from bot.model.text import say
from bot.scheduling.blocker import refs


class Preemption(Explainer):
    def key(self, pod: Pod) -> Hashable:
        return pod.nominated

    def explain(self, unscheduled: UnscheduledPods) -> Contribution | None:
        pod = unscheduled.pending.pod
        node = pod.nominated
        if not node:
            return None
        on_node = unscheduled.pending.snapshot.by_node.get(node, ())
        victims = [other for other in on_node if other.deleted and other.spec.priority < pod.spec.priority]
        if victims:
            words = "The scheduler has chosen {node}, and is waiting for the pods that it preempted to leave: {pods}."
            summary = say(words, node=node, pods=refs(victims))
            wait = advise(say("wait out their grace period"))
            return Contribution(Finding(Cause.PREEMPTING, summary, fixes=(wait,), nearest=(node,)))
        if "terminating pod on the nominated node" in unscheduled.status.message:  # the victims are not in view
            summary = say("The scheduler has chosen {node}, and is waiting for preempted pods to leave it.", node=node)
            return Contribution(Finding(Cause.PREEMPTING, summary))
        return None
