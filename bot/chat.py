"""What services need of a chat system. Slack provides it, and so does the terminal that stands in for Slack."""

from collections.abc import Sequence
from datetime import datetime
from enum import Enum, auto
from typing import NamedTuple, Protocol

from bot.model.errors import ExpectedError
from bot.views.document import Page, RenderContext


class Receipt(NamedTuple):
    channel_id: str
    ts: str


class ErrorClass(Enum):
    CHANNEL = auto()  # this channel cannot be posted to
    THREAD = auto()  # this thread takes no replies, though its channel takes posts
    GONE = auto()  # the message, or its thread, no longer exists
    RATE_LIMIT = auto()
    REFUSED = auto()  # the call surely had no effect
    AWAY = auto()  # the call had no effect, because Slack could not be reached
    IN_DOUBT = auto()  # the call may have had its effect


class ChatError(ExpectedError):
    def __init__(self, error_class: ErrorClass, code: str, retry_after: float = 0) -> None:
        super().__init__(f"Slack: {code}")
        self.error_class = error_class
        self.code = code
        self.retry_after = retry_after

    @property
    def is_transient(self) -> bool:
        """Whether the error says nothing about the request, so that the same request may succeed later."""
        return self.error_class in (ErrorClass.RATE_LIMIT, ErrorClass.AWAY, ErrorClass.IN_DOUBT)


class Chat(Protocol):
    def post(self, channel: str, page: Page, context: RenderContext, marker: str, thread: str = "") -> Receipt: ...

    def update(self, receipt: Receipt, page: Page, context: RenderContext) -> None: ...

    def delete(self, receipt: Receipt) -> None: ...

    def link(self, receipt: Receipt) -> str:
        """The message's address. Empty where there is none."""

    def find(self, channel: str, marker: str, since: datetime, thread: str = "") -> Receipt | None:
        """An earlier post with this marker. None if there is none, or if history may not be read."""


class ChatChannel(NamedTuple):
    id: str
    name: str = ""  # without its `#`
    is_shared: bool = False  # with another organisation


class ChatUser(NamedTuple):
    id: str
    team: str = ""  # one of their workspaces, or their Enterprise organisation
    enterprise: str = ""  # their Enterprise organisation, where the request proves it


class Directory(Protocol):
    """Who is where. What cannot be read raises a ChatError."""

    def is_member(self, user: ChatUser, channel_id: str) -> bool:
        """Whether someone who acts in this channel belongs to the organisation that runs the bot."""

    def shares_names_with(self, team: str) -> bool:
        """Whether a channel's name means in that workspace what it means in the settings."""

    def channel(self, channel_id: str) -> ChatChannel: ...

    def channels_of(self, user: str, *, fresh: bool = False) -> Sequence[ChatChannel]:
        """Unless it is to be `fresh`, the answer may be a few seconds old."""
