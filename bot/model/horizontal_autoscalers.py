"""Finds the HorizontalPodAutoscaler that owns a workload's count."""

from bot.model import kinds
from bot.model.controllers import Controller
from bot.model.policies import HorizontalAutoscaler
from bot.model.snapshot import Snapshot


def autoscaler_of(controller: Controller, snapshot: Snapshot) -> HorizontalAutoscaler | None:
    for autoscaler in snapshot.list(kinds.HORIZONTAL_AUTOSCALER, controller.namespace):
        scaled = autoscaler.spec.scale_target_ref
        if (scaled.kind, scaled.name) == (controller.kind, controller.name):
            return autoscaler
    return None
