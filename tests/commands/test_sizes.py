"""Sizes as people type them."""

import pytest

from bot.commands.sizes import parse_sizes
from bot.model.errors import UsageError


@pytest.mark.parametrize(
    ("typed", "sizes", "reading"),
    [
        ("memory=12Gi", {"memory": "12Gi"}, ""),
        ("mem=12gi", {"memory": "12Gi"}, "12gi was read as 12Gi."),
        ("MEMORY = 12 GB", {"memory": "12Gi"}, "12GB was read as 12Gi."),
        ("512mb", {"memory": "512Mi"}, "512mb was read as 512Mi."),
        ("memory=12G", {"memory": "12G"}, "12G was read as Kubernetes reads it: 11.1Gi, a little less than 12Gi."),
        ("requests.memory=1073741824", {"memory": "1073741824"}, ""),
        ("cpu=500m,gpu=1", {"cpu": "500m", "gpu": "1"}, ""),
        ("cpu 1.5 amd.com/gpu=0", {"cpu": "1.5", "amd.com/gpu": "0"}, ""),
        ("2 cores", {"cpu": "2"}, ""),
        ("cpu=500", {"cpu": "500"}, "cpu=500 is 500 whole CPUs. For thousandths, write 500m."),
        ("memory cpu=2", {"memory": "", "cpu": "2"}, ""),
    ],
)
def test_readings(typed, sizes, reading):
    read = parse_sizes(typed.split())
    assert ({size.resource: size.quantity for size in read}, read[0].reading) == (sizes, reading)


@pytest.mark.parametrize(
    ("typed", "error"),
    [
        ("memory=12", "only 12 bytes.*12Gi or 12Mi"),
        ("memory=512m", "thousandths of a byte.*512Mi"),
        ("memory=0", "only 0 bytes"),
        ("memory=-1Gi", "not a size"),
        ("memory=1,5Gi", "not a size"),
        ("memory=12Qi", "unit that is not known"),
        ("memory=", "needs a size"),
        ("500m", "Say which resource"),
        ("cpu=2Gi", "not an amount of CPU"),
        ("cpu=0.5m", "less than 1m"),
        ("gpu=0.5", "whole devices"),
        ("memroy=1Gi", "memroy is not a resource"),
        ("limits.memory=1Gi", "Only requests"),
        ("mem=1Gi memory=2Gi", "given twice"),
    ],
)
def test_slips(typed, error):
    with pytest.raises(UsageError, match=error):
        parse_sizes(typed.split())
