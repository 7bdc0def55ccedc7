"""NodePorts: two pods on a node cannot use the same host port."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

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


def _takes(port: Port, shape: Shape) -> bool:
    return any(_clash(port, other) for other in shape.needs.host_ports)


def _clash(one: Port, other: Port) -> bool:
    same_address = one.host_ip in _ANY_ADDRESS or other.host_ip in _ANY_ADDRESS or one.host_ip == other.host_ip
    return same_address and one.host_port == other.host_port and (one.protocol or "TCP") == (other.protocol or "TCP")


def check(pod: Pod, state: SchedulerState) -> Iterator[Blocker]:
    for port in pod.shape.needs.host_ports:
        holders = list(state.find([("port", port.host_port)], partial(_takes, port)))
        holders += [(other, at) for other, at in state.nominated_pods_ahead_of(pod) if _takes(port, other.shape)]
        if holders:
            yield PortTaken(union(1 << at for _, at in holders), Cause.HOST_PORT, port=port, holders=holders)


@dataclass(eq=False)
class PortTaken(Blocker):
    port: Port
    holders: list[Placed]

    weight = Weight.PORT
    new_node_helps = True

    @property
    def _port(self) -> str:
        if self.port.protocol in ("", "TCP"):
            return str(self.port.host_port)
        return f"{self.port.host_port}/{self.port.protocol}"

    def label(self) -> Fact:
        return say("port {port} is taken", port=self._port)

    def summary(self, context: BlockerContext) -> Phrase:
        names = self.names(context)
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
        return move([pod for pod, its_node in self.holders if its_node == at], pending)
