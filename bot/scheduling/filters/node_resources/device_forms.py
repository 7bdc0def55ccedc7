"""Which extended resources are forms of one device. What one vendor calls a form is a row here."""

import re

# By the pattern of a part or a share of a device: the whole device.
_PARTS_OF_DEVICES = {r"\.shared$": "", r"/mig-.*": "/gpu", r"/[cdqst]px_nps\d$": "/gpu", r"/neuron\w+$": "/neuron"}


def whole_device(resource: str) -> str:
    """`nvidia.com/gpu` for `nvidia.com/mig-1g.10gb`, for `nvidia.com/gpu.shared`, and for itself."""
    for pattern, whole in _PARTS_OF_DEVICES.items():
        resource = re.sub(pattern, whole, resource)
    return resource
