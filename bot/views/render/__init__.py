"""Turns a page or rows into one medium: Block Kit, terminal text or CSV."""
