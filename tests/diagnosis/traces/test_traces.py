"""Each mechanism that follows a cause further, as a table: the cluster, and what the answer must and must not say."""

from dataclasses import replace

import pytest

from bot.model.audience import Audience
from bot.views.render.inline import plain
from tests.support.components import attachment, crashing, csi_node, csi_plugin, program, storage_room
from tests.support.objects import (
    GPU,
    HOST,
    RENDER_CONTEXT,
    bound,
    claim,
    commands_of,
    container,
    control_plane,
    controller,
    down,
    event,
    first_finding,
    mounting,
    node,
    node_affinity,
    owned_by,
    pinned,
    placed,
    pod,
    rule,
    spread,
    storage_class,
    thing,
    told,
    volume,
)

W1, W2 = node("w1"), node("w2")
DNS = pod("dns", on="w1", namespace="system")  # so that the dump is not of one namespace alone
NO_CNI = "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady"
FARGATE = node(
    "f1", labels={"eks.amazonaws.com/compute-type": "fargate"}, taints=["eks.amazonaws.com/compute-type=fargate"]
)


def not_ready(name, message):
    made = node(name, taints=["node.kubernetes.io/not-ready"], ready="False")
    made["status"]["conditions"][0]["message"] = message
    return made


def running(made, **info):
    made["status"]["nodeInfo"] = info
    return made


def failing(reason, *messages, **options):
    """A pod on w1, and its events, oldest first."""
    made = placed("web", **options)
    return [made, *(event(made, reason, message, minute) for minute, message in enumerate(messages))]


def with_disk(*messages, reason="FailedMount"):
    return [*bound("data"), *failing(reason, *messages, volumes=mounting("data"))]


def wants(made=None, *events):
    made = made or claim("data")
    return [W1, DNS, made, pod("web", volumes=mounting("data")), *(event(made, *each) for each in events)]


def released(name, of):
    made = volume(name, claimRef={"namespace": "shop", "name": of, "uid": "earlier"})
    return made | {"status": {"phase": "Released"}}


def admitted(written, actual, kind="ReplicaSet"):
    """A pod that differs from the template that made it."""
    actual["metadata"] |= owned_by(f"{kind}/web")
    return [controller(kind, written, {"replicas": 1, "desiredNumberScheduled": 1}), actual]


def refused(message, template=None, meta=None):
    made = controller("StatefulSet", template or pod("web"), meta=meta, replicas=1)
    return [W1, DNS, made, event(made, "FailedCreate", message)]


def webhook(error):
    return f'failed calling webhook "p.example": Post "https://guard.system.svc:443/v": {error}'


STATIC = storage_class(provisioner="kubernetes.io/no-provisioner", waits=False)
DYNAMIC = storage_class(waits=False)
UNREGISTERED = "driver name disk.example not found in the list of registered CSI drivers"
TIME_OUT = "Unable to attach or mount volumes: unmounted volumes=[data tok]: timed out waiting for the condition"
SANDBOX = "FailedCreatePodSandBox"

