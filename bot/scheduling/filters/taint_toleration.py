"""TaintToleration: a node with a NoSchedule or NoExecute taint takes only pods that tolerate it."""

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from bot.model.causes import Cause
from bot.model.findings import Actor
from bot.model.meta import condition
from bot.model.nodes import ZONE
from bot.model.pods import Pod
from bot.model.taints import CONTROL_PLANE, CORDON, Taint, Toleration, tolerated
from bot.model.text import Code, Fact, Phrase, Since, say
from bot.scheduling.blocker import Blocker, BlockerContext, FixStep, Risk, Weight, edit, nodes_that
from bot.scheduling.changes import Trial
from bot.scheduling.filters.node_affinity import OS, OTHER_PLATFORM, PLATFORM, matching_nodes, selects_by
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.state import NodeSet, SchedulerState, union


def untolerated(pod: Pod, state: SchedulerState) -> dict[Taint, NodeSet]:
    return {
        taint: nodes for taint, nodes in state.taints.items() if nodes and not tolerated(taint, pod.spec.tolerations)
    }


def check(pod: Pod, state: SchedulerState) -> Iterator[Blocker]:
    found = untolerated(pod, state)
    if down := union(nodes for taint, nodes in found.items() if taint.cause == Cause.NODE_NOT_READY):
        yield NodeNotReady(down, Cause.NODE_NOT_READY)
    for taint, nodes in found.items():
        if taint.cause == Cause.NODE_PRESSURE:
            yield NodeUnderPressure(nodes, taint.cause, taint)
    for taint, nodes in found.items():
        if taint.cause == Cause.TAINT or (taint.key == CORDON and taint != Taint(CORDON)):
            blocker = ControlPlaneTaint if taint.key in CONTROL_PLANE else UntoleratedTaint
            yield blocker(nodes, Cause.TAINT, taint)


def outage(state: SchedulerState, nodes: NodeSet) -> Phrase:
    """`3 nodes in eu-1b are not ready`."""
    zone = next((name for name, members in state.domains(ZONE).items() if nodes & members == nodes), None)
    if zone is None:
        return say("{count} not ready", count=nodes_that(nodes, "is", "are"))
    verb = "is" if nodes.bit_count() == 1 else "are"
    return say("{count} in {zone} {verb} not ready", count=nodes_that(nodes), zone=zone, verb=verb)


class NodeNotReady(Blocker):
    weight = Weight.NOT_READY
    is_node_condition = True
    empties_node = True
    needs_repair = True

    def label(self) -> Fact:
        return "not ready"

    def summary(self, context: BlockerContext) -> Phrase:
        state, nodes = context.state, self.nodes & context.candidates
        return say(
            "{outage} ({names}), and no other node can take the pod.",
            outage=outage(state, nodes),
            names=state.names(nodes),
        )

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        ready = condition(context.state.nodes[context.at].status.conditions, "Ready")
        if ready and ready.status != "True" and ready.last_transition_time:
            state = "unreachable" if ready.status == "Unknown" else "not ready"
            yield say(
                "{node} has been {state} for {time}.",
                node=context.node,
                state=state,
                time=Since(ready.last_transition_time),
            )

    def shared(self, context: BlockerContext) -> Phrase:
        return outage(context.state, self.nodes)

    def advice(self, context: BlockerContext) -> Iterator[tuple[Phrase, Actor]]:
        yield say("repair or replace {names}", names=context.state.names(self.nodes & context.candidates)), "platform"


