"""Claimed devices in `capacity`."""

from bot.reports.devices import claimed_devices
from bot.views.document import RenderContext
from bot.views.reports import devices as view
from tests.support.devices import DRIVER, device, holder, resource_slice
from tests.support.objects import T0, builder_of, node, pod, words

GPU = device()
CLUSTER = [
    *(node(name) for name in ("w1", "g1", "g2")),
    pod("web", on="w1"),
    resource_slice("g1", GPU, GPU),
    resource_slice("g1", GPU, generation=2),
    resource_slice("g2", GPU, GPU, GPU),
    resource_slice(None, GPU, GPU, driver="fpga", pool="rack", allNodes=True),
]
CLAIMED = [*CLUSTER, *holder("a", "g2", "d0")]


def test_by_driver_and_node(cli):
    fpga, gpu = cli("capacity", "-f", CLAIMED, "-o", "json").json["devices"]
    assert fpga["nodes"] == [{"name": None, "published": 2, "claimed": 0, "free": 2}]
    assert (gpu["driver"], gpu["published"], gpu["claimed"], gpu["free"]) == (DRIVER, 4, 1, 3)


def test_the_options_choose_drivers_and_nodes(cli):
    shown = cli("capacity", "-f", CLAIMED, "-r", "gpu", "-l", "kubernetes.io/hostname=g2").out
    assert ("└─ g2" in shown, "g1" in shown, "fpga" in shown) == (True, False, False)


def test_without_the_claims_no_device_is_called_free(cli):
    _, gpu = cli("capacity", "-f", CLUSTER, "-o", "json").json["devices"]
    assert (gpu["published"], gpu["claimed"], gpu["free"]) == (4, None, None)


def test_chat_has_a_line_for_each_driver():
    snapshot = builder_of(CLAIMED).publish()
    _, section = view.parts(claimed_devices(snapshot, list(snapshot.nodes)), RenderContext(T0, in_chat=True))
    assert words(*section.lines).endswith("gpu.example.com 1 of 4 claimed, 3 free")
