"""Which pods to delete, so that they start elsewhere and leave their room to a pending one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations

from bot.model.nodes import HOSTNAME
from bot.model.pods import Pod, refs
from bot.model.proposals import Actor, Command, Idea, Proposal, kubectl
from bot.model.text import listing, say
from bot.scheduling.changes import EvictPod
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.prices import Harm, comes_back, harm_of
from bot.scheduling.state import SchedulerState

MOST_MOVES = 3
_MOST_COMBINED = 8


def movable(other: Pod, pending: PendingPods) -> bool:
    pod = pending.pod
    if not pending.exist or not other.node or other.deleted or other.tied_to_node:
        return False
    if other.spec.priority > pod.spec.priority or HOSTNAME in other.spec.node_selector:  # it would come straight back
        return False
    has_same_owner = pod.shape.owner and other.shape.owner == pod.shape.owner and other.namespace == pod.namespace
    return not has_same_owner and other not in pending.old_pods  # moving a fellow replica only passes the wait to it


def move(pods: Sequence[Pod], pending: PendingPods) -> Iterator[Proposal]:
    """All of these pods, if they are few and may all be moved."""
    if not 0 < len(pods) <= MOST_MOVES or not all(movable(pod, pending) for pod in pods):
        return
    returning = [pod for pod in pods if comes_back(pod, pending.snapshot)]
    words = "move {pods} off {nodes}" if len(returning) == len(pods) else "delete {pods} from {nodes}"
    text = say(words, pods=refs(pods), nodes=listing(dict.fromkeys(pod.node for pod in pods)))
    commands = [kubectl(pod.namespace, "delete", "pod", pod.name) for pod in pods]
    is_own_affair = all(pod.namespace == pending.pod.namespace for pod in pods)
    costs = []
    if nodes := sorted({pod.node for pod in returning if _may_land_again(pod, pods, pending.index)}):
        commands = [Command(("kubectl", "cordon", *nodes)), *commands, Command(("kubectl", "uncordon", *nodes))]
        costs.append(say("{nodes} is cordoned meanwhile, so that nothing lands there again.", nodes=listing(nodes)))
        is_own_affair = False
    actor: Actor = "team" if is_own_affair else "platform"
    changes = tuple(map(EvictPod, pods))
    yield Proposal(text, actor, Idea.MOVE, changes=changes, costs=tuple(costs), commands=tuple(commands))


def _may_land_again(pod: Pod, all_moved: Sequence[Pod], state: SchedulerState) -> bool:
    """A replacement is made while the pod still holds its room, unless it has the same name or another has gone."""
    at = state.position(pod.node)
    if at is None or state.cordoned >> at & 1:
        return False
    if len(all_moved) > 1 or pod.shape.owner_behavior.keeps_pod_names:
        return True
    has_room = all(amount <= state.free(at, resource) for resource, amount in pod.requests.items())
    return has_room and not pod.shape.needs.host_ports


def move_cheapest(
    smallest_first: Iterable[Pod], frees_enough: Callable[[tuple[Pod, ...]], bool], pending: PendingPods
) -> Iterator[Proposal]:
    """Those whose going does the least harm, and of those the fewest. Two harmless pods go before one that is not."""
    snapshot = pending.snapshot
    harms = {pod: harm_of([pod], snapshot) for pod in smallest_first if movable(pod, pending)}
    for most in (Harm.NONE, Harm.INTERRUPTS, Harm.LOSES):
        pods = [pod for pod, harm in harms.items() if harm <= most]
        for count in range(1, MOST_MOVES + 1):
            for chosen in combinations(pods if count == 1 else pods[-_MOST_COMBINED:], count):
                if frees_enough(chosen) and harm_of(chosen, snapshot) <= most:
                    yield from move(chosen, pending)
                    return
