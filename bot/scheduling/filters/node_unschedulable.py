"""NodeUnschedulable: a cordoned node takes no new pods, unless they tolerate that."""

from collections.abc import Iterator

from bot.model.causes import Cause
from bot.model.findings import RootCause, RootKind
from bot.model.pods import Pod
from bot.model.taints import CORDON, Taint, tolerated
from bot.model.text import Fact, Phrase, say
from bot.scheduling.blocker import Blocker, BlockerContext, Weight, nodes_that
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
    new_node_helps = True

    def label(self) -> Fact:
        return "cordoned"

    def summary(self, context: BlockerContext) -> Phrase:
        words = "{count} cordoned (closed to new pods): {names}."
        return say(words, count=self.count(context), names=self.names(context))

    def root_cause(self, context: BlockerContext) -> RootCause:
        pool = context.state.nodes[context.at].pool
        nodes = self.nodes & context.state.pool_of(context.at)
        if pool is None:
            return RootCause(RootKind.DRAIN, say("{count} cordoned", count=nodes_that(nodes, "is", "are")))
        headline = say("the pool {name} has {count} cordoned", name=pool.name, count=nodes_that(nodes))
        return RootCause(RootKind.DRAIN, headline, subject=pool.name)
