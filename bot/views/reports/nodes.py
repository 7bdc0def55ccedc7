"""The answer to `nodes`: an inventory, and a summary of it."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Annotated, TypedDict, cast

from bot.model.json_fields import means
from bot.model.nodes import Node, NodeAddress
from bot.model.quantity import CPU, MEMORY, in_base_units, show
from bot.model.text import Count, Fact, Since, Span, Strong, capitalised, joined, listing, say
from bot.reports.nodes import Entry, LostNodes, Summary
from bot.views.document import Context, Divider, Page, Part, RenderContext, Table, text
from bot.views.render.csv import Cell, CsvTable
from bot.views.render.inline import bullet
from bot.views.reports import node_load
from bot.views.reports.headroom import amounts_data
from bot.views.reports.pools import PoolData
from bot.views.reports.shared_data import (
    ByResource,
)

_MAX_NODES_IN_CHAT = 10
# How many items a line of the summary lists.
_MAX_LISTED_IN_CHAT = 8
_MAX_LISTED_IN_TERMINAL = 30
_FEWEST_COUNTED = 3

_HEADER = (
    "NAME",
    "STATUS",
    "POOL",
    "ROLES",
    "AGE",
    "HARDWARE",
    "ARCH",
    "CPU",
    "MEMORY",
    *node_load.HEADER,
    "ADDRESS",
    "KUBELET",
    "RUNTIME",
    "OS",
    "KERNEL",
    "TAINTS",
)
_NUMERIC_COLUMNS = frozenset(map(_HEADER.index, ("CPU", "MEMORY", *node_load.HEADER)))


def page(
    entries: Sequence[Entry],
    summary: Summary,
    context: RenderContext,
    *,
    pools: Sequence[Part],
    losses: Sequence[LostNodes],
    load_period: timedelta,
) -> Page:
    title = say("{ready} of {total} ready", ready=summary.ready, total=Count(summary.total, "node"))
    if losses:
        title = say("{title}, and {count} lately gone", title=title, count=sum(loss.count for loss in losses))
    workers = say("{ready} of {total}", ready=summary.workers_ready, total=Count(summary.workers, "worker"))
    heading = joined((Strong(title), workers, context.cluster_label))
    max_listed = _MAX_LISTED_IN_CHAT if context.in_chat else _MAX_LISTED_IN_TERMINAL
    lines = list(_summary_lines(summary, entries, max_listed, counts_pools=not pools))
    lines += node_load.summary_lines(entries, load_period)
    result = Page(title, [text(heading), *loss_parts(losses), text(*lines), *pools, Divider()])

    if not context.in_chat:
        rows = [_table_row(entry) for entry in entries]
        unused = [] if summary.by_pool else ["POOL"]
        if not any(entry.io for entry in entries):
            unused += node_load.HEADER
        header = ["" if name in unused else name for name in _HEADER]
        result.parts.append(Table(header, rows, numeric=_NUMERIC_COLUMNS))
        return result

    result.parts.append(text(*map(_chat_line, entries[:_MAX_NODES_IN_CHAT])))
    left_out = len(entries) - _MAX_NODES_IN_CHAT
    if left_out > 0:
        result.footer.append(Context(say("Worst first; {count} not shown.", count=Count(left_out, "more node"))))
    return result


def loss_parts(losses: Sequence[LostNodes]) -> list[Part]:
    lines = []
    for loss in losses[:_MAX_LISTED_IN_CHAT]:
        lines.append(say("{headline} {time} ago.", headline=capitalised(loss.headline), time=Since(loss.at)))
    return [text(*lines)] if lines else []


def _summary_lines(
    summary: Summary, entries: Sequence[Entry], max_listed: int, *, counts_pools: bool
) -> Iterator[Fact]:
    names_by_label = {
        "Not ready": summary.not_ready,
        "Under pressure": summary.under_pressure,
        "Cordoned": summary.cordoned,
        "Tainted": summary.tainted,
    }
    for label, names in names_by_label.items():
        if names:
            yield say("{label}: {names}", label=label, names=listing(_by_pool(names, entries, summary), max_listed))

    counts_by_label = {
        "Pools": summary.by_pool if counts_pools else {},
        "Hardware": summary.by_hardware,
        "Architecture": summary.by_architecture,
        "Roles": summary.by_role,
    }
    for label, counts in counts_by_label.items():
        if counts:
            items = [say("{count} {name}", count=count, name=name) for name, count in counts.items()]
            yield say("{label}: {counts}", label=label, counts=listing(items, max_listed))

    if summary.youngest and summary.oldest and summary.mean_age is not None:
        yield say(
            "Age: from {least} ({youngest}) to {greatest} ({oldest}), {mean} on average",
            least=_age(summary.youngest),
            youngest=summary.youngest.node.name,
            greatest=_age(summary.oldest),
            oldest=summary.oldest.node.name,
            mean=Span(summary.mean_age),
        )
    yield say("Mean load: {loads}", loads=_loads(summary))


def _by_pool(names: Sequence[str], entries: Sequence[Entry], summary: Summary) -> Iterator[Fact]:
    """Several nodes of one pool are counted, since their names seldom say anything."""
    chosen = set(names)
    by_pool: dict[str, list[str]] = {}
    for entry in entries:
        if entry.node.name in chosen:
            by_pool.setdefault(entry.pool, []).append(entry.node.name)
    for pool, members in by_pool.items():
        if not pool or len(members) < _FEWEST_COUNTED:
            yield from members
        elif len(members) == summary.by_pool[pool]:
            yield say("all {count} in the pool {pool}", count=len(members), pool=pool)
        else:
            yield say(
                "{count} of {total} in the pool {pool}", count=len(members), total=summary.by_pool[pool], pool=pool
            )


def _loads(summary: Summary) -> Fact:
    if not summary.load_by_hardware:
        return "not known, for want of metrics"
    loads = []
    for hardware, load in summary.load_by_hardware.items():
        shares = ", ".join(f"{share:.0%} {resource}" for resource, share in load.items())
        loads.append(f"{hardware} {shares}")
    return joined(loads, "; ")


def _chat_line(entry: Entry) -> Fact:
    kubelet_version = entry.node.status.node_info.kubelet_version
    facts = (entry.pool, _status(entry), entry.hardware, kubelet_version, _age(entry), node_load.in_brief(entry))
    return bullet(joined((Strong(entry.node.name), *facts)))


def _table_row(entry: Entry) -> list[Fact]:
    node = entry.node
    info = node.status.node_info
    ip_addresses = [address.address for address in node.status.addresses if address.type.endswith("IP")]
    return [
        node.name,
        _status(entry),
        entry.pool,
        ",".join(entry.roles),
        _age(entry),
        entry.hardware,
        node.machine.architecture,
        _allocatable_of_capacity(node, CPU),
        _allocatable_of_capacity(node, MEMORY),
        *node_load.cells(entry),
        ",".join(ip_addresses),
        info.kubelet_version,
        info.container_runtime_version,
        info.os_image or info.operating_system,
        info.kernel_version,
        ",".join(map(str, node.spec.taints)),
    ]


def _status(entry: Entry) -> str:
    return ", ".join(entry.problems) or "ready"


def _age(entry: Entry) -> Fact:
    return "" if entry.age is None else Span(entry.age)


def _allocatable_of_capacity(node: Node, resource: str) -> str:
    allocatable = show(resource, node.allocatable.get(resource, 0))
    capacity = show(resource, node.capacity.get(resource, 0))
    return f"{allocatable}/{capacity}"


class NodeAgeData(TypedDict):
    name: str
    age_seconds: int


class NodeSummaryData(TypedDict):
    total: int
    ready: int
    workers: int
    workers_ready: int
    by_hardware: dict[str, int]
    by_architecture: dict[str, int]
    by_role: dict[str, int]
    by_pool: dict[str, int]
    not_ready: list[str]
    under_pressure: list[str]
    tainted: list[str]
    cordoned: list[str]
    youngest: NodeAgeData | None
    oldest: NodeAgeData | None
    load_by_hardware: Annotated[dict[str, dict[str, float]], means("The mean `load` of each hardware class.")]
    mean_age_seconds: int | None


class _NodeFacts(TypedDict):
    name: str
    ready: bool
    roles: Sequence[str]
    worker: bool
    cordoned: bool
    pressure: Sequence[str]
    taints: list[str]
    hardware: Annotated[
        str, means("Its hardware or instance-type label, or `jetson`, `raspberry-pi` or its architecture.")
    ]
    architecture: str
    os: str
    os_image: str
    kernel: str
    kubelet: str
    runtime: str
    age_seconds: int | None


class NodeData(_NodeFacts, node_load.LoadData):
    """A node. Its network and disk figures are averages from Prometheus, and null without it."""

    capacity: ByResource
    allocatable: ByResource
    addresses: Sequence[NodeAddress]
    load: Annotated[dict[str, float], means("Real use divided by what is allocatable, by resource. It needs metrics.")]
    pool: str | None


class NodesData(TypedDict):
    summary: NodeSummaryData
    nodes: list[NodeData]
    pools: list[PoolData]


def data(entries: Sequence[Entry], summary: Summary, *, pools: list[PoolData]) -> NodesData:
    return {"summary": _summary_data(summary), "nodes": [_node_data(entry) for entry in entries], "pools": pools}


def _summary_data(summary: Summary) -> NodeSummaryData:
    return {
        "total": summary.total,
        "ready": summary.ready,
        "workers": summary.workers,
        "workers_ready": summary.workers_ready,
        "by_hardware": summary.by_hardware,
        "by_architecture": summary.by_architecture,
        "by_role": summary.by_role,
        "by_pool": summary.by_pool,
        "not_ready": summary.not_ready,
        "under_pressure": summary.under_pressure,
        "tainted": summary.tainted,
        "cordoned": summary.cordoned,
        "youngest": _name_and_age(summary.youngest),
        "oldest": _name_and_age(summary.oldest),
        "load_by_hardware": summary.load_by_hardware,
        "mean_age_seconds": None if summary.mean_age is None else int(summary.mean_age),
    }


def _name_and_age(entry: Entry | None) -> NodeAgeData | None:
    if entry is None:
        return None
    return {"name": entry.node.name, "age_seconds": int(entry.age or 0)}


def _node_data(entry: Entry) -> NodeData:
    node = entry.node
    return {
        **_common_fields(entry),
        "capacity": amounts_data(node.capacity),
        "allocatable": amounts_data(node.allocatable),
        "addresses": node.status.addresses,
        "load": entry.load,
        "pool": entry.pool or None,
        **node_load.fields(entry),
    }


def _common_fields(entry: Entry) -> _NodeFacts:
    """The fields that JSON and CSV share."""
    node = entry.node
    info = node.status.node_info
    return {
        "name": node.name,
        "ready": node.ready,
        "roles": node.roles,
        "worker": entry.worker,
        "cordoned": node.spec.unschedulable,
        "pressure": node.pressures,
        "taints": [str(taint) for taint in node.spec.taints],
        "hardware": entry.hardware,
        "architecture": node.machine.architecture,
        "os": info.operating_system,
        "os_image": info.os_image,
        "kernel": info.kernel_version,
        "kubelet": info.kubelet_version,
        "runtime": info.container_runtime_version,
        "age_seconds": None if entry.age is None else int(entry.age),
    }


def csv_table(entries: Sequence[Entry]) -> CsvTable:
    rows = [_cells_by_column(entry) for entry in entries]
    header = list(rows[0]) if rows else ["name"]
    return CsvTable(header, [list(row.values()) for row in rows])


def _cells_by_column(entry: Entry) -> dict[str, Cell]:
    node = entry.node
    cells: dict[str, Cell] = {}
    for column, value in _common_fields(entry).items():
        cells[column] = " ".join(value) if isinstance(value, list | tuple) else cast(Cell, value)
    cells["addresses"] = " ".join(address.address for address in node.status.addresses)
    for resource in (CPU, MEMORY):
        cells[f"{resource}_capacity"] = in_base_units(resource, node.capacity.get(resource, 0))
        cells[f"{resource}_allocatable"] = in_base_units(resource, node.allocatable.get(resource, 0))
    cells["pool"] = entry.pool
    return cells | cast(dict[str, Cell], node_load.fields(entry))
