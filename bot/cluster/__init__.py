"""Reads the cluster into a Snapshot. The only importer of the Kubernetes client.

`kubeconfig` and `credentials` say where to go and as whom, `connection` sends what `api` asks for, and `decode` turns
the bytes into slim records. The bot keeps a `cache` up to date with `watch`.
A command that asks one question uses `list_once`, or reads `dumps`. `dry_run` is the only request that is no read.
"""
