import pytest

from tests.support.objects import node, pod, replica
from tests.support.what_if import Foretold

SCRATCH = [{"name": "scratch", "emptyDir": {"medium": "Memory"}}]
NODES = [node("w1"), node("w2")]
ROWS = {
    "a replica": (replica("web", 0, on="w1"), []),
    "a replica with an emptyDir": (replica("web", 0, on="w1", volumes=SCRATCH), ["--delete-emptydir-data"]),
    "one on another node": (replica("web", 0, on="w2", volumes=SCRATCH), []),
    "a bare pod": (pod("debug", on="w1"), ["--force"]),
    "a bare pod with an emptyDir": (pod("debug", on="w1", volumes=SCRATCH), ["--delete-emptydir-data", "--force"]),
    "a finished pod": (pod("done", on="w1", volumes=SCRATCH, status={"phase": "Succeeded"}), []),
    "a daemon pod": (pod("agent", on="w1", owner="DaemonSet/agent", volumes=SCRATCH), ["--ignore-daemonsets"]),
    "a static pod": (pod("etcd", on="w1", owner="Node/w1", volumes=SCRATCH), []),
}


@pytest.mark.parametrize(("guest", "flags"), ROWS.values(), ids=ROWS)
def test_the_flags_that_kubectl_wants(guest, flags):
    told = Foretold("drain w1", [*NODES, guest])
    assert [each["flag"] for each in told.data["needs_flags"]] == flags
    assert ("kubectl would refuse" in told.text) == bool(flags)


def test_the_headline_tells_of_lost_data():
    told = Foretold("drain w1", [*NODES, replica("web", 0, on="w1", volumes=SCRATCH)])
    assert "nothing would stick or block, but 1 pod would lose emptyDir data" in told.text
    assert "deletes the emptyDir data of shop/web-v1-0" in told.text


def test_a_loss_needs_no_flag():
    assert Foretold("lose w1", [*NODES, pod("debug", on="w1", volumes=SCRATCH)]).data["needs_flags"] == []
