"""Real use, as metrics.k8s.io reports it."""

from sys import intern

from msgspec import Struct

from bot.model.meta import Object, Record
from bot.model.quantity import CPU, MEMORY, Quantity, parse, parse_all


class NodeMetrics(Object):
    usage: dict[str, Quantity] = {}
    used: dict[str, int] = {}

    def __post_init__(self) -> None:
        self.used = parse_all(self.usage)
        self.metadata.labels = {}  # they are a copy of the node's


class ContainerUsage(Struct, frozen=True, gc=False):
    """One container's. A large cluster has hundreds of thousands, so nothing else of a pod's metrics is kept."""

    container: str
    cpu: int
    memory: int


class ContainerMetrics(Record):
    name: str = ""
    usage: dict[str, Quantity] = {}


class PodMetrics(Object):
    containers: tuple[ContainerMetrics, ...] = ()
    uses: tuple[ContainerUsage, ...] = ()

    def __post_init__(self) -> None:
        self.uses = tuple(
            ContainerUsage(
                intern(container.name),
                parse(CPU, container.usage.get(CPU, 0)),
                parse(MEMORY, container.usage.get(MEMORY, 0)),
            )
            for container in self.containers
        )
        self.containers = ()
        self.metadata.labels = {}
