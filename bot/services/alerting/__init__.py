"""Decides what the bot says unasked, and puts it in the outbox: alerts, replies and digests.

`scan` moves every incident on and hands it to `notify`, in one transaction, so that an incident never changes without
its messages. Nothing here calls Slack, which is the job of `delivery`.
"""
