"""Pools, as `nodes` and `capacity` show them."""

from collections.abc import Iterator, Sequence
from typing import Annotated, TypedDict, get_args

from msgspec import Meta

from bot.model.findings import PoolReason
from bot.model.json_fields import means
from bot.model.quantity import CPU, Amounts, in_base_units
from bot.model.text import Amount, Count, Fact, Strong, capitalised, joined, listing, say, without_repeats
from bot.reports.pools import OtherState, PoolRoom, PoolRow
from bot.views.document import Divider, Part, RenderContext, Table, text
from bot.views.render.inline import bullet, first_lines, plain
from bot.views.reports.shared_data import (
    InBaseUnits,
    Prose,
)

_MOST_IN_CHAT = 8
_STATES = {
    PoolReason.IDLE: "can grow",
    PoolReason.LAUNCHING: "growing",
    PoolReason.LIMIT: "at its limit",
    PoolReason.NO_CAPACITY: "refused by the cloud",
    PoolReason.NOT_JOINING: "new nodes do not join",
    PoolReason.NOT_READY: "not ready",
    PoolReason.INCOMPATIBLE: "allows no machine type",
    PoolReason.TOO_LARGE: "its machines are too small",
    "autoscaler-down": "its autoscaler is down",
    "fixed": "not autoscaled",
    "unknown": "not known",
}
# msgspec has no schema for the union of an enum and a Literal.
_PoolState = Annotated[str, Meta(extra_json_schema={"enum": sorted([*PoolReason, *get_args(OtherState)])})]


def parts(rows: Sequence[PoolRow], context: RenderContext) -> Iterator[Part]:
    if not rows:
        return
    yield Divider()
    if context.in_chat:
        yield text(Strong("Pools"), *first_lines(rows, _chat_line, most=_MOST_IN_CHAT, noun="pool"))
    else:
        header = ("POOL", "AUTOSCALER", "READY", "LIMIT", "ROOM TO GROW", "STATE")
        yield Table(header, [_table_row(row) for row in rows])
    if reasons := without_repeats(row.why for row in rows if row.why):
        yield text(*(say("{why}.", why=capitalised(why)) for why in reasons[:_MOST_IN_CHAT]))


def _table_row(row: PoolRow) -> list[Fact]:
    limits = joined((_amount(limit.resource, limit.most) for limit in row.limits), ", ")
    room = joined((_amount(limit.resource, limit.room) for limit in row.limits), ", ")
    unlimited = "none" if row.autoscaler else ""
    size = f"{row.ready}/{row.nodes}"
    return [row.name, row.autoscaler, size, limits if row.limits else unlimited, room, _STATES[row.state]]


def _chat_line(row: PoolRow) -> Fact:
    size: Fact = Count(row.nodes, "node")
    if row.ready < row.nodes:
        size = say("{ready} of {size} ready", ready=row.ready, size=size)
    room = None
    if row.limits:
        shares = (
            say("{room} of {most}", room=Amount(each.resource, each.room), most=_amount(each.resource, each.most))
            for each in row.limits
        )
        room = say("{shares} left", shares=listing(shares))
    return bullet(joined((Strong(row.name), size, _STATES[row.state], room)))


def room_line(room: PoolRoom) -> Fact:
    row = room.row
    free: Fact = "no node takes pods" if row.nodes else "no nodes"
    if room.free:
        free = say("{amounts} free", amounts=_named_amounts(room.free))
    if room.free and room.on_one_node.items() - room.free.items():
        free = say("{free} ({amounts} on one node)", free=free, amounts=_named_amounts(room.on_one_node, named=False))
    return joined((Strong(row.name), free, _STATES[row.state] if row.autoscaler else None))


def _named_amounts(amounts: Amounts, *, named: bool = True) -> Fact:
    return listing(Amount(resource, amount, named=named or resource == CPU) for resource, amount in amounts.items())


def _amount(resource: str, amount: int) -> Fact:
    return Count(amount, "node") if resource == "nodes" else Amount(resource, amount, named=True)


class PoolLimitData(TypedDict):
    used: InBaseUnits
    limit: InBaseUnits
    room: InBaseUnits


class PoolData(TypedDict):
    """A pool of nodes. With a selector, only the pools of the selected nodes are listed."""

    id: Annotated[str, means("What the autoscaler calls it.")]
    name: Annotated[str, means("What people call it.")]
    autoscaler: Annotated[
        str | None, means("`Karpenter`, `cluster autoscaler`, or null for nodes that only share a pool label.")
    ]
    nodes: int
    ready: int
    limits: Annotated[dict[str, PoolLimitData], means("By resource, and for `nodes`.")]
    state: Annotated[
        _PoolState,
        means("`idle`: it can grow. `fixed`: nothing manages it. `unknown`: an autoscaler could not be read."),
    ]
    why: Annotated[Prose | None, means("Null unless it is unwell.")]


def data(rows: Sequence[PoolRow], context: RenderContext) -> list[PoolData]:
    return [_row_data(row, context) for row in rows]


def _row_data(row: PoolRow, context: RenderContext) -> PoolData:
    limits: dict[str, PoolLimitData] = {}
    for limit in row.limits:
        used, most, room = (in_base_units(limit.resource, amount) for amount in (limit.used, limit.most, limit.room))
        limits[limit.resource] = {"used": used, "limit": most, "room": room}
    return {
        "id": row.id,
        "name": row.name,
        "autoscaler": row.autoscaler or None,
        "nodes": row.nodes,
        "ready": row.ready,
        "limits": limits,
        "state": row.state,
        "why": plain(row.why, context) if row.why else None,
    }
