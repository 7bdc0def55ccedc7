"""Reads the cluster into a Snapshot. The only importer of the Kubernetes client.

`api` sends the requests, and `decode` turns their bytes into slim records. The bot keeps a `cache` up to date with
`watch`. A command that asks one question uses `list_once`, or reads `dumps`.
"""