# The items, then words that the summary, evidence, fixes or commands hold. After "!", words that they do not.
COMPONENTS = {
    "no network plugin": ([not_ready("w1", NO_CNI), DNS, pod("web")], "no network plugin is installed", "!replace"),
    "one node without it is not called uninstalled": (
        [not_ready("w1", NO_CNI), node("w2", taints=["x"]), DNS, pod("web")],
        "not ready on w1",
        "!installed",
    ),
    "a network plugin that crashes": (
        [
            W1,
            *program("DaemonSet", "calico-node", "w1", ailing={"w1": crashing()}),
            *failing(SANDBOX, "failed to set up network"),
        ],
        "the network plugin (system/calico-node-w1) keeps crashing (7 restarts) on w1",
        "kubectl -n system logs calico-node-w1",
    ),
    "one that gives no address on a node that is nearly empty": (
        [W1, *program("DaemonSet", "aws-node", "w1"), *failing(SANDBOX, "cni: failed to assign an IP address")],
        "(system/aws-node-w1) gives it no IP address, though the node has 2 of 110 pods",
        "kubectl -n system logs aws-node-w1",
    ),
    "the plugin for other nodes is not blamed": (
        [
            W1,
            *program("DaemonSet", "calico-node", nodeSelector={"os": "other"}),
            *program("DaemonSet", "cilium", "w1"),
            *failing(SANDBOX, "failed to set up network: odd"),
        ],
        "logs cilium-w1",
        "!calico",
    ),
    "a node plugin kept off by a taint": (
        [node("w1", taints=["team=a"]), W2, *csi_plugin("disk-node", "w2"), *with_disk(UNREGISTERED)],
        "does not tolerate the node's taint `team=a:NoSchedule`",
        "patch daemonset/disk-node",
    ),
    "or by its selector": (
        [W1, *csi_plugin("disk-node", nodeSelector={"disks": "yes"}), *with_disk(UNREGISTERED)],
        "its node selector or affinity leaves out",
    ),
    "a driver that never labelled the node": (
        [
            W1,
            *csi_plugin("disk-node", "w1", ailing={"w1": crashing()}),
            *bound("data", ("disk.example/rack", "r1")),
            pod("web", volumes=mounting("data")),
        ],
        "w1 lacks the label `disk.example/rack`",
        "keeps crashing",
    ),
    "a driver that no CSINode lists": ([DYNAMIC, csi_node("w1"), *wants()], "`disk.example` is not installed"),
    "without CSINodes that is not known": ([DYNAMIC, *wants()], "is waiting for `disk.example`", "!not installed"),
    "a cloud's controller is out of sight": ([DYNAMIC, csi_node("w1", "disk.example"), *wants()], "!not installed"),
    "a built-in provisioner stands for its driver": (
        [storage_class(provisioner="kubernetes.io/gce-pd", waits=False), csi_node("w1"), *wants()],
        "install `pd.csi.storage.gke.io`",
    ),
    "a provisioner out of memory": (
        [
            DYNAMIC,
            *program("Deployment", "disk-csi-provisioner", "w1", ailing={"w1": crashing(reason="OOMKilled")}),
            *wants(),
        ],
        "raise its memory limit",
    ),
    "the owner of a start-up taint": (
        [node("w1", taints=["ebs.csi.aws.com/agent-not-ready:NoExecute"]), *csi_plugin("ebs-csi-node"), pod("web")],
        "(system/ebs-csi-node) does not run on w1",
    ),
    "one that is well": (
        [node("w1", taints=["node.cilium.io/agent-not-ready"]), *program("DaemonSet", "cilium", "w1"), pod("web")],
        "kubectl taint node w1 node.cilium.io/agent-not-ready-",
    ),
    "one that is absent": (
        [node("w1", taints=["node.cloudprovider.kubernetes.io/uninitialized"]), DNS, pod("web")],
        "install the cloud controller manager",
        "!kubectl taint",
    ),
    "a named scheduler that crashes": (
        [W1, *program("Deployment", "bin-scheduler", "w1", ailing={"w1": crashing()}), pod("web", schedulerName="bin")],
        "keeps crashing",
    ),
    "one that runs": (
        [W1, *program("Deployment", "bin-scheduler", "w1"), pod("web", schedulerName="bin")],
        "runs but has not looked",
    ),
    "a device plugin that finds nothing": (
        [node("gpu-1"), *program("DaemonSet", "nvidia-device-plugin", "gpu-1"), pod("web", more={GPU: "1"})],
        "why it finds no device",
    ),
    "on nodes that have none, it is not blamed": (
        [W1, *program("DaemonSet", "nvidia-device-plugin", "w1"), pod("web", more={GPU: "1"})],
        "add a node with",
        "!its log",
    ),
    "a webhook's backend": (
        [*program("Deployment", "guard", "w1", ailing={"w1": crashing()}), *refused(webhook("no endpoints"))],
        "`p.example` (system/guard-w1) keeps crashing",
    ),
    "a webhook's certificate": (refused(webhook("x509: certificate has expired")), "caBundle"),
    "a daemon that holds the port": (
        [
            W1,
            *(
                pod(name, on=on, owner=f"DaemonSet/{name}", containers=[container(ports=[{"hostPort": 6379}])])
                for name, on in (("cache", "w1"), ("web", None))
            ),
        ],
        "Host port 6379 is taken on w1 by a daemon (shop/cache)",
    ),
}

