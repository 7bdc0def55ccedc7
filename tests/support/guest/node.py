"""A cluster of one real node: the machine, joined to a control plane of its own and to the registry."""

import json
from contextlib import ExitStack
from pathlib import Path

from tests.support.control_plane import TOKEN, ControlPlane
from tests.support.guest.images import busybox_image
from tests.support.guest.machine import ADDRESS, GATEWAY, Machine
from tests.support.guest.registry import HOST, Registry
from tests.support.programs import eventually, free_port

NAME = "ip-10-96-1-15.eu-west-1.compute.internal"
NODE = {"kind": "Node", "metadata": {"name": NAME}}
CNI_CONFIG = "/etc/cni/net.d/10-pods.conflist"
_POD_ADDRESSES = "10.96.2.0/24"
# Where the guest finds the tests' servers.
_API_SERVER = "10.96.0.1"  # the address of the Service `kubernetes`, since no kube-proxy runs
_REGISTRY = "10.96.1.10"
SLACK = "10.96.1.11"

# runc copies its own program for each container, which the emulator must then translate anew. So crun is the default,
# and pods that are to get runc's messages ask for it by a RuntimeClass.
_CONTAINERD = f"""
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{HOST}/pause:1"
cni.bin_dir = "/usr/lib/cni"
registry.config_path = "/etc/containerd/hosts"
[plugins."io.containerd.grpc.v1.cri".containerd]
default_runtime_name = "crun"
runtimes.crun = {{runtime_type = "io.containerd.runc.v2", options = {{BinaryName = "crun"}}}}
runtimes.runc = {{runtime_type = "io.containerd.runc.v2"}}
"""


class RealNode:
    def __init__(self, folder, *, slack_port=None):
        self._folder, self._slack_port = Path(folder), slack_port
        self._running = ExitStack()

    def __enter__(self):
        with ExitStack() as running:
            self.registry = running.enter_context(Registry())
            self.registry.push(f"{HOST}/pause:1", busybox_image())
            self.cluster = running.enter_context(ControlPlane(self._folder, has_kubelet=True))
            self.machine = self._machine()
            running.callback(self.machine.stop)
            self.machine.start()
            self._join()
            self._running = running.pop_all()
        return self

    def __exit__(self, *_):
        self._running.close()

    def is_ready(self):
        conditions = self.cluster.get(NODE)["status"]["conditions"]
        return any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)

    def takes_pods(self):
        return self.is_ready() and not self.cluster.get(NODE)["spec"].get("taints")

    def _join(self):
        """Does a cloud controller's part. The API server calls the kubelet, for logs, at its external address."""
        eventually(lambda: self.machine.check_is_running() or self.cluster.list("Node"), 300, 0.5)
        eventually(self.is_ready, 300, 0.5)
        addresses = {"InternalIP": ADDRESS, "ExternalIP": "127.0.0.1", "Hostname": NAME}
        self.cluster.set_status(NODE, {"addresses": [{"type": kind, "address": at} for kind, at in addresses.items()]})
        self.cluster.patch(NODE, {"spec": {"taints": None}})
        eventually(self.takes_pods, 60, 0.5)

    def _machine(self):
        kubelet_port = free_port()
        outward = {f"{_API_SERVER}:443": self.cluster.port, f"{_REGISTRY}:80": self.registry.server_port}
        if self._slack_port:
            outward[f"{SLACK}:80"] = self._slack_port
        labels = "topology.kubernetes.io/zone=eu-west-1a,eks.amazonaws.com/nodegroup=general"
        files = {
            "/etc/guest.env": f"NODE_NAME={NAME} NODE_LABELS={labels} ADDRESS={ADDRESS}/16 GATEWAY={GATEWAY}\n",
            "/etc/hosts": f"127.0.0.1 localhost\n{ADDRESS} {NAME}\n{_REGISTRY} {HOST}\n",
            "/etc/resolv.conf": "",
            "/etc/passwd": "root:x:0:0::/root:/busybox/sh\n",
            "/etc/machine-id": "0123456789abcdef0123456789abcdef\n",
            "/etc/os-release": 'PRETTY_NAME="Debian GNU/Linux"\n',
            "/etc/containerd/config.toml": _CONTAINERD,
            f"/etc/containerd/hosts/{HOST}/hosts.toml": f'server = "http://{HOST}"\n[host]\n',
            "/etc/cluster.crt": self.cluster.ca.read_text(),
            "/etc/kubeconfig.json": json.dumps(_kubeconfig()),
            "/etc/kubelet.json": json.dumps(_kubelet_config(kubelet_port)),
            CNI_CONFIG: pod_network(),
        }
        return Machine(self._folder, files=files, outward=outward, inward=kubelet_port)


def pod_network(**limits):
    """`limits` are those of the plugin host-local, such as `rangeEnd`."""
    ipam = {"type": "host-local", "ranges": [[{"subnet": _POD_ADDRESSES, **limits}]], "routes": [{"dst": "0.0.0.0/0"}]}
    bridge = {"type": "bridge", "bridge": "pods", "isGateway": True, "ipam": ipam}
    return json.dumps({"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]})


def _kubeconfig():
    cluster = {"server": f"https://{_API_SERVER}", "certificate-authority": "/etc/cluster.crt"}
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "node", "user": {"token": TOKEN}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "node"}}],
        "current-context": "test",
    }


def _kubelet_config(port):
    return {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "port": port,
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
        "cgroupDriver": "cgroupfs",
        "makeIPTablesUtilChains": False,
        "clusterDNS": ["10.96.0.10"],  # nothing answers there, but without one every pod gets a warning
        "runtimeRequestTimeout": "15m",
    }
