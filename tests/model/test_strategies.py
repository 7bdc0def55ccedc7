import pytest

from bot.model.strategies import RollingUpdate, Strategy


@pytest.mark.parametrize(
    ("max_surge", "max_unavailable", "replicas", "limits"),
    [
        (None, None, 10, (3, 2)),
        ("25%", "25%", 3, (1, 0)),
        (2, "1", 10, (2, 1)),
        (0, "10%", 5, (0, 1)),
        ("lots", 2, 5, (0, 2)),
    ],
)
def test_surge_rounds_up_and_unavailability_down_but_never_both_to_zero(max_surge, max_unavailable, replicas, limits):
    assert Strategy(rolling_update=RollingUpdate(max_surge, max_unavailable)).deployment_limits(replicas) == limits


def test_a_daemon_set_rounds_both_up_and_does_not_surge_by_default():
    assert Strategy().daemon_set_limits(15) == (0, 1)
    assert Strategy(rolling_update=RollingUpdate(0, "10%")).daemon_set_limits(15) == (0, 2)
