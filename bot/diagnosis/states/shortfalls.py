"""For each workload that is short of pods: the first stage that they do not pass, where no Pending pod shows it."""

from itertools import chain

from bot.diagnosis.states import no_controller, node_refused, not_created, old_pods
from bot.diagnosis.states.missing_pods import MissingPods, short_controllers
from bot.diagnosis.workload_pods import WorkloadPods
from bot.model.workloads import Workload


def find_missing_pods(all_pods: WorkloadPods) -> list[MissingPods]:
    """At most one entry for a workload. Most scans find nothing, so none of these builds an index until it has."""
    snapshot = all_pods.snapshot
    short = list(short_controllers(snapshot))
    found: dict[Workload, MissingPods] = {}
    for missing in chain(
        not_created.refused(snapshot),
        no_controller.not_acted_on(short, all_pods),
        node_refused.refused_by_nodes(short, all_pods),
        old_pods.behind_terminating(short, all_pods),
        old_pods.on_dead_nodes(all_pods),
        not_created.refused_by_events_alone(snapshot),
        not_created.refused_to_other_owners(all_pods),
        no_controller.unexplained(short, all_pods),
    ):
        found.setdefault(missing.workload, missing)
    return list(found.values())
