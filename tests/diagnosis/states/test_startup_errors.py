"""Each known error is the first to match a message such as the kubelet or a runtime gives."""

import pytest

from bot.diagnosis.states.startup_errors import _ERRORS, known_error
from bot.model.causes import Cause
from tests.support.objects import words

PULL = 'Failed to pull image "registry.example/app:1": '
START = "failed to create containerd task: failed to create shim task: OCI runtime create failed: "
MOUNT = 'MountVolume.SetUp failed for volume "data" : '
ATTACH = 'AttachVolume.Attach failed for volume "pvc-1" : '
SANDBOX = "Failed to create pod sandbox: rpc error: code = Unknown desc = "

# By what each means.
MESSAGES = {
    Cause.IMAGE_PULL: {
        "the node's disk is full": PULL + "write /var/lib/containerd/ingest/data: no space left on device",
        "the registry's rate limit is reached": PULL + "toomanyrequests: You have reached your pull rate limit",
        "its name is not valid": 'InvalidImageName: Failed to apply default image tag "App:": invalid reference format',
        "it is not on the node, and the pull policy is Never": (
            'Container image "app:1" is not present with pull policy of Never'
        ),
        "it is not built for this node's platform": PULL + "no match for platform in manifest: not found",
        "the registry refuses access, or has no such repository": (
            PULL + "pull access denied, repository does not exist"
        ),
        "one of its layers cannot be unpacked": PULL + "failed to extract layer sha256:ab: unexpected EOF",
        "the registry does not have it": (
            PULL + "rpc error: code = NotFound desc = failed to resolve reference: not found"
        ),
        "the registry answers with an error of its own": (
            PULL + "unexpected status from HEAD request: 503 Service Unavailable"
        ),
        "the node cannot reach the registry": PULL + "dial tcp: lookup registry.example: no such host",
    },
    Cause.CONTAINER_CONFIG: {
        "it sets runAsUser to 0, and runAsNonRoot forbids that": "container's runAsUser breaks non-root policy",
        "a subPathExpr uses the variable `SHARD`, which is empty": "missing value for SHARD",
        "its command `curl` is not in the image": START + "executable file `curl` not found in $PATH",
        "it must not run as root, and the image does not say otherwise": (
            "container has runAsNonRoot and image will run as root"
        ),
        "its command `serve` is not in the image": START + 'exec: "serve": executable file not found in $PATH',
        "its command `/run.sh` may not be executed": START + 'exec: "/run.sh": permission denied',
        "neither the image nor the pod gives it a command": "failed to generate spec: no command specified",
        "a volume cannot be mounted at the path that it gives": (
            'failed to prepare subPath for volumeMount "config" of container "app"'
        ),
        "the node's GPU driver or runtime fails": (
            START + "nvidia-container-cli: initialization error: nvml error: driver not loaded"
        ),
        "the node's disk is full": (
            "failed to create containerd container: mkdir /var/lib/containerd/x: no space left on device"
        ),
    },
    Cause.VOLUME_MOUNT: {
        "it is still attached to another node": (
            'Multi-Attach error for volume "pvc-1" Volume is already used by pod(s) web-0'
        ),
        "something else on the node holds its device": MOUNT + "/dev/sdb already mounted or mount point busy",
        "the kubelet cannot get it from the API server": MOUNT + "failed to sync configmap cache: timed out",
        "the node's disk is full": MOUNT + "mkdir /var/lib/kubelet/pods/1/volumes: no space left on device",
        "its storage driver is not running on the node": (
            MOUNT + "driver name ebs.csi.aws.com not found in the list of registered CSI drivers"
        ),
        "the key `app.yaml` that it lists is missing": MOUNT + "configmap references non-existent config key: app.yaml",
        "the node's `/data` is missing, or is not of the type that the hostPath asks for": (
            MOUNT + "hostPath type check failed: /data is not a directory"
        ),
        "the node has no `/mnt/ssd`": (
            'MountVolume.NewMounter initialization failed for volume "pv-1" : path "/mnt/ssd" does not exist'
        ),
        "the SecretProviderClass `vault` does not exist": (
            MOUNT + 'SecretProviderClass.secrets-store.csi.x-k8s.io "vault" not found'
        ),
        "Longhorn cannot place or use the volume's replicas": (
            ATTACH + "driver.longhorn.io: volume pvc-1 is not ready for workloads"
        ),
        "the node lacks the client for that kind of storage": (
            MOUNT + "bad option; you might need a /sbin/mount.<type> helper program."
        ),
        "the file server refuses the node": MOUNT + "mount.nfs: access denied by server while mounting nas:/data",
        "the node cannot reach the file server": (
            MOUNT + "mount failed: exit status 32 Output: mount.nfs: Connection timed out"
        ),
        "the file server does not have that path": (
            MOUNT + "mounting nas:/data failed, reason given by server: No such file or directory"
        ),
        "its file system is damaged": MOUNT + "'fsck' found errors on device /dev/xvdba but could not correct them",
        "the storage does not know the node": ATTACH + 'rpc error: code = NotFound desc = Instance "i-0abc" not found',
        "the storage cannot find the disk": ATTACH + "InvalidVolume.NotFound: The volume 'vol-0abc' does not exist.",
        "the cloud refuses the request": (
            ATTACH + "UnauthorizedOperation: You are not authorized to perform this operation."
        ),
    },
    Cause.SANDBOX: {
        "the node has run out of pod IP addresses": SANDBOX + "add cmd: failed to assign an IP address to container",
        "the node's network plugin is not ready": (
            "network is not ready: container runtime network not ready: NetworkReady=false"
        ),
        "a network that its annotation names cannot be used": (
            SANDBOX + "cannot find a network-attachment-definition (storage) in namespace (shop)"
        ),
        "the node has no container runtime called `runsc`": (
            SANDBOX + 'failed to get sandbox runtime: no runtime for "runsc" is configured'
        ),
        "the node cannot pull the pause image": (
            SANDBOX + 'failed to get sandbox image "registry.k8s.io/pause:3.10": i/o timeout'
        ),
        "the node's disk is full": SANDBOX + "failed to create containerd container: no space left on device",
    },
}
ROWS = {f"{cause}: {meaning}": (cause, meaning) for cause, table in MESSAGES.items() for meaning in table}


@pytest.mark.parametrize(("cause", "meaning"), ROWS.values(), ids=ROWS)
def test_what_a_message_means(cause, meaning):
    _, found = known_error(cause, MESSAGES[cause][meaning])
    assert words(found) == meaning


@pytest.mark.parametrize("cause", _ERRORS)
def test_each_pattern_is_the_first_to_match_some_message(cause):
    matched = {known_error(cause, message)[0].pattern for message in MESSAGES[cause].values()}
    assert matched == {error.pattern for error in _ERRORS[cause]}
