"""`mcp`: the reports and `fit` as tools for agents, over the Model Context Protocol.

`tools` makes a tool of each command's definition, `results` keeps its answer short, and `server` speaks the protocol.
"""

from importlib.util import find_spec

from bot.cli.sources import ClusterSource, FilesOption, KubeconfigOption, KubeContextOption, PrometheusOption
from bot.model.errors import UsageError


def mcp(
    files: FilesOption = None,
    kubeconfig: KubeconfigOption = None,
    context: KubeContextOption = None,
    prometheus_url: PrometheusOption = None,
) -> None:
    """Serve the reports and fit to agents, by the Model Context Protocol on standard input and output."""
    if find_spec("mcp") is None:
        raise UsageError("mcp needs the extra of that name. In the source's folder, run: pip install '.[mcp]'")
    if "-" in (files or ()):
        raise UsageError("standard input carries the protocol, so it cannot hold the dump")
    from bot.cli.mcp.server import serve

    serve(ClusterSource(files, kubeconfig, context, prometheus_url))
