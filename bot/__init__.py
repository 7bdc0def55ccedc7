"""why-pending: which pods are stuck Pending, why, and what will unstick them. No public Python API."""
