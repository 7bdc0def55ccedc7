"""Nodes for several workloads at once. Each one's own fix makes room for just that one."""

from collections.abc import Sequence
from math import ceil

from bot.fixes.node_supply import NodeSupply, Sources
from bot.fixes.node_templates import NodeTemplates
from bot.fixes.trials import Pause, never_pause
from bot.model.pods import Pod
from bot.model.proposals import Proposal
from bot.model.quantity import CPU, MEMORY
from bot.scheduling.changes import AddNodes
from bot.scheduling.node_sets import NodeSet, first
from bot.scheduling.overlay import Overlay
from bot.scheduling.replay import Replay
from bot.scheduling.state import SchedulerState

_MOST_PODS = 500
_SAMPLE = 200


def room_for_all(
    pods: Sequence[Pod],
    index: SchedulerState,
    templates: NodeTemplates,
    *,
    sources: Sources,
    preferred: NodeSet,
    are_all: bool = False,
    pause: Pause = never_pause,
) -> list[Proposal]:
    """It places the pods that wait now, and follows no rollout further. Nothing, if more nodes would not do.

    `are_all` says that no more pods follow these. Of very many, it places a sample, in which each stands for several.
    The sample has all of the free room to itself, so the count errs low.
    """
    if len(pods) > _MOST_PODS and are_all:
        return []
    stride = 1 if len(pods) <= _MOST_PODS else ceil(len(pods) / _SAMPLE)
    state = Overlay(index)
    supply = NodeSupply(templates.pools, templates, stuck=pods)
    for pod in sorted(pods, key=_size, reverse=True)[stride // 2 :: stride]:
        pause()
        replay = Replay(pod, state)
        if not replay.fits:
            node = supply.next_node(pod, state, sources, in_use=preferred)
            if node is None:
                return []
            AddNodes(node.template).edit_cluster(state)
            replay = Replay(pod, state)
        state.bind(pod, first(replay.fits))

    steps = []
    for addition in supply.additions(state):  # the last node of each kind may be nearly empty
        counts = {template: 1 + (count - 1) * stride for template, count in addition.counts.items()}
        steps.append(addition._replace(counts=counts).step(index, at_least=not are_all))
    return steps if any(step.actor == "platform" for step in steps) else []


def _size(pod: Pod) -> tuple[int, int]:
    return pod.requests.get(MEMORY, 0), pod.requests.get(CPU, 0)
