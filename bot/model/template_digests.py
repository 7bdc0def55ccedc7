"""Whether applying a manifest would change a pod template, told from digests, so that no value is kept."""

import math
import secrets
from collections.abc import Iterator, Mapping
from hashlib import blake2b
from typing import Any

from bot.model.meta import Record
from bot.model.quantity import exact

_Path = tuple[str | int, ...]

RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"
# It ends with the process, so that a digest of a short secret cannot be tried against guesses.
_KEY = secrets.token_bytes(32)
_DEFAULT = b""  # stands for a value that the API server stores just as it does no value

_FREE_MAPS = {"labels", "annotations", "nodeSelector", "matchLabels", "volumeAttributes"}  # people choose their keys
# What the API server fills in or drops, by a field's name, or by its parent's and its own. {} is an object's presence.
_DEFAULTS: dict[str, object] = {
    "spec.restartPolicy": "Always",
    "spec.dnsPolicy": "ClusterFirst",
    "spec.schedulerName": "default-scheduler",
    "spec.terminationGracePeriodSeconds": 30,
    "spec.securityContext": {},
    "spec.volumeMode": "Filesystem",
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
    "ports.protocol": "TCP",
    "timeoutSeconds": 1,
    "periodSeconds": 10,
    "successThreshold": 1,
    "failureThreshold": 3,
    "httpGet.scheme": "HTTP",
    "httpGet.path": "/",
    "fieldRef.apiVersion": "v1",
    "divisor": 0,
    "defaultMode": 0o644,
    "expirationSeconds": 3600,
    **{name: {} for name in ("metadata", "resources", "requests", "limits", "overhead", "emptyDir", *_FREE_MAPS)},
}
_ZERO_IS_UNSET = {
    *("hostNetwork", "hostPID", "hostIPC", "hostPort", "readOnly", "stdin", "stdinOnce", "tty"),
    *("initialDelaySeconds", "timeoutSeconds", "periodSeconds", "successThreshold", "failureThreshold"),
}
_QUANTITIES = {"requests", "limits", "overhead", "sizeLimit", "divisor"}
# `kubectl apply` merges these item by item. It replaces any other list whole.
_MERGED_LISTS = {
    *("containers", "initContainers", "env", "ports", "volumes", "volumeMounts", "volumeDevices"),
    *("imagePullSecrets", "hostAliases", "topologySpreadConstraints", "resourceClaims", "schedulingGates"),
}
# Labels and annotations that a controller or a restart writes, and that no tool takes away when it applies.
_WRITTEN_BY_OTHERS = {
    *(RESTARTED_AT, "reloader.stakater.com/last-reloaded-from", "rollouts-pod-template-hash"),
    *("controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name"),
}


class TemplateDigest(Record):
    """A digest of each field's value, under a digest of its path. For example:

    TemplateDigest.of(in_cluster, last_applied).is_changed_by(TemplateDigest.of(in_manifest))
    """

    values: dict[bytes, bytes]
    applied: frozenset[bytes]  # the fields that go if the next manifest leaves them out

    @classmethod
    def of(cls, template: Mapping[str, Any], last_applied: Mapping[str, Any] | None = None) -> "TemplateDigest":
        """All of it counts as applied, unless there is a record of what was, and it is still true."""
        fields = dict(_fields(template, ()))
        applied = dict(_fields(last_applied or {}, ()))
        if not applied or any(fields.get(path, _DEFAULT) != value for path, value in applied.items()):
            applied = {path: value for path, value in fields.items() if path[-1] not in _WRITTEN_BY_OTHERS}
        return cls({_digest(path): value for path, value in fields.items()}, frozenset(map(_digest, applied)))

    def is_changed_by(self, new: "TemplateDigest") -> bool:
        paths = self.applied.union(new.values)
        return any(self.values.get(path, _DEFAULT) != new.values.get(path, _DEFAULT) for path in paths)


def _fields(parent: Mapping[str, Any], path: _Path) -> Iterator[tuple[_Path, bytes]]:
    parent_name = next((step for step in reversed(path) if isinstance(step, str)), "")
    for name, value in parent.items():
        if parent_name in _FREE_MAPS:
            yield (*path, name), _DEFAULT if value is None else _digest(str(value))
        elif name == "serviceAccount":  # an older name, which the API server keeps equal to the newer
            yield (*path, "serviceAccountName"), _scalar(parent.get("serviceAccountName") or value, "")
        elif isinstance(value, dict):
            yield (*path, name), _scalar({}, _default(parent, parent_name, name))
            yield from _fields(value, (*path, name))
        elif isinstance(value, list) and name in _MERGED_LISTS:
            for position, item in enumerate(value):
                yield from _fields(item if isinstance(item, dict) else {"": item}, (*path, name, position))
        elif isinstance(value, list):
            yield (*path, name), _scalar([_whole(item, name) for item in value], [])
        elif name in _QUANTITIES or parent_name in _QUANTITIES:
            yield (*path, name), _scalar(math.ceil(exact(str(value)) * 1000), _DEFAULTS.get(name))
        elif value == "" or (not value and name in _ZERO_IS_UNSET):
            yield (*path, name), _DEFAULT
        else:
            yield (*path, name), _scalar(value, _default(parent, parent_name, name))


def _whole(item: object, list_name: str) -> object:
    if not isinstance(item, dict):
        return item
    return sorted(repr(field) for field in _fields(item, (list_name,)) if field[1] != _DEFAULT)


def _default(parent: Mapping[str, Any], parent_name: str, name: str) -> object:
    if name not in ("imagePullPolicy", "pullPolicy"):
        return _DEFAULTS.get(f"{parent_name}.{name}", _DEFAULTS.get(name))
    image, _, pinned = str(parent.get("image") or parent.get("reference")).partition("@")
    tag = image.rpartition("/")[2].partition(":")[2]
    return "Always" if tag == "latest" or not (tag or pinned) else "IfNotPresent"


def _scalar(value: object, default: object) -> bytes:
    return _DEFAULT if value == default else _digest(value)


def _digest(value: object) -> bytes:
    return blake2b(repr(value).encode(), key=_KEY, digest_size=12).digest()
