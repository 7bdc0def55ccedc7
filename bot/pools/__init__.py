"""Where new nodes come from, and why none is coming for a pod.

A `Pool` is the same whatever manages it. `karpenter` and `node_groups` each read one autoscaler's objects into pools,
and `all_pools` adds those that nothing manages. `verdict` judges a pod against one pool, and `outlook` against all.
"""
