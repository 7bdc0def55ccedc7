"""Pages that exist only in Slack: alerts, the digest, history, mutes and help."""
