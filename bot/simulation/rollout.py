"""Lets a controller and the scheduler take turns, until the workload runs or nothing more happens."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from bot.model.pods import Pod, Shape
from bot.model.text import Phrase, say
from bot.signals.refusal import AdmissionError
from bot.simulation.cluster import Simulation
from bot.simulation.controllers import SimulatedController, controller_for
from bot.simulation.desired import DesiredWorkload


class Completes(NamedTuple):
    """Every replica is placed, and so is every pod that had to make way."""

    controller: SimulatedController


class Stalls(NamedTuple):
    controller: SimulatedController
    pod: Pod  # the first that found no node, or could not be created
    refusal: AdmissionError | None = None


class NotSimulated(NamedTuple):
    controller: SimulatedController
    reason: Phrase


class SimulationLimits(NamedTuple):
    replays: int
    added_nodes: int


RolloutResult = Completes | Stalls | NotSimulated


def simulate_rollout(
    simulation: Simulation,
    desired: DesiredWorkload,
    *,
    make_room: Callable[[Stalls], bool] | None = None,
    limits: SimulationLimits | None = None,
    sharing_quota: Sequence[DesiredWorkload] = (),
) -> RolloutResult:
    """`make_room` may change the cluster when the rollout stalls, and returns whether it did.

    The workloads that are `sharing_quota` are first to take any that appears. Once a quota has been raised, nobody can
    tell whose pods it will admit, so room is made for them too.
    """
    others = [controller_for(simulation, other) for other in sharing_quota]
    controller = controller_for(simulation, desired)
    while True:
        before = simulation.events
        _take_turns(simulation, [*others, controller])
        is_done = controller.is_done and not simulation.displaced
        waiting = [other for other in others if not other.is_done and simulation.quota.was_raised()]
        if is_done and not waiting:
            return Completes(controller)
        if limits and (simulation.replays > limits.replays or len(simulation.state.added_nodes) >= limits.added_nodes):
            words = "The simulation stopped at its limit, with {running} of {desired} replicas placed."
            return NotSimulated(controller, say(words, running=controller.running, desired=len(desired.pods)))
        if simulation.events != before:
            continue
        stalls = [stall for stall in map(_stall, waiting) if _is_same_wait(stall)]
        if not is_done:
            stalls.append(_stall(controller))
        if make_room is None or not any(map(make_room, stalls)):
            return Completes(controller) if is_done else stalls[-1]


def _is_same_wait(stall: Stalls) -> bool:
    """Whether it waits for room, or for a quota that is being raised anyway."""
    return stall.refusal is None or stall.controller.simulation.quota.was_raised(stall.refusal.quota)


def _take_turns(simulation: Simulation, controllers: Sequence[SimulatedController]) -> None:
    for controller in controllers:
        controller.refused = None
        controller.sync()
    for pod in simulation.schedule():
        owners = (controller for controller in controllers if pod in controller.current or pod in controller.old)
        next(owners, controllers[-1]).note_started(pod)


def simulate_together(
    simulation: Simulation,
    workloads: Sequence[DesiredWorkload],
    *,
    make_room: Callable[[Sequence[Stalls]], bool] | None = None,
) -> list[Completes | Stalls]:
    """All controllers act at once, as when a manifest is applied, so one may take the room that another's surge needs.

    `make_room` may change the cluster when none of them can go on, and returns whether it did.
    """
    controllers = [controller_for(simulation, desired) for desired in workloads]
    owners: dict[Pod | Shape, SimulatedController] = {}  # of the pods that they have, and those that they will make
    for controller in controllers:
        owners |= dict.fromkeys(controller.old | controller.current, controller)
        owners |= dict.fromkeys((pod.shape for pod in controller.desired.pods), controller)

    unfinished = controllers
    while unfinished:
        before = simulation.events
        for controller in unfinished:
            controller.refused = None
            controller.sync()
        for pod in simulation.schedule():
            (owners.get(pod) or owners[pod.shape]).note_started(pod)
        unfinished = [controller for controller in unfinished if not controller.is_done]
        if simulation.events == before and not (make_room and make_room(list(map(_stall, unfinished)))):
            break
    return [Completes(controller) if controller.is_done else _stall(controller) for controller in controllers]


def _stall(controller: SimulatedController) -> Stalls:
    if controller.unready:
        return Stalls(controller, next(iter(controller.unready)))
    if controller.refused:
        return Stalls(controller, *controller.refused)
    return Stalls(controller, next(iter(controller.simulation.displaced or controller.old)))
