"""A real Kubernetes control plane on loopback. Unless a guest joins it, tests write what a kubelet would report."""

import json
import os
import signal
import subprocess
from pathlib import Path

import urllib3

from bot.model import kinds
from bot.model.kinds import Kind
from bot.model.meta import Object
from tests.support.programs import eventually, free_port, programs

TOKEN = "test-admin"
_RBAC = "rbac.authorization.k8s.io"
_KINDS = {
    kind.name: kind
    for kind in (
        *kinds.ALL,
        Kind(_RBAC, "ClusterRole", "clusterroles", Object),
        Kind(_RBAC, "ClusterRoleBinding", "clusterrolebindings", Object),
    )
}
_CONTROLLERS = (
    "deployment,replicaset,statefulset,daemonset,job,resourcequota,persistentvolume-binder,garbagecollector,"
    "resourceclaim-controller,disruption"
)
_CONTROLLERS_OF_NODES = (
    "serviceaccount,serviceaccount-token,root-ca-cert-publisher,nodelifecycle,taint-eviction-controller,namespace,"
    "attachdetach,pvc-protection,pv-protection"
)
_GATES = "DRAExtendedResource=true"  # as it is by default from 1.36
# Owners before what they own.
_CLEARED = (
    "Deployment",
    "StatefulSet",
    "DaemonSet",
    "CronJob",
    "Job",
    "ReplicaSet",
    "ControllerRevision",
    "Pod",
    *(kind.name for kind in kinds.OF_DEVICES),
    "PersistentVolumeClaim",
    "PersistentVolume",
    "PodDisruptionBudget",
    "ResourceQuota",
    "LimitRange",
    "CSINode",
    "CSIDriver",
    "CSIStorageCapacity",
    "VolumeAttachment",
    "StorageClass",
    "Node",
    "Event",
)


class Refused(Exception):
    pass


