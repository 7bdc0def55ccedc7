"""A workload may be stuck already for a reason that the simulation cannot see, such as a policy or a crash."""

from dataclasses import replace

from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.model.history import outdated_among
from bot.model.text import Phrase, say
from bot.model.workloads import Workload
from bot.scheduling.overlay import Overlay
from bot.simulation.cluster import Simulation
from bot.simulation.manifests import desired_workload
from bot.simulation.quota import QuotaUsage
from bot.simulation.rollout import Stalls, simulate_rollout


def unseen_trouble(workload: Workload, cluster: StuckWorkloads) -> Phrase | None:
    """For a workload that fits. `cluster` is as it is without the manifest."""
    stuck = cluster.get(workload)
    if stuck is None or _stalls_as_it_is(workload, cluster) or stuck.quick.lead.is_expected_wait:
        return None
    words = "It is stuck now, and this check cannot tell whether the manifest mends that. {summary}"
    return say(words, summary=stuck.quick.lead.summary)


def _stalls_as_it_is(workload: Workload, cluster: StuckWorkloads) -> bool:
    """If the simulation shows the trouble with today's template, then its pass for the manifest shows the cure."""
    controller, live = cluster.snapshot.controller(*workload), cluster.workload_pods
    if controller is None or controller.template is None:
        return False
    simulation = Simulation(Overlay(live.index), QuotaUsage(cluster.snapshot), is_cautious=True)
    pods = [pod for pod in live.pods_of(workload) if not pod.has_ended]
    wanted = live.history.wanted_hash(workload, pods)
    started = [pod for pod in pods if not pod.pending]
    for pod in pods:
        if pod.pending:  # they are made again from the template
            simulation.delete(pod)
    outdated = outdated_among(started, wanted)
    desired = replace(desired_workload(controller, live.index, like=pods), existing=started, outdated=outdated)
    return isinstance(simulate_rollout(simulation, desired), Stalls)
