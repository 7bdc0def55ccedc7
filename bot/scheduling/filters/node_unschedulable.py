"""NodeUnschedulable: a cordoned node takes no new pods, unless they tolerate that."""

from collections.abc import Iterator

from bot.model.causes import Cause
from bot.model.pods import Pod
from bot.model.taints import CORDON, Taint, tolerated
from bot.model.text import Fact, Phrase, say
from bot.scheduling.blocker import Blocker, Distance, Remedy, Risk, Scene, nodes_that
from bot.scheduling.changes import Trial, Uncordon
from bot.scheduling.pending_pods import Case
from bot.scheduling.state import View

_TAINT = Taint(CORDON)


def check(pod: Pod, view: View) -> Iterator[Blocker]:
    nodes = view.cordoned | view.taints.get(_TAINT, 0)  # a controller mirrors the flag as a taint
    if nodes and not tolerated(_TAINT, pod.spec.tolerations):
        yield Cordoned(nodes, Cause.CORDONED, Distance.CORDON)


class Cordoned(Blocker):
    def label(self) -> Fact:
        return "cordoned"

    def summary(self, scene: Scene) -> Phrase:
        nodes = self.nodes & scene.pool
        return say(
            "{count} cordoned (closed to new pods): {names}.",
            count=nodes_that(nodes, "that could run it is", "that could run it are"),
            names=scene.case.index.names(nodes),
        )

    def shared(self, scene: Scene) -> Phrase:
        return say("{count} cordoned", count=nodes_that(self.nodes, "is", "are"))

    def remedies(self, case: Case, trial: Trial, at: int) -> Iterator[Remedy]:
        node = trial.view.nodes[at]
        if not node.down:
            text, cost = say("uncordon {node}", node=node.name), say("Ask first: someone may be draining it.")
            yield Remedy("uncordon", text, (Uncordon(node, at),), Risk.UNCORDON, "platform", cost)
