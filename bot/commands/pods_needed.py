"""Which pods `explain` must read. To say why something is stuck takes all of them; to say that it is not, few."""

import re
from collections.abc import Set

from bot.commands.questions import stuck_among
from bot.commands.targets import NoSuchTarget, Target, resolve
from bot.diagnosis.states.missing_pods import short_controllers
from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.model.pods import EVERY_POD, PodSelection
from bot.views.document import RenderContext

_POD_NAME = re.compile(r"[a-z0-9.-]+")
_MOST_ONE_BY_ONE = 50  # namespaces


def pods_needed(
    target: Target, so_far: StuckWorkloads, context: RenderContext, done: Set[PodSelection]
) -> Set[PodSelection]:
    """What to read next; nothing, once the answer can be given. `so_far` has every other kind, and the Pending pods."""
    try:
        named = resolve(target, so_far, context.audience)
    except NoSuchTarget:
        return _likely_places(target, so_far) - done or {EVERY_POD}
    if any(stuck_among(named, so_far, context)):
        return {EVERY_POD}
    if named.namespace is None:
        namespaces = {workload.namespace for workload in named.workloads}
    elif named.namespace:
        namespaces = {named.namespace}
    else:  # no selector finds a pod that is terminating, or not ready
        namespaces = {controller.namespace for controller in short_controllers(so_far.snapshot)}
    if len(namespaces) > _MOST_ONE_BY_ONE:
        return {EVERY_POD}
    return {PodSelection(namespace) for namespace in namespaces} - done


def _likely_places(target: Target, so_far: StuckWorkloads) -> set[PodSelection]:
    """For a running pod, or a workload that only its pods tell of."""
    namespaces = so_far.snapshot.namespace_names.intersection([target.namespace, *target.parts[:-1]])
    if not namespaces and _POD_NAME.fullmatch(target.name):
        return {PodSelection(fields=f"metadata.name={target.name}")}
    return {PodSelection(namespace) for namespace in namespaces}
