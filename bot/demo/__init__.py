"""The bot without Slack or a cluster: its real services on a recorded cluster, with a clock that skips ahead.

The command `demo` shows what they post in a terminal, and `doctor` has Slack check the same messages.
"""
