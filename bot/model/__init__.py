"""Typed cluster objects, the Snapshot that holds them, and the vocabulary of an answer."""
