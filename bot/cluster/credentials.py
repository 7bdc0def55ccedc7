"""Finds the cluster and the way into it as kubectl does: from a kubeconfig, else from the pod's service account."""

import os
from pathlib import Path
from typing import Any

from kubernetes import client, config

from bot.model.errors import ClusterError

_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


def _kubeconfig_paths(kubeconfig: str | None, context: str | None) -> str | None:
    """None in a pod that has been given none."""
    chosen = kubeconfig or os.environ.get("KUBECONFIG")
    if not chosen and not context and "KUBERNETES_SERVICE_HOST" in os.environ:
        return None
    paths = chosen or str(Path.home() / ".kube" / "config")
    if not any(Path(path).expanduser().is_file() for path in paths.split(os.pathsep)):
        raise ClusterError(f"no kubeconfig at {paths}; set KUBECONFIG or --kubeconfig, or read a dump with -f")
    return paths


def _unusable(paths: str | None, error: Exception) -> ClusterError:
    """The loader lets YAML, key and type errors through. A YAML error quotes the line, which may hold a token."""
    cause = str(error) if isinstance(error, config.ConfigException) else f"it is malformed ({type(error).__name__})"
    return ClusterError(f"cannot use {paths or 'the service account'}: {cause}")


def configuration(kubeconfig: str | None, context: str | None) -> Any:
    settings = client.Configuration()
    paths = _kubeconfig_paths(kubeconfig, context)
    try:
        if paths:
            config.load_kube_config(paths, context, settings, persist_config=False)
        else:
            config.load_incluster_config(settings)
    except Exception as error:
        raise _unusable(paths, error) from error
    return settings


def default_namespace(kubeconfig: str | None, context: str | None) -> str:
    """Where kubectl would put an object that names none."""
    paths = _kubeconfig_paths(kubeconfig, context)
    if not paths:
        return _OWN_NAMESPACE.read_text().strip() if _OWN_NAMESPACE.is_file() else "default"
    try:
        merged = config.kube_config.KubeConfigMerger(paths).config
        chosen = config.kube_config.KubeConfigLoader(merged, context).current_context
        return str(chosen["context"].get("namespace") or "default")
    except Exception as error:
        raise _unusable(paths, error) from error
