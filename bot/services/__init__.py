"""What the bot does: scan, deliver, digest, mute and answer. Services own the transactions."""
