"""The node inventory."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from bot.model.quantity import CPU, MEMORY, in_base_units, show
from bot.model.text import Count, Fact, Span, Strong, joined, listing, say
from bot.reports.nodes import Entry, Summary, architecture
from bot.views.document import Context, Divider, Page, RenderContext, Section, Table, text
from bot.views.render.csv import Sheet
from bot.views.render.inline import bullet

_MOST_IN_CHAT = 10


def page(entries: Sequence[Entry], summary: Summary, context: RenderContext) -> Page:
    title = say("{ready} of {total} ready", ready=summary.ready, total=Count(summary.total, "node"))
    workers = say("{ready} of {total}", ready=summary.workers_ready, total=Count(summary.workers, "worker"))
    result = Page(
        title,
        [
            Section(
                [
                    joined((Strong(title), workers, context.cluster_label)),
                    *_summary(summary, 8 if context.in_chat else 30),
                ]
            ),
            Divider(),
        ],
    )
    if not context.in_chat:
        header = (
            "NAME",
            "STATUS",
            "ROLES",
            "AGE",
            "HARDWARE",
            "ARCH",
            "CPU",
            "MEMORY",
            "ADDRESS",
            "KUBELET",
            "RUNTIME",
            "OS",
            "KERNEL",
            "TAINTS",
        )
        result.parts.append(Table(header, list(map(_row, entries)), frozenset({6, 7})))
        return result
    lines = (
        joined(
            (
                Strong(each.node.name),
                _status(each),
                each.hardware,
                each.node.status.node_info.kubelet_version,
                _age(each),
            )
        )
        for each in entries[:_MOST_IN_CHAT]
    )
    result.parts.append(text(*map(bullet, lines)))
    if len(entries) > _MOST_IN_CHAT:
        result.footer.append(
            Context(say("Worst first; {count} not shown.", count=Count(len(entries) - _MOST_IN_CHAT, "more node")))
        )
    return result


def _summary(summary: Summary, most: int) -> Iterator[Fact]:
    def counts(found: Mapping[str, int]) -> Fact:
        return listing((say("{count} {name}", count=count, name=name) for name, count in found.items()), most)

    for label, names in (
        ("Not ready", summary.not_ready),
        ("Under pressure", summary.under_pressure),
        ("Cordoned", summary.cordoned),
        ("Tainted", summary.tainted),
    ):
        if names:
            yield say("{label}: {names}", label=label, names=listing(names, most))
    for label, found in (
        ("Hardware", summary.by_hardware),
        ("Architecture", summary.by_architecture),
        ("Roles", summary.by_role),
    ):
        if found:
            yield say("{label}: {counts}", label=label, counts=counts(found))
    if summary.youngest and summary.oldest and summary.mean_age is not None:
        young, old = summary.youngest, summary.oldest
        yield say(
            "Age: from {least} ({young}) to {most} ({old}), {mean} on average",
            least=_age(young),
            young=young.node.name,
            most=_age(old),
            old=old.node.name,
            mean=Span(summary.mean_age),
        )
    loads = (
        f"{name} {', '.join(f'{share:.0%} {resource}' for resource, share in load.items())}"
        for name, load in summary.load_by_hardware.items()
    )
    yield say(
        "Mean load: {loads}",
        loads=joined(loads, "; ") if summary.load_by_hardware else "not known, for want of metrics",
    )


def _status(entry: Entry) -> str:
    return ", ".join(entry.troubles) or "ready"


def _age(entry: Entry) -> Fact:
    return "" if entry.age is None else Span(entry.age)


def _row(entry: Entry) -> list[Fact]:
    node, info = entry.node, entry.node.status.node_info
    sizes = (
        f"{show(name, node.allocatable.get(name, 0))}/{show(name, node.capacity.get(name, 0))}"
        for name in (CPU, MEMORY)
    )
    addresses = ",".join(each.address for each in node.status.addresses if each.type.endswith("IP"))
    versions = (
        info.kubelet_version,
        info.container_runtime_version,
        info.os_image or info.operating_system,
        info.kernel_version,
    )
    return [
        node.name,
        _status(entry),
        ",".join(entry.roles),
        _age(entry),
        entry.hardware,
        architecture(node),
        *sizes,
        addresses,
        *versions,
        ",".join(map(str, node.spec.taints)),
    ]


def _fields(entry: Entry) -> dict[str, Any]:
    node, info = entry.node, entry.node.status.node_info
    return {
        "name": node.name,
        "ready": node.ready,
        "roles": node.roles,
        "worker": entry.worker,
        "cordoned": node.spec.unschedulable,
        "pressure": node.pressures,
        "taints": list(map(str, node.spec.taints)),
        "hardware": entry.hardware,
        "architecture": architecture(node),
        "os": info.operating_system,
        "os_image": info.os_image,
        "kernel": info.kernel_version,
        "kubelet": info.kubelet_version,
        "runtime": info.container_runtime_version,
        "age_seconds": None if entry.age is None else int(entry.age),
    }


def data(entries: Sequence[Entry], summary: Summary) -> dict[str, Any]:
    def whole(entry: Entry) -> dict[str, Any]:
        node = entry.node
        sizes = {
            field: {name: in_base_units(name, amount) for name, amount in getattr(node, field).items()}
            for field in ("capacity", "allocatable")
        }
        return _fields(entry) | sizes | {"addresses": node.status.addresses, "load": entry.load}

    ends = {
        name: entry and {"name": entry.node.name, "age_seconds": int(entry.age or 0)}
        for name, entry in (("youngest", summary.youngest), ("oldest", summary.oldest))
    }
    totals = {name: value for name, value in vars(summary).items() if name != "mean_age"} | ends
    return {
        "summary": totals | {"mean_age_seconds": summary.mean_age and int(summary.mean_age)},
        "nodes": list(map(whole, entries)),
    }


def sheet(entries: Sequence[Entry]) -> Sheet:
    def flat(entry: Entry) -> dict[str, Any]:
        node = entry.node
        sizes = {
            f"{name}_{field}": in_base_units(name, getattr(node, field).get(name, 0))
            for name in (CPU, MEMORY)
            for field in ("capacity", "allocatable")
        }
        cells = _fields(entry) | {"addresses": [each.address for each in node.status.addresses]} | sizes
        return {name: " ".join(value) if isinstance(value, list | tuple) else value for name, value in cells.items()}

    rows = list(map(flat, entries))
    return Sheet(list(rows[0]) if rows else ["name"], (list(row.values()) for row in rows))
