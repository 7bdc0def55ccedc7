"""The terminal, standing in for Slack."""

import threading
from datetime import datetime
from itertools import count

from bot.chat import Receipt
from bot.cli.output import print_page
from bot.model.text import say
from bot.services.interactions.commands import Desk, Place
from bot.views.document import Divider, Note, Page, Reader


class TerminalChat:
    def __init__(self) -> None:
        self._numbers = count(1)
        self._lock = threading.Lock()

    def show(self, caption: str, page: Page, reader: Reader) -> None:
        rule = Note(say("── {caption} {line}", caption=caption, line="─" * max(3, 70 - len(caption))))
        with self._lock:
            print_page(Page(page.title, [rule, *page.parts], [*page.footer, Divider()]), reader)

    def post(self, channel: str, page: Page, reader: Reader, marker: str, thread: str = "") -> Receipt:
        number = str(next(self._numbers))
        self.show(
            f"{channel}, " + (f"in the thread of message {thread}" if thread else f"message {number}"), page, reader
        )
        return Receipt(channel, number)

    def update(self, receipt: Receipt, page: Page, reader: Reader) -> None:
        self.show(f"{receipt.channel_id}, message {receipt.ts}, edited", page, reader)

    def delete(self, receipt: Receipt) -> None:
        print(f"── {receipt.channel_id}, message {receipt.ts}, deleted")

    def find(self, channel: str, marker: str, since: datetime, thread: str = "") -> Receipt | None:
        return None

    def ask(self, desk: Desk, channel: str, command: str, line: str) -> None:
        text = line.strip().removeprefix(command).strip()
        reply = desk.command(text, Place("you", channel))
        self.show(f"{command} {text}".strip(), reply.page, reply.reader)

    def prompt(self, desk: Desk, channel: str, command: str) -> None:
        """Takes commands until the end of input."""
        print(f"Type {command}, or {command} help. Ctrl-D or quit ends.")
        try:
            while (line := input("> ")).strip() not in ("quit", "exit"):
                self.ask(desk, channel, command, line)
        except (EOFError, KeyboardInterrupt):
            print()
