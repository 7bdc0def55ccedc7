"""Which ConfigMaps exist. Only a terminal asks, with its user's rights; the bot has none to them."""

from collections.abc import Collection, Iterator
from contextlib import suppress

from bot.cluster.api import Api
from bot.model import kinds
from bot.model.errors import ClusterError
from bot.model.meta import Meta
from bot.model.policies import ConfigMapNames

_MOST_ONE_BY_ONE = 10  # namespaces; for more, one listing of the whole cluster is quicker
_IN_EVERY_NAMESPACE = frozenset({"kube-root-ca.crt"})  # a new one gets it at once


def config_map_names(api: Api, namespaces: Collection[str]) -> Iterator[ConfigMapNames]:
    """A namespace whose listing is forbidden or fails is left out, and so stays unknown."""
    for scope in [""] if len(namespaces) > _MOST_ONE_BY_ONE else namespaces:
        found = {namespace: set(_IN_EVERY_NAMESPACE) for namespace in ([scope] if scope else namespaces)}
        with suppress(ClusterError):
            for meta in api.names(kinds.CONFIG_MAP_NAMES, scope):
                found.get(meta.namespace, set()).add(meta.name)
            yield from (ConfigMapNames(Meta(namespace), frozenset(names)) for namespace, names in found.items())
