import pytest

from bot.model.findings import RootKind
from tests.support.objects import first_finding, node, pod, replica, stamp


@pytest.mark.parametrize(
    ("old_cpu", "root"), [("3500m", RootKind.POOL_FULL), ("2", None)], ids=["the same request", "a raised request"]
)
def test_a_full_pool_is_the_platform_s_unless_the_rollout_asks_for_more(old_cpu, root):
    old = replica("web", 0, old_cpu, on="w1", meta={"creationTimestamp": stamp(minutes=-5)})
    new = [replica("web", number, "3500m", revision="v2") for number in range(2)]
    items = [node("w1", "5", labels={"pool": "general"}), pod("other", "2", on="w1"), old, *new]
    root_cause = first_finding(items).root_cause
    assert (root_cause and root_cause.kind) == root
