"""Bolt handlers, and the two ways in which Slack reaches them."""