class ControlPlane:
    def __init__(self, folder, *, scheduling=True, admits_in_full=False, has_kubelet=False):
        """`admits_in_full` turns on the plugins for ServiceAccounts and for a namespace's node selector.
        `has_kubelet` turns on every default plugin, and the controllers that a real node needs."""
        self._admits_in_full, self._has_kubelet = admits_in_full, has_kubelet
        self.folder, self.programs, self._scheduling = Path(folder), programs("kubernetes"), scheduling
        self.port, self.etcd = free_port(), f"http://127.0.0.1:{free_port()}"
        self.url = f"https://127.0.0.1:{self.port}"
        self.ca = self.folder / "pki" / "apiserver.crt"
        self._running = {}
        self._http = urllib3.PoolManager(ca_certs=str(self.ca), maxsize=8, timeout=120, retries=1)

    def __enter__(self):
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for name in list(self._running):
            self.kill(name)

    def _start(self):
        subprocess.run(
            ["openssl", "genrsa", "-out", self.folder / "accounts.key", "2048"], check=True, capture_output=True
        )
        (self.folder / "tokens").write_text(f"{TOKEN},admin,1,system:masters\n")
        peer = f"http://127.0.0.1:{free_port()}"
        self._run(
            "etcd",
            data_dir="etcd",
            unsafe_no_fsync="true",
            quota_backend_bytes=8 << 30,
            listen_client_urls=self.etcd,
            advertise_client_urls=self.etcd,
            listen_peer_urls=peer,
            initial_advertise_peer_urls=peer,
            initial_cluster=f"default={peer}",
        )
        self.start_api_server()
        self.kubeconfig = self.kubeconfig_for(TOKEN)
        if self._scheduling:
            client = {
                "kubeconfig": self.kubeconfig,
                "leader_elect": "false",
                "secure_port": 0,
                "feature_gates": _GATES,
                "kube_api_qps": 1000,
                "kube_api_burst": 1000,
            }
            self._run("kube-scheduler", **client)
            controllers = {"controllers": _CONTROLLERS, "pvclaimbinder_sync_period": "1s"}
            if self._has_kubelet:
                controllers["controllers"] += f",{_CONTROLLERS_OF_NODES}"
                controllers |= {"service_account_private_key_file": "accounts.key", "root_ca_file": self.ca}
                controllers["node_monitor_grace_period"] = "40s"
            self._run("kube-controller-manager", **controllers, **client)

    def _plugins_turned_off(self):
        """They expect a kubelet, or controllers that run only beside one."""
        if self._has_kubelet:
            return ""
        plugins = "TaintNodesByCondition,StorageObjectInUseProtection"
        return plugins if self._admits_in_full else f"{plugins},ServiceAccount"

    def start_api_server(self):
        self._run(
            "kube-apiserver",
            etcd_servers=self.etcd,
            cert_dir="pki",
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            secure_port=self.port,
            endpoint_reconciler_type="none",
            service_cluster_ip_range="10.96.0.0/24",
            token_auth_file="tokens",
            authorization_mode="RBAC",
            allow_privileged="true",
            feature_gates=_GATES,
            service_account_issuer="https://tests",
            service_account_key_file="accounts.key",
            service_account_signing_key_file="accounts.key",
            kubelet_preferred_address_types="ExternalIP",
            disable_admission_plugins=self._plugins_turned_off(),
            enable_admission_plugins="PodNodeSelector" if self._admits_in_full else "",
        )
        eventually(lambda: self.ca.exists() and self.answers("/readyz"), 300, 0.2)

    def answers(self, path):
        try:
            self.request("GET", path)
        except (Refused, urllib3.exceptions.HTTPError):
            return False
        return True

    def kubeconfig_for(self, token, name="admin"):
        path = self.folder / f"{name}.kubeconfig"
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": {"server": self.url, "certificate-authority": str(self.ca)}}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": name}}],
            "current-context": "test",
        }
        path.write_text(json.dumps(config))
        return path

    def _run(self, name, **flags):
        arguments = [f"--{flag.replace('_', '-')}={value}" for flag, value in flags.items()]
        with open(self.folder / f"{name}.log", "ab") as log:
            self._running[name] = subprocess.Popen(
                [self.programs[name], *arguments], cwd=self.folder, stdout=log, stderr=log
            )

    @property
    def pids(self):
        return [process.pid for process in self._running.values()]

    def kill(self, name):
        process = self._running.pop(name)
        process.kill()
        process.wait()

    def freeze_api_server(self, frozen=True):
        self._running["kube-apiserver"].send_signal(signal.SIGSTOP if frozen else signal.SIGCONT)

    def request(self, method, path, body=None, *, patch_type="merge"):
        kind = f"application/{patch_type}-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": kind}
        response = self._http.request(
            method, self.url + path, body=None if body is None else json.dumps(body), headers=headers
        )
        if response.status >= 300:
            raise Refused(f"{response.status} {response.data[:600].decode()}")
        return response.data

    def discard(self, path):
        """Reads a response to its end, and keeps none of it."""
        headers = {"Authorization": f"Bearer {TOKEN}"}
        with self._http.request("GET", self.url + path, headers=headers, preload_content=False) as response:
            assert response.status == 200
            while response.read(1 << 20):
                pass

    def run(self, command, *, stdin=None, cwd=None):
        """A command as someone with this cluster's kubeconfig and kubectl would run it. It must succeed."""
        path = os.pathsep.join([str(Path(self.programs["kubectl"]).parent), os.environ["PATH"]])
        env = os.environ | {"PATH": path, "KUBECONFIG": self.kubeconfig, "KUBECACHEDIR": self.folder / "cache"}
        done = subprocess.run(
            command, input=stdin, cwd=cwd, env=env, capture_output=True, text=True, check=False, timeout=700
        )
        assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
        return done

    def kubectl(self, *arguments, stdin=None):
        return self.run(["kubectl", *arguments], stdin=stdin)

    @staticmethod
    def path(item, named=True):
        meta = item["metadata"]
        return _KINDS[item["kind"]].path("v1", meta.get("namespace", "")) + f"/{meta['name']}" * named

    def create(self, *items):
        """Returns the last, as stored."""
        for item in items:
            meta = {
                name: value
                for name, value in item["metadata"].items()
                if name not in ("uid", "resourceVersion", "creationTimestamp")
            }
            try:
                made = json.loads(self.request("POST", self.path(item, named=False), item | {"metadata": meta}))
            except Refused as error:
                if item["kind"] not in ("Namespace", "PriorityClass") or not str(error).startswith("409"):
                    raise
                made = item
            if item["kind"] == "Pod" and item["status"]["phase"] != "Pending":
                made = self.set_status(item, item["status"])
        return made

    def accepts(self, item):
        meta = {name: item["metadata"][name] for name in ("name", "namespace")}
        try:
            self.request("POST", self.path(item, named=False) + "?dryRun=All", item | {"metadata": meta})
        except Refused:
            return False
        return True

    def install(self, definition):
        """A CustomResourceDefinition. It returns once the kind is served."""
        self.request("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
        spec = definition["spec"]
        eventually(
            lambda: self.answers(f"/apis/{spec['group']}/{spec['versions'][0]['name']}/{spec['names']['plural']}")
        )

    def get(self, item):
        return json.loads(self.request("GET", self.path(item)))

    def patch(self, item, patch, part=""):
        return json.loads(self.request("PATCH", self.path(item) + part, patch))

    def set_status(self, item, status):
        return self.patch(item, {"status": status}, "/status")

    def delete(self, item, grace=0):
        self.request("DELETE", self.path(item), {"gracePeriodSeconds": grace, "propagationPolicy": "Background"})

    def list(self, kind, app=None):
        page = json.loads(self.request("GET", _KINDS[kind].path("v1") + (f"?labelSelector=app%3D{app}" if app else "")))
        for item in page["items"]:
            item["metadata"].pop("managedFields", None)
        return [{"apiVersion": page["apiVersion"], "kind": kind, **item} for item in page["items"]]

    def dump(self):
        return [item for kind in ("Namespace", *_CLEARED) for item in self.list(kind)]

    def clear(self):
        for kind in (*_CLEARED, "ReplicaSet", "Pod"):  # twice, for what a controller made in the meantime
            for namespace in {item["metadata"].get("namespace", "") for item in self.list(kind)}:
                self.request(
                    "DELETE", _KINDS[kind].path("v1", namespace) + "?gracePeriodSeconds=0&propagationPolicy=Background"
                )

    def run_pods(self):
        """Do the kubelet's part: every pod that has a node becomes Running and ready."""
        for pod in self.list("Pod"):
            if pod["spec"].get("nodeName") and pod["status"]["phase"] == "Pending":
                self.set_status(
                    pod,
                    {
                        "phase": "Running",
                        "conditions": [{"type": kind, "status": "True"} for kind in ("PodScheduled", "Ready")],
                    },
                )

    def verdict(self, pod):
        """The scheduler's answer: (node, None) or (None, message)."""

        def decided():
            now = self.get(pod)
            refusal = next(
                (each["message"] for each in now["status"].get("conditions", ()) if each["status"] == "False"), None
            )
            return (now["spec"].get("nodeName"), refusal) if now["spec"].get("nodeName") or refusal else None

        return eventually(decided, 90, 0.01)
