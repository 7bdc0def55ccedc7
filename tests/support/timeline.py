"""The real services and database on a fake clock, with a cluster and a chat that a test scripts."""

from dataclasses import dataclass, field
from datetime import timedelta
from itertools import count

from bot.chat import ChatError, ErrorClass, Receipt
from bot.config import Settings
from bot.model import kinds
from bot.model.builder import Builder
from bot.model.duration import parse_duration
from bot.model.kinds import Availability
from bot.services.cluster import WatchedCluster
from bot.services.interactions.commands import Origin
from bot.services.wiring import ClusterServices
from bot.store.database import Database
from bot.views.render import block_kit
from tests.support.objects import T0, decoded, node, replica, stamp
from tests.support.slack import breach, buttons_of, text_of


class Crash(BaseException):
    """The process dies: no handler gets to tidy up."""


@dataclass(eq=False)
class Post:
    channel: str
    ts: str
    thread: str
    marker: str
    at: object
    payload: dict
    edits: list = field(default_factory=list)

    def __post_init__(self):
        self.notification = self.title  # an edit notifies nobody

    @property
    def title(self):
        return self.payload["text"]

    @property
    def text(self):
        return text_of(self.payload)


class FakeChat:
    """A fault is an exception, raised before the call takes effect, or ("after", exception or action)."""

    def __init__(self, clock):
        self._clock = clock
        self._numbers = count(1)
        self.ids = {}  # by channel name
        self.all = []  # posts and replies, as they stand now
        self.faults = []  # for the coming calls
        self.broken = set()  # channels
        self.locked = set()  # threads
        self.history = True  # whether it may be searched
        self.attempts = []  # the time of each call

    def _attempt(self, channel, effect):
        self.attempts.append(self._clock())
        if channel in self.broken:
            raise ChatError(ErrorClass.CHANNEL, "not_in_channel")
        fault = self.faults.pop(0) if self.faults else None
        if isinstance(fault, BaseException):
            raise fault
        if callable(fault):
            fault()
        result = effect()
        if isinstance(fault, tuple):
            raise fault[1]
        return result

    def _find(self, ts):
        for post in self.all:
            if post.ts == ts:
                return post
        raise ChatError(ErrorClass.GONE, "message_not_found")

    def _unused_ts(self):
        """A test may have put posts of an earlier process into `all`."""
        taken = {post.ts for post in self.all}
        return next(ts for ts in map(str, self._numbers) if ts not in taken)

    def post(self, channel, page, context, marker, thread=""):
        def effect():
            if thread in self.locked:
                raise ChatError(ErrorClass.THREAD, "restricted_action_thread_locked")
            if thread:
                self._find(thread)
            post = Post(
                channel=self.ids.get(channel, channel),
                ts=self._unused_ts(),
                thread=thread,
                marker=marker,
                at=self._clock(),
                payload=rendered(page, context),
            )
            self.all.append(post)
            return Receipt(post.channel, post.ts)

        return self._attempt(channel, effect)

    def update(self, receipt, page, context):
        def effect():
            post = self._find(receipt.ts)
            post.payload = rendered(page, context)
            post.edits.append(self._clock())

        self._attempt(receipt.channel_id, effect)

    def delete(self, receipt):
        self._attempt(receipt.channel_id, lambda: self.all.remove(self._find(receipt.ts)))

    def link(self, receipt):
        return f"https://slack.test/archives/{receipt.channel_id}/p{receipt.ts}"

    def find(self, channel, marker, since, thread=""):
        for post in self.all:
            if self.history and post.marker == marker:
                return Receipt(post.channel, post.ts)
        return None


def rendered(page, context):
    payload = block_kit.render(page, context)
    assert breach(payload) is None
    return payload


class Timeline:
    def __init__(self, url, start=T0, **settings):
        self.now = start
        self._url = url
        self.settings = Settings(**{"channel": "CALERTS", "digest_at": "off", **settings})
        self.chat = FakeChat(lambda: self.now)
        self.cluster = Builder(clock=lambda: self.now)
        self._replicas = []
        self.set_availability(Availability.CURRENT)
        self.put(node("w1"), node("w2"))
        self.restart()

    def replica(self):
        """Another process on the same database."""
        database = Database(self._url, self.settings.cluster_name)
        database.open(self.now)
        cluster = WatchedCluster(self.settings, self.cluster.publish, lambda: self.now)
        services = ClusterServices(cluster, database, self.chat)
        self._replicas.append(services)
        return services

    def restart(self):
        """As after kill -9: the lease is not released."""
        self.close()
        self.bot = self.replica()

    def close(self):
        while self._replicas:
            self._replicas.pop().database.close()

    def set_availability(self, state):
        for kind in (kinds.POD, kinds.NODE, kinds.EVENT, kinds.NAMESPACE):
            self.cluster.set_availability(kind, state)
        self.cluster.set_stale_since(self.now if state == Availability.STALE else None)

    def put(self, *items):
        for kind, item in decoded(items):
            self.cluster.put(kind, item)

    def remove(self, *items):
        for kind, item in decoded(items):
            self.cluster.delete(kind, item)

    def stick(self, app, numbers=(0,), cpu="9", memory="128Mi", **options):
        """New Pending pods of a Deployment, too large for any node unless told otherwise."""
        meta = {"creationTimestamp": stamp(self.now), **options.pop("meta", {})}
        pods = [replica(app, number, cpu, memory, meta=meta, **options) for number in numbers]
        self.put(*pods)
        return pods

    def start(self, *pods):
        running = {
            "spec": {"nodeName": "w1", "containers": []},
            "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
        }
        self.put(*(pod | running for pod in pods))

    def tick(self, bot=None):
        bot = bot or self.bot
        if bot.keep_lease():
            bot.learn_channels()
            bot.scanner.scan()
            bot.retention.save()
            bot.digests.queue_if_due()
            while bot.sender.dispatch():
                self.now += timedelta(seconds=1.25)
                bot.keep_lease()

    def run(self, duration, every="30s"):
        """Scan now, and then on an interval until the time has passed."""
        end = self.now + parse_duration(duration)
        self.tick()
        while self.now < end:
            self.now = min(end, self.now + parse_duration(every))
            self.tick()

    def posts(self, saying="", channel=None):
        top_level = [post for post in self.chat.all if not post.thread]
        return [post for post in top_level if saying in post.title and channel in (None, post.channel)]

    def replies(self):
        return [post for post in self.chat.all if post.thread]

    def answer(self, text, channel="CALERTS", name=""):
        reply = self.bot.interactions.command(text, Origin("UASKER", channel, name))
        return rendered(reply.page, reply.context)

    def ask(self, text, channel="CALERTS", name=""):
        return text_of(self.answer(text, channel, name))

    def _reply_to_button(self, payload, label, channel):
        button = buttons_of(payload)[label]
        return self.bot.interactions.click(button["action_id"], button["value"], Origin("UCLICKER", channel))

    def press(self, payload, label, channel="CALERTS"):
        reply = self._reply_to_button(payload, label, channel)
        return rendered(reply.page, reply.context)

    def click(self, payload, label, channel="CALERTS"):
        reply = self._reply_to_button(payload, label, channel)
        return text_of(rendered(reply.page, reply.context)), reply.public

    def sql(self, statement):
        """Reads or changes the database behind the bot's back, as another release would."""
        with self.bot.database.engine.begin() as connection:
            result = connection.exec_driver_sql(statement)
            return [tuple(row) for row in result] if result.returns_rows else None
