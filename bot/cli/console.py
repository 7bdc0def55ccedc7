"""Lets the terminal stand in for Slack, in a dry run and in the demo."""

import threading

from bot.chat import Receipt
from bot.cli.output import print_page
from bot.demo.chat import StandInChat
from bot.model.text import say
from bot.services.interactions.access import Origin
from bot.services.interactions.commands import Interactions
from bot.views.document import Context, Divider, Page, RenderContext


class TerminalChat(StandInChat):
    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()

    def show(self, caption: str, page: Page, context: RenderContext) -> None:
        rule = Context(say("── {caption} {line}", caption=caption, line="─" * max(3, 70 - len(caption))))
        with self._lock:
            print_page(Page(page.title, [rule, *page.parts], [*page.footer, Divider()]), context)

    def delete(self, receipt: Receipt) -> None:
        print(f"── {receipt.channel_id}, message {receipt.ts}, deleted")

    def ask(self, interactions: Interactions, channel: str, command: str, line: str) -> None:
        text = line.strip().removeprefix(command).strip()
        reply = interactions.command(text, Origin("you", channel)).finished()
        self.show(f"{command} {text}".strip(), reply.page, reply.context)

    def prompt(self, interactions: Interactions, channel: str, command: str) -> None:
        """Takes commands until the end of input."""
        print(f"Type {command}, or {command} help. Ctrl-D or quit ends.")
        try:
            while (line := input("> ")).strip() not in ("quit", "exit"):
                self.ask(interactions, channel, command, line)
        except (EOFError, KeyboardInterrupt):
            print()
