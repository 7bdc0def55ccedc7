import pytest

from tests.support.objects import (
    HOST,
    bound,
    commands_of,
    costs_of,
    down,
    event,
    first_finding,
    mounting,
    node,
    placed,
    pod,
    thing,
    told,
    words,
)

OWNERS = {
    "a StatefulSet makes the claim again": (
        "StatefulSet/web",
        ["kubectl -n shop delete pvc data --wait=false", "kubectl -n shop delete pod web"],
    ),
    "nothing else does": (None, []),
}


@pytest.mark.parametrize(("owner", "commands"), OWNERS.values(), ids=OWNERS)
def test_giving_up_a_local_volume_whose_node_is_gone_says_that_its_data_is_lost(owner, commands):
    items = [node("w1"), *bound("data", (HOST, "w0")), pod("web", owner=owner, volumes=mounting("data"))]
    afresh = first_finding(items).fixes[1]
    assert costs_of(afresh) == "The volume's data is lost for good."
    assert commands_of(afresh) == commands


WEB = placed("web", volumes=mounting("data"))
OTHER = pod("other", on="w2", volumes=mounting("data"))
DRIVER_SAYS = 'AttachVolume.Attach failed for volume "pv-data" : rpc error: code = Internal desc = '
REPORTS = {
    "the older words": [event(WEB, "FailedAttachVolume", 'Multi-Attach error for volume "pv-data"')],
    "the newer words": [event(WEB, "FailedAttachVolume", 'Waiting for detach for volume "pv-data"')],
    "unknown words": [event(WEB, "FailedAttachVolume", "not now")],
    "the driver's own words": [event(WEB, "FailedAttachVolume", DRIVER_SAYS + "busy")],
    "only a time-out": [event(WEB, "FailedMount", "unmounted volumes=[data]: timed out waiting for the condition", 9)],
    "an event that has expired": [],
    "another volume that has attached since": [
        event(WEB, "FailedAttachVolume", 'Waiting for detach for volume "pv-data"'),
        event(WEB, "SuccessfulAttachVolume", 'AttachVolume.Attach succeeded for volume "pv-logs"', 1, type="Normal"),
    ],
}


def attachment(on):
    spec = {"attacher": "disk.example", "nodeName": on, "source": {"persistentVolumeName": "pv-data"}}
    return thing("VolumeAttachment", f"csi-{on}", spec=spec)


def listing_the_volume(made):
    made["status"]["volumesAttached"] = [{"name": "kubernetes.io/csi/disk.example^pv-data"}]
    return made


HOLDERS = {
    "a dead node": ([down("w2"), attachment("w2")], "attached to w2, which is down"),
    "a dead node that lists it": ([listing_the_volume(down("w2"))], "attached to w2, which is down"),
    "a node that is gone": ([attachment("w2")], "attached to w2, which has left the cluster"),
    "another pod": ([node("w2"), attachment("w2"), OTHER], "shop/other has it on w2"),
    "no pod": ([node("w2"), attachment("w2")], "attached to w2, where no pod is seen to use it"),
}


@pytest.mark.parametrize("events", REPORTS.values(), ids=REPORTS)
@pytest.mark.parametrize(("holder", "said"), HOLDERS.values(), ids=HOLDERS)
def test_the_node_that_has_the_volume_is_found_whatever_the_events_say(holder, said, events):
    finding = first_finding([node("w1"), *bound("data"), WEB, *events, *holder])
    assert finding.cause == "volume-mount"
    assert said in words(finding.summary)


def test_without_volumes_in_view_the_reason_and_the_other_pod_tell():
    _, only_claim = bound("data")
    assert "shop/other has it on w2" in told(first_finding([only_claim, WEB, OTHER, *REPORTS["unknown words"]]))


def test_with_nothing_else_in_view_the_newer_words_tell():
    assert "still attached to another node" in told(first_finding([WEB, *REPORTS["the newer words"]]))


NOT_HELD = {
    "it is for many nodes": [*bound("data", mode="ReadWriteMany"), attachment("w2"), *REPORTS["unknown words"]],
    "it may need no attaching": [*bound("data"), OTHER, *REPORTS["only a time-out"]],
    "it is attached here too": [*bound("data"), attachment("w1"), attachment("w2"), *REPORTS["only a time-out"]],
    "it was taken from the old pod": [*bound("data"), OTHER, attachment("w1"), *REPORTS["unknown words"]],
    "the driver has been asked": [*bound("data"), OTHER, *REPORTS["the driver's own words"]],
    "the pod has got further": [*bound("data"), attachment("w2"), event(WEB, "Pulling", "Pulling", type="Normal")],
    "another error is known": [
        *bound("data"),
        attachment("w2"),
        event(WEB, "FailedAttachVolume", DRIVER_SAYS + "UnauthorizedOperation"),
    ],
}


@pytest.mark.parametrize("items", NOT_HELD.values(), ids=NOT_HELD)
def test_another_node_is_not_blamed_without_evidence(items):
    assert "w2" not in told(first_finding([node("w1"), down("w2"), WEB, *items]))
