apiVersion: v2
name: why-pending
description: A Slack bot that tells which pods are stuck Pending, why, and what will unstick them
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
