"""Turns a Page, or rows, into one medium: Block Kit, terminal text or CSV.

`inline` renders the facts within a line, and hides those that the audience may not see. The module for each medium
lays the lines out, and makes sure that text from the cluster cannot act as markup, an escape sequence or a formula.
"""
