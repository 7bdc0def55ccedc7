"""The one road from an idea to a shown fix. Nothing else writes an `Advice`.

`finder` is the way in. Proposals come with a finding, or from here: `search` combines the steps that blockers offer for
one pod, and `strategy`, `rollback` and `priority` change the workload. `policy` says whether each may be offered.
`trials` simulates it, while `supply` adds the nodes and quota that it turns out to need. `ranking` puts them all in one
order. `advice` and `patches` write the first few out, for the object that people edit.
"""
