"""What the kubelet's and the container runtime's errors mean, a row each."""

import re
from typing import NamedTuple

from bot.diagnosis.traces.images import ACCESS_DENIED, without_names
from bot.diagnosis.traces.nodes import NO_ADDRESS, NO_NETWORK, POD_ADDRESSES
from bot.diagnosis.traces.volumes import STOP_THE_HOLDER
from bot.model.causes import Cause
from bot.model.findings import RootCause, RootKind
from bot.model.proposals import Actor
from bot.model.redaction import quote
from bot.model.text import Phrase, say


class KubeletError(NamedTuple):
    pattern: str  # its groups pick out the names that the meaning holds
    meaning: str
    advice: str
    actor: Actor = "team"
    root_cause: RootCause | None = None


def _broken(component: str, headline: str) -> RootCause:
    return RootCause(RootKind.COMPONENT, say(headline), subject=component)


_DISK_FULL = KubeletError(
    r"no space left",
    "the node's disk is full",
    "free disk space on the node",
    "platform",
    RootCause(RootKind.NODE_PRESSURE, say("a node's disk is full"), subject="disk"),
)
ATTACHED_ELSEWHERE = KubeletError(
    r"Multi-Attach|Waiting for detach|already (?:exclusively attached|used by (?:\d+ )?pod)",
    "it is still attached to another node",
    STOP_THE_HOLDER,
)

