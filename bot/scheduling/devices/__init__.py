"""Dynamic resource allocation, as the scheduler's allocator does it.

`claims` finds what a pod asks for, and `demand` puts that in the form that is searched. `selectors` says which devices
would do, and `allocator` chooses among those of one node. `inventory` knows which devices each node reaches, and
`allocations` who holds them, in the cluster or in a simulation.
"""
