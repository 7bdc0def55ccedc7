"""A stand-in for Slack on loopback: the Web API, Socket Mode and response URLs, with Slack's documented limits.

It refuses what Slack says that it refuses. It cannot show that Slack accepts what it accepts.
"""

import asyncio
import json
import socket
import threading
import time
from itertools import count

from aiohttp import WSMsgType, web

from tests.support.programs import eventually

BOT_TOKEN, APP_TOKEN = "xoxb-test-token-0123456789", "xapp-test-token"


def nested(value):
    """Every object within a payload."""
    if isinstance(value, dict):
        yield value
    for each in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from nested(each)


def text_of(payload):
    return "\n".join(each["text"] for each in nested(payload) if isinstance(each.get("text"), str))


def buttons_of(payload):
    return {each["text"]["text"]: each for each in nested(payload) if each.get("type") == "button"}


def breach(payload):
    """The limit that a message breaks, if any."""
    blocks = payload.get("blocks") or []
    if len(json.dumps(blocks, ensure_ascii=False)) > 11_000:
        return "msg_blocks_too_long"
    if not 0 < len(payload.get("text", "")) <= 4000:
        return "msg_too_long"
    fine = len(blocks) <= 50
    for each in nested(blocks):
        match each.get("type"):
            case "mrkdwn":
                fine &= 0 < len(each["text"]) <= 3000
            case "button":
                fine &= len(each["text"]["text"]) <= 75 and 0 < len(each["value"]) <= 2000
            case "actions":
                fine &= 0 < len({button["action_id"] for button in each["elements"]}) == len(each["elements"]) <= 25
            case "data_visualization":
                labels = each["chart"]["axis_config"]["categories"]
                fine &= len(set(labels)) == len(labels) <= 20 and 0 < len(each["chart"]["series"]) <= 12
    return None if fine else "invalid_blocks"


