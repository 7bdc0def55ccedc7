"""Works out facts about the whole cluster: capacity, headroom, nodes, DaemonSet coverage, disruptions and fit.

A report is plain data, computed from one Snapshot. Its namesake in `bot.views.reports` puts it into words.
"""
