"""What a provisioner's error means for the claim."""

import json

from tests.support.objects import (
    claim,
    controller,
    costs_of,
    event,
    first_finding,
    mounting,
    node,
    pod,
    storage_class,
    words,
)

GI = 2**30
SNAPSHOT = {"apiGroup": "snapshot.storage.k8s.io", "kind": "VolumeSnapshot", "name": "nightly"}
BELOW_SNAPSHOT = f"requested volume size {10 * GI} is less than the size {20 * GI} for the source snapshot nightly"


def failing(made, message, *workload):
    workload = workload or [pod("web", volumes=mounting("data"))]
    failure = event(made, "ProvisioningFailed", message)
    return first_finding([node("w1"), storage_class(waits=False), made, failure, *workload])


def made_by(fix):
    documents = [json.loads(line[2:]) for line in fix.advice.yaml.splitlines() if line.startswith("- ")]
    return {document["metadata"]["name"]: document["spec"] for document in documents}


def test_a_copy_is_made_anew_at_the_size_of_its_source():
    finding = failing(claim("data", dataSource=SNAPSHOT), BELOW_SNAPSHOT)
    spec = made_by(finding.fixes[0])["data"]
    assert words(finding.summary).endswith("it asks for 10Gi, and the VolumeSnapshot `nightly` needs at least 20Gi.")
    assert (spec["resources"], spec["dataSource"]) == ({"requests": {"storage": "20Gi"}}, SNAPSHOT)


def test_the_least_size_of_a_class_is_not_blamed_on_the_source():
    finding = failing(claim("data", dataSource=SNAPSHOT), "invalid resource: the size must be at least 100GiB")
    assert words(finding.summary).endswith("it asks for 10Gi, and its class needs at least 100Gi.")


def test_any_other_error_about_the_source_is_quoted():
    finding = failing(claim("data", dataSource=SNAPSHOT), "snapshot nightly is being archived")
    assert words(finding.summary).endswith("it cannot be copied from the VolumeSnapshot `nightly`.")
    assert finding.fixes[0].advice.needs_quote


def test_one_replica_s_copy_keeps_its_source_and_is_not_given_to_the_others():
    template = {"metadata": {"name": "data"}, "spec": claim("data")["spec"]}
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data-web-0"}}]
    finding = failing(
        claim("data-web-0", dataSource=SNAPSHOT),
        BELOW_SNAPSHOT,
        controller("StatefulSet", pod("web"), replicas=3, volumeClaimTemplates=[template]),
        pod("web-0", labels={"app": "web"}, owner="StatefulSet/web", volumes=volumes),
    )
    assert {name: spec["dataSource"] for name, spec in made_by(finding.fixes[0]).items()} == {"data-web-0": SNAPSHOT}
    assert "`data-web-1` and `data-web-2` will stick next" in costs_of(finding.fixes[0])
    assert not finding.fixes[0].advice.complete
