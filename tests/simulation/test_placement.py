"""Each row: a pod, and how many of five like it find a node among two."""

import pytest

from bot.scheduling.index import NodeIndex
from bot.scheduling.overlay import Overlay
from bot.simulation.placement import place
from tests.support.objects import ZONE, away_from, beside, builder_of, container, node, pod, spread

ROWS = {
    "room for all": (pod("api", "1"), 5),
    "room for two on each": (pod("api", "2"), 4),
    "a host port": (pod("api", containers=[container(ports=[{"containerPort": 80, "hostPort": 80}])]), 2),
    "anti-affinity": (pod("api", affinity=away_from("api")), 2),
    "affinity to each other": (pod("api", "2", affinity=beside("api")), 2),
    "a spread that wants a third zone": (pod("api", topologySpreadConstraints=spread("api", ZONE, minDomains=3)), 2),
}


@pytest.mark.parametrize("evenly", [False, True])
@pytest.mark.parametrize(("api", "placed"), ROWS.values(), ids=ROWS)
def test_how_many_are_placed(api, placed, evenly):
    snapshot = builder_of([node("w1"), node("w2", zone="b"), api]).publish()
    state = Overlay(NodeIndex(snapshot))
    unplaced = place([snapshot.pod("shop", "api")] * 5, state, evenly=evenly)
    assert (len(list(state.bound_pods())), len(unplaced)) == (placed, 5 - placed)
