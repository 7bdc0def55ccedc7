"""How many more replicas of a workload would fit, and whether its HorizontalPodAutoscaler's maximum would."""

from collections.abc import Sequence

from bot.reports.fit.scale_up import SimulatedAutoscalers, new_nodes
from bot.reports.fit.verdicts import AutoscalerMaximum, SpareReplicas
from bot.simulation.controllers import SimulatedController
from bot.simulation.manifests import ManifestWorkload
from bot.simulation.rollout import Stalls
from bot.simulation.scaling import scale_to

# In replicas. A manifest's workloads share each of these equally.
_MOST_SPARE, _MOST_FOR_AUTOSCALERS = 1_000, 20_000
_LEAST_WORTH_COUNTING = 10


class SpareRoom:
    """Each workload is scaled alone, so two of them may count the same room."""

    def __init__(self, workloads: Sequence[ManifestWorkload], autoscalers: SimulatedAutoscalers | None) -> None:
        self._autoscalers = autoscalers
        self._most_spare = _MOST_SPARE // max(1, len(workloads))
        self._most_for_autoscaler = _MOST_FOR_AUTOSCALERS // max(1, sum(1 for each in workloads if each.autoscaler))

    def replicas(self, workload: ManifestWorkload, finished: SimulatedController) -> SpareReplicas | None:
        if not _can_scale(finished) or (self._most_spare < _LEAST_WORTH_COUNTING and not workload.autoscaler):
            return None
        wanted = len(finished.desired.pods)
        result = scale_to(max(wanted + max(1, self._most_spare), self._most_tried(workload)), finished)
        if result is None:
            return None
        return SpareReplicas(result.controller.running - wanted, at_least=not isinstance(result, Stalls))

    def maximum(self, workload: ManifestWorkload, finished: SimulatedController) -> AutoscalerMaximum | None:
        autoscaler = workload.autoscaler
        if autoscaler is None or autoscaler.spec.max_replicas is None or not _can_scale(finished):
            return None
        most, tried = autoscaler.spec.max_replicas, self._most_tried(workload)
        result = scale_to(tried, finished, make_room=self._autoscalers.make_room if self._autoscalers else None)
        if result is None:
            return None
        maximum = AutoscalerMaximum(autoscaler.name, most, result.controller.running, fits=None)
        if isinstance(result, Stalls):
            return maximum._replace(fits=False, quota=result.refusal.quota if result.refusal else "")
        if tried < most:
            return maximum
        state = result.controller.simulation.state
        further = state.added_nodes.keys() - finished.simulation.state.added_nodes.keys()
        return maximum._replace(fits=True, new_nodes=new_nodes(self._autoscalers, state, further))

    def _most_tried(self, workload: ManifestWorkload) -> int:
        wanted = len(workload.desired.pods)
        most = workload.autoscaler.spec.max_replicas if workload.autoscaler else None
        return max(wanted, min(most or 0, wanted + self._most_for_autoscaler))


def _can_scale(controller: SimulatedController) -> bool:
    behavior = controller.desired.workload.behavior
    return behavior.serves and not behavior.one_pod_per_node and bool(controller.desired.pods)