class Slack:
    def __init__(self):
        self.messages = []  # as they stand now
        self.calls = []  # (method, arguments)
        self.faults = {}  # by method: errors for the coming calls; 429, 500, "hang up" (after doing it), or a code
        self.broken = {}  # by channel: its error
        self.refused_blocks = set()
        self.scopes = {"commands", "chat:write", "channels:history", "channels:read", "groups:read"}
        self.channels = {"alerts": "CALERTS", "shop": "CSHOP"}
        self.other_connections = 0
        self.on_post = lambda message: None
        self.acks, self.responses, self.sockets = {}, {}, []
        self._numbers = count(1)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self._loop = asyncio.new_event_loop()

    def __enter__(self):
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._await(self._serve())
        return self

    def __exit__(self, *_):
        self._await(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _await(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(30)

    async def _serve(self):
        app = web.Application()
        app.add_routes(
            [
                web.route("*", "/api/{method}", self._api),
                web.post("/respond/{id}", self._respond),
                web.get("/socket", self._socket),
            ]
        )
        self._runner = web.AppRunner(app, shutdown_timeout=0.1, access_log=None)
        await self._runner.setup()
        await web.SockSite(self._runner, self._listener).start()

    def posts(self, saying="", channel=None):
        return [
            each
            for each in self.messages
            if not each.get("thread_ts") and saying in each["text"] and channel in (None, each["channel"])
        ]

    def envelope(self, **payload):
        """A payload as Slack sends it, and the ID under which its responses are kept."""
        identifier = str(next(self._numbers))
        return identifier, {**payload, "response_url": f"{self.url}/respond/{identifier}"}

    def send(self, kind, connection=-1, **payload):
        identifier, payload = self.envelope(**payload)
        self.frame(
            {"type": kind, "envelope_id": identifier, "payload": payload, "accepts_response_payload": True}, connection
        )
        return identifier

    def frame(self, frame, connection=-1):
        self._await(eventually(lambda: self.sockets)[connection].send_json(frame))

    def command(self, text, channel="CALERTS", connection=-1, command="/why-pending"):
        return self.send(
            "slash_commands",
            connection,
            command=command,
            text=text,
            user_id="UASKER",
            team_id="T1",
            channel_id=channel,
            channel_name="some-name",
        )

    def response(self, identifier):
        return eventually(lambda: identifier in self.acks and self.responses.get(identifier), pause=0.002)

    def ask(self, text, channel="CALERTS", **options):
        return text_of(self.response(self.command(text, channel, **options)))

    def click(self, message, label, channel="CALERTS"):
        action = {
            "type": "button",
            "block_id": "b",
            **{name: buttons_of(message)[label][name] for name in ("action_id", "value")},
        }
        return self.response(
            self.send(
                "interactive",
                type="block_actions",
                user={"id": "UCLICKER"},
                team={"id": "T1"},
                channel={"id": channel},
                actions=[action],
            )
        )

    async def _socket(self, request):
        link = web.WebSocketResponse()
        await link.prepare(request)
        await link.send_json({"type": "hello", "num_connections": len(self.sockets) + 1 + self.other_connections})
        self.sockets.append(link)
        try:
            async for frame in link:
                if frame.type == WSMsgType.TEXT:
                    self.acks[frame.json()["envelope_id"]] = time.monotonic()
        finally:
            self.sockets.remove(link)
        return link

    async def _respond(self, request):
        payload = await request.json()
        if error := self._refusal(payload):
            return web.Response(status=400, text=error)
        self.responses[request.match_info["id"]] = payload
        return web.Response(text="ok")

    def _refusal(self, payload):
        return (
            "invalid_blocks"
            if any(each["type"] in self.refused_blocks for each in payload.get("blocks", ()))
            else breach(payload)
        )

    async def _api(self, request):
        method = request.match_info["method"]
        arguments = {
            **request.query,
            **(
                await request.json()
                if request.content_type == "application/json" and request.can_read_body
                else await request.post()
            ),
        }
        self.calls.append((method, arguments))
        fault = self.faults[method].pop(0) if self.faults.get(method) else None
        if fault == 429:
            return web.json_response({"ok": False, "error": "ratelimited"}, status=429, headers={"Retry-After": "7"})
        if fault == 500:
            return web.Response(status=500, text="<html>upstream failure</html>")
        token = APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN
        if request.headers.get("Authorization") != f"Bearer {token}":
            fault = "invalid_auth"
        result = fault if fault and fault != "hang up" else self._call(method, arguments)
        if fault == "hang up":
            request.transport.abort()
        body = {"ok": False, "error": result} if isinstance(result, str) else {"ok": True, **result}
        return web.json_response(body, headers={"X-OAuth-Scopes": ",".join(self.scopes)})

    def _call(self, method, arguments):
        """A result, or an error's code."""
        asked = arguments.get("channel", "")
        channel = self.channels.get(asked.removeprefix("#"), asked)
        if channel in self.broken:
            return self.broken[channel]
        here = [each for each in self.messages if each["channel"] == channel]
        message = next((each for each in here if each["ts"] == arguments.get("ts")), None)
        if method in ("chat.postMessage", "chat.update") and (error := self._refusal(arguments)):
            return error
        match method:
            case "auth.test":
                return {"team": "Tests", "team_id": "T1", "user_id": "UBOT", "bot_id": "B1"}
            case "apps.connections.open":
                return {"url": self.url.replace("http", "ws") + "/socket"}
            case "chat.postMessage":
                if arguments.get("thread_ts") and all(each["ts"] != arguments["thread_ts"] for each in here):
                    return "cannot_reply_to_message"
                self.messages.append(
                    arguments | {"channel": channel, "ts": f"{int(time.time())}.{next(self._numbers):06}"}
                )
                self.on_post(self.messages[-1])
                return {"channel": channel, "ts": self.messages[-1]["ts"]}
            case "chat.update" | "chat.delete" if message is None:
                return "message_not_found"
            case "chat.update":
                message.update(arguments)
                return {}
            case "chat.delete":
                self.messages.remove(message)
                return {}
            case "conversations.history" | "conversations.replies" if "channels:history" in self.scopes:
                return {"messages": [each for each in here if each.get("thread_ts") == arguments.get("ts")]}
            case "conversations.list" if "channels:read" in self.scopes:
                return {"channels": [{"name": name, "id": identifier} for name, identifier in self.channels.items()]}
            case "conversations.info" if "channels:read" in self.scopes:
                return (
                    {"channel": {"id": channel, "is_member": True}}
                    if channel in self.channels.values()
                    else "channel_not_found"
                )
        return "missing_scope"
