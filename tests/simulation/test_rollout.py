import pytest

from bot.model import kinds
from bot.model.controllers import RollingUpdate
from bot.simulation.rollout import kept_while_rolling, rolling_limits
from tests.support.objects import builder_of, controller, pod


@pytest.mark.parametrize(
    ("max_surge", "max_unavailable", "replicas", "limits"),
    [
        ("25%", "25%", 10, (3, 2)),
        ("25%", "25%", 3, (1, 0)),
        (2, "1", 10, (2, 1)),
        (0, "10%", 5, (0, 1)),
        ("lots", 2, 5, (0, 2)),
    ],
)
def test_surge_rounds_up_and_unavailability_down_but_never_both_to_zero(max_surge, max_unavailable, replicas, limits):
    assert rolling_limits(RollingUpdate(max_surge, max_unavailable), replicas) == limits


@pytest.mark.parametrize(
    ("kind", "spec", "kept"),
    [("Deployment", {}, 3), ("Deployment", {"strategy": {"type": "Recreate"}}, 0), ("StatefulSet", {}, 0)],
)
def test_only_a_rolling_deployment_keeps_old_pods_beside_its_first_new_one(kind, spec, kept):
    live = builder_of([controller(kind, pod("web"), **spec)]).publish().get(kinds.find(kind), "web", "shop")
    assert kept_while_rolling(live, 4) == kept
