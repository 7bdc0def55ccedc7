"""How a field of a JSON answer is described, and the JSON of a fix's changes, which layers below the views write."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, NotRequired, TypedDict

from msgspec import Meta


def means(description: str) -> Meta:
    """For the published schema, as in `Annotated[int, means("In seconds.")]`."""
    return Meta(description=description)


class PatchOperation(TypedDict):
    """One operation of an RFC 6902 patch."""

    op: Literal["add", "remove", "replace"]
    path: str
    value: NotRequired[Any]


class ChangeData(TypedDict):
    """What a fix does to one object."""

    action: Annotated[Literal["patch", "delete", "clone"], means("`delete` is of a Pod, and `clone` of a Node.")]
    kind: Annotated[str, means("Pod, Node, PersistentVolumeClaim, ResourceQuota or NodePool.")]
    namespace: NotRequired[str]
    name: str
    patch: NotRequired[Annotated[list[PatchOperation], means("Only for `patch`.")]]
    count: NotRequired[Annotated[int, means("Only for `clone`: how many copies.")]]
    labels: NotRequired[Annotated[Mapping[str, str], means("Only for `clone`: those in which the copies differ.")]]
