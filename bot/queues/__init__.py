"""Why work waits in a batch queue, before any node is asked for: Kueue's and Volcano's.

`waiting` finds the work that has no pod yet. `kueue` and `volcano` tell a wait that will end (`queued`) from one that
cannot (`queue-blocked`). They work from the objects, because both controllers use the same words for either.
"""
