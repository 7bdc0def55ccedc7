"""A pod may name a scheduler other than the default one, whose rules are not known, and which may not be running."""

from collections.abc import Hashable

from bot.diagnosis.explainers.explainer import Contribution, Explainer, UnscheduledPods
from bot.model.causes import Cause
from bot.model.findings import Finding, advise
from bot.model.pods import Pod
from bot.model.text import Code, say
from bot.scheduling.blocker import Unchecked


class OtherScheduler(Explainer):
    def key(self, pod: Pod) -> Hashable:
        return pod.spec.has_other_scheduler and _has_condition(pod)

    def explain(self, unscheduled: UnscheduledPods) -> Contribution | None:
        pod = unscheduled.pending.pod
        if not pod.spec.has_other_scheduler:
            return None
        name = Code(pod.spec.scheduler_name)
        unchecked = (Unchecked(say("the rules of the scheduler {name}", name=name)),)
        if unscheduled.status.was_rejected or _has_condition(pod):
            return Contribution(unchecked=unchecked)
        words = "The pod asks for the scheduler {name}, which has not looked at it: it is probably not running."
        advice = say("install or repair {name}, or remove {field}", name=name, field=Code("schedulerName"))
        finding = Finding(Cause.NO_SCHEDULER, say(words, name=name), fixes=(advise(advice, "platform"),))
        return Contribution(finding, before_filters=True, unchecked=unchecked)


def _has_condition(pod: Pod) -> bool:
    return pod.condition("PodScheduled") is not None
