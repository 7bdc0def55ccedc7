"""Which workloads are stuck, and why. No I/O, and no clock.

`stuck_workloads` is the way in. It finds each workload's Pending and missing pods, and `diagnose` hands those that are
alike to the module in `states` for how far they have got. That weighs what `scheduling` replays against what `signals`
reports, adds what the `explainers` and `fixes` find, and returns a `Finding`.
"""