@dataclass(eq=False)
class NodeUnderPressure(Blocker):
    taint: Taint

    weight = Weight.PRESSURE
    is_node_condition = True
    needs_repair = True

    @property
    def _lack(self) -> str:
        kind = self.taint.key.rpartition("/")[2].removesuffix("-pressure")
        return "process IDs" if kind == "pid" else kind

    def label(self) -> Fact:
        return say("low on {lack}", lack=self._lack)

    def summary(self, context: BlockerContext) -> Phrase:
        nodes = self.nodes & context.candidates
        return say(
            "{count} running out of {lack}, and closed to new pods: {names}.",
            count=nodes_that(nodes, "that could run it is", "that could run it are"),
            lack=self._lack,
            names=context.state.names(nodes),
        )

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        yield say("The taint {taint} goes by itself once the pressure does.", taint=Code(str(self.taint)))

    def shared(self, context: BlockerContext) -> Phrase:
        return say("{count} running out of {lack}", count=nodes_that(self.nodes, "is", "are"), lack=self._lack)

    def advice(self, context: BlockerContext) -> Iterator[tuple[Phrase, Actor]]:
        yield (
            say(
                "free some {lack} on {names}",
                lack=self._lack,
                names=context.state.names(self.nodes & context.candidates),
            ),
            "platform",
        )


@dataclass(eq=False)
class UntoleratedTaint(Blocker):
    taint: Taint

    weight = Weight.TAINT

    def label(self) -> Fact:
        return "control plane" if self.taint.key in CONTROL_PLANE else say("taint {taint}", taint=Code(str(self.taint)))

    def summary(self, context: BlockerContext) -> Phrase:
        state, nodes, taint = context.state, self.nodes & context.candidates, Code(str(self.taint))
        if self.taint.key in CONTROL_PLANE:
            return say(
                "Only the control plane could run it ({names}), and the taint {taint} keeps ordinary pods off.",
                names=state.names(nodes),
                taint=taint,
            )
        count = nodes_that(nodes, "that could run it is", "that could run it are")
        if self.taint.is_transient:
            return say(
                "{count} starting up or being removed, by the taint {taint}: {names}.",
                count=count,
                taint=taint,
                names=state.names(nodes),
            )
        return say(
            "{count} reserved by the taint {taint}, which the pod does not tolerate: {names}.",
            count=count,
            taint=taint,
            names=state.names(nodes),
        )

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        for each in context.pending.pod.spec.tolerations:
            if each.key == self.taint.key:
                near = Code(str(Taint(each.key, each.value, each.effect or "*")))
                yield say("The pod tolerates {near}, which is not quite the same.", near=near)

    def advice(self, context: BlockerContext) -> Iterator[tuple[Phrase, Actor]]:
        if self.taint.is_transient:
            names = context.state.names(self.nodes & context.candidates)
            yield say("find out why {taint} is still on {names}", names=names, taint=Code(self.taint.key)), "platform"

    def fix_steps(self, pending: PendingPods, trial: Trial, at: int) -> Iterator[FixStep]:
        taint = self.taint
        # Where the pod has nodes of its own, going onto these would be trespass.
        trespass = matching_nodes(trial.pod.spec, trial.state) & ~union(untolerated(trial.pod, trial.state).values())
        node = trial.state.nodes[at]
        device = taint.key in node.allocatable and taint.key not in trial.pod.requests
        other_system = node.labels.get(OS, "linux") != "linux" and not selects_by(trial.pod.spec, OS)
        # A Fargate node runs only the pod that it was made for.
        if taint.is_transient or not taint.key or taint.value == "fargate" or other_system or (trespass and device):
            return
        for resource, amount in trial.pod.requests.items():
            trespass &= ~trial.state.smaller_than(resource, amount)
        toleration = Toleration(taint.key, "Equal" if taint.value else "Exists", taint.value, taint.effect)
        cost = say("Those nodes were set aside for something; ask their owner.")
        if taint.key in CONTROL_PLANE:
            cost = say("It would share a machine with the control plane.")
        elif taint.key in PLATFORM:
            cost = OTHER_PLATFORM
        yield edit(
            "tolerate",
            say("tolerate {taint}", taint=Code(str(taint))),
            lambda spec: replace(spec, tolerations=(*spec.tolerations, toleration)),
            Risk.OTHER_POOL if trespass else Risk.TOLERATE,
            cost,
        )


class ControlPlaneTaint(UntoleratedTaint):
    weight = Weight.CONTROL_PLANE
    unintended_node = True
    goes_without_saying = True
    reserves_control_plane = True
