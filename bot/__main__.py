"""Lets `python -m bot` stand in for the `why-pending` command."""

from bot.cli.main import main

main()