ADMISSION = {
    "a request": (
        [W1, *admitted(pod("web"), pod("web", more={"vendor.example/slot": "1"}))],
        "a webhook injects that request",
        "!device plugin",
    ),
    "one that the template has": (
        [W1, *admitted(*[pod("web", more={"vendor.example/slot": "1"}) for _ in range(2)])],
        "!webhook",
    ),
    "a namespace's selector": (
        [
            W1,
            thing("Namespace", "shop", meta={"annotations": {"openshift.io/node-selector": "tier=gold"}}),
            pod("web", nodeSelector={"tier": "gold"}),
        ],
        "the namespace's annotation `openshift.io/node-selector`",
        "!drop",
    ),
    "a placeholder image": (
        [W1, placed("web", "ErrImagePull", "pull access denied", containers=[container() | {"image": "auto"}])],
        "Istio's injector",
        "!imagePullSecrets",
    ),
    "a sidecar's image": (
        [
            W1,
            *admitted(
                pod("web", containers=[container("main")]),
                placed("web", "ErrImagePull", "not found", containers=[container("main"), container()]),
            ),
        ],
        "of the injected container `app`",
        "in the injector's settings",
    ),
    "a privileged init container": (
        refused(
            'violates PodSecurity "baseline:latest": non-default capabilities '
            '(container "istio-init" must not include "NET_ADMIN", "NET_RAW" in securityContext.capabilities.add)'
        ),
        "refuse `non-default capabilities`. That concerns `istio-init`",
        "install Istio's CNI agent",
        "!set the securityContext",
    ),
    "the team's own is the team's": (
        refused('violates PodSecurity "restricted:latest": runAsNonRoot != true (pod or container "app" must set it)'),
        "`app` `allowPrivilegeEscalation: false`",
        "!injects",
    ),
    "limits that a sidecar lacks": (
        refused("failed quota: q: must specify limits.cpu for: proxy; limits.memory for: proxy"),
        "state `limits.cpu` and `limits.memory`. That concerns `proxy`",
    ),
    "a sidecar's share of the quota": (
        refused("exceeded quota: q, requested: requests.cpu=300m, used: requests.cpu=0, limited: requests.cpu=200m"),
        "Its template asks for 100m; a webhook adds 200m",
    ),
    "a default is not taken for a sidecar": (
        refused("exceeded quota: q, requested: limits.cpu=1, used: limits.cpu=0, limited: limits.cpu=200m"),
        "!webhook",
    ),
}

