"""Stands in for Slack where there is none. Everyone is a member, and nothing was posted before."""

from abc import ABC, abstractmethod
from datetime import datetime
from itertools import count

from bot.chat import ChatChannel, ChatUser, Receipt
from bot.views.document import Page, RenderContext


class StandInChat(ABC):
    def __init__(self) -> None:
        self._numbers = count(1)

    @abstractmethod
    def show(self, caption: str, page: Page, context: RenderContext) -> None:
        """Gets each post and each edit. The caption says where it went."""

    @abstractmethod
    def delete(self, receipt: Receipt) -> None: ...

    def post(self, channel: str, page: Page, context: RenderContext, marker: str, thread: str = "") -> Receipt:
        number = str(next(self._numbers))
        place = f"in the thread of message {thread}" if thread else f"message {number}"
        self.show(f"{channel}, {place}", page, context)
        return Receipt(channel, number)

    def update(self, receipt: Receipt, page: Page, context: RenderContext) -> None:
        self.show(f"{receipt.channel_id}, message {receipt.ts}, edited", page, context)

    def link(self, receipt: Receipt) -> str:
        return ""

    def find(self, channel: str, marker: str, since: datetime, thread: str = "") -> Receipt | None:
        return None

    def is_member(self, user: ChatUser, channel_id: str) -> bool:
        return True

    def shares_names_with(self, team: str) -> bool:
        return True

    def channel(self, channel_id: str) -> ChatChannel:
        return ChatChannel(channel_id)

    def channels_of(self, user: str, *, fresh: bool = False) -> list[ChatChannel]:
        return []
