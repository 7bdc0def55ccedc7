"""Presses of buttons: in a message, in Home, or in a modal."""

import re
from typing import Any

from slack_bolt import Ack, App, BoltContext

from bot.chat import ChatError
from bot.listeners.answering import Answering
from bot.services.interactions.access import Origin
from bot.services.interactions.answers import Reply
from bot.slack import responses
from bot.views.document import Action
from bot.views.render.buttons import is_press_of


def register(app: App, answering: Answering) -> None:
    @app.action(re.compile(""))
    def click(ack: Ack, body: dict[str, Any], action: dict[str, Any], context: BoltContext) -> None:
        ack()
        _Click(body, action, _origin(body, context), answering).start()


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


class _Click:
    def __init__(self, body: dict[str, Any], action: dict[str, Any], origin: Origin, answering: Answering) -> None:
        self._body = body
        self._action_id: str = action["action_id"]
        self._value: str = action.get("value", "")
        self._answering = answering
        self._interactions = answering.interactions
        self._origin = origin

    def start(self) -> None:
        view = self._body.get("view")
        if view is None:
            self._answering.later(self._answer_in_channel)
        elif view["type"] == "modal":
            self._answering.later(lambda: self._answer_in_modal(view["id"]))
        elif is_press_of(self._action_id, Action.REFRESH, Action.ASK_MUTE, Action.UNMUTE):
            self._answering.later(self._answer_in_home)
        else:
            self._answering.at_once(self._open_modal)

    def _reply(self) -> Reply:
        return self._interactions.click(self._action_id, self._value, self._origin)

    def _answer_in_channel(self) -> None:
        """A button in a thread's reply is answered in that thread."""
        container = self._body.get("container", {})
        thread = container.get("thread_ts") or (self._body.get("message") or {}).get("thread_ts", "")
        if thread == container.get("message_ts"):
            thread = ""

        def send(reply: Reply) -> None:
            if thread and not reply.public and self._answered_privately(reply, thread):
                return
            responses.respond(self._body["response_url"], reply.page, reply.context, public=reply.public, thread=thread)

        self._answering.deliver(self._reply(), send)

    def _answered_privately(self, reply: Reply, thread: str) -> bool:
        """A response URL cannot do this. It does still reach a channel that the bot is not in."""
        chat, origin = self._answering.chat, self._origin
        try:
            responses.reply(
                chat, reply.page, reply.context, channel=origin.channel_id, thread=thread, only_for=origin.user
            )
        except ChatError:
            return False
        return True

    def _answer_in_home(self) -> None:
        outcome = None if is_press_of(self._action_id, Action.REFRESH) else self._reply().page.title
        home = self._interactions.home(self._origin, outcome=outcome)
        responses.publish_home(self._answering.chat, self._origin.user, home.page, home.context)

    def _open_modal(self) -> None:
        """The answer may take longer than the three seconds that a trigger lasts."""
        waiting = self._interactions.plain("Looking…")
        view_id = responses.open_modal(self._answering.chat, self._body["trigger_id"], waiting.page, waiting.context)
        self._answering.later(lambda: self._answer_in_modal(view_id))

    def _answer_in_modal(self, view_id: str) -> None:
        def send(reply: Reply) -> None:
            responses.update_modal(self._answering.chat, view_id, reply.page, reply.context)

        self._answering.deliver(self._reply(), send)
