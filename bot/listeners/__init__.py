"""Receives slash commands and button presses from Slack, over Socket Mode or HTTP.

Slack wants each one acknowledged within three seconds, so `handlers` does that first and leaves the answer to
`services.interactions`, on another thread. No other package imports Bolt.
"""
