"""A time in the year 1 or 9999, on any kind and in any field."""

import gzip
import json
import re
from datetime import UTC, datetime
from importlib.resources import files
from itertools import count

import msgspec
import pytest

from bot.model import kinds
from bot.model.kinds import Availability
from bot.model.meta import Record, Time
from tests.support.objects import T0, decoded, pod, stamp
from tests.support.queues import cluster_queue, condition, flavor, local_queue, volcano_group, volcano_queue, workload

ODD = ["0001-01-01T00:00:00Z", "0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59Z", "9999-12-31T23:59:59-12:00"]
STAMP = re.compile(r'"\d{4}-\d\d-\d\dT[\d:.]+Z"')


def descendants(struct):
    for child in struct.__subclasses__():
        yield child
        yield from descendants(child)


def time_fields():
    for struct in descendants(Record):
        if struct.__module__ != "bot.cluster.login_plugin":  # a token's expiry is only ever compared
            for name, annotation in vars(struct).get("__annotations__", {}).items():
                if annotation in (Time, Time | None):
                    yield pytest.param(struct, name, id=f"{struct.__name__}.{name}")


@pytest.mark.parametrize(("struct", "name"), list(time_fields()))
def test_no_field_lets_an_odd_time_in(struct, name):
    key = struct.__struct_encode_fields__[struct.__struct_fields__.index(name)]
    name = {"started_at": "began", "finished_at": "ended"}.get(name, name)
    read = [getattr(msgspec.convert({key: text}, struct), name) for text in (stamp(), *ODD)]
    long_past, far_off = datetime(1971, 1, 1, tzinfo=UTC), datetime(2199, 1, 1, tzinfo=UTC)
    is_deadline = name in ("deletion_timestamp", "requeue_at")
    assert read == [T0, *([long_past, long_past, far_off, far_off] if is_deadline else [None] * 4)]


def with_odd_times(odd, every):
    """A recorded cluster, and work in queues."""
    recorded = json.loads(gzip.decompress((files("bot") / "recordings" / "stuck.json.gz").read_bytes()))["items"]
    evicted = {"conditions": [condition("Evicted")], "requeueState": {"requeueAt": stamp(minutes=5)}}
    queued = [flavor(), local_queue(), cluster_queue(), workload("sweep", 16), workload("again", 1, status=evicted)]
    leaving = pod("leaving", on="w1", meta={"deletionTimestamp": stamp()})
    text = json.dumps([*recorded, *queued, leaving, volcano_queue(gpus=1), volcano_group("bert", 2, gpus=4)])
    numbers = count()
    return json.loads(STAMP.sub(lambda found: found[0] if next(numbers) % every else f'"{odd}"', text))


@pytest.mark.parametrize("every", [1, 3])
@pytest.mark.parametrize("odd", ODD[1::2])
def test_odd_times_abort_no_scan_digest_or_answer(sqlite_timeline, cli, odd, every):
    items = with_odd_times(odd, every)
    recorded_at = max(
        item.created for kind, item in decoded(with_odd_times(odd, 10**9)) if getattr(item, "node", "") and item.created
    )
    story = sqlite_timeline(start=recorded_at)
    story.put(*items)
    for kind in kinds.OF_QUEUES:
        story.cluster.set_availability(kind, Availability.CURRENT)
    story.run("20m", every="10m")
    assert "shop/checkout" in " ".join(post.text for post in story.posts())
    assert "shop/checkout" in story.ask("digest")
    said = cli("explain", "shop/checkout", "-f", items)
    assert ("shop/checkout" in said.out, said.err) == (True, "")
    assert [cli(command, "-f", items).code for command in ("nodes", "capacity", "disruptions")] == [0, 0, 0]
