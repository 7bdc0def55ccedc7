"""Reads the cluster, live or from dumps, into a Snapshot. The only importer of the Kubernetes client."""
