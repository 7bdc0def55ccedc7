"""Which nodes belong to which node group. The autoscaler does not say, but each cloud names them by a pattern."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from bot.model.node_groups import NodeGroup
from bot.model.nodes import AKS_POOL, ALL_POOL_LABELS, EKS_GROUP, GKE_POOL, POOL_LABELS, ZONE
from bot.scheduling.node_sets import NodeSet, first, positions, union
from bot.scheduling.state import SchedulerState

_NAMED_IN_ID = {
    EKS_GROUP: re.compile(r"eks-(.+)-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
    AKS_POOL: re.compile(r"aks-([a-z0-9]+)-\d{8}-vmss"),
}
_GKE_ID = re.compile(r"(gk[e3]-(.+)-[0-9a-f]{8})-grp")  # the cluster's name and the pool's, then a hash
_GKE_ZONE = re.compile(r"/zones/([^/]+)/")
_GKE_CUTS_AT = 30  # it shortens both names where they are longer than this together


class GroupIdentity(NamedTuple):
    name: str  # as people know it
    nodes: NodeSet
    labels: dict[str, str]  # what the ID itself tells of its nodes


def identify(groups: Sequence[NodeGroup], state: SchedulerState) -> list[GroupIdentity]:
    gke = _Gke(state)
    identities = []
    for group in groups:
        identity = gke.identify(group) or _by_name_in_id(group, state)
        identities.append(identity or GroupIdentity(group.short_id, _by_hint(group, groups, state), {}))
    return _with_the_rest(identities, groups, state)


def _with_the_rest(
    identities: list[GroupIdentity], groups: Sequence[NodeGroup], state: SchedulerState
) -> list[GroupIdentity]:
    """If one group is left, with as many nodes as the cluster has workers of no pool, then those are its nodes."""
    left = [at for at, group in enumerate(groups) if group.registered and not identities[at].nodes]
    if len(left) == 1:
        taken = union(identity.nodes for identity in identities) | union(map(state.having, POOL_LABELS))
        rest = state.all_nodes & ~state.control_plane & ~taken
        if rest.bit_count() == groups[left[0]].registered:
            identities[left[0]] = identities[left[0]]._replace(nodes=rest)
    return identities


def pool_named_in(group_id: str) -> str | None:
    """EKS and AKS name the group of a managed pool after it."""
    matches = (pattern.fullmatch(group_id) for pattern in _NAMED_IN_ID.values())
    return next((found[1] for found in matches if found), None)


def _by_name_in_id(group: NodeGroup, state: SchedulerState) -> GroupIdentity | None:
    for key, pattern in _NAMED_IN_ID.items():
        if found := pattern.fullmatch(group.id):
            return GroupIdentity(found[1], state.domains(key).get(found[1], 0), {key: found[1]})
    return None


def _by_hint(group: NodeGroup, groups: Sequence[NodeGroup], state: SchedulerState) -> NodeSet:
    """A pool label whose value stands in this ID and no other, if it is on as many nodes as the group reports."""
    for key in ALL_POOL_LABELS:
        for name, nodes in state.domains(key).items():
            as_word = re.compile(rf"(^|[-_.]){re.escape(name)}($|[-_.])")
            if nodes.bit_count() == group.registered and as_word.search(group.id):
                others = [other for other in groups if other is not group and other.registered == group.registered]
                if not any(as_word.search(other.id) for other in others):
                    return nodes
    return 0


class _Gke:
    """A pool has a group in each of its zones, and a node is named after its group."""

    def __init__(self, state: SchedulerState) -> None:
        self._state = state
        self._by_stem: dict[str, NodeSet] = {}
        self._cluster = ""
        for at in positions(state.having(GKE_POOL)):
            stem = state.nodes[at].name.rpartition("-")[0]
            self._by_stem[stem] = self._by_stem.get(stem, 0) | 1 << at
        for stem, nodes in self._by_stem.items():
            found, ending = _GKE_ID.fullmatch(f"{stem}-grp"), "-" + self._pool_of(nodes)
            if found and found[2].endswith(ending):
                self._cluster = found[2].removesuffix(ending)

    def _pool_of(self, nodes: NodeSet) -> str:
        return self._state.nodes[first(nodes)].labels[GKE_POOL]

    def identify(self, group: NodeGroup) -> GroupIdentity | None:
        found = _GKE_ID.fullmatch(group.short_id)
        if found is None:
            return None
        zone = _GKE_ZONE.search(group.id)
        labels = {ZONE: zone[1]} if zone else {}
        if nodes := self._by_stem.get(found[1], 0):
            return GroupIdentity(self._pool_of(nodes), nodes, labels)
        name = found[2].removeprefix(f"{self._cluster}-")
        if name != found[2] and len(found[2]) < _GKE_CUTS_AT:
            labels[GKE_POOL] = name
        return GroupIdentity(name, 0, labels)
