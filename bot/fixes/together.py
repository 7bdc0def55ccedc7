"""Nodes for several workloads at once. Each one's own fix makes room for just that one."""

from collections import Counter
from collections.abc import Sequence
from math import ceil

from bot.fixes.new_nodes import NodeTemplates, PoolChoice, add_nodes_step
from bot.fixes.trials import Pause, never_pause
from bot.model.pods import Pod
from bot.model.proposals import Proposal
from bot.model.quantity import CPU, MEMORY
from bot.scheduling.changes import AddNodes
from bot.scheduling.node_sets import NodeSet, first
from bot.scheduling.node_template import NodeTemplate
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
    among: NodeSet,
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
    added: dict[NodeSet, tuple[PoolChoice, Counter[NodeTemplate]]] = {}  # by the pool's nodes
    for pod in sorted(pods, key=_size, reverse=True)[stride // 2 :: stride]:
        pause()
        replay = Replay(pod, state)
        if not replay.fits:
            chosen = templates.choose(replay, among, in_use=preferred)
            if chosen is None:
                return []
            choice, template = chosen
            _, counts = added.setdefault(templates.pool_of(template.at), (choice, Counter()))
            counts[template] += stride if counts[template] else 1  # the last may be nearly empty
            AddNodes(template).edit_cluster(state)
            replay = Replay(pod, state)
        state.bind(pod, first(replay.fits))

    steps = [add_nodes_step(choice, counts, index, at_least=not are_all) for choice, counts in added.values()]
    if not steps or any(step.actor != "platform" for step in steps):
        return []
    return steps


def _size(pod: Pod) -> tuple[int, int]:
    return pod.requests.get(MEMORY, 0), pod.requests.get(CPU, 0)
