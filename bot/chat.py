"""What services need of a chat system. Slack provides it, and so does the terminal that stands in for Slack."""

from datetime import datetime
from enum import Enum, auto
from typing import NamedTuple, Protocol

from bot.model.errors import Problem
from bot.views.document import Page, Reader


class Receipt(NamedTuple):
    channel_id: str
    ts: str


class Trouble(Enum):
    CHANNEL = auto()  # this channel cannot be posted to
    GONE = auto()  # the message, or its thread, no longer exists
    RATE_LIMIT = auto()
    REFUSED = auto()  # it surely did not happen
    AWAY = auto()  # nor did this, since Slack was not there to ask
    IN_DOUBT = auto()  # it may have happened


class ChatError(Problem):
    def __init__(self, trouble: Trouble, code: str, retry_after: float = 0) -> None:
        super().__init__(f"Slack: {code}")
        self.trouble, self.code, self.retry_after = trouble, code, retry_after

    @property
    def passing(self) -> bool:
        """It says nothing about what was asked."""
        return self.trouble in (Trouble.RATE_LIMIT, Trouble.AWAY, Trouble.IN_DOUBT)


class Chat(Protocol):
    def post(self, channel: str, page: Page, reader: Reader, marker: str, thread: str = "") -> Receipt: ...

    def update(self, receipt: Receipt, page: Page, reader: Reader) -> None: ...

    def delete(self, receipt: Receipt) -> None: ...

    def find(self, channel: str, marker: str, since: datetime, thread: str = "") -> Receipt | None:
        """An earlier post with this marker. None if there is none, or if history may not be read."""
