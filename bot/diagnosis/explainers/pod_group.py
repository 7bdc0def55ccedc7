"""A pod of a gang is scheduled only together with the rest, which is not replayed.

So the cause `gang` comes from the scheduler's message alone, and no fix for such a pod is verified.
"""

from bot.diagnosis.explainers.explainer import Contribution, Explainer, UnscheduledPods
from bot.model.text import say
from bot.scheduling.blocker import Unchecked


class PodGroup(Explainer):
    def explain(self, unscheduled: UnscheduledPods) -> Contribution | None:
        spec = unscheduled.pending.pod.spec
        if not spec.workload_ref and not spec.scheduling_group:
            return None
        return Contribution(unchecked=(Unchecked(say("whether the rest of its gang fits")),))
