"""A small cluster with one node of each sort, which the tests of several reports share."""

from bot.model.audience import Audience
from tests.support.objects import (
    GPU,
    container,
    down,
    node,
    pod,
    replica,
    usage,
)

CLUSTER = [
    node("w1", labels={"pool": "a"}),
    node("w2", zone="b", labels={"pool": "a"}),
    node("g", labels={"pool": "gpu"}, taints=["gpu=yes"], more={GPU: "2"}),
    node("c", unschedulable=True),
    down("d"),
    replica("web", 1, on="w1", containers=[container(cpu="1", memory="2Gi", limits={"cpu": "6"})]),
    pod("batch", "3", "1Gi", on="w1", namespace="ops"),
    pod("small", "1", "1Gi", on="w2", namespace="ops"),
    pod("done", "4", on="w2", status={"phase": "Succeeded"}),
    pod("train", "1", "1Gi", on="g", more={GPU: "1"}),
]
METRICS = [
    usage("w1", "1", "4Gi", kind="NodeMetrics"),
    usage("w2", "2", "4Gi", kind="NodeMetrics"),
    usage("batch", "100m", "1Gi", "ops"),
    usage("web-v1-1", "900m", "1Gi"),
]
SHOP_TEAM = Audience(frozenset({"shop"}))
