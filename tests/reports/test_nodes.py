import pytest

from tests.reports.sample_cluster import CLUSTER, METRICS
from tests.support.objects import (
    control_plane,
    decoded,
    node,
    stamp,
)


@pytest.mark.parametrize(
    ("labels", "info", "expected"),
    [
        ({"hardware": "nuc", "jetson": "true"}, {}, "nuc"),
        ({"node.kubernetes.io/instance-type": "m6i.large"}, {}, "m6i.large"),
        ({"node.kubernetes.io/instance-type": "k3s", "jetson": "true"}, {}, "jetson"),
        ({}, {"kernelVersion": "5.10.120-tegra"}, "jetson"),
        ({}, {"kernelVersion": "6.1.0-bcm2712"}, "raspberry-pi"),
        ({}, {"osImage": "Raspberry Pi OS"}, "raspberry-pi"),
        ({}, {"architecture": "arm64"}, "arm64"),
    ],
)
def test_hardware_class(labels, info, expected):
    item = node("n", labels=labels)
    item["status"]["nodeInfo"] = info
    assert decoded([item])[0][1].machine.hardware == expected


def test_node_summary(cli):
    elder = control_plane()
    elder["metadata"]["creationTimestamp"] = stamp(days=-6)
    elder["status"]["conditions"].append({"type": "DiskPressure", "status": "True"})
    document = cli("nodes", "-f", [*CLUSTER, *METRICS, elder], "-o", "json").json
    assert [each["name"] for each in document["nodes"]][:3] == ["d", "cp", "c"]
    assert document["summary"] == {
        "total": 6, "ready": 5, "workers": 5, "workers_ready": 4,
        "by_hardware": {"unknown": 6}, "by_architecture": {"unknown": 6}, "by_role": {"worker": 5, "control-plane": 1},
        "by_pool": {"a": 2, "gpu": 1},
        "not_ready": ["d"], "under_pressure": ["cp"], "tainted": ["d", "cp", "g"], "cordoned": ["c"],
        "youngest": {"name": "d", "age_seconds": 0}, "oldest": {"name": "cp", "age_seconds": 518400},
        "mean_age_seconds": 86400,
        "load_by_hardware": {"unknown": {"cpu": 0.375, "memory": 0.25}},
    }  # fmt: skip
