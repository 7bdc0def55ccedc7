"""Stages the demo's failures on a real control plane, and records them into bot/recordings/.

Run it as `python -m tools.record_demo`. No kubelet or autoscaler runs, so what they would report is written in.
"""

import gzip
import json
import tempfile
import time
from pathlib import Path

from bot.model import kinds
from tests.support.autoscalers import condition, crd, node_claim, node_pool, pool_node
from tests.support.control_plane import ControlPlane
from tests.support.objects import GPU, as_list, container, control_plane, controller, node, pod, thing, usage
from tests.support.programs import eventually

FOLDER = Path(__file__).parent.parent / "bot" / "recordings"
INFO = {
    "architecture": "amd64",
    "kubeletVersion": "v1.34.3",
    "osImage": "Debian GNU/Linux 12",
    "operatingSystem": "linux",
}
TYPO = "registry.example/mailer:2.4.l"


def deployment(name, cpu, memory, replicas, namespace="shop", **spec):
    containers = [container(name, cpu, memory, spec.pop("more", None))]
    return controller("Deployment", pod(name, namespace=namespace, containers=containers, **spec), replicas=replicas)


def settle(plane, *, run=True):
    time.sleep(3)
    if run:
        plane.run_pods()
        time.sleep(2)


def stage_karpenter(plane):
    """A NodePool whose limit leaves too little for another runner."""
    plane.install(crd(kinds.NODE_POOL))
    plane.install(crd(kinds.NODE_CLAIM))
    pool = node_pool("builds", limits={"cpu": "20"}, used={"cpu": "16"}, taints=["builds"])
    plane.create(pool, node_claim("builds-x7k2p", 0, condition("Initialized", "True"), cpu="16"))


def stage(plane):
    nodes = [
        node(f"w-{i}", zone=f"eu-1{zone}", labels={"pool": "general", "node.kubernetes.io/instance-type": "m6i.xlarge"})
        for i, zone in enumerate("abc", 1)
    ]
    gpu = node(
        "gpu-1",
        "8",
        "32Gi",
        "eu-1a",
        {"pool": "gpu", "node.kubernetes.io/instance-type": "g5.2xlarge"},
        [f"{GPU}=present"],
        {GPU: "1"},
    )
    builds = pool_node(
        "builds-1",
        "builds",
        "16",
        "32Gi",
        {"node.kubernetes.io/instance-type": "c6i.4xlarge"},
        zone="eu-1a",
        taints=["builds"],
    )
    for each in (control_plane(), *nodes, gpu, builds):
        each["status"]["nodeInfo"] = INFO
        plane.create(each)
    plane.create(*(thing("Namespace", name) for name in ("shop", "ml", "data", "ci")))
    stage_karpenter(plane)
    plane.create(
        controller(
            "DaemonSet",
            pod("log-agent", "100m", "256Mi", namespace="kube-system", tolerations=[{"operator": "Exists"}]),
        )
    )
    for i, size in enumerate(("11Gi", "11Gi", "9Gi"), 1):
        plane.create(deployment(f"cache-{i}", "1", size, 1, "data", nodeSelector={"kubernetes.io/hostname": f"w-{i}"}))
    eventually(lambda: sum(bool(each["spec"].get("nodeName")) for each in plane.list("Pod")) == 9)
    checkout = deployment("checkout", "500m", "2Gi", 3)
    on_builds = {
        "nodeSelector": {"karpenter.sh/nodepool": "builds"},
        "tolerations": [{"key": "builds", "operator": "Exists"}],
    }
    plane.create(checkout, deployment("runner", "6", "14Gi", 3, "ci", **on_builds))
    settle(plane)
    plane.patch(checkout, {"spec": {"template": {"spec": {"containers": [container("checkout", "500m", "8Gi")]}}}})
    mailer = deployment("mailer", "100m", "128Mi", 2)
    mailer["spec"]["template"]["spec"]["containers"][0]["image"] = TYPO
    plane.create(mailer, deployment("trainer", "2", "8Gi", 1, "ml", more={GPU: "1"}))
    settle(plane, run=False)
    waiting = {"reason": "ErrImagePull", "message": f'failed to resolve reference "{TYPO}": not found'}
    for each in plane.list("Pod", "mailer"):
        plane.set_status(
            each,
            {
                "containerStatuses": [
                    {
                        "name": "mailer",
                        "image": TYPO,
                        "imageID": "",
                        "ready": False,
                        "restartCount": 0,
                        "state": {"waiting": waiting},
                    }
                ]
            },
        )


def record(plane, name):
    metrics = [
        usage(each, cpu, memory, kind="NodeMetrics")
        for each, cpu, memory in (("w-1", "900m", "9Gi"), ("w-2", "1100m", "10Gi"), ("w-3", "700m", "8Gi"))
    ]
    for each in plane.list("Pod"):
        if each["status"]["phase"] == "Running" and each["metadata"]["namespace"] == "data":
            metrics.append(usage(each["metadata"]["name"], "400m", "7Gi", "data"))
    everything = plane.dump() + plane.list("NodePool") + plane.list("NodeClaim") + metrics
    items = [each for each in everything if each["kind"] != "Event" or each["involvedObject"]["kind"] == "Pod"]
    for each in items:
        each.pop("reportingInstance", None)  # it names the recording machine
    text = json.dumps(as_list(items), separators=(",", ":"))
    (FOLDER / f"{name}.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


def main():
    with tempfile.TemporaryDirectory() as folder, ControlPlane(folder) as plane:
        stage(plane)
        record(plane, "stuck")
        plane.patch(
            deployment("mailer", "1", "1", 2),
            {
                "spec": {
                    "template": {"spec": {"containers": [container("mailer", "100m", "128Mi", image=TYPO[:-1] + "1")]}}
                }
            },
        )
        for _ in range(3):
            time.sleep(2)
            for each in plane.list("Pod", "mailer"):
                if each["metadata"].get("deletionTimestamp"):
                    plane.delete(each)
                elif each["spec"]["containers"][0]["image"] != TYPO:
                    plane.set_status(each, {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]})
        record(plane, "mended")


if __name__ == "__main__":
    main()
