"""Simulated pods hold the devices that they are given, and give them up when they go."""

import pytest

from tests.support.devices import (
    allocated,
    claim_template,
    device,
    device_class,
    from_template,
    holder,
    resource_claim,
    resource_slice,
    sharing,
    wanting,
)
from tests.support.objects import (
    complete,
    controller,
    costs_of,
    deployment,
    first_finding,
    node,
    pod,
    proven,
    words,
)

GPU = device()
SERVING = device_class(extendedResourceName="example.com/gpu")
G1 = [node("w1"), node("g1"), SERVING, resource_slice("g1", GPU, GPU), claim_template("gpu"), resource_claim("unused")]
CLUSTER = [*G1, node("g2"), resource_slice("g2", GPU, GPU, GPU), pod("other", on="w1")]
NETWORKED = [device_class("fpga"), resource_slice(None, GPU, GPU, driver="fpga", pool="rack", allNodes=True)]


def web(replicas, cpu="100m", name="web", **spec):
    return controller("Deployment", pod(name, cpu, **spec), replicas=replicas)


PLACED = {
    "a device each": ([web(9, **from_template())], [5]),
    "two each": ([claim_template("two", wanting(2)), web(9, **from_template("two"))], [2]),
    "all of a node's": ([claim_template("all", wanting("All")), web(9, **from_template("all"))], [2]),
    "an extended resource": ([web(9, more={"example.com/gpu": "1"})], [5]),
    "a shared claim ties them to one node": ([resource_claim("one"), web(9, "1", **sharing("one"))], [4]),
    "devices that all nodes reach": ([claim_template("f", wanting(of="fpga")), web(9, **from_template("f"))], [2]),
    "two workloads": ([web(3, **from_template()), web(3, name="other", more={"example.com/gpu": "1"})], [3, 2]),
}


@pytest.mark.parametrize(("manifest", "placed"), PLACED.values(), ids=PLACED)
def test_fit_counts_devices(cli, manifest, placed):
    workloads = cli("fit", manifest, "-f", [*CLUSTER, *NETWORKED], "-o", "json").json["workloads"]
    assert [each["placed"] for each in workloads] == placed


def test_fit_leaves_an_allocated_claim_its_devices(cli):
    manifest = [resource_claim("a", wanting(3)), web(9, **from_template())]
    ran = cli("fit", manifest, "-f", [*CLUSTER, *holder("a", "g2", "d0", "d1", "d2")], "-o", "json")
    assert ran.json["workloads"][0]["placed"] == 2


def test_new_nodes_are_counted_by_their_devices_and_not_verified():
    held = holder("a", "g1", "d0", "d1")
    finding = first_finding([*G1, *held, *deployment(pod("web", **from_template()), replicas=5, pending=5)])
    assert words(finding.fixes[0].advice.text) == "add 3 nodes like g1"
    assert "publish the same devices" in costs_of(finding.fixes[0])
    assert proven(finding) == complete(finding) == []


def test_a_rival_takes_its_share_of_new_devices():
    rival = pod("rival", more={"example.com/gpu": "2"})
    finding = first_finding([*G1, *holder("a", "g1", "d0", "d1"), rival, pod("web", **from_template())])
    assert words(finding.fixes[0].advice.text) == "add 2 nodes like g1"


def test_a_holder_that_can_run_elsewhere_is_moved():
    elsewhere = [node("g2"), resource_slice("g2", GPU), claim_template("two", wanting(2))]
    held = holder("a", "g1", "d0", owner="ReplicaSet/a")
    finding = first_finding(
        [*G1, *elsewhere, *held, pod("web", nodeSelector={"kubernetes.io/hostname": "g1"}, **from_template("two"))]
    )
    assert proven(finding) == ["move shop/a off g1"]


def test_a_shared_claim_is_not_freed_by_one_of_its_pods():
    users = [pod(name, on="g1", owner="ReplicaSet/a", **sharing("a")) for name in "abcd"]
    claim = resource_claim("a", wanting(2), status=allocated("g1", "d0", "d1", users="abcd"))
    assert proven(first_finding([*G1, *users, claim, pod("web", **from_template())])) == []


def rolling(new_template):
    """Two replicas hold the only two devices, and a third waits."""
    items = deployment(pod("web", **from_template()), pod("web", "200m", **new_template), replicas=2, on=["g1", "g1"])
    for number in range(2):
        name = f"web-v1-{number}"
        items.append(resource_claim(name, status=allocated("g1", f"d{number}", users=[name])))
    return [*G1, *items]


def test_a_rollout_may_wait_for_its_own_devices():
    assert "maxUnavailable" in complete(first_finding(rolling(from_template())))[0]


def test_a_rollout_that_changed_its_claim_is_rolled_back():
    finding = first_finding([*rolling(from_template("many")), claim_template("many", wanting(8))])
    assert complete(finding)[0].startswith("roll back")
    assert "began to claim devices with `many`" in costs_of(finding.fixes[0])
