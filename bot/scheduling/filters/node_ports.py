"""NodePorts: two pods on a node cannot use the same host port."""

from collections.abc import Iterator
from dataclasses import dataclass

from bot.model.causes import Cause
from bot.model.findings import Actor
from bot.model.pods import Pod, Shape
from bot.model.spec import Port
from bot.model.text import Fact, Phrase, listing, say
from bot.scheduling.blocker import Blocker, BlockerContext, FixStep, Weight, move, ref
from bot.scheduling.changes import Trial
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.state import Placed, SchedulerState, union

_ANY_ADDRESS = ("", "0.0.0.0")


def clash(one: Port, other: Port) -> bool:
    same_address = one.host_ip in _ANY_ADDRESS or other.host_ip in _ANY_ADDRESS or one.host_ip == other.host_ip
    return same_address and one.host_port == other.host_port and (one.protocol or "TCP") == (other.protocol or "TCP")


def check(pod: Pod, state: SchedulerState) -> Iterator[Blocker]:
    for port in pod.shape.needs.host_ports:

        def holds(shape: Shape, port: Port = port) -> bool:
            return any(clash(port, each) for each in shape.needs.host_ports)

        holders = [
            *state.find([("port", port.host_port)], holds),
            *(each for each in state.nominated_pods_ahead_of(pod) if holds(each[0].shape)),
        ]
        if holders:
            yield PortTaken(union(1 << at for _, at in holders), Cause.HOST_PORT, port, holders)


@dataclass(eq=False)
class PortTaken(Blocker):
    port: Port
    holders: list[Placed]

    weight = Weight.PORT
    new_node_helps = True

    @property
    def _port(self) -> str:
        return f"{self.port.host_port}" + ("" if self.port.protocol in ("", "TCP") else f"/{self.port.protocol}")

    def label(self) -> Fact:
        return say("port {port} is taken", port=self._port)

    def summary(self, context: BlockerContext) -> Phrase:
        names = context.state.names(self.nodes & context.candidates)
        return say("Host port {port} is already taken where the pod could run: {names}.", port=self._port, names=names)

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        nodes = context.state.nodes
        holders = (
            say("{pod} on {node}", pod=ref(pod), node=nodes[at].name)
            for pod, at in self.holders
            if context.candidates >> at & 1
        )
        yield say("It is held by {holders}.", holders=listing(holders))

    def advice(self, context: BlockerContext) -> Iterator[tuple[Phrase, Actor]]:
        yield say("reach the pod through a Service, or pick another host port"), "team"

    def fix_steps(self, pending: PendingPods, trial: Trial, at: int) -> Iterator[FixStep]:
        return move([pod for pod, where in self.holders if where == at], pending)
