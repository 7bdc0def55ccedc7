"""What `wait` sees in one Snapshot: how far each rollout is, and what stands in its way."""
