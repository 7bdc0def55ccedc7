"""Presses of buttons, in a message, in Home or in a modal, and the dialog that one of them opens."""

import re
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
from msgspec import Struct
from slack_bolt import Ack, App, BoltContext

from bot.chat import ChatError
from bot.listeners.answering import Answering
from bot.services.interactions import size_dialog
from bot.services.interactions.access import Origin
from bot.services.interactions.answers import Reply
from bot.slack import responses
from bot.slack.client import SlackChat
from bot.views.document import Action
from bot.views.render.buttons import is_press_of


def register(app: App, answering: Answering) -> None:
    @app.action(re.compile(""))
    def click(ack: Ack, body: dict[str, Any], action: dict[str, Any], context: BoltContext) -> None:
        ack()
        _Click(body, action, _origin(body, context), answering).start()

    @app.view(responses.DIALOG)
    def submit(ack: Ack, body: dict[str, Any], view: dict[str, Any], context: BoltContext) -> None:
        typed = _typed(view)
        if errors := size_dialog.mistakes(typed):
            ack(response_action="errors", errors=errors)
            return
        ack()
        spot = msgspec.json.decode(view["private_metadata"], type=_Spot)
        answering.later(lambda: _answer_dialog(spot, typed, _origin(body, context), answering))


def _origin(body: dict[str, Any], context: BoltContext) -> Origin:
    """A press names the app's organisation, whoever made it. So that counts only for a button that no outsider has.

    Those are in Home and its dialogs, and in the answers that the bot gives to one member alone.
    """
    user, container = body["user"], body.get("container") or {}
    channel = body.get("channel") or {"id": container.get("channel_id", "")}
    origin = Origin(user["id"], channel["id"], channel.get("name", ""), team=user.get("team_id") or "")
    is_direct_answer = container.get("type") == "message" and origin.is_in_direct_message  # and not a forwarded one
    if body.get("view") or container.get("is_ephemeral") or is_direct_answer:
        return origin._replace(enterprise=context.enterprise_id or "")
    return origin


class _Spot(Struct):
    """Where a button was pressed. A dialog keeps it, so that the answer goes there."""

    channel_id: str  # empty in Home
    channel_name: str
    thread: str
    response_url: str
    value: str  # of the button

    @classmethod
    def of(cls, body: dict[str, Any], action: dict[str, Any], origin: Origin) -> "_Spot":
        """A button in a thread's reply is answered in that thread."""
        container = body.get("container", {})
        thread = container.get("thread_ts") or (body.get("message") or {}).get("thread_ts", "")
        if thread == container.get("message_ts"):
            thread = ""
        return cls(
            origin.channel_id, origin.channel_name, thread, body.get("response_url", ""), action.get("value", "")
        )

    def send(self, reply: Reply, *, chat: SlackChat, user: str) -> None:
        """A response URL cannot answer privately in a thread. It does reach a channel that the bot is not in."""
        post = partial(responses.reply, chat, reply.page, reply.context, thread=self.thread)
        if not self.channel_id and not self.response_url:
            post(channel=user)
            return
        if self.thread and not reply.public:
            with suppress(ChatError):
                post(channel=self.channel_id, only_for=user)
                return
        responses.respond(self.response_url, reply.page, reply.context, public=reply.public, thread=self.thread)


def _typed(view: dict[str, Any]) -> dict[str, str]:
    values = {name: (block[name].get("value") or "").strip() for name, block in view["state"]["values"].items()}
    return {name: value for name, value in values.items() if value}


def _answer_dialog(spot: _Spot, typed: dict[str, str], origin: Origin, answering: Answering) -> None:
    origin = origin._replace(channel_id=spot.channel_id, channel_name=spot.channel_name)
    reply = answering.interactions.try_size(spot.value, typed, origin)
    answering.deliver(reply, partial(spot.send, chat=answering.chat, user=origin.user))


class _Click:
    def __init__(self, body: dict[str, Any], action: dict[str, Any], origin: Origin, answering: Answering) -> None:
        self._body = body
        self._action_id: str = action["action_id"]
        self._spot = _Spot.of(body, action, origin)
        self._answering = answering
        self._interactions = answering.interactions
        self._origin = origin

    def start(self) -> None:
        view = self._body.get("view")
        if view is None and is_press_of(self._action_id, Action.TRY_SIZE):
            self._answering.at_once(self._open_dialog)
        elif view is None:
            self._answering.later(self._answer_in_channel)
        elif view["type"] == "modal":
            self._answering.later(lambda: self._answer_in_modal(view["id"]))
        elif is_press_of(self._action_id, Action.REFRESH, Action.ASK_MUTE, Action.UNMUTE):
            self._answering.later(self._answer_in_home)
        else:
            self._answering.at_once(self._open_modal)

    def _reply(self) -> Reply:
        return self._interactions.click(self._action_id, self._spot.value, self._origin)

    def _answer_in_channel(self) -> None:
        self._answering.deliver(
            self._reply(), partial(self._spot.send, chat=self._answering.chat, user=self._origin.user)
        )

    def _answer_in_home(self) -> None:
        outcome = None if is_press_of(self._action_id, Action.REFRESH) else self._reply().page.title
        home = self._interactions.home(self._origin, outcome=outcome)
        responses.publish_home(self._answering.chat, self._origin.user, home.page, home.context)

    def _open_dialog(self) -> None:
        """The most that fits is told at once, which also serves whoever closes the dialog or never gets it."""
        self._answering.later(lambda: _answer_dialog(self._spot, {}, self._origin, self._answering))
        self._open_modal()

    def _open_modal(self) -> None:
        """The answer may take longer than the three seconds that a trigger lasts."""
        waiting, trigger = self._interactions.plain("Looking…"), self._body.get("trigger_id", "")
        view_id = responses.open_modal(self._answering.chat, trigger, waiting.page, waiting.context)
        self._answering.later(lambda: self._answer_in_modal(view_id))

    def _answer_in_modal(self, view_id: str) -> None:
        def send(reply: Reply) -> None:
            memo = msgspec.json.encode(self._spot).decode()
            responses.update_modal(self._answering.chat, view_id, reply.page, reply.context, memo=memo)

        self._answering.deliver(self._reply(), send)
