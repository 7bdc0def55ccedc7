"""The rules for alerts: when to open, update, remind and resolve, and whom to tell.

An `Incident` is one period in which one workload is stuck. Each scan makes an `observation` of the workload, the
`lifecycle` moves the incident on and names the transitions, and `notification` decides what Slack should hear of them.
Nothing here does I/O or reads the clock, so every rule can be tested with plain values.
"""
