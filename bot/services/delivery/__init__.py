"""Takes messages from the outbox to Slack, and records how that went."""
