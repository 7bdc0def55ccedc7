"""The questions that Slack and the terminal share, and the grammar of the slash command."""
