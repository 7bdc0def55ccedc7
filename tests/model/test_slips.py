import pytest

from bot.model.slips import is_slip, meant_by

SLIPS = [
    ("genral", "general"),
    ("bacth", "batch"),
    ("fastssd", "fast-ssd"),
    ("GPU", "gpu"),
    ("nvidia.io/gpu", "nvidia.com/gpu"),
]
OTHER_NAMES = [
    ("payments-prod", "payments-preprod"),
    ("prod", "nonprod"),
    ("stable", "unstable"),
    ("eu-1c", "eu-1a"),
    ("gpu-a100", "gpu-a10"),
    ("general", "general-arm"),
    ("ssd", "hdd"),
    ("poola", "poolb"),
    ("m5.large", "m5.xlarge"),
    ("internal", "external"),
    ("kubevirt.io/kvm", "kubevirt.io/tun"),
]


@pytest.mark.parametrize(("written", "meant"), SLIPS)
def test_a_slip(written, meant):
    assert is_slip(written, meant)


@pytest.mark.parametrize(("written", "other"), OTHER_NAMES)
def test_a_name_of_its_own(written, other):
    assert not is_slip(written, other)


def test_a_slip_that_could_stand_for_two_names_stands_for_neither():
    assert meant_by("bacth", ["batch", "general"]) == "batch"
    assert meant_by("fastssd", ["fast-ssd", "fast_ssd"]) is None
