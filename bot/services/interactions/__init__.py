"""Answers what people do in Slack: slash commands and button presses."""