# For each cause, the first that matches the kubelet's message decides.
_ERRORS: dict[Cause, tuple[KubeletError, ...]] = {
    Cause.IMAGE_PULL: (
        _DISK_FULL,
        KubeletError(
            r"toomanyrequests|rate limit|\b429\b",
            "the registry's rate limit is reached",
            "pull with credentials, or through a mirror",
            "platform",
        ),
        KubeletError(r"InvalidImageName|invalid reference", "its name is not valid", "correct the image's name"),
        KubeletError(
            r"NeverPull|policy of Never",
            "it is not on the node, and the pull policy is Never",
            "change imagePullPolicy, or load the image onto the node",
        ),
        KubeletError(
            r"no match for platform|no matching manifest",
            "it is not built for this node's platform",
            "build it for that platform, or select other nodes",
        ),
        KubeletError(
            r"failed to (?:extract|register) layer",
            "one of its layers cannot be unpacked",
            "build and push the image again; if other nodes unpack it, check this node's disk",
        ),
        KubeletError(
            ACCESS_DENIED.pattern,
            "the registry refuses access, or has no such repository",
            "check the image's name and the pod's imagePullSecrets",
        ),
        KubeletError(
            r"not ?found|manifest unknown",
            "the registry does not have it",
            "correct the name or tag, or push the image",
        ),
        KubeletError(
            r"\b50[0234]\b|service unavailable|bad gateway|internal server error",
            "the registry answers with an error of its own",
            "check the registry, and any mirror or proxy in front of it",
            "platform",
            _broken("image registry", "an image registry answers with server errors"),
        ),
        KubeletError(
            r"no such host|timeout|connection refused|x509|unreachable",
            "the node cannot reach the registry",
            "check the registry's address, and the node's DNS, network and certificates",
            "platform",
        ),
    ),
    Cause.CONTAINER_CONFIG: (
        KubeletError(
            r"runAsUser breaks non-root",
            "it sets runAsUser to 0, and runAsNonRoot forbids that",
            "run it as another user, or set runAsNonRoot to false for that container",
        ),
        KubeletError(
            r"runAsNonRoot",
            "it must not run as root, and the image does not say otherwise",
            "set a numeric runAsUser",
        ),
        KubeletError(
            r"(?:exec:|executable file) `?(?P<command>[^\s`]+?)"
            r"(?:` not found|: executable file not found|: stat \S+ no such file)",
            "its command {command} is not in the image",
            "correct the command, or the image",
        ),
        KubeletError(
            r"exec: (?P<command>\S+): permission denied",
            "its command {command} may not be executed",
            "make the file executable in the image",
        ),
        KubeletError(
            r"no command specified", "neither the image nor the pod gives it a command", "give the container a command"
        ),
        KubeletError(
            r"missing value for (?P<name>\S+)",
            "a subPathExpr uses the variable {name}, which is empty",
            "give that variable a value, or the label or annotation that it reads",
        ),
        KubeletError(
            r"error mounting .* not a directory|subPath",
            "a volume cannot be mounted at the path that it gives",
            "check its mountPath and subPath against what the volume holds",
        ),
        KubeletError(
            r"nvidia-container-cli",
            "the node's GPU driver or runtime fails",
            "repair the GPU driver on the node",
            "platform",
        ),
        _DISK_FULL,
    ),
    Cause.VOLUME_MOUNT: (
        ATTACHED_ELSEWHERE,
        _DISK_FULL,
        KubeletError(
            r"failed to sync \w+ cache|failed to fetch token",
            "the kubelet cannot get it from the API server",
            "check the node's load, and its way to the API server",
            "platform",
        ),
        KubeletError(
            r"registered CSI drivers",
            "its storage driver is not running on the node",
            "repair the CSI driver's node pod",
            "platform",
            _broken("CSI node plugin", "a storage driver is not running on every node"),
        ),
        KubeletError(
            r"non-existent (?:secret|config) key: (?P<key>\S+)",
            "the key {key} that it lists is missing",
            "add the key, or correct the volume's items",
        ),
        KubeletError(
            r"hostPath type check failed: (?P<path>\S+) is not",
            "the node's {path} is missing, or is not of the type that the hostPath asks for",
            "correct the hostPath or its type, or create it on the node",
        ),
        KubeletError(
            r"path (?P<path>\S+) does not exist",
            "the node has no {path}",
            "create it on the node, or correct the volume's path",
            "platform",
        ),
        KubeletError(
            r"SecretProviderClass\S* (?P<name>\S+) not found",
            "the SecretProviderClass {name} does not exist",
            "create it in this namespace, or correct its name",
        ),
        KubeletError(
            r"longhorn.*(?:not scheduled|not ready for workloads|faulted)|not scheduled.*longhorn",
            "Longhorn cannot place or use the volume's replicas",
            "look at the volume in Longhorn; add nodes or disks, or lower its numberOfReplicas",
            "platform",
        ),
        KubeletError(
            r"need a /sbin/mount\.<type> helper|unknown filesystem type|iscsiadm.*not found",
            "the node lacks the client for that kind of storage",
            "install it on the nodes, such as nfs-common or open-iscsi",
            "platform",
        ),
        KubeletError(
            r"already mounted or mount point busy|apparently in use by the system",
            "something else on the node holds its device",
            "see what holds it; if that is multipathd, blacklist the device in multipath.conf",
            "platform",
        ),
        KubeletError(
            r"access denied by server|mount error\(13\)",
            "the file server refuses the node",
            "allow the nodes on the file server, or correct the credentials",
            "platform",
        ),
        KubeletError(
            r"mount\.nfs4?: (?:Connection (?:timed out|refused)|No route)|Failed to resolve",
            "the node cannot reach the file server",
            "check its address, and the firewall between it and the nodes",
            "platform",
        ),
        KubeletError(
            r"reason given by server: No such file",
            "the file server does not have that path",
            "create the path there, or correct the volume",
            "platform",
        ),
        KubeletError(
            r"UNEXPECTED INCONSISTENCY|could not correct them|needs cleaning|can't read superblock",
            "its file system is damaged",
            "take a snapshot, then repair the file system by hand",
            "platform",
        ),
        KubeletError(
            r"desc = .*\b(?:instance|host|node|vm)\b[^:,]* not found|InvalidInstanceID",
            "the storage does not know the node",
            "restart the driver's pod on that node, or replace the node",
            "platform",
        ),
        KubeletError(
            r"InvalidVolume\.NotFound|desc = (?:volume|disk)\b[^:,]* (?:not found|does not exist)",
            "the storage cannot find the disk",
            "check that the disk exists, in this account and zone; if it is gone, restore it",
            "platform",
        ),
        KubeletError(
            r"UnauthorizedOperation|AccessDenied|AuthorizationFailed|not authorized",
            "the cloud refuses the request",
            "grant the right that the message names",
            "platform",
        ),
    ),
    Cause.SANDBOX: (
        KubeletError(
            NO_ADDRESS.pattern,
            "the node has run out of pod IP addresses",
            "free or add addresses in the pod network",
            "platform",
            _broken(POD_ADDRESSES, "the pod network has run out of addresses"),
        ),
        KubeletError(
            NO_NETWORK.pattern,
            "the node's network plugin is not ready",
            "repair the network plugin's pod on the node",
            "platform",
            _broken("network plugin", "the network plugin is not ready on every node"),
        ),
        KubeletError(
            r"network-?attachment-?definition",
            "a network that its annotation names cannot be used",
            "create the NetworkAttachmentDefinition, or correct the annotation",
        ),
        KubeletError(
            r"no runtime for (?P<name>\S+) is configured",
            "the node has no container runtime called {name}",
            "install that runtime on the node, or have its RuntimeClass select the nodes that have it",
            "platform",
        ),
        KubeletError(
            r"sandbox image|failed pulling image",
            "the node cannot pull the pause image",
            "check the runtime's sandbox image, and the node's way to its registry",
            "platform",
        ),
        _DISK_FULL,
    ),
}


def known_error(cause: Cause, reported: str) -> tuple[KubeletError, Phrase] | None:
    """The row that matches, and its meaning."""
    words = without_names(reported) if cause == Cause.IMAGE_PULL else reported
    for error in _ERRORS.get(cause, ()):
        if re.search(error.pattern, words, re.I) and (found := re.search(error.pattern, reported, re.I)):
            names = {group: quote(name.strip('"\\')) for group, name in found.groupdict().items()}
            return error, say(error.meaning, **names)
    return None
