"""One module for each state that people call Pending: not created, not scheduled, and not started."""
