"""Follows a cause one step further, to the object that decides it.

That may be a component that is unwell, something that admission added, a volume that nearly matches, or the node's own
report. Each function returns a `Trace`, or None if it finds nothing deeper than what is known already.
"""
