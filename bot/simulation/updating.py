"""What applying a manifest does to a workload that runs already: whether it rolls, and beside which old pods."""

from collections import Counter
from math import ceil, floor

from msgspec.structs import replace

from bot.model.controllers import Controller, Strategy
from bot.model.pods import Needs, Pod
from bot.model.snapshot import Snapshot
from bot.simulation.manifests import DesiredWorkload


def looks_unchanged(wanted: DesiredWorkload, snapshot: Snapshot) -> bool:
    """As far as can be told: environment and arguments are never read."""

    def outline(controller: Controller | None) -> object:
        if controller is None or controller.template is None:
            return None
        spec = controller.template.spec
        needs = Needs.of(spec)
        images = [each.image for each in spec.all_containers]
        rest = replace(spec, containers=(), init_containers=(), resources=None, volumes=spec.placing_volumes)
        return controller.template.metadata.labels, images, needs.requests, needs.limits, needs.host_ports, rest

    workload = wanted.workload
    live = outline(snapshot.controller(*workload))
    return live is not None and live == outline(wanted.controller)


def kept_while_rolling(wanted: DesiredWorkload) -> int:
    """How many old pods a Deployment keeps until its first new one is ready. It scales to its new size first."""
    strategy = (wanted.controller.spec.strategy if wanted.controller else None) or Strategy()
    if not wanted.workload.behavior.surges or strategy.type != "RollingUpdate":
        return 0

    def count(value: int | str) -> float:
        text = str(value)
        digits = int(text.rstrip("%")) if text.rstrip("%").isdecimal() else 0
        return digits * len(wanted.pods) / 100 if text.endswith("%") else digits

    rolling = strategy.rolling_update
    unavailable = floor(count(rolling.max_unavailable)) or int(ceil(count(rolling.max_surge)) == 0)
    return max(0, len(wanted.pods) - unavailable)


def scale_down_order(pods: list[Pod]) -> list[Pod]:
    """In the ReplicaSet controller's order: unplaced, unready, and then from the nodes that have most of them."""
    crowd = Counter(pod.node for pod in pods)
    return sorted(pods, key=lambda pod: (bool(pod.node), pod.ready, -crowd[pod.node], pod.node))
