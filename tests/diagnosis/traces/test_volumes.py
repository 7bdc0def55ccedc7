import pytest

from tests.support.objects import HOST, bound, commands_of, costs_of, first_finding, mounting, node, pod

OWNERS = {
    "a StatefulSet makes the claim again": (
        "StatefulSet/web",
        ["kubectl -n shop delete pvc data --wait=false", "kubectl -n shop delete pod web"],
    ),
    "nothing else does": (None, []),
}


@pytest.mark.parametrize(("owner", "commands"), OWNERS.values(), ids=OWNERS)
def test_giving_up_a_local_volume_whose_node_is_gone_says_that_its_data_is_lost(owner, commands):
    items = [node("w1"), *bound("data", (HOST, "w0")), pod("web", owner=owner, volumes=mounting("data"))]
    afresh = first_finding(items).fixes[1]
    assert costs_of(afresh) == "The volume's data is lost for good."
    assert commands_of(afresh) == commands
