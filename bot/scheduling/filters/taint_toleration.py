"""TaintToleration: a node with a NoSchedule or NoExecute taint takes only pods that tolerate it."""

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from bot.model.causes import Cause
from bot.model.findings import RootCause, RootKind
from bot.model.meta import condition
from bot.model.nodes import FARGATE, OS, ZONE
from bot.model.pods import Pod
from bot.model.proposals import Idea, Proposal
from bot.model.spec import PodSpec
from bot.model.taints import CONTROL_PLANE, CORDON, Taint, Toleration, tolerated
from bot.model.text import Code, Fact, Phrase, Since, say
from bot.scheduling.blocker import Blocker, BlockerContext, Weight, edit, nodes_that
from bot.scheduling.filters.dynamic_resources import allocation
from bot.scheduling.filters.node_affinity import matching_nodes, selects_by
from bot.scheduling.node_sets import NodeSet, union
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.state import SchedulerState


def check(pod: Pod, state: SchedulerState) -> Iterator[Blocker]:
    """The node's state comes before what it is reserved for. A cordon is NodeUnschedulable's to report."""
    taints = _untolerated(pod.spec, state)
    if down := union(nodes for taint, nodes in taints.items() if taint.cause == Cause.NODE_NOT_READY):
        yield NodeNotReady(down, Cause.NODE_NOT_READY)
    for taint, nodes in taints.items():
        if taint.cause == Cause.NODE_PRESSURE:
            yield NodeUnderPressure(nodes, Cause.NODE_PRESSURE, taint)
    for taint, nodes in taints.items():
        if taint.key in CONTROL_PLANE:
            yield ControlPlaneTaint(nodes, Cause.TAINT, taint)
        elif (taint.key, taint.value) == (FARGATE.key, FARGATE.value):
            yield MadeForAnotherPod(nodes, Cause.TAINT, taint)
        elif taint.cause in (Cause.TAINT, Cause.CORDONED) and taint != Taint(CORDON):
            yield UntoleratedTaint(nodes, Cause.TAINT, taint)


def tolerated_nodes(spec: PodSpec, state: SchedulerState) -> NodeSet:
    return state.all_nodes & ~union(_untolerated(spec, state).values())


def _untolerated(spec: PodSpec, state: SchedulerState) -> dict[Taint, NodeSet]:
    return {taint: nodes for taint, nodes in state.taints.items() if nodes and not tolerated(taint, spec.tolerations)}


def other_pools(pending: PendingPods) -> NodeSet:
    """The nodes behind a taint that the workload has never tolerated, if it has been running without them.

    A taint that has since appeared where it runs is no other pool's: that is what changed.
    """
    pod, state, in_use = pending.pod, pending.index, pending.nodes_in_use
    if not in_use:
        return 0
    tolerated_before = pending.old_pods[-1].spec.tolerations if pending.old_pods else ()
    others = 0
    for taint, nodes in _untolerated(pod.spec, state).items():
        if not taint.is_transient and not nodes & in_use and not tolerated(taint, tolerated_before):
            others |= nodes
    wanted = matching_nodes(pod.spec, state)
    for resource in pod.requests:
        wanted &= ~state.smaller_than(resource, 1) | state.served_by_devices(resource)
    wanted &= ~_without_its_devices(pod, state)
    return others if wanted & ~others else 0  # else it now asks for just those nodes, or for their devices


def _without_its_devices(pod: Pod, state: SchedulerState) -> NodeSet:
    """The nodes that could not meet the pod's device claims even if all their devices were free."""
    blockers = [result for result in allocation.check(pod, state) if isinstance(result, Blocker)]
    return union(blocker.nodes for blocker in blockers if not blocker.new_node_helps)


def tolerate(taint: Taint, idea: Idea = Idea.TOLERATE) -> Proposal:
    def change(spec: PodSpec) -> PodSpec:
        return replace(spec, tolerations=(*spec.tolerations, Toleration.of(taint)))

    return edit(idea, say("tolerate {taint}", taint=Code(str(taint))), change)


def failed_nodes(state: SchedulerState, node: str) -> RootCause:
    """The outage that this node is part of: that of every node, or of its whole zone, or else of its pool."""
    at = state.position(node)
    assert at is not None
    down = state.down | state.tainted_as_down | 1 << at
    zone = state.domain_of(at, ZONE)
    if not state.all_nodes & ~state.control_plane & ~down:
        subject = ""
    elif zone and not zone & ~down:
        subject, down = state.nodes[at].labels[ZONE], zone
    else:
        subject, down = state.nodes[at].pool_name, down & state.pool_of(at)
    return RootCause(RootKind.NODES_NOT_READY, _outage(state, down), subject=subject)


def _outage(state: SchedulerState, nodes: NodeSet) -> Phrase:
    """`3 nodes in eu-1b are not ready`."""
    for zone, members in state.domains(ZONE).items():
        if nodes & members == nodes:
            verb = "is" if nodes.bit_count() == 1 else "are"
            return say("{count} in {zone} {verb} not ready", count=nodes_that(nodes), zone=zone, verb=verb)
    return say("{count} not ready", count=nodes_that(nodes, "is", "are"))


