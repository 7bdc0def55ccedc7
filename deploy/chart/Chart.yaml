apiVersion: v2
name: why-pending
description: A Slack bot that tells which pods are stuck Pending, why, and what will unstick them
# The one place that holds the version. The Python package reads it from here.
version: &version 0.2.0
appVersion: *version
kubeVersion: ">=1.25.0-0"
