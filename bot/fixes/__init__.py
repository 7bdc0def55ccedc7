"""Changes that would unstick a pod.

`search` combines the steps that blockers offer, and keeps a combination only if a replay then finds a node. `patches`
words it for the object that people edit. `rollout` and `pod_template` give the fixes that lie with the workload.
"""
