"""Results that are worked out once for a Snapshot, and go when it goes."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

from bot.model.snapshot import Snapshot

_P = ParamSpec("_P")
_T = TypeVar("_T")


def once_per_snapshot(search: Callable[Concatenate[Snapshot, _P], _T]) -> Callable[Concatenate[Snapshot, _P], _T]:
    """For a search that each stuck workload would repeat. Its result must not hold the Snapshot."""
    by_snapshot: WeakKeyDictionary[Snapshot, dict[Hashable, _T]] = WeakKeyDictionary()

    @wraps(search)
    def remembering(snapshot: Snapshot, /, *arguments: _P.args, **options: _P.kwargs) -> _T:
        found, key = by_snapshot.setdefault(snapshot, {}), (arguments, *options.items())
        if key not in found:
            found[key] = search(snapshot, *arguments, **options)
        return found[key]

    return remembering
