"""Decides what the bot says unasked, and puts it in the outbox: alerts, replies and digests."""
