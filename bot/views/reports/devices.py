"""Claimed devices, as `capacity` shows them."""

from collections.abc import Iterator, Sequence
from typing import Annotated, TypedDict

from bot.model.json_fields import means
from bot.model.text import Code, Fact, Strong, say
from bot.reports.devices import DeviceCount, DriverDevices
from bot.views.document import Context, Divider, Part, RenderContext, Table, text
from bot.views.render.inline import first_lines
from bot.views.render.text_tables import bar, percent

_MOST_IN_CHAT = 8
_NO_ONE_NODE = "(several nodes)"


def parts(drivers: Sequence[DriverDevices], context: RenderContext) -> Iterator[Part]:
    if not drivers:
        return
    yield Divider()
    if context.in_chat:
        yield text(Strong("Devices"), *first_lines(drivers, _chat_line, most=_MOST_IN_CHAT))
    else:
        header = ("DEVICES", "CLAIMED", "", "", "PUBLISHED", "FREE")
        rows = [row for driver in drivers for row in _table_rows(driver)]
        yield Table(header, rows, numeric=frozenset(range(1, len(header))))
    if drivers[0].total.claimed is None:
        yield Context("ResourceClaims are not all in view, so how many devices are claimed is not known.")


def _table_rows(driver: DriverDevices) -> Iterator[list[Fact]]:
    yield [driver.driver, *_cells(driver.total)]
    for position, (node, count) in enumerate(driver.by_node.items(), 1):
        branch = "└─" if position == len(driver.by_node) else "├─"
        yield [f"{branch} {node or _NO_ONE_NODE}", *_cells(count)]


def _cells(count: DeviceCount) -> list[str]:
    if count.claimed is None:
        return ["", "", "", str(count.published), ""]
    share = [percent(count.claimed, count.published), bar(count.claimed / count.published)]
    return [str(count.claimed), *share, str(count.published), str(count.free)]


def _chat_line(driver: DriverDevices) -> Fact:
    published, claimed = driver.total
    if claimed is None:
        return say("{driver} {published} published", driver=driver.driver, published=published)
    return say(
        "{gauge} {driver} {claimed} of {published} claimed, {free} free",
        gauge=Code(bar(claimed / published, width=4)),
        driver=driver.driver,
        claimed=claimed,
        published=published,
        free=published - claimed,
    )


class DeviceCountData(TypedDict):
    published: Annotated[int, means("Each partition of a device counts as a device.")]
    claimed: Annotated[
        int | None, means("A shared device counts from its first claim. Null unless all claims are in view.")
    ]
    free: Annotated[int | None, means("Null unless all claims are in view.")]


class NodeDevicesData(DeviceCountData):
    name: Annotated[str | None, means("Null for devices that belong to no one node.")]


class DriverData(DeviceCountData):
    driver: str
    nodes: list[NodeDevicesData]


def data(drivers: Sequence[DriverDevices]) -> list[DriverData]:
    rows: list[DriverData] = []
    for driver in drivers:
        nodes: list[NodeDevicesData] = [
            {"name": node or None, **_count_data(count)} for node, count in driver.by_node.items()
        ]
        rows.append({"driver": driver.driver, **_count_data(driver.total), "nodes": nodes})
    return rows


def _count_data(count: DeviceCount) -> DeviceCountData:
    return {"published": count.published, "claimed": count.claimed, "free": count.free}
