"""Failures to stage on the real node, each with what its answer must say. The expectations are model-labelled.

A situation ends by waiting for the node's own message, never for a time.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import pytest

from tests.node.answers import NOT_READY, NOT_STUCK, Expected
from tests.node.stage import container
from tests.support.guest.node import CNI_CONFIG, NAME, pod_network
from tests.support.guest.registry import HOST, PASSWORD, USER

UNDO = "rollout undo"
SITUATIONS = []


@dataclass(frozen=True)
class Situation:
    name: str  # and its namespace
    stage: Callable
    expected: tuple[Expected, ...]
    after: timedelta | None  # the answer is asked for as if the situation had lasted this long
    is_alone: bool  # it changes the whole node

    @property
    def recording(self):
        return Path(__file__).with_name("recorded") / f"{self.name}.json.gz"


def situation(*expected, after=None, is_alone=False):
    def register(stage):
        SITUATIONS.append(Situation(stage.__name__.replace("_", "-"), stage, expected, after, is_alone))

    return register


def cases():
    """For `parametrize`: each situation with each of its expectations."""
    return [
        pytest.param(each, expected, id=f"{each.name}/{expected.workload}")
        for each in SITUATIONS
        for expected in each.expected
    ]


def _mounting(**sources):
    """Arguments for `deploy`."""
    mounts = [{"name": name, "mountPath": f"/mnt/{name}"} for name in sources]
    return {
        "app": container(volumeMounts=mounts),
        "volumes": [{"name": name, **source} for name, source in sources.items()],
    }


def _reading(secret, key):
    return container(env=[{"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}}])


def _log_in(stage, password):
    login = (f"--docker-server={HOST}", f"--docker-username={USER}", f"--docker-password={password}")
    stage.kubectl("create", "secret", "docker-registry", "registry-login", *login)


_WITH_LOGIN = [{"name": "registry-login"}]
_TOO_SMALL = {"limits": {"memory": "24Mi"}}
_FILL_MEMORY = "dd if=/dev/zero of=/dev/null bs=100M"

# Nothing wrong


@situation(Expected(NOT_STUCK), after=timedelta(hours=5))
def healthy_with_a_private_image_and_a_sidecar(stage):
    _log_in(stage, PASSWORD)
    stage.serve(
        container(image=stage.push("private/ledger:3.1")),
        imagePullSecrets=_WITH_LOGIN,
        initContainers=[container("proxy", restartPolicy="Always")],
    )


@situation(Expected(NOT_STUCK))
def config_map_that_came_late(stage):
    stage.deploy(**_mounting(config={"configMap": {"name": "web-config"}}))
    stage.wait_for("FailedMount")
    stage.kubectl("create", "configmap", "web-config")
    assert stage.becomes_whole("web")


# Missing sources


@situation(Expected("volume-mount", says=("ConfigMap `web-config` does not exist",)))
def config_map_missing(stage):
    stage.deploy(**_mounting(config={"configMap": {"name": "web-config"}}))
    stage.wait_for("FailedMount.*web-config")


@situation(Expected("volume-mount", says=("web-config", "web-tls")))
def two_sources_missing(stage):
    stage.deploy(**_mounting(config={"configMap": {"name": "web-config"}}, tls={"secret": {"secretName": "web-tls"}}))
    stage.wait_for("FailedMount.*web-config", "FailedMount.*web-tls")


@situation(Expected("container-config", says=("Secret `orders-db` does not exist",)))
def secret_missing(stage):
    stage.deploy(_reading("orders-db", "password"))
    stage.wait_for('"reason": "CreateContainerConfigError"')


@situation(Expected("container-config", says=("orders-db", "`password`")))
def secret_lacks_a_key(stage):
    stage.kubectl("create", "secret", "generic", "orders-db", "--from-literal=pass=word")
    stage.deploy(_reading("orders-db", "password"))
    stage.wait_for('"reason": "CreateContainerConfigError"')


@situation(Expected("volume-mount", says=("signing-keys",), command=UNDO))
def rollout_mounts_a_missing_secret(stage):
    stage.serve()
    stage.deploy(**_mounting(keys={"secret": {"secretName": "signing-keys"}}))
    stage.wait_for("FailedMount.*signing-keys")


@situation(Expected("volume-mount", says=("/var/log/journal",)))
def host_path_missing(stage):
    stage.deploy(**_mounting(journal={"hostPath": {"path": "/var/log/journal", "type": "Directory"}}))
    stage.wait_for("FailedMount.*hostPath")


@situation(Expected("volume-mount", "platform", says=("secrets-store.csi.k8s.io",)))
def storage_driver_missing(stage):
    stage.deploy(**_mounting(vault={"csi": {"driver": "secrets-store.csi.k8s.io"}}))
    stage.wait_for("FailedMount.*registered CSI drivers")


# Images


def _wait_for_failed_pull(stage):
    stage.wait_for("Failed to pull image", '"reason": "(ErrImagePull|ImagePullBackOff)"')


@situation(Expected("image-pull", says=("app:1.10", "does not have it"), command=UNDO))
def rollout_to_a_wrong_tag(stage):
    stage.serve()
    stage.deploy(container(image=f"{HOST}/shop/app:1.10"))
    _wait_for_failed_pull(stage)


@situation(Expected("image-pull", says=("app:1.10",), command="delete pod"))
def stateful_set_rolls_to_a_wrong_tag(stage):
    stage.serve(kind="StatefulSet")
    stage.deploy(container(image=f"{HOST}/shop/app:1.10"), kind="StatefulSet")
    _wait_for_failed_pull(stage)


@situation(Expected("image-pull", says=("app:1.10",), command=UNDO))
def daemon_set_rolls_to_a_wrong_tag(stage):
    stage.serve(kind="DaemonSet")
    stage.deploy(container(image=f"{HOST}/shop/app:1.10"), kind="DaemonSet")
    _wait_for_failed_pull(stage)


@situation(Expected("image-pull", says=("refuses access",)))
def private_image_without_a_login(stage):
    stage.deploy(container(image=stage.push("private/api:2.4")))
    _wait_for_failed_pull(stage)


@situation(Expected("image-pull", says=("registry-login",)))
def private_image_with_a_wrong_password(stage):
    _log_in(stage, "expired")
    stage.deploy(container(image=stage.push("private/api:2.4")), imagePullSecrets=_WITH_LOGIN)
    _wait_for_failed_pull(stage)


@situation(Expected("image-pull", says=("`registry-login` is not in this namespace",)))
def pull_secret_missing(stage):
    stage.deploy(container(image=stage.push("private/api:2.4")), imagePullSecrets=_WITH_LOGIN)
    stage.wait_for("FailedToRetrieveImagePullSecret")
    _wait_for_failed_pull(stage)


@situation(Expected("image-pull", "platform", says=("an error of its own",)))
def registry_out_of_order(stage):
    stage.deploy(container(image=stage.push("down/app:1.0")))
    _wait_for_failed_pull(stage)


@situation(Expected("image-pull", "platform", says=("rate limit",)))
def registry_rate_limit(stage):
    stage.deploy(container(image=stage.push("limited/app:1.0")))
    _wait_for_failed_pull(stage)


@situation(Expected("image-pull", says=("linux/amd64",)))
def image_for_another_processor(stage):
    stage.deploy(container(image=stage.push("shop/laptop-build:1.0", architecture="arm64")))
    _wait_for_failed_pull(stage)


@situation(Expected("image-pull", says=("not valid",)))
def image_name_not_filled_in(stage):
    stage.deploy(container(image=f"{HOST}/shop/app:${{TAG}}"))
    stage.wait_for('"reason": "InvalidImageName"')


# Init containers, sidecars and hooks

_FAILING_MIGRATION = container("migrate", script="echo 'relation orders does not exist'; false")


@situation(
    Expected("container-config", says=("`migrate`",), command="-c migrate", shows="relation orders does not exist")
)
def init_container_fails(stage):
    stage.deploy(initContainers=[_FAILING_MIGRATION])
    stage.wait_for("BackOff.*migrate")


@situation(Expected("container-config", says=("`migrate`",), command=UNDO))
def rollout_adds_a_failing_init_container(stage):
    stage.serve()
    stage.deploy(initContainers=[_FAILING_MIGRATION])
    stage.wait_for("BackOff.*migrate")


@situation(Expected("container-config", says=("`curl` is not in the image",)))
def init_command_missing_under_runc(stage):
    stage.deploy(initContainers=[container("fetch", command=["curl"])], runtimeClassName=stage.runtime_class("runc"))
    stage.wait_for("BackOff.*fetch")


@situation(Expected("container-config", says=("`curl` is not in the image",)))
def init_command_missing_under_crun(stage):
    stage.deploy(initContainers=[container("fetch", command=["curl"])])
    stage.wait_for("BackOff.*fetch")


@situation(Expected("container-config", says=("memory", "24Mi")))
def init_container_runs_out_of_memory(stage):
    stage.deploy(initContainers=[container("unpack", script=_FILL_MEMORY, resources=_TOO_SMALL)])
    stage.wait_for("BackOff.*unpack", "OOMKilled")


@situation(
    Expected(
        "container-config|starting",
        says=("wait-for-db", "orders-db"),
        never=("Wait",),
        shows="waiting for the database",
    ),
    after=timedelta(hours=5),
)
def init_container_waits_for_ever(stage):
    script = "echo waiting for the database; until nc -z orders-db 5432 2>/dev/null; do sleep 30; done"
    stage.deploy(initContainers=[container("wait-for-db", script=script)])
    stage.wait_for('"running"')


@situation(
    Expected("container-config|starting", says=("`proxy`", "probe"), never=("no error", "Wait")),
    after=timedelta(minutes=30),
)
def sidecar_never_passes_its_probe(stage):
    probe = {"httpGet": {"port": 15021}, "periodSeconds": 2, "failureThreshold": 10_000}
    stage.deploy(initContainers=[container("proxy", restartPolicy="Always", startupProbe=probe)])
    stage.wait_for("Startup probe failed.* x[2-9]")


@situation(
    Expected("container-config|starting", says=("postStart",), never=("Wait",), shows="86400"),
    after=timedelta(hours=5),
)
def hook_hangs(stage):
    stage.deploy(container(lifecycle={"postStart": {"exec": {"command": ["sleep", "86400"]}}}))
    stage.wait_for("Started container app")


@situation(Expected("container-config", says=("must not run as root",)))
def root_image_in_a_pod_that_forbids_root(stage):
    stage.deploy(securityContext={"runAsNonRoot": True})
    stage.wait_for('"reason": "CreateContainerConfigError"')


@situation(Expected(NOT_READY, says=("24Mi",)))
def running_but_killed_for_memory(stage):
    stage.deploy(container(script=_FILL_MEMORY, resources=_TOO_SMALL))
    stage.wait_for("BackOff.*app", "OOMKilled")


# Refusals by the kubelet

_UNSAFE_SYSCTL = {"sysctls": [{"name": "net.core.somaxconn", "value": "4096"}]}


@situation(Expected("sandbox", "platform", says=("runsc",)))
def runtime_missing(stage):
    stage.deploy(runtimeClassName=stage.runtime_class("runsc"))
    stage.wait_for("FailedCreatePodSandBox")


@situation(Expected("node-refused", says=("net.core.somaxconn",)))
def daemon_set_with_a_forbidden_sysctl(stage):
    stage.deploy(kind="DaemonSet", securityContext=_UNSAFE_SYSCTL)
    stage.wait_for("(?s)(SysctlForbidden: .*){3}")


@situation(
    Expected("node-refused", says=("net.core.somaxconn",), command=UNDO),
    is_alone=True,  # it makes several pods a second
)
def rollout_with_a_forbidden_sysctl(stage):
    stage.serve()
    stage.deploy(securityContext=_UNSAFE_SYSCTL)
    stage.wait_for("(?s)(SysctlForbidden: .*){3}")


# The whole node


@situation(
    Expected("starting", says=("model:7",), workload="model"),
    Expected("starting", says=("model",)),
    after=timedelta(minutes=10),
    is_alone=True,
)
def pull_waits_behind_a_slow_one(stage):
    stage.callback(stage.node.registry.is_fast.set)
    stage.deploy(container(image=stage.push("slow/model:7", files={"weights": b"0"})), name="model")
    stage.wait_for("Pulling image.*model:7")
    stage.deploy(container(image=stage.push("shop/app:1.1")))
    stage.wait_for("Pulling image.*app:1.1")


def _set_pod_network(stage, config):
    stage.node.machine.run(f"echo '{config}' > {CNI_CONFIG}")


@situation(Expected("sandbox", "platform", says=("run out of pod IP addresses",)), is_alone=True)
def pod_addresses_run_out(stage):
    [taken] = [pod["status"]["podIP"] for pod in stage.node.cluster.list("Pod", "neighbour")]
    stage.callback(_set_pod_network, stage, pod_network())
    _set_pod_network(stage, pod_network(rangeStart=taken, rangeEnd=taken))
    stage.deploy()
    stage.wait_for("FailedCreatePodSandBox")


@situation(
    Expected("node-not-ready", "platform", says=("network plugin",)),
    Expected("node-not-ready", "platform", says=("network plugin",), workload="agent"),
    after=timedelta(minutes=20),
    is_alone=True,
)
def pod_network_missing(stage):
    stage.callback(_set_pod_network, stage, pod_network())
    stage.node.machine.run(f"rm {CNI_CONFIG}")
    stage.wait_for_taint("node.kubernetes.io/not-ready")
    stage.deploy()
    stage.deploy(name="agent", nodeName=NAME)
    stage.wait_for("FailedScheduling", "NetworkNotReady")


@situation(
    Expected("node-not-ready", "platform", says=(NAME.split(".")[0],)),
    Expected("node-not-ready", "platform", workload="api"),
    is_alone=True,
)
def node_stops(stage):
    stage.serve(name="api")
    stage.callback(stage.node.machine.run, "killall -CONT kubelet")
    stage.node.machine.run("killall -STOP kubelet")
    stage.deploy()
    stage.wait_for_taint("node.kubernetes.io/unreachable")
    stage.wait_for("NodeNotReady")
