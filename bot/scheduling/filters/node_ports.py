"""NodePorts: two pods on a node cannot use the same host port."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bot.model.causes import Cause
from bot.model.pods import Pod, Shape, Tag, ref
from bot.model.proposals import Proposal
from bot.model.snapshot import Snapshot
from bot.model.spec import Port
from bot.model.text import Fact, Phrase, listing, say
from bot.scheduling.blocker import Blocker, BlockerContext, Weight
from bot.scheduling.census import EACH_NODE, PodQuery
from bot.scheduling.moves import move
from bot.scheduling.neighbours import Neighbours
from bot.scheduling.state import SchedulerState

_ANY_ADDRESS = ("", "0.0.0.0")


class _UsingPort(PodQuery, frozen=True):
    number: int
    protocol: str
    address: str

    def tags(self, snapshot: Snapshot) -> Sequence[Tag]:
        return [("port", self.number)]

    def matches(self, snapshot: Snapshot, shape: Shape) -> bool:
        return any(self._clashes_with(port) for port in shape.needs.host_ports)

    def _clashes_with(self, port: Port) -> bool:
        same_address = self.address in _ANY_ADDRESS or port.host_ip in (*_ANY_ADDRESS, self.address)
        return same_address and self.number == port.host_port and self.protocol == (port.protocol or "TCP")


def check(pod: Pod, state: SchedulerState) -> Iterator[Blocker]:
    for port in pod.shape.needs.host_ports:
        query = _UsingPort(port.host_port, port.protocol or "TCP", port.host_ip)
        holders = Neighbours.of(pod, state, query, EACH_NODE)
        if holders.nodes_closed:
            yield PortTaken(holders.nodes_closed, Cause.HOST_PORT, port=port, holders=holders)


@dataclass(eq=False)
class PortTaken(Blocker):
    port: Port
    holders: Neighbours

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
            for pod, at in self.holders.pods()
            if context.candidates >> at & 1
        )
        yield say("It is held by {holders}.", holders=listing(holders))

    def advice(self, context: BlockerContext) -> Iterator[Proposal]:
        yield Proposal(say("reach the pod through a Service, or pick another host port"))

    def fix_steps(self, context: BlockerContext) -> Iterator[Proposal]:
        return move([pod for pod, its_node in self.holders.pods() if its_node == context.at], context.pending)
