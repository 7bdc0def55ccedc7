"""Slack's Web API. The only importer of slack_sdk."""
