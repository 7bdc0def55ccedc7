"""What kube-scheduler would decide for one pod.

`replay` runs the scheduler's filters on every node. Where the scheduler stops at a node's first failure, the replay
keeps them all, each as a `Blocker` that can explain itself and offer ways to lift it. Filters read a `SchedulerState`:
the cluster as it is (`index`), or with changes laid over it (`overlay`).
"""
