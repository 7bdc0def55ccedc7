"""The parts that several JSON answers have."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Literal, TypedDict, cast

from bot.model.json_fields import means
from bot.model.pods import Pod
from bot.model.workloads import Workload
from bot.reports.fit.verdicts import PoolNodes
from bot.views.render.csv import Cell

Prose = Annotated[str, means("Prose, which may change between releases.")]
Argv = Annotated[Sequence[str], means("A command, as a list of arguments.")]
InBaseUnits = Annotated[float, means("In cores, bytes or units.")]
ByResource = Annotated[dict[str, float], means("By resource, in cores, bytes or units.")]
UncheckedData = Annotated[list[Prose], means("What could not be checked.")]


class NameData(TypedDict):
    namespace: str
    name: str


class SkippedData(NameData):
    kind: str
    reason: Prose


class CommonData(TypedDict):
    """What every answer has."""

    schema: Literal[1]
    cluster: Annotated[str, means("The cluster's name, from WHY_PENDING_CLUSTER_NAME.")]
    skipped: Annotated[list[SkippedData], means("The objects that were malformed.")]


class WorkloadData(TypedDict):
    namespace: str
    workload: Annotated[str, means("Its kind and name, such as `Deployment/web`.")]


class NewNodesData(TypedDict):
    """Nodes that an autoscaler would have to add."""

    pool: str
    count: int


def workload_data(workload: Workload) -> WorkloadData:
    return {"namespace": workload.namespace, "workload": workload.label}


def pods_data(pods: Iterable[Pod]) -> list[NameData]:
    return [{"namespace": pod.namespace, "name": pod.name} for pod in pods]


def new_nodes_data(by_pool: Iterable[PoolNodes]) -> list[NewNodesData]:
    return [{"pool": each.pool, "count": each.nodes} for each in by_pool]


def as_cells(flat: Mapping[str, object]) -> list[Cell]:
    """For CSV. To mypy, the values of a TypedDict are only objects."""
    return cast(list[Cell], list(flat.values()))
