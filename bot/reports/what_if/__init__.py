"""What would follow if some nodes were lost or drained, or a workload was scaled or resized.

`forecast` runs the simulation and keeps what an audience may see of it, and `one_by_one` does so a node at a time.
`stranded` says why a workload would stick, and `blocking` why a disruption budget would hold a drain. `weak_spots` is
the digest's quick look for the worst loss. `scale` and `resize` each put their change to a `rehearsal`.
"""
