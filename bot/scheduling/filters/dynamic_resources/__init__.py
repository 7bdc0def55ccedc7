"""DynamicResources: a pod's device claims must exist (`faults`), and be allocated on its node (`allocation`).

`shortages` and `errors` are the blockers for an allocation that fails, and `unchecked` is what the replay cannot judge.
"""
