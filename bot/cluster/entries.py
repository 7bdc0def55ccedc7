"""Reaches the cluster of an entry in the settings."""

import os
from pathlib import Path
from typing import NamedTuple

from bot.cluster.api import Api
from bot.cluster.kubeconfig import find_access, own_cluster
from bot.config.settings import ClusterEntry, Settings
from bot.model.errors import ClusterError, SettingError


class KubeFlags(NamedTuple):
    """`--kubeconfig` and `--context`. They stand in for what an entry leaves out."""

    kubeconfig: str | None = None
    context: str | None = None


def api_for(entry: ClusterEntry, settings: Settings, flags: KubeFlags) -> Api:
    """It asks nothing of the server, so whatever it raises is a mistake in the settings or in a kubeconfig."""
    if not settings.clusters:
        return Api(find_access(*flags))
    if entry.kubeconfig and not any(Path(each).expanduser().exists() for each in entry.kubeconfig.split(os.pathsep)):
        raise SettingError(f"the kubeconfig of the cluster {entry.name} does not exist: {entry.kubeconfig}")
    try:
        if entry.kubeconfig or entry.context:
            return Api(find_access(entry.kubeconfig or flags.kubeconfig, entry.context or None))
        # In a pod, KUBECONFIG may be set for the other entries, and its current context is not this cluster.
        return Api((None if any(flags) else own_cluster()) or find_access(*flags))
    except ClusterError as error:
        raise SettingError(f"the cluster {entry.name} cannot be used: {error}") from error
