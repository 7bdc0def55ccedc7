"""NodeUnschedulable: a cordoned node takes no new pods, unless they tolerate that."""

from collections.abc import Iterator

from bot.model.causes import Cause
from bot.model.pods import Pod
from bot.model.taints import CORDON, Taint, tolerated
from bot.model.text import Fact, Phrase, say
from bot.scheduling.blocker import Blocker, BlockerContext, FixStep, Risk, Weight, nodes_that
from bot.scheduling.changes import Trial, Uncordon
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.state import SchedulerState

_TAINT = Taint(CORDON)


def check(pod: Pod, state: SchedulerState) -> Iterator[Blocker]:
    nodes = state.cordoned | state.taints.get(_TAINT, 0)  # a controller mirrors the flag as a taint
    if nodes and not tolerated(_TAINT, pod.spec.tolerations):
        yield Cordoned(nodes, Cause.CORDONED)


class Cordoned(Blocker):
    weight = Weight.CORDON
    is_node_condition = True
    empties_node = True

    def label(self) -> Fact:
        return "cordoned"

    def summary(self, context: BlockerContext) -> Phrase:
        nodes = self.nodes & context.candidates
        return say(
            "{count} cordoned (closed to new pods): {names}.",
            count=nodes_that(nodes, "that could run it is", "that could run it are"),
            names=context.state.names(nodes),
        )

    def shared(self, context: BlockerContext) -> Phrase:
        return say("{count} cordoned", count=nodes_that(self.nodes, "is", "are"))

    def fix_steps(self, pending: PendingPods, trial: Trial, at: int) -> Iterator[FixStep]:
        node = trial.state.nodes[at]
        if not node.down:
            text, cost = say("uncordon {node}", node=node.name), say("Ask first: someone may be draining it.")
            yield FixStep("uncordon", text, (Uncordon(node, at),), Risk.UNCORDON, "platform", cost)
