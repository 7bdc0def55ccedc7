"""Would a manifest's workloads schedule, if it were applied now?

`installation` applies them to one simulation. `stalls` explains those that would stick, and `spare_room` counts the
replicas that the others could add. `caveats` and `stuck_now` tell of what it cannot show, and `admitted` of a dry
run. `verdicts` holds what the views show.
"""
