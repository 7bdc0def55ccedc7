"""Finds the jump in replicas with which a workload's pods stuck. That is its team's change, and can be taken back."""

import re
from datetime import datetime, timedelta
from typing import NamedTuple

from bot.diagnosis.workload_pods import WorkloadPods
from bot.fixes.patches import target
from bot.model import kinds
from bot.model.controllers import Controller, Rescale, revision_of
from bot.model.findings import OTHER_CHANGE
from bot.model.horizontal_autoscalers import autoscaler_of
from bot.model.managers import manager_of
from bot.model.proposals import Idea, Proposal, kubectl
from bot.model.snapshot import Snapshot
from bot.model.text import Phrase, Since, say
from bot.model.workloads import Workload

_SCALED_UP = re.compile(r"Scaled up replica set \S+ (?=.*\bfrom (\d+))(?=.*\bto (\d+))")  # releases differ in the order
_CLOCK_SLACK, _MAKING_PODS = timedelta(seconds=30), timedelta(minutes=10)
_HARDLY_MEANT = 10  # times as many. Up to that, a fix that makes room comes first


class Jump(NamedTuple):
    sentence: Phrase
    way_back: Proposal


def jump_behind(workload: Workload, stuck_since: datetime | None, all_pods: WorkloadPods) -> Jump | None:
    """A jump is more than an autoscaler takes in one step: over twice as many, and over four more."""
    snapshot = all_pods.snapshot
    controller = snapshot.controller(*workload)
    if controller is None or stuck_since is None or not workload.behavior.serves:
        return None
    rescale = last_rescale(controller, snapshot)
    if rescale is None or not rescale.before or controller.desired <= max(2 * rescale.before, rescale.before + 4):
        return None
    if not -_CLOCK_SLACK <= stuck_since - rescale.at <= _MAKING_PODS or _is_autoscaled(controller, snapshot):
        return None
    live = [pod for pod in all_pods.pods_of(workload) if not pod.has_ended and not pod.deleted]
    is_rolling = len({revision_of(pod.labels) for pod in live}) > 1
    if is_rolling or sum(pod.holds_room for pod in live) < rescale.before:  # then going back would not be enough
        return None

    words = "It was scaled from {before} to {after}, {time} ago"
    change = say(words, before=rescale.before, after=controller.desired, time=Since(rescale.at))
    idea = Idea.SCALE_BACK if controller.desired > _HARDLY_MEANT * rescale.before else Idea.GIVE_BACK
    scale = kubectl(workload.namespace, "scale", target(workload), f"--replicas={rescale.before}")
    step = Proposal(
        say("if that was a slip, scale back to {count}", count=rescale.before), idea=idea, commands=(scale,)
    )
    if manager := manager_of(controller):
        step = step.with_cost(say("If the count came from {manager}, change it there too.", manager=manager.title))
    return Jump(say(OTHER_CHANGE, change=change), step)


def last_rescale(controller: Controller, snapshot: Snapshot) -> Rescale | None:
    if controller.rescale:
        return controller.rescale
    for event in snapshot.events_of_controller(controller):
        scaled = _SCALED_UP.search(event.message)
        if scaled and int(scaled[2]) == controller.desired:
            return Rescale(int(scaled[1]), event.last)
    return None


def _is_autoscaled(controller: Controller, snapshot: Snapshot) -> bool:
    """The bot reads no HorizontalPodAutoscaler, but it has their events."""
    if autoscaler_of(controller, snapshot):
        return True
    scope = kinds.HORIZONTAL_AUTOSCALER, controller.namespace
    reports = (events.values() for involved, events in snapshot.events.items() if involved[:2] == scope)
    return any(f"New size: {controller.desired};" in event.message for events in reports for event in events)
