"""A stand-in for Slack on loopback: the Web API, Socket Mode, signed requests and response URLs,
with Slack's documented limits.

It refuses what Slack says that it refuses. It cannot show that Slack accepts what it accepts.
"""

import asyncio
import json
import socket
import threading
import time
from itertools import count
from urllib.parse import urlencode

import urllib3
from aiohttp import WSMsgType, web
from slack_sdk.signature import SignatureVerifier

from tests.support.programs import eventually

BOT_TOKEN = "xoxb-test-token-0123456789"
APP_TOKEN = "xapp-test-token"
SIGNING_SECRET = "sesame"
TEAM = "T1"


def nested(value):
    """Every object within a payload."""
    if isinstance(value, dict):
        yield value
        yield from nested(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from nested(item)


def text_of(payload):
    return "\n".join(element["text"] for element in nested(payload) if isinstance(element.get("text"), str))


def buttons_of(payload):
    return {element["text"]["text"]: element for element in nested(payload) if element.get("type") == "button"}


def breach(payload):
    """The limit that a message breaks, if any."""
    blocks = payload.get("blocks") or []
    if len(json.dumps(blocks, ensure_ascii=False)) > 11_000:
        return "msg_blocks_too_long"
    if not 0 < len(payload.get("text", "")) <= 4000:
        return "msg_too_long"
    if len(blocks) > 50 or not all(_is_within_limits(element) for element in nested(blocks)):
        return "invalid_blocks"
    return None


def view_breach(view):
    """The limit that a Home tab or a modal breaks, if any."""
    blocks = view["blocks"]
    if len(json.dumps(view).encode()) > 250_000:
        return "view_too_large"
    if not 0 < len(blocks) <= 100 or not all(_is_within_limits(element) for element in nested(blocks)):
        return "invalid_arguments"
    return "invalid_arguments" if any(block["type"] in ("markdown", "table") for block in blocks) else None


def signed_request(url, body, content_type, *, secret=SIGNING_SECRET, age=0):
    moment = str(int(time.time()) - age)
    signature = SignatureVerifier(secret).generate_signature(timestamp=moment, body=body)
    headers = {"X-Slack-Signature": signature, "X-Slack-Request-Timestamp": moment, "Content-Type": content_type}
    return urllib3.request("POST", url, body=body, headers=headers)


def _is_within_limits(element):
    match element.get("type"):
        case "mrkdwn":
            return 0 < len(element["text"]) <= 3000
        case "button":
            return len(element["text"]["text"]) <= 75 and 0 < len(element["value"]) <= 2000
        case "actions":
            action_ids = {button["action_id"] for button in element["elements"]}
            return 0 < len(action_ids) == len(element["elements"]) <= 25
        case "data_visualization":
            labels = element["chart"]["axis_config"]["categories"]
            return len(set(labels)) == len(labels) <= 20 and 0 < len(element["chart"]["series"]) <= 12
    return True


def _as_http(kind, payload):
    """The body, and its type."""
    if kind == "events_api":
        return json.dumps(payload), "application/json"
    form = {"payload": json.dumps(payload)} if kind == "interactive" else payload
    return urlencode(form), "application/x-www-form-urlencoded"


class Slack:
    def __init__(self):
        self.messages = []  # as they stand now
        self.calls = []  # (method, arguments)
        self.faults = {}  # by method: errors for the coming calls; 429, "plain 429", 500, "hang up" (after), or a code
        self.socket_faults = []  # for the coming sockets: "no handshake", "no hello", "no pong", or a reason to refuse
        self.is_away = False
        self.broken = {}  # by channel: its error
        self.refused_blocks = set()
        self.scopes = {"commands", "chat:write", "channels:history", "channels:read", "groups:read"}
        self.channels = {"alerts": "CALERTS", "shop": "CSHOP"}
        self.shared = set()  # channels, with another organisation
        self.members = {}  # each user's channels
        self.organisations = {}  # each user's Enterprise organisation, if they have one
        self.workspaces = {}  # those of an install for a whole organisation, each with its channels
        self.ephemeral = []
        self.homes = {}  # by user
        self.modals = {}  # by ID
        self.request_url = None  # with one, payloads go there and not through a socket
        self.identity = {}  # more fields for auth.test
        self.other_connections = 0
        self.on_post = lambda message: None
        self.page_size = 999
        self.acks = {}
        self._ack_payloads = {}
        self.responses = {}
        self.sockets = []
        self._by_people = []
        self._numbers = count(1)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.public_url = self.url  # as the bot reaches it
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
        top_level = [message for message in self.messages if not message.get("thread_ts")]
        return [post for post in top_level if saying in post["text"] and channel in (None, post["channel"])]

    def envelope(self, **payload):
        """A payload as Slack sends it, and the ID under which its responses are kept."""
        identifier = str(next(self._numbers))
        return identifier, {**payload, "response_url": f"{self.public_url}/respond/{identifier}"}

    def send(self, kind, connection=-1, **payload):
        identifier, payload = self.envelope(**payload)
        if self.request_url:
            assert signed_request(self.request_url, *_as_http(kind, payload)).status == 200
            self.acks[identifier] = time.monotonic()
        else:
            frame = {"type": kind, "envelope_id": identifier, "payload": payload, "accepts_response_payload": True}
            self.frame(frame, connection)
        return identifier

    def frame(self, frame, connection=-1):
        self._await(eventually(lambda: self.sockets)[connection].send_json(frame))

    def close_socket(self, connection):
        self._await(self.sockets[connection].close())

    def command(self, text, channel="CALERTS", connection=-1, command="/why-pending", **fields):
        return self.send(
            "slash_commands",
            connection,
            command=command,
            text=text,
            channel_id=channel,
            **{"user_id": "UASKER", "team_id": TEAM, "channel_name": "some-name", **fields},
        )

    def response(self, identifier):
        return eventually(lambda: identifier in self.acks and self.responses.get(identifier), pause=0.002)

    def ask(self, text, channel="CALERTS", **options):
        return text_of(self.response(self.command(text, channel, **options)))

    def press(self, surface, label, *, user="UCLICKER", team=TEAM, **place):
        button = buttons_of(surface)[label]
        action = {"type": "button", "block_id": "b", "action_id": button["action_id"], "value": button["value"]}
        return self.send(
            "interactive",
            type="block_actions",
            user={"id": user, "team_id": team},
            team={"id": TEAM},
            trigger_id=f"trigger-{next(self._numbers)}",
            actions=[action],
            **place,
        )

    def submit(self, dialog, *, user="UCLICKER", **typed):
        """Returns what the bot's acknowledgement holds."""
        fields = [block for block in dialog["blocks"] if block["type"] == "input"]
        values = {
            each["block_id"]: {each["element"]["action_id"]: {"value": typed.get(each["block_id"])}} for each in fields
        }
        view = dialog | {"state": {"values": values}}
        who = {"user": {"id": user, "team_id": TEAM}, "team": {"id": TEAM}}
        identifier = self.send("interactive", type="view_submission", view=view, **who)
        eventually(lambda: identifier in self.acks, pause=0.002)
        return self._ack_payloads[identifier]

    def click(self, message, label, channel="CALERTS", **who):
        return self.response(self.press(message, label, channel={"id": channel}, **who))

    def event(self, kind, *, event_id=None, connection=-1, envelope=None, **fields):
        """Returns once the bot has acknowledged it."""
        identifier = self.send(
            "events_api",
            connection,
            type="event_callback",
            event_id=event_id or f"Ev{next(self._numbers)}",
            event={"type": kind, **fields},
            **{"team_id": TEAM, **(envelope or {})},
        )
        eventually(lambda: identifier in self.acks, pause=0.002)

    def says(self, text, channel, *, user="UASKER", team=TEAM, **fields):
        """A person mentions the bot in a channel, or writes to it. Returns their message's timestamp."""
        message = {"channel": channel, "user": user, "team": team, "ts": f"1.{next(self._numbers):06}"}
        self._by_people.append(message)
        if channel.startswith("D"):
            self.event("message", channel_type="im", text=text, **message | fields)
        else:
            self.event("app_mention", text=f"<@UBOT> {text}", **message | fields)
        return message["ts"]

    def open_home(self, user, **envelope):
        self.homes.pop(user, None)
        self.event("app_home_opened", user=user, channel="DHOME", tab="home", envelope=envelope)
        return eventually(lambda: self.homes.get(user), pause=0.002)

    def replies(self, thread):
        return [message for message in self.messages if message.get("thread_ts") == thread]

    async def _socket(self, request):
        fault = self.socket_faults.pop(0) if self.socket_faults else None
        if fault == "no handshake":
            while request.transport:  # until the client hangs up
                await asyncio.sleep(0.01)
            return web.Response()
        link = web.WebSocketResponse(autoping=fault != "no pong")
        await link.prepare(request)
        if fault in (None, "no pong"):
            await link.send_json({"type": "hello", "num_connections": len(self.sockets) + 1 + self.other_connections})
        elif fault != "no hello":
            await link.send_json({"type": "disconnect", "reason": fault})
        self.sockets.append(link)
        try:
            async for frame in link:
                if frame.type == WSMsgType.TEXT:
                    self._ack_payloads[frame.json()["envelope_id"]] = frame.json().get("payload")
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
        if any(block["type"] in self.refused_blocks for block in payload.get("blocks", ())):
            return "invalid_blocks"
        return breach(payload)

    async def _api(self, request):
        method = request.match_info["method"]
        arguments = dict(request.query)
        if request.content_type == "application/json" and request.can_read_body:
            arguments.update(await request.json())
        else:
            arguments.update(await request.post())
        self.calls.append((method, arguments))
        fault = self.faults[method].pop(0) if self.faults.get(method) else None
        if fault == 429:
            return web.json_response({"ok": False, "error": "ratelimited"}, status=429, headers={"Retry-After": "7"})
        if fault == "plain 429":
            return web.Response(status=429, text="Too Many Requests", headers={"Retry-After": "7"})
        if fault == 500 or self.is_away:
            return web.Response(status=500, text="<html>upstream failure</html>")
        token = APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN
        if request.headers.get("Authorization") != f"Bearer {token}":
            fault = "invalid_auth"
        if method == "blocks.validate" and not fault:
            return web.json_response(self._validation(arguments))
        result = fault if fault and fault != "hang up" else self._call(method, arguments)
        if fault == "hang up":
            request.transport.abort()
        body = {"ok": False, "error": result} if isinstance(result, str) else {"ok": True, **result}
        return web.json_response(body, headers={"X-OAuth-Scopes": ",".join(self.scopes)})

    def _validation(self, arguments):
        [(kind, text)] = arguments.items()
        payload = json.loads(text)
        blocks = payload["blocks"] if kind == "view" else payload
        errors = [
            {"pointer": f"/{index}/type", "code": "failed_constraint", "message": f"unsupported type: {block['type']}"}
            for index, block in enumerate(blocks)
            if block["type"] in self.refused_blocks
        ]
        if errors or (view_breach(payload) if kind == "view" else breach({"text": "-", "blocks": blocks})):
            return {"ok": False, "error": f"invalid_{kind}", "errors": errors}
        return {"ok": True}

    def _call(self, method, arguments):
        """A result, or an error's code."""
        asked = arguments.get("channel", "")
        channel = self.channels.get(asked.removeprefix("#"), asked)
        if channel in self.broken:
            return self.broken[channel]
        match method:
            case "auth.test":
                return {"team": "Tests", "team_id": TEAM, "user_id": "UBOT", "bot_id": "B1", **self.identity}
            case "apps.connections.open":
                return {"url": self.public_url.replace("http", "ws") + "/socket"}
            case "chat.postMessage":
                return self._refusal(arguments) or self._post(channel, arguments)
            case "chat.update":
                return self._refusal(arguments) or self._update(channel, arguments)
            case "chat.delete":
                return self._delete(channel, arguments["ts"])
            case "chat.postEphemeral":
                return self._refusal(arguments) or self.ephemeral.append(arguments) or {}
            case "views.publish" | "views.open" | "views.update":
                return view_breach(arguments["view"]) or self._show(arguments)
        return self._read(method, channel, arguments)

    def _show(self, arguments):
        if arguments["view"]["type"] == "home":
            self.homes[arguments["user_id"]] = arguments["view"]
            return {}
        identifier = arguments.get("view_id") or f"V{next(self._numbers)}"
        self.modals[identifier] = arguments["view"] | {"id": identifier}
        return {"view": self.modals[identifier]}

    def _message(self, channel, ts):
        for message in self.messages + self._by_people:
            if message["channel"] == channel and message["ts"] == ts:
                return message
        return None

    def _post(self, channel, arguments):
        thread = arguments.get("thread_ts")
        if thread and self._message(channel, thread) is None:
            return "cannot_reply_to_message"
        message = arguments | {"channel": channel, "ts": f"{int(time.time())}.{next(self._numbers):06}"}
        self.messages.append(message)
        self.on_post(message)
        return {"channel": channel, "ts": message["ts"]}

    def _update(self, channel, arguments):
        message = self._message(channel, arguments["ts"])
        if message is None:
            return "message_not_found"
        message.update(arguments)
        return {}

    def _delete(self, channel, ts):
        message = self._message(channel, ts)
        if message is None:
            return "message_not_found"
        self.messages.remove(message)
        return {}

    def _read(self, method, channel, arguments):
        match method:
            case "conversations.history" | "conversations.replies" if "channels:history" in self.scopes:
                in_channel = [message for message in self.messages if message["channel"] == channel]
                in_thread = [message for message in in_channel if message.get("thread_ts") == arguments.get("ts")]
                return self._page("messages", in_thread, arguments)
            case "conversations.list" if "channels:read" in self.scopes:
                return self._page("channels", self._described(self.channels.values()), arguments)
            case "users.conversations" if "channels:read" in self.scopes:
                return self._channels_of(arguments)
            case "users.info" if "users:read" in self.scopes:
                organisation = self.organisations.get(arguments["user"])
                return {"user": {"enterprise_user": {"enterprise_id": organisation}} if organisation else {}}
            case "auth.teams.list":
                return self._page("teams", [{"id": each} for each in self.workspaces], arguments)
            case "conversations.info" if "channels:read" in self.scopes:
                found = self._described([channel])
                return {"channel": found[0]} if found else "channel_not_found"
        return "missing_scope"

    def _channels_of(self, arguments):
        channels = self.members.get(arguments["user"], ())
        if self.identity.get("is_enterprise_install"):
            if arguments.get("team_id") not in self.workspaces:
                return "team_access_not_granted" if arguments.get("team_id") else "missing_argument"
            channels = [each for each in channels if each in self.workspaces[arguments["team_id"]]]
        return self._page("channels", self._described(channels), arguments)

    def _described(self, identifiers):
        return [
            {"id": identifier, "name": name, "is_member": True, "is_ext_shared": identifier in self.shared}
            for name, identifier in self.channels.items()
            if identifier in identifiers
        ]

    def _page(self, field, items, arguments):
        start = int(arguments.get("cursor") or 0)
        end = start + self.page_size
        next_cursor = str(end) if end < len(items) else ""
        return {field: items[start:end], "response_metadata": {"next_cursor": next_cursor}}
