"""Runs a kubeconfig's login plugin, by the protocol of client.authentication.k8s.io.

Its standard error stays its own, as under kubectl, since it may ask the user to open a page. Nothing that it prints is
ever quoted.
"""

import os
import subprocess
import sys
from typing import Any

import msgspec
from msgspec import Struct

from bot.cluster.kubeconfig import UNAUTHORIZED, Cluster, Plugin, content_of
from bot.model.errors import ClusterError
from bot.model.meta import Time

UNATTENDED_SECONDS = 120
_CONFIG_EXTENSION = "client.authentication.k8s.io/exec"


class Issued(Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: Time | None = None


class _ExecCredential(Struct):
    status: Issued


def log_in(plugin: Plugin, cluster: Cluster) -> Issued:
    output = _run(plugin, cluster)
    try:
        issued = msgspec.json.decode(output, type=_ExecCredential).status
    except msgspec.DecodeError:
        raise ClusterError(f"the login plugin {plugin.command} printed no ExecCredential", UNAUTHORIZED) from None
    if not issued.token and not (issued.client_certificate_data and issued.client_key_data):
        raise ClusterError(f"the login plugin {plugin.command} gave no token or certificate", UNAUTHORIZED)
    return issued


def _run(plugin: Plugin, cluster: Cluster) -> bytes:
    """A plugin that fails may only lack the network, so unlike one that is missing, it counts as an outage."""
    name = f"the login plugin {plugin.command}"
    is_interactive = plugin.interactive_mode != "Never" and bool(sys.stdin) and sys.stdin.isatty()
    if plugin.interactive_mode == "Always" and not is_interactive:
        raise ClusterError(f"{name} needs a terminal, and there is none", UNAUTHORIZED)
    spec: dict[str, Any] = {"interactive": is_interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(cluster)
    request = msgspec.json.encode({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec})
    variables = {variable.name: variable.value for variable in plugin.env}
    try:
        return subprocess.run(
            [plugin.command, *plugin.args],
            env={**os.environ, **variables, "KUBERNETES_EXEC_INFO": request.decode()},
            stdin=None if is_interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            timeout=None if is_interactive else UNATTENDED_SECONDS,
            check=True,
        ).stdout
    except OSError as error:
        hint = " ".join(plugin.install_hint.split()) or "Install it, or correct the kubeconfig."
        raise ClusterError(f"cannot run {name}: {error.strerror}. {hint}", UNAUTHORIZED) from None
    except subprocess.CalledProcessError as error:
        raise ClusterError(f"{name} failed with exit code {error.returncode}; log in again") from None
    except subprocess.TimeoutExpired:
        raise ClusterError(f"{name} gave no answer in {UNATTENDED_SECONDS} s") from None


def _cluster_info(cluster: Cluster) -> dict[str, Any]:
    info = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": content_of(
            "certificate authority", cluster.certificate_authority_data, cluster.certificate_authority
        ),
        "proxy-url": cluster.proxy_url,
        "config": next((each.extension for each in cluster.extensions if each.name == _CONFIG_EXTENSION), None),
    }
    return {name: value for name, value in info.items() if value}
