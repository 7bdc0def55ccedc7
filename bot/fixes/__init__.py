"""Changes that would get a whole workload running.

`finder` is the way in. It gathers ideas: `search` combines the steps that blockers offer for one pod, and `strategy`,
`rollback` and `priority` change the workload. `trials` simulates each, while `supply` adds the nodes and quota that it
turns out to need. `node_supply` says where a new node comes from, for every command. `advice` and
`patches` word the result for the object that people edit.
"""
