"""Turns answers into Block Kit, terminal text, CSV and JSON. Escaping, masking and size limits live here."""
