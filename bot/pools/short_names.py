"""What to call nodes and pools on a phone: their names, less what a cloud or a tool has generated."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping

from bot.model import kinds
from bot.model.nodes import ALL_POOL_LABELS, GKE_POOL
from bot.model.snapshot import Snapshot
from bot.pools.cloud_names import pool_named_in

# The first that matches a whole name gives the parts that are kept.
_NODE_NAMES = (
    re.compile(r"aks-?([a-z0-9]+)-\d{8}-(vmss[0-9a-z]{6})"),
    re.compile(r"([a-z][^.]*)(?:\.[^.]+)+\.[a-z]+"),  # a host in a domain, which an IP address is not
)
_POOL_NAMES = (
    re.compile(r"eksctl-.+?-nodegroup-(.+)-NodeGroup-[0-9A-Za-z]{12,13}"),
    re.compile(r"(.+)-NodeGroup-[0-9A-Za-z]{12,13}"),  # CloudFormation
    re.compile(r"(?!terraform-\d|tf-asg-\d)(.+?)[-_]?20\d{16}[0-9a-f]{8}"),  # Terraform: a prefix, the time and a count
    re.compile(r"(.+)-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
)
_GKE_NODE = re.compile(r"gk[e3]-.+-[0-9a-f]{8}-([0-9a-z]{4})")  # its label has the pool, which the name may cut short


class ShortNames:
    """Of all nodes and pools of one cluster, with those that it has lately lost."""

    def __init__(self, snapshot: Snapshot) -> None:
        labels_of = {gone.name: gone.labels for gone in snapshot.gone_nodes.values()}
        labels_of |= {node.name: node.labels for node in snapshot.nodes}
        pools = {labels[key] for labels in labels_of.values() for key in ALL_POOL_LABELS if key in labels}
        pools.update(_autoscaled_pools(snapshot))
        self._shortened = {name: _shortened(name, _POOL_NAMES) for name in pools}
        self._shortened |= {name: _of_node(name, labels) for name, labels in labels_of.items()}
        uses = Counter(self._shortened.values())
        # By full name. One whose short name could be taken for another's is left out.
        self.of = {
            name: short for name, short in self._shortened.items() if uses[short] == 1 and short not in self._shortened
        }

    def meanings(self, typed: str) -> list[str]:
        """The full names that someone may mean by it. A full name means only itself."""
        if typed in self._shortened:
            return [typed]
        return sorted(name for name, short in self._shortened.items() if short == typed)


def short_names(snapshot: Snapshot) -> ShortNames:
    basis = [snapshot.objects.get(kind) for kind in (kinds.NODE, kinds.NODE_POOL, kinds.NODE_GROUPS)]
    return snapshot.derive("short names", [*basis, snapshot.gone_nodes], lambda: ShortNames(snapshot))


def _of_node(name: str, labels: Mapping[str, str]) -> str:
    if GKE_POOL in labels and (found := _GKE_NODE.fullmatch(name)):
        return f"{labels[GKE_POOL]}-{found[1]}"
    return _shortened(name, _NODE_NAMES)


def _shortened(name: str, patterns: tuple[re.Pattern[str], ...]) -> str:
    for pattern in patterns:
        if found := pattern.fullmatch(name):
            return "-".join(found.groups())
    return name


def _autoscaled_pools(snapshot: Snapshot) -> Iterator[str]:
    """These may have no node."""
    for node_pool in snapshot.list(kinds.NODE_POOL):
        yield node_pool.name
    for status in snapshot.list(kinds.NODE_GROUPS):
        for group in status.groups:
            yield pool_named_in(group.id) or group.short_id
