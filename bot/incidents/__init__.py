"""When to open, update, remind and resolve, and whom to tell. No I/O: the time is an argument."""
