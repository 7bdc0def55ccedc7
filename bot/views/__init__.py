"""Puts findings, reports and incidents into words.

A view in `reports` or `messages` builds a Page (see `document`), which has no medium yet. A module in `render` then
turns that Page into Block Kit or terminal text. Views never read the cluster, the clock or the database. Escaping,
masking and Slack's size limits are all applied in `render`, so a new view gets them without asking.
"""