NEAR_MISSES = {
    "its predecessor's volume": ([STATIC, released("pv", "data"), *wants()], "is Released", "kubectl patch pv pv"),
    "another's gets no command": (
        [STATIC, released("pv", "other"), *wants()],
        "deleted claim (shop/other)",
        "!kubectl",
    ),
    "too small": ([STATIC, volume("pv", size="1Gi"), *wants()], "size (1Gi, where the claim has 10Gi)"),
    "the nearer of two": (
        [STATIC, volume("far", size="1Gi", mode="ReadOnlyMany"), volume("near", volumeMode="Block"), *wants()],
        "`near`, differs in its volumeMode",
    ),
    "another mode": ([STATIC, volume("pv"), *wants(claim("data", mode="ReadWriteMany"))], "access mode (ReadWriteOnce"),
    "another class": ([STATIC, volume("pv"), *wants(claim("data", ""))], "storageClassName: disk"),
    "another attributes class": (
        [STATIC, volume("pv"), *wants(claim("data", volumeAttributesClassName="fast"))],
        "attributes class (none, where the claim has `fast`)",
    ),
    "nothing is near": (
        [STATIC, volume("pv", size="1Gi", mode="ReadOnlyMany", volumeMode="Block"), *wants()],
        "no volume matches it",
    ),
    "an empty class": (
        [
            storage_class(meta={"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}),
            *wants(claim("data", "")),
        ],
        "empty storageClassName",
    ),
    "a claim promised to a node that is gone": (
        [storage_class(), *wants(claim("data", meta={"annotations": {"volume.kubernetes.io/selected-node": "old"}}))],
        "annotate pvc data volume.kubernetes.io/selected-node-",
    ),
    "a local volume on one": (
        [W1, *bound("data", (HOST, "old")), pod("web-0", owner="StatefulSet/web", volumes=mounting("data"))],
        "local to old, which has left",
        "delete pvc data",
    ),
    "storage capacity": (
        [
            storage_class(),
            thing("CSIDriver", "disk.example", spec={"storageCapacity": True}),
            storage_room("w1", "4Gi"),
            *wants(),
        ],
        "at most 4Gi free",
    ),
    "a retired label": (
        [
            W1,
            node("b", zone="b"),
            pod("web", affinity=node_affinity([rule("failure-domain.beta.kubernetes.io/zone", "In", "b")])),
        ],
        "select `topology.kubernetes.io/zone` instead",
        "!drop",
    ),
    "that of the control plane is never just dropped": (
        [W1, control_plane(), pod("web", nodeSelector={"node-role.kubernetes.io/master": ""})],
        "and tolerate `node-role.kubernetes.io/control-plane",
        "!drop",
    ),
}

MULTI_ATTACH = 'Multi-Attach error for volume "pv-data" Volume is already exclusively attached to one node'
NODES = {
    "its runtime": ([not_ready("w1", "PLEG is not healthy"), pod("web")], "restart the container runtime on w1"),
    "its platform": (
        [
            running(node("w1"), operatingSystem="linux", architecture="arm64"),
            placed("web", "ErrImagePull", "no match for platform"),
        ],
        "no build for linux/arm64",
    ),
    "windows": (
        [
            running(node("w1"), operatingSystem="windows", architecture="amd64"),
            placed("web", "ErrImagePull", "no matching manifest"),
        ],
        "select `kubernetes.io/os=linux`",
    ),
    "no Docker": (
        [
            running(node("w1"), containerRuntimeVersion="cri-o://1.30"),
            *failing("FailedMount", "hostPath type check failed: /run/docker.sock is not a socket file"),
        ],
        "w1 runs cri-o",
    ),
    "a dead node that holds the disk": (
        [W1, down("w2"), attachment("pv-data", "w2"), *with_disk(MULTI_ATTACH, reason="FailedAttachVolume")],
        "kubectl taint node w2 node.kubernetes.io/out-of-service",
    ),
    "a dead node that does not is left alone": (
        [
            W1,
            W2,
            down("w3"),
            pod("other", on="w2", volumes=mounting("data")),
            *with_disk(MULTI_ATTACH, reason="FailedAttachVolume"),
        ],
        "shop/other has it on w2",
        "!w3",
    ),
    "a daemon for a virtual node": (
        [
            node("v1", "0", labels={"type": "virtual-kubelet"}),
            *admitted(pod("web"), pod("web", affinity=pinned("v1")), "DaemonSet"),
        ],
        "add `type!=virtual-kubelet` to the DaemonSet's node affinity",
    ),
    "a stranger among Fargate nodes": ([FARGATE, pod("web")], "Fargate profile", "!tolerate"),
    "they are never the model of a new node": (
        [FARGATE, pod("own", "4", on="f1"), pod("web", "1", tolerations=[{"operator": "Exists"}])],
        "!add a node",
    ),
}

MESSAGES = {
    "the error, not the later time-out": (
        [W1, *failing("FailedMount", "mount.nfs: access denied by server", TIME_OUT)],
        "the file server refuses the node",
    ),
    "the provisioner's error, not its retry": (
        [
            DYNAMIC,
            *wants(
                None,
                ("ProvisioningFailed", "UnauthorizedOperation"),
                ("ProvisioningFailed", "context deadline exceeded", 5),
            ),
        ],
        "refuses the driver's credentials",
    ),
    "a command that never ran": (
        [
            W1,
            placed(
                "web",
                status={
                    "containerStatuses": [
                        {
                            "name": "app",
                            "state": {
                                "terminated": {
                                    "reason": "StartError",
                                    "exitCode": 128,
                                    "message": 'exec: "srve": executable file not found in $PATH',
                                }
                            },
                        }
                    ]
                },
            ),
        ],
        "its command `srve` is not in the image",
        "!logs",
    ),
    "millibytes, not a full disk": (
        [
            W1,
            *failing(
                "FailedMount", "write token: no space left on device", containers=[container(limits={"memory": "128m"})]
            ),
        ],
        "write `128Mi` instead",
        "!disk is full",
    ),
    "the clause of a long refusal": (
        refused(
            "unable to validate against any security context constraint: "
            '[provider "anyuid": Forbidden: not usable by user or serviceaccount, provider restricted-v2: '
            ".spec.securityContext.fsGroup: Invalid value: []int64{1001}: 1001 is not an allowed group]"
        ),
        "allows `fsGroup: []int64{1001}`",
        "let OpenShift choose",
        "!anyuid",
    ),
    "a pull secret that is missing": (
        [
            W1,
            *failing(
                "FailedToRetrieveImagePullSecret",
                "Unable to retrieve some image pull secrets (a, b); attempting",
                waiting="ErrImagePull",
                message="401 Unauthorized",
            ),
        ],
        "its pull secret `a` and `b`",
    ),
    "an error that is not known still has a next step": (
        [W1, *failing("FailedMount", "odd")],
        "kubectl -n shop describe pod web",
    ),
}

REPLAY = {
    "a leftover attachment": (
        [
            csi_node("w1", "disk.example", limit=1),
            *bound("data"),
            *bound("old"),
            attachment("pv-old", "w1"),
            W1,
            pod("web", volumes=mounting("data")),
        ],
        "why `pv-old` did not detach",
    ),
    "a driver that must be there": (
        [
            W1,
            csi_node("w1"),
            thing("CSIDriver", "disk.example", spec={"preventPodSchedulingIfMissing": True}),
            *bound("data"),
            pod("web", volumes=mounting("data")),
        ],
        "`disk.example` is not installed",
    ),
    "a domain that only a taint keeps empty": (
        [
            W1,
            node("w2", taints=["db"]),
            pod("a", on="w1", labels={"app": "web"}),
            pod("web", topologySpreadConstraints=spread("web", HOST)),
        ],
        "set `nodeTaintsPolicy: Honor`",
    ),
    "not one that is empty through an outage": (
        [
            W1,
            down("w2"),
            pod("a", on="w1", labels={"app": "web"}),
            pod("web", topologySpreadConstraints=spread("web", HOST)),
        ],
        "!nodeTaintsPolicy",
    ),
}

ATTACH = "FailedAttachVolume"
FALSE_BLAME = {
    "a node that the storage lacks is no lost disk": (
        [
            W1,
            *with_disk(
                'for volume "pv-data": rpc error: code = NotFound desc = Instance "i-1" not found', reason=ATTACH
            ),
        ],
        "does not know the node",
    ),
    "a stranger's volume is no near miss": (
        [STATIC, released("pv", "other"), *wants(claim("data", "dsik"))],
        "StorageClass `dsik`, which does not exist",
    ),
    "a network plugin that is turned off": (
        [
            W1,
            *program("DaemonSet", "calico-node", nodeSelector={"on": "yes"}),
            *failing(SANDBOX, "cni: no IP addresses"),
        ],
        "run out of pod IP addresses",
    ),
    "a chained one that the error does not name": (
        [
            W1,
            *program("DaemonSet", "istio-cni-node", "w1", ailing={"w1": crashing()}),
            *failing(SANDBOX, "cni: range is full"),
        ],
        "run out of pod IP addresses",
    ),
    "a taint that stands for work still to do": (
        [node("w1", taints=["efs.csi.aws.com/agent-not-ready"]), *csi_plugin("efs-csi-node", "w1"), pod("web")],
        "logs efs-csi-node-w1",
        "!kubectl taint",
    ),
    "a driver under another name": (
        [DYNAMIC, storage_class("auto", "disk.managed.example"), csi_node("w1", "disk.managed.example"), *wants()],
        "with `storageClassName: auto`",
    ),
    "a provisioner that is no CSI driver's": (
        [DYNAMIC, *program("Deployment", "local-disk-provisioner", "w1", ailing={"w1": crashing()}), *wants()],
        "!crashing",
    ),
    "a webhook whose service is gone": (
        [*program("Deployment", "guard"), *refused(webhook('service "guard" not found'))],
        "left behind",
    ),
    "an old revision of the injector": (
        [
            W1,
            *program("Deployment", "istiod"),
            *program("Deployment", "istiod-new", "w1"),
            placed("web", "ErrImagePull", "denied", containers=[container() | {"image": "auto"}]),
        ],
        "make the pod again",
    ),
    "a misspelt device": ([node("g", more={GPU: "1"}), pod("web", more={f"{GPU}s": "1"})], "ask for `nvidia.com/gpu`"),
    "Airflow's scheduler": (
        [W1, *program("Deployment", "airflow-scheduler", namespace="default"), pod("web", schedulerName="default")],
        "is called `default-scheduler`",
    ),
    "a refusal from before the template was lowered": (
        refused("exceeded quota: q, requested: requests.cpu=8, used: requests.cpu=0, limited: requests.cpu=2"),
        "!webhook",
    ),
    "a rule that one setting on the pod meets": (
        refused('violates PodSecurity "restricted": seccompProfile (pod or containers "app", "proxy" must set it)'),
        "!injects",
    ),
    "a container beyond the template's": (
        refused("any security context constraint: [.containers[1].runAsUser: Invalid value: 1337: must be in range]"),
        "`containers[1]`, which a webhook injects",
    ),
    "a driver whose volume is mounted already": (
        [W1, *csi_plugin("disk-node"), *with_disk(TIME_OUT.replace("data tok", "tok"))],
        "!driver",
    ),
}

CASES = {
    f"{mechanism}: {name}": case
    for mechanism, table in {
        "component": COMPONENTS,
        "admission": ADMISSION,
        "near miss": NEAR_MISSES,
        "node": NODES,
        "message": MESSAGES,
        "replay": REPLAY,
        "not to blame": FALSE_BLAME,
    }.items()
    for name, case in table.items()
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_what_is_found(case):
    items, *expected = case
    finding = first_finding(items)
    answer = " ".join([told(finding), *(command for fix in finding.fixes for command in commands_of(fix))])
    assert finding.fixes
    assert [words for words in expected if (words.removeprefix("!") in answer) == words.startswith("!")] == [], answer


def test_a_team_hears_which_component_but_not_its_names():
    finding = first_finding(COMPONENTS["a network plugin that crashes"][0])
    team = replace(RENDER_CONTEXT, audience=Audience(frozenset({"shop"})))
    assert plain(finding.root_cause.headline, team) == "the network plugin keeps crashing (7 restarts) on w1"
