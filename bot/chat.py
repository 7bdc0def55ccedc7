"""What services need of a chat system. Slack provides it, and so does the terminal that stands in for Slack."""

from datetime import datetime
from enum import Enum, auto
from typing import NamedTuple, Protocol

from bot.model.errors import Problem
from bot.views.document import Page, RenderContext


class Receipt(NamedTuple):
    channel_id: str
    ts: str


class ErrorClass(Enum):
    CHANNEL = auto()  # this channel cannot be posted to
    GONE = auto()  # the message, or its thread, no longer exists
    RATE_LIMIT = auto()
    REFUSED = auto()  # it surely did not happen
    AWAY = auto()  # nor did this, since Slack was not there to ask
    IN_DOUBT = auto()  # it may have happened


class ChatError(Problem):
    def __init__(self, error_class: ErrorClass, code: str, retry_after: float = 0) -> None:
        super().__init__(f"Slack: {code}")
        self.error_class, self.code, self.retry_after = error_class, code, retry_after

    @property
    def is_transient(self) -> bool:
        """It says nothing about what was asked."""
        return self.error_class in (ErrorClass.RATE_LIMIT, ErrorClass.AWAY, ErrorClass.IN_DOUBT)


class Chat(Protocol):
    def post(self, channel: str, page: Page, context: RenderContext, marker: str, thread: str = "") -> Receipt: ...

    def update(self, receipt: Receipt, page: Page, context: RenderContext) -> None: ...

    def delete(self, receipt: Receipt) -> None: ...

    def find(self, channel: str, marker: str, since: datetime, thread: str = "") -> Receipt | None:
        """An earlier post with this marker. None if there is none, or if history may not be read."""
