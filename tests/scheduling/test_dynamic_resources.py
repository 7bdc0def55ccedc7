"""Each row: the pod's ResourceClaim, the cause, what the answer says, and how many nodes fit."""

import pytest

from tests.support.objects import HOST, finding_of, node, pod, rule, stamp, thing, told

NODES = [node("w1"), node("w2")]
NAMED = {"resourceClaims": [{"name": "gpu", "resourceClaimName": "a100"}]}
ON_W2 = {"allocation": {"nodeSelector": {"nodeSelectorTerms": [{"matchExpressions": [rule(HOST, "In", "w2")]}]}}}

ROWS = {
    "missing": (thing("ResourceClaim", "other"), "device-claim", "The device claim `a100` does not exist", 0),
    "being deleted": (
        thing("ResourceClaim", "a100", meta={"deletionTimestamp": stamp()}),
        "device-claim",
        "`a100` is being deleted",
        0,
    ),
    "not in view": (node("w3", taints=["db"]), "unknown", "`a100` is not in view", 2),
    "not allocated": (thing("ResourceClaim", "a100"), "unknown", "`a100` has no device allocated", 2),
    "allocated on one node": (thing("ResourceClaim", "a100", status=ON_W2), "unknown", "The pod fits on w2,", 1),
}


@pytest.mark.parametrize(("claim", "cause", "said", "fits"), ROWS.values(), ids=ROWS)
def test_device_claim(claim, cause, said, fits):
    finding = finding_of([*NODES, claim, pod("api", **NAMED)])
    assert (finding.cause, said in told(finding), finding.replay.fits) == (cause, True, fits), told(finding)


def test_a_claim_from_a_template_is_found_by_the_name_in_the_status():
    made = {"resourceClaimStatuses": [{"name": "gpu", "resourceClaimName": "api-gpu-x7"}]}
    api = pod("api", resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": "t"}], status=made)
    assert finding_of([*NODES, thing("ResourceClaim", "api-gpu-x7", status=ON_W2), api]).replay.fits == 1
