"""Works out which kinds and namespaces some files hold in full, so that what was left out is not taken for absent."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from bot.cluster.decode import Decoded, Seen
from bot.model import kinds
from bot.model.builder import key_of
from bot.model.kinds import AnyKind
from bot.model.snapshot import Snapshot

# Every cluster has these, and the last two have no pods. Only a tool that goes through all namespaces visits them.
_BUILT_IN_NAMESPACES = ("default", "kube-system", "kube-public", "kube-node-lease")
_WITHOUT_PODS = _BUILT_IN_NAMESPACES[2:]


class DumpCoverage:
    def __init__(self) -> None:
        self._everywhere: set[AnyKind] = set()  # from files that are confined to no namespace
        self._namespaces_of: defaultdict[AnyKind, set[str]] = defaultdict(set)  # from those that are
        self._not_namespaces: set[str] = set()  # folders whose objects showed that they are named for something else
        self._with_objects: set[AnyKind] = set()
        self._incomplete: set[AnyKind] = set()
        self._has_other_kinds = False
        self._pod_lists = 0
        self._beside_pod_lists: set[str] = set()  # the namespaces of the other lists in their files

    def add(self, seen: Seen, namespace: str = "", objects: Sequence[Decoded] = ()) -> None:
        """Counts a file. `namespace` is the one that its path suggests, and `objects` are held against that."""
        if namespace and not _are_all_in(namespace, objects):
            self._not_namespaces.add(namespace)
            namespace = ""
        for kind in seen.kinds:
            if namespace and kind.namespaced:
                self._namespaces_of[kind].add(namespace)
            else:
                self._everywhere.add(kind)
        self._with_objects |= seen.with_objects
        self._has_other_kinds |= seen.other_kinds
        if seen.pod_lists:
            self._pod_lists += seen.pod_lists
            self._beside_pod_lists |= seen.other_namespaces

    def add_failure(self, lost: Iterable[AnyKind]) -> None:
        """Some objects of these kinds could not be listed, or their file could not be read."""
        self._incomplete.update(lost)

    def knows(self, kind: AnyKind, snapshot: Snapshot) -> bool:
        """Whether an object of this kind that is not in the files can be taken not to exist."""
        has_objects = kind in self._with_objects
        if has_objects and kind.namespaced and kind.essential:
            return True  # pods, events and controllers each tell something, even if others are missing
        if kind in self._incomplete:
            return False
        namespaces = self._namespaces_of.get(kind, set())
        if kind in self._everywhere or namespaces & self._not_namespaces:
            return True
        if not namespaces:
            return kind is kinds.POD and self._is_blank()
        return namespaces.issuperset(snapshot.pending if has_objects else snapshot.pods)

    def only_namespaces(self, snapshot: Snapshot) -> tuple[str, ...] | None:
        """Those whose pods are in view, if pods were listed by namespace and not for all. None otherwise."""
        with_pods = set(snapshot.pods)
        if named := self._namespaces_of.get(kinds.POD, set()) - self._not_namespaces:
            in_view = with_pods | named
            went_through_all = "kube-system" in in_view and not in_view.isdisjoint(_WITHOUT_PODS)
            if went_through_all and in_view >= snapshot.namespace_names and kinds.POD not in self._incomplete:
                return None
            return tuple(sorted(in_view))

        # On standard output `cluster-info dump` prints a list for each namespace, and an empty one names none.
        empty_lists = self._pod_lists - len(with_pods)
        if self._pod_lists < 2 or empty_lists < 0:
            return None
        if self._pod_lists >= len(_BUILT_IN_NAMESPACES) and empty_lists >= len(_WITHOUT_PODS):
            return None
        return tuple(sorted(with_pods | self._beside_pod_lists))

    def _is_blank(self) -> bool:
        """As is what `kubectl get pods` writes when there are none."""
        return not (self._everywhere or self._namespaces_of or self._incomplete or self._has_other_kinds)


def _are_all_in(namespace: str, objects: Sequence[Decoded]) -> bool:
    return all(key_of(item)[0] == namespace for kind, item in objects if kind is not kinds.EVENT)
