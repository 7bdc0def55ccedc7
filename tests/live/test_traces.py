"""The storage rules against the real scheduler, and the commands that traces give against the real controllers."""

import re
import shlex

import pytest

from bot.signals.scheduler_message import counts_of, parse_message
from tests.support.components import attachment, csi_node, csi_plugin, storage_room
from tests.support.objects import (
    bound,
    claim,
    controller,
    event,
    mounting,
    node,
    pod,
    storage_class,
    thing,
    volume,
)
from tests.support.programs import eventually

EBS_ZONE = "topology.ebs.csi.aws.com/zone"


def in_tree(zone):
    held, its_claim = bound("data", ("failure-domain.beta.kubernetes.io/zone", zone))
    del held["spec"]["csi"]
    held["spec"]["awsElasticBlockStore"] = {"volumeID": "vol-1"}
    return [held, its_claim, csi_node("w1", "ebs.csi.aws.com", migrated="kubernetes.io/aws-ebs")]


def with_room(size):
    driver = thing("CSIDriver", "disk.example", spec={"storageCapacity": True})
    return [driver, storage_class(), storage_room("w1", size), claim("data")]


def with_leftover(limit):
    return [csi_node("w1", "disk.example", limit=limit), *bound("data"), *bound("old"), attachment("pv-old", "w1")]


def static(**wanted):
    return [storage_class(provisioner="kubernetes.io/no-provisioner"), volume("pv"), claim("data", **wanted)]


STORAGE = {
    "a migrated disk in the node's zone": (in_tree("a"), None),
    "one in another zone": (in_tree("b"), "volume-zone"),
    "too little published room": (with_room("4Gi"), "pvc"),
    "a leftover attachment within the limit": (with_leftover(2), None),
    "one that fills it": (with_leftover(1), "volume-limit"),
    "a free volume": (static(), None),
    "one without the attributes class": (static(volumeAttributesClassName="gold"), "pvc"),
}


def explained(cli, cluster, name):
    return cli("explain", name, "--kubeconfig", cluster.kubeconfig, "-o", "json").json


@pytest.mark.parametrize(("items", "cause"), STORAGE.values(), ids=STORAGE)
def test_the_replay_agrees_with_the_scheduler(cluster, cli, items, cause):
    cluster.create(node("w1", labels={EBS_ZONE: "a"}), *items)
    named = [each for each in items if each["kind"] == "PersistentVolumeClaim" and "volumeName" in each["spec"]]
    eventually(lambda: all(cluster.get(each)["status"]["phase"] == "Bound" for each in named))
    candidate = pod("web", volumes=mounting("data"))
    [ours] = cli("explain", "-f", [*cluster.dump(), candidate], "-o", "json").json["pods"]
    assert ours["replay"]["counts"] == ({cause: 1} if cause else {})

    def scheduler_agrees():  # its cache may lag
        cluster.create(candidate)
        _, refusal = cluster.verdict(candidate)
        cluster.delete(candidate)
        return counts_of(parse_message(refusal or "")) == ours["replay"]["counts"]

    eventually(scheduler_agrees, pause=0.5)


def run_first_fix(cluster, found):
    [command] = found["fixes"][0]["commands"]
    cluster.kubectl(*command[1:])


def test_a_released_volume_is_bound_again(cluster, cli):
    earlier = {"namespace": "shop", "name": "data", "uid": "0a1b2c3d-0000-1111-2222-333344445555"}
    held = volume("pv", claimRef=earlier, persistentVolumeReclaimPolicy="Retain")
    cluster.create(node("w1"), storage_class(provisioner="kubernetes.io/no-provisioner", waits=False), held)
    eventually(lambda: cluster.get(held)["status"]["phase"] == "Released")
    waiting = cluster.create(claim("data"), pod("web", volumes=mounting("data")))
    run_first_fix(cluster, explained(cli, cluster, "web")["pods"][0])
    eventually(lambda: cluster.get(waiting)["spec"].get("nodeName"), 90)


def test_a_node_plugin_gets_its_toleration(cluster, cli):
    [plugin] = csi_plugin("disk-node", namespace="ops")
    cluster.create(node("w1", taints=["team=a"]), plugin, *bound("data"))
    waiting = cluster.create(pod("web", nodeName="w1", volumes=mounting("data")))
    cluster.create(
        event(waiting, "FailedMount", "driver name disk.example not found in the list of registered drivers")
    )
    run_first_fix(cluster, explained(cli, cluster, "web")["pods"][0])
    eventually(lambda: cluster.list("Pod", "disk-node"))


def test_a_daemon_leaves_a_fargate_node(cluster, cli):
    fargate = node("f1", "0", labels={"eks.amazonaws.com/compute-type": "fargate"})
    cluster.create(fargate, controller("DaemonSet", pod("agent")))
    eventually(lambda: cluster.list("Pod", "agent"))
    run_first_fix(cluster, explained(cli, cluster, "agent")["pods"][0])
    eventually(lambda: not cluster.list("Pod", "agent"))


def test_a_real_pod_security_refusal_is_read(cluster, cli):
    labels = {"pod-security.kubernetes.io/enforce": "baseline"}
    template = pod("web", namespace="strict", hostNetwork=True, hostPID=True)
    cluster.create(thing("Namespace", "strict", meta={"labels": labels}), controller("Deployment", template))
    [refused] = eventually(lambda: explained(cli, cluster, "strict")["uncreated"], pause=0.5)
    assert refused["summary"].endswith("is baseline, and the pod has `hostNetwork: true` and `hostPID: true`.")


def test_a_stateful_set_gets_right_claims_and_a_right_template(cluster, cli):
    template = {"metadata": {"name": "data"}, "spec": claim("data", "dsik")["spec"]}
    subject = controller("StatefulSet", pod("web"), replicas=2, volumeClaimTemplates=[template])
    volumes = [volume(f"pv-{number}") for number in range(2)]
    cluster.create(node("w1"), storage_class(provisioner="kubernetes.io/no-provisioner"), *volumes, subject)
    [stuck] = eventually(lambda: explained(cli, cluster, "web")["pods"], pause=0.5)
    fix = stuck["fixes"][0]
    for _, *arguments in fix["commands"]:
        cluster.kubectl(*arguments, stdin=fix["yaml"])

    def running():
        cluster.run_pods()
        return {each["metadata"]["uid"] for each in cluster.list("Pod", "web") if each["status"]["phase"] == "Running"}

    eventually(lambda: len(running()) == 2, 90)
    before, piped = running(), None
    for step in re.search("`(kubectl -n shop get .*?)`", fix["cost"])[1].split(" | "):
        piped = cluster.kubectl(*shlex.split(step)[1:], stdin=piped).stdout
    assert cluster.get(subject)["spec"]["volumeClaimTemplates"][0]["spec"]["storageClassName"] == "disk"
    assert running() == before
