"""What a file's path tells of its content, in the folders that support tools write.

    troubleshoot.sh       cluster-resources/nodes.json, cluster-resources/pods/<namespace>.json
    must-gather           cluster-scoped-resources/<group>/..., namespaces/<namespace>/<group>/pods.yaml
    cluster-info dump     nodes.json, <namespace>/pods.json

Any folders may stand above these.
"""

import re
from dataclasses import dataclass

from bot.model import kinds
from bot.model.kinds import AnyKind

_ENDING = r"\.(?i:json|jsonl|ndjson|ya?ml)(?i:\.gz)?"
_NAMESPACE = r"(?P<namespace>[a-z0-9][a-z0-9-]*)"
_DUMP_NAME = re.compile(rf"(?!\._).*{_ENDING}", re.S)  # macOS adds a `._name` for each file that it packs

_BUNDLE_ERRORS = re.compile(r"/cluster-resources/(?P<resource>[a-z-]+)-errors\.json$")
_BUNDLE = re.compile(rf"/cluster-resources/(?P<resource>[a-z-]+)(?:/{_NAMESPACE})?{_ENDING}$")
_MUST_GATHER = re.compile(
    rf"/(?:cluster-scoped-resources|namespaces/{_NAMESPACE})/(?P<group>[a-z0-9.-]+)/(?P<resource>[^/]+)"
    rf"(?:/[^/]+)?{_ENDING}$"
)
_BY_RESOURCE = re.compile(rf"(?:/{_NAMESPACE})?/(?P<resource>[a-z-]+){_ENDING}$")

_SHORT_NAMES: dict[str, AnyKind] = {
    "pvs": kinds.VOLUME,
    "pvcs": kinds.VOLUME_CLAIM,
    "resourcequota": kinds.RESOURCE_QUOTA,
    "storage": kinds.STORAGE_CLASS,
}
# Metrics share the plurals of pods and nodes. Of several, the first.
_BY_PLURAL = {kind.plural: kind for kind in reversed(kinds.ALL) if not kind.only} | _SHORT_NAMES
_GROUPS = {kind.group for kind in kinds.ALL} | {"events.k8s.io"}


@dataclass(frozen=True)
class Place:
    kind: AnyKind | None = None  # that the file is named for
    namespace: str = ""  # that it seems to be confined to; its objects may show otherwise
    is_surely_of_kind: bool = False  # so that objects which state no kind, and an empty array, are of it
    holds_errors: bool = False  # why the tool could not list the kind
    is_of_unread_group: bool = False  # most of a must-gather is, and YAML is slow to parse


def has_dump_name(path: str) -> bool:
    return _DUMP_NAME.fullmatch(path.rpartition("/")[2]) is not None


def place_of(path: str) -> Place:
    """The path has forward slashes, and begins with the name of the folder or archive that was given."""
    path = f"/{path}"
    if found := _BUNDLE_ERRORS.search(path):
        return Place(_kind_named(found["resource"]), holds_errors=True)
    if found := _BUNDLE.search(path):
        return Place(_kind_named(found["resource"]), found["namespace"] or "", is_surely_of_kind=True)
    if found := _MUST_GATHER.search(path):
        is_unread = found["group"].endswith((".io", ".com", ".org")) and found["group"] not in _GROUPS
        return Place(_kind_named(found["resource"]), found["namespace"] or "", is_of_unread_group=is_unread)
    found = _BY_RESOURCE.search(path)
    if found and (kind := _kind_named(found["resource"])):
        return Place(kind, found["namespace"] or "")
    return Place()


def _kind_named(resource: str) -> AnyKind | None:
    return _BY_PLURAL.get(resource.replace("-", ""))
