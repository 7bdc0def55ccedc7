import pytest

from bot.model.quantity import CPU, GI, MEMORY
from bot.pools.machines import estimated, size_by_name
from bot.pools.pool import MachineType


@pytest.mark.parametrize(
    ("name", "cpus", "gi"),
    [
        ("m6i.large", 2, 8),
        ("c7g.medium", 1, 2),
        ("r6gd.12xlarge", 48, 384),
        ("m7i-flex.xlarge", 4, 16),
        ("t3.small", 2, 2),
        ("t3a.2xlarge", 8, 32),
        ("c5n.large", 2, None),
        ("g5.8xlarge", 32, None),
        ("mac2.metal", None, None),
        ("Standard_D4s_v5", 4, 16),
        ("Standard_D8lds_v5", 8, 16),
        ("Standard_E16ads_v5", 16, 128),
        ("Standard_F8s_v2", 8, 16),
        ("Standard_NC24ads_A100_v4", 24, None),
        ("Standard_DS3_v2", None, None),
        ("n2-standard-4", 4, 16),
        ("n2d-highmem-8", 8, 64),
        ("n2-highcpu-16", 16, None),
        ("a2-highgpu-1g", None, None),
        ("large", None, None),
    ],
)
def test_a_size_is_read_from_a_name_only_where_the_name_tells(name, cpus, gi):
    assert size_by_name(name) == (cpus and (cpus, gi and gi * GI))


def test_an_estimate_keeps_back_as_much_as_a_type_that_has_been_seen():
    seen = MachineType("seen", {CPU: 4000, MEMORY: 16 * GI}, {CPU: 3000, MEMORY: 12 * GI})
    assert estimated("", 4, 16 * GI, [seen]).allocatable == seen.allocatable
    assert estimated("", 4, 16 * GI, []).allocatable[CPU] == 3923
