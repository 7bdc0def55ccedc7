"""An Overlay gives the answers of an index that was built afresh on the changed cluster."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.model.pods import Pod
from bot.scheduling import overlay
from bot.scheduling.index import NodeIndex
from bot.scheduling.node_sets import SlicedAmounts, first, positions
from bot.scheduling.overlay import Overlay
from bot.scheduling.replay import Replay
from tests.support.objects import HOST, ZONE, away_from, beside, builder_of, node, pod, spread

RULES = [
    {},
    {"affinity": away_from("app0")},
    {"affinity": away_from("app1", ZONE)},
    {"affinity": beside("app2", ZONE)},
    {"topologySpreadConstraints": spread("app4")},
    {"topologySpreadConstraints": spread("app5", HOST)},
    {"nodeSelector": {ZONE: "a"}},
]


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(-5, 1 << 40))), st.integers(1, 1 << 41))
def test_sliced_amounts_compare_as_numbers_do(changes, amount):
    sliced = SlicedAmounts()
    for at, value in changes:
        sliced.set(at, value)
    for bound in (amount, *(value for _, value in changes if value > 0)):
        assert set(positions(sliced.below(bound))) == {at for at, value in dict(changes).items() if value < bound}


def fitting(one, state):
    return {state.nodes[at].name for at in positions(Replay(one, state).fits)}


@pytest.mark.parametrize("slicing_cost", [0, 2000], ids=["with room sliced", "from the log"])
@pytest.mark.parametrize("seed", range(8))
def test_after_nodes_are_removed_and_pods_are_bound(seed, slicing_cost, monkeypatch):
    monkeypatch.setattr(overlay, "_CHEAPER_THAN_SLICING", slicing_cost)
    r = random.Random(seed)
    nodes = {f"w{number}": node(f"w{number}", zone="abc"[number % 3]) for number in range(9)}

    def member(name, on=None):
        app = r.randrange(len(RULES))
        return pod(name, f"{r.randint(1, 15)}00m", on=on, labels={"app": f"app{app}"}, **RULES[app])

    running = [member(f"old{number}", r.choice(list(nodes))) for number in range(12)]
    waiting = [member(f"new{number}") for number in range(25)]
    index = NodeIndex(builder_of([*nodes.values(), *running, *waiting]).publish())
    state = Overlay(index)
    for name in r.choice((["w0", "w3", "w6"], r.sample(list(nodes), 2))):
        state.remove_nodes(index.named(name))
        del nodes[name]

    for item in waiting:
        new = Pod(item["metadata"]["name"], index.snapshot.pod("shop", item["metadata"]["name"]).shape)
        assert fitting(new, state) == fitting(new, NodeIndex(builder_of([*nodes.values(), *running]).publish()))
        if fits := Replay(new, state).fits:
            state.bind(new, first(fits))
            running.append(item | {"spec": item["spec"] | {"nodeName": state.nodes[first(fits)].name}})


def test_each_new_size_of_pod_does_not_have_every_changed_node_judged_again(monkeypatch):
    nodes = [node(f"w{number}") for number in range(100)]
    index = NodeIndex(builder_of([*nodes, pod("web", "1")]).publish())
    state = Overlay(index)
    for at in range(100):
        state.bind(Pod(f"web-{at}", index.snapshot.pod("shop", "web").shape), at)
    judged = []
    free = state.free
    monkeypatch.setattr(state, "free", lambda at, resource: judged.append(at) or free(at, resource))
    room = free(0, "cpu")
    short = [state.short_of("cpu", amount) for amount in range(room - 99, room + 101)]
    assert short == [0] * 100 + [state.all_nodes] * 100
    assert len(judged) <= 11 * 100
