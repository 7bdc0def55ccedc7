"""Answers what people do in Slack.

Slash commands and presses of buttons both come in through `Interactions`, in `commands`. It asks `access` what the
channel may see, and turns a failure into a reply. `answers` then answers the text of a command, and `actions` does
what a button stands for.
"""
