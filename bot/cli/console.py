"""Lets the terminal stand in for Slack, in a dry run and in the demo."""

import threading
from datetime import datetime
from itertools import count

from bot.chat import ChatChannel, Receipt
from bot.cli.output import print_page
from bot.model.text import say
from bot.services.interactions.access import Origin
from bot.services.interactions.commands import Interactions
from bot.views.document import Context, Divider, Page, RenderContext


class TerminalChat:
    def __init__(self) -> None:
        self._numbers = count(1)
        self._lock = threading.Lock()

    def show(self, caption: str, page: Page, context: RenderContext) -> None:
        rule = Context(say("── {caption} {line}", caption=caption, line="─" * max(3, 70 - len(caption))))
        with self._lock:
            print_page(Page(page.title, [rule, *page.parts], [*page.footer, Divider()]), context)

    def post(self, channel: str, page: Page, context: RenderContext, marker: str, thread: str = "") -> Receipt:
        number = str(next(self._numbers))
        place = f"in the thread of message {thread}" if thread else f"message {number}"
        self.show(f"{channel}, {place}", page, context)
        return Receipt(channel, number)

    def update(self, receipt: Receipt, page: Page, context: RenderContext) -> None:
        self.show(f"{receipt.channel_id}, message {receipt.ts}, edited", page, context)

    def delete(self, receipt: Receipt) -> None:
        print(f"── {receipt.channel_id}, message {receipt.ts}, deleted")

    def link(self, receipt: Receipt) -> str:
        return ""

    def find(self, channel: str, marker: str, since: datetime, thread: str = "") -> Receipt | None:
        return None

    def is_member(self, team: str, channel_id: str) -> bool:
        return True

    def channel(self, channel_id: str) -> ChatChannel:
        return ChatChannel(channel_id)

    def channels_of(self, user: str, team: str, *, fresh: bool = False) -> list[ChatChannel]:
        return []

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
