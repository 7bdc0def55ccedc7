"""The class of machine that a node is, as people would group their nodes."""

import re
from collections.abc import Mapping
from functools import lru_cache

INSTANCE_TYPE = "node.kubernetes.io/instance-type"
_LABELS = ("hardware", INSTANCE_TYPE, "beta.kubernetes.io/instance-type")
_NOT_HARDWARE = ("k3s", "rke2")  # these distributions put their own name in the instance type
# These boards have no instance type, but show in the name of their kernel or operating system.
_JETSON = re.compile(r"tegra|jetson")
_RASPBERRY_PI = re.compile(r"raspberry|raspbian|raspi|\brpi\b|bcm27\d\d")


def hardware_class(labels: Mapping[str, str], *, kernel: str, operating_system: str) -> str | None:
    for key in _LABELS:
        value = labels.get(key)
        if value and value not in _NOT_HARDWARE:
            return value
    if labels.get("jetson") == "true":
        return "jetson"
    return _board(kernel, operating_system)


@lru_cache(maxsize=256)
def _board(kernel: str, operating_system: str) -> str | None:
    system = f"{kernel} {operating_system}".lower()
    if _JETSON.search(system):
        return "jetson"
    return "raspberry-pi" if _RASPBERRY_PI.search(system) else None
