"""Room that another workload's terminating pods are about to free."""

import pytest

from tests.support.objects import (
    RENDER_CONTEXT,
    controller,
    deployment,
    first_finding,
    node,
    pod,
    stamp,
    words,
)


def first_fix(*others, owner="ReplicaSet/blue-v1", seconds=60, **meta):
    meta["deletionTimestamp"] = stamp(RENDER_CONTEXT.now, seconds=seconds)
    blue = pod("blue-0", "3", on="w1", owner=owner, meta=meta)
    return first_finding([node("w1"), blue, *deployment(pod("web", "3"), replicas=1), *others]).fixes[0].advice


def test_the_first_fix_is_to_wait():
    advice = first_fix()
    assert words(advice.text) == "wait for shop/blue-0 to finish terminating"
    assert (advice.verified, advice.commands, advice.costs) == (True, (), ())


@pytest.mark.parametrize(
    ("others", "options"),
    {
        "its grace is over": ((), {"seconds": -5}),
        "its grace is long": ((), {"seconds": 3600}),
        "a finalizer holds it": ((), {"finalizers": ["backup.example/wait"]}),
        "it comes back": ([controller("StatefulSet", pod("blue", "3"), replicas=1)], {"owner": "StatefulSet/blue"}),
        "an operator owns it": ((), {"owner": "Cluster.postgresql.cnpg.io/blue"}),
        "another is first in line": ([pod("urgent", "3", priority=9)], {}),
    }.values(),
)
def test_it_is_not_where_the_room_may_not_come(others, options):
    assert "wait" not in words(first_fix(*others, **options).text)