class NodeNotReady(Blocker):
    weight = Weight.NOT_READY
    is_node_condition = True
    empties_node = True
    needs_repair = True
    new_node_helps = True

    def label(self) -> Fact:
        return "not ready"

    def summary(self, context: BlockerContext) -> Phrase:
        nodes = self.nodes & context.candidates
        words = "{outage} ({names}), and no other node can take the pod."
        return say(words, outage=_outage(context.state, nodes), names=self.names(context))

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        node = context.state.nodes[context.at]
        ready = condition(node.status.conditions, "Ready")
        if ready and ready.status != "True" and ready.last_transition_time:
            how = "unreachable" if node.is_unreachable else "not ready"
            since = Since(ready.last_transition_time)
            yield say("{node} has been {state} for {time}.", node=context.node, state=how, time=since)

    def root_cause(self, context: BlockerContext) -> RootCause:
        return failed_nodes(context.state, context.node)


@dataclass(eq=False)
class NodeUnderPressure(Blocker):
    taint: Taint

    weight = Weight.PRESSURE
    is_node_condition = True
    needs_repair = True
    new_node_helps = True

    @property
    def _lack(self) -> str:
        resource = self.taint.key.rpartition("/")[2].removesuffix("-pressure")
        return "process IDs" if resource == "pid" else resource

    def label(self) -> Fact:
        return say("low on {lack}", lack=self._lack)

    def summary(self, context: BlockerContext) -> Phrase:
        words = "{count} running out of {lack}, and closed to new pods: {names}."
        return say(words, count=self.count(context), lack=self._lack, names=self.names(context))

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        yield say("The taint {taint} goes by itself once the pressure does.", taint=Code(str(self.taint)))

    def root_cause(self, context: BlockerContext) -> RootCause:
        headline = say("{count} running out of {lack}", count=nodes_that(self.nodes, "is", "are"), lack=self._lack)
        return RootCause(RootKind.NODE_PRESSURE, headline, subject=self._lack)

    def advice(self, context: BlockerContext) -> Iterator[Proposal]:
        yield Proposal(say("free some {lack} on {names}", lack=self._lack, names=self.names(context)), "platform")


@dataclass(eq=False)
class UntoleratedTaint(Blocker):
    taint: Taint

    weight = Weight.TAINT

    @property
    def _taint(self) -> Code:
        return Code(str(self.taint))

    def label(self) -> Fact:
        return say("taint {taint}", taint=self._taint)

    def summary(self, context: BlockerContext) -> Phrase:
        if self.taint.is_transient:
            words = "{count} starting up or being removed, by the taint {taint}: {names}."
        else:
            words = "{count} reserved by the taint {taint}, which the pod does not tolerate: {names}."
        return say(words, count=self.count(context), taint=self._taint, names=self.names(context))

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        for toleration in context.pending.pod.spec.tolerations:
            if toleration.key == self.taint.key:
                near = Taint(toleration.key, toleration.value, toleration.effect or "*")
                yield say("The pod tolerates {near}, which is not quite the same.", near=Code(str(near)))

    def root_cause(self, context: BlockerContext) -> RootCause | None:
        if not self.taint.is_transient:
            return None
        count = nodes_that(self.nodes, "is", "are")
        headline = say("{count} closed by the taint {taint}", count=count, taint=Code(self.taint.key))
        return RootCause(RootKind.COMPONENT, headline, subject=self.taint.key)

    def advice(self, context: BlockerContext) -> Iterator[Proposal]:
        if self.taint.is_transient:
            words = "find out why {taint} is still on {names}"
            yield Proposal(say(words, names=self.names(context), taint=Code(self.taint.key)), "platform")

    def fix_steps(self, context: BlockerContext) -> Iterator[Proposal]:
        pod, state = context.pod, context.state
        if state.nodes[context.at].labels.get(OS, "linux") != "linux" and not selects_by(pod.spec, OS):
            return
        own_nodes = matching_nodes(pod.spec, state) & tolerated_nodes(pod.spec, state)
        for resource, amount in pod.requests.items():
            own_nodes &= ~state.smaller_than(resource, amount) | state.served_by_devices(resource)
        own_nodes &= ~_without_its_devices(pod, state)
        yield tolerate(self.taint, Idea.OTHER_POOL if own_nodes else Idea.TOLERATE)


class MadeForAnotherPod(UntoleratedTaint):
    weight = Weight.OTHER_POOL
    unintended_node = True

    def label(self) -> Fact:
        return "Fargate, made for another pod"

    def summary(self, context: BlockerContext) -> Phrase:
        return say(
            "Only Fargate nodes are left, and each runs just the pod that it was made for. "
            "No Fargate profile matched this pod when it was created."
        )

    def advice(self, context: BlockerContext) -> Iterator[Proposal]:
        yield Proposal(say("have a Fargate profile match its namespace and labels, then recreate the pod"), "platform")
        yield Proposal(say("add a node group"), "platform")

    def fix_steps(self, context: BlockerContext) -> Iterator[Proposal]:
        return iter(())


class ControlPlaneTaint(UntoleratedTaint):
    weight = Weight.CONTROL_PLANE
    unintended_node = True
    goes_without_saying = True
    reserves_control_plane = True

    def label(self) -> Fact:
        return "control plane"

    def summary(self, context: BlockerContext) -> Phrase:
        words = "Only the control plane could run it ({names}), and the taint {taint} keeps ordinary pods off."
        return say(words, names=self.names(context), taint=self._taint)
