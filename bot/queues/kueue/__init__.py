"""Why Kueue has not admitted a Workload. `diagnose` follows it through Kueue's own steps, in their order."""
