"""Typed cluster objects, the Snapshot that holds them, and the vocabulary of an answer.

`kinds` lists what is read, and most other modules hold the structs for it. A `builder` collects those objects and
publishes a `snapshot`. `causes`, `findings` and `text` are what a diagnosis is made of. Nothing here does any I/O.
"""
