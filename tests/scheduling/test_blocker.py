"""Weights rank the nodes. They never decide which fixes exist, or what is said of a blocker."""

import pytest

from bot.scheduling.blocker import Blocker
from tests.support.objects import (
    GPU,
    away_from,
    claim,
    container,
    control_plane,
    finding_of,
    mounting,
    node,
    pod,
    spread,
    told,
)

W1 = node("w1")
PORT = [container(ports=[{"containerPort": 80, "hostPort": 80}])]
CLUSTERS = {
    "full": [W1, pod("hog", "3", on="w1"), pod("api", "2")],
    "too small": [W1, pod("api", "6")],
    "no device": [W1, pod("api", more={GPU: "1"})],
    "a host port": [W1, pod("other", on="w1", containers=PORT), pod("api", containers=PORT)],
    "anti-affinity": [W1, pod("other", on="w1"), pod("api", affinity=away_from("other"))],
    "no topology key": [W1, pod("api", topologySpreadConstraints=spread("api", "rack"))],
    "a missing claim": [W1, claim("other"), pod("api", volumes=mounting("data"))],
    "the control plane": [control_plane(), pod("api")],
}


def subclasses(base):
    for subclass in base.__subclasses__():
        yield subclass
        yield from subclasses(subclass)


@pytest.mark.parametrize("weight", [0, 20, 1_000_000])
@pytest.mark.parametrize("items", CLUSTERS.values(), ids=CLUSTERS)
def test_with_one_blocker_its_weight_changes_nothing(items, weight, monkeypatch):
    before = finding_of(items)
    for blocker in subclasses(Blocker):
        monkeypatch.setattr(blocker, "weight", weight, raising=False)
    after = finding_of(items)
    assert (told(after), after.nearest) == (told(before), before.nearest)


def test_every_blocker_has_a_weight():
    concrete = [blocker for blocker in subclasses(Blocker) if not blocker.__subclasses__()]
    assert [blocker.__name__ for blocker in concrete if not hasattr(blocker, "weight")] == []
