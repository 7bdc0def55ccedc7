import pytest

from bot.signals.provisioner import least_size

MI, GI = 2**20, 2**30
SIZES = {
    "bytes of a snapshot": (f"requested volume size {GI} is less than the size {5 * GI} for the snapshot s-1", 5 * GI),
    "bytes of a clone": (f"request must be greater than or equal in size, requested {GI} but is {2 * GI}", 2 * GI),
    "a cloud's GB": ("InvalidParameterValue: Volume of 1GiB is too small; minimum is 125GB.", 125 * GI),
    "rounded up to be readable": (f"size {GI} is smaller than {2 * GI + 1}", 2 * GI + MI),
    "a bare number of another thing": ("too small, request id 99887766554433", None),
    "two larger sizes": ("size must be at least 10Gi, and 100Gi for this tier", None),
    "a lack of room": ("free space is less than 5Gi", None),
    "a word in a name": ('StorageClass "minimum" failed with 5Gi', None),
}


@pytest.mark.parametrize(("message", "least"), SIZES.values(), ids=SIZES)
def test_the_least_size(message, least):
    assert least_size(message, GI) == least


def test_the_request_rounded_up_is_not_the_least_size():
    assert least_size("1GiB is less than the minimum of 4GiB", 500 * MI) == 4 * GI


def test_a_claim_that_is_too_large_is_not_told_to_grow():
    assert least_size("size 18627GiB must be less than or equal to 16384GiB", 20 * 10**12) is None
