"""The one road from an idea to a shown fix. Nothing else writes an `Advice`.

`finder` is the way in. Proposals come with a finding, or from here: `search` combines the steps that blockers offer for
one pod, and `strategy`, `undo` and `priority` change the workload. `policy` says whether each may be offered. `trials`
simulates it, while `supply` adds the quota that it turns out to need, and the nodes that `node_supply` can give.
`ranking` puts them all in one order. `advice` and `patches` write the first few out, for the object that people edit.
"""
