"""The real services and database on a fake clock, with a cluster and a chat that a test scripts."""

from dataclasses import dataclass, field
from datetime import timedelta
from itertools import count

from bot.chat import ChatChannel, ChatError, ErrorClass, Receipt
from bot.config import Settings
from bot.model import kinds
from bot.model.builder import Builder
from bot.model.duration import parse_duration
from bot.model.kinds import Availability
from bot.services.fleet import ClusterFeed, Fleet
from bot.services.interactions.commands import Origin
from bot.services.wiring import Services
from bot.views.render import block_kit
from tests.support.objects import T0, decoded, node, replica, stamp
from tests.support.slack import breach, buttons_of, text_of, view_breach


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


class FakeDirectory:
    def __init__(self):
        self.members = {}  # each user's channels, by ID
        self.names = {}  # by ID
        self.shared = set()  # with another organisation
        self.error = None

    def is_member(self, user, channel_id):
        return user.team != "TOTHER"

    def shares_names_with(self, team):
        return True

    def channel(self, channel_id):
        if self.error:
            raise ChatError(ErrorClass.REFUSED, self.error)
        return ChatChannel(channel_id, self.names.get(channel_id, ""), channel_id in self.shared)

    def channels_of(self, user, *, fresh=False):
        self.channel("")
        return [self.channel(each) for each in self.members.get(user, ())]


class ScriptedCluster:
    def __init__(self, clock, settings):
        self._clock = clock
        self.cluster = Builder(clock=clock, team_requirements=settings.team_requirements)
        self.set_availability(Availability.CURRENT)
        self.put(node("w1"), node("w2"))

    def set_availability(self, state):
        for kind in (kinds.POD, kinds.NODE, kinds.EVENT, kinds.NAMESPACE):
            self.cluster.set_availability(kind, state)
        self.cluster.set_stale_since(self._clock() if state == Availability.STALE else None)

    def put(self, *items):
        for kind, item in decoded(items):
            self.cluster.put(kind, item)

    def remove(self, *items):
        for kind, item in decoded(items):
            self.cluster.delete(kind, item)

    def stick(self, app, numbers=(0,), cpu="9", memory="128Mi", **options):
        """New Pending pods of a Deployment, too large for any node unless told otherwise."""
        meta = {"creationTimestamp": stamp(self._clock()), **options.pop("meta", {})}
        pods = [replica(app, number, cpu, memory, meta=meta, **options) for number in numbers]
        self.put(*pods)
        return pods

    def start(self, *pods):
        running = {
            "spec": {"nodeName": "w1", "containers": []},
            "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
        }
        self.put(*(pod | running for pod in pods))


class Timeline(ScriptedCluster):
    """It is the first cluster itself, whose services are `bot`. With the setting `clusters`, `of` has each by name."""

    def __init__(self, url, start=T0, directory=None, **settings):
        self.now = start
        self.settings = Settings(**{"channel": "CALERTS", "digest_at": "off", "database_url": url, **settings})
        super().__init__(lambda: self.now, self.settings)
        first, *others = (entry.name for entry in self.settings.cluster_entries)
        self.of = {first: self} | {name: ScriptedCluster(self._clock, self.settings) for name in others}
        self.chat = FakeChat(self._clock)
        self.directory = directory or FakeDirectory()
        self._replicas = []
        self.restart()

    def replica(self):
        """Another process on the same database."""
        feeds = {name: ClusterFeed(self.of[name].cluster.publish) for name in self.of}
        fleet = Fleet(self.settings, feeds, self._clock)
        for member in fleet.members.values():
            member.database.open(self.now)
        self._replicas.append(Services(fleet, self.chat, self.directory))
        return self._replicas[-1]

    def restart(self):
        """As after kill -9: the lease is not released."""
        self.close()
        self.services = self.replica()
        self.bot = self.services.first

    def close(self):
        while self._replicas:
            self._replicas.pop().fleet.close()

    def tick(self, services=None):
        services = services or self.services
        led = [cluster for cluster in services.clusters.values() if cluster.keep_lease()]
        if led:
            services.fleet.learn_channels()
        for cluster in led:
            cluster.scanner.scan()
            cluster.incident_metric.refresh()
            cluster.retention.save()
        if services.first in led:
            services.digests.queue_if_due()
        while services.deliver():
            self.now += timedelta(seconds=1.25)
            for cluster in led:
                cluster.keep_lease()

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

    def answer(self, text, channel="CALERTS", name="", *, user="UASKER"):
        reply = self.services.interactions.command(text, Origin(user, channel, name)).finished()
        return rendered(reply.page, reply.context)

    def ask(self, text, channel="CALERTS", name="", **who):
        return text_of(self.answer(text, channel, name, **who))

    def _reply_to_button(self, payload, label, channel, *, user="UCLICKER", team=""):
        button = buttons_of(payload)[label]
        origin = Origin(user, channel, team=team)
        return self.services.interactions.click(button["action_id"], button["value"], origin).finished()

    def press(self, payload, label, channel="CALERTS"):
        reply = self._reply_to_button(payload, label, channel)
        return rendered(reply.page, reply.context)

    def click(self, payload, label, channel="CALERTS", **who):
        reply = self._reply_to_button(payload, label, channel, **who)
        return text_of(rendered(reply.page, reply.context)), reply.public

    def home(self, user, **options):
        reply = self.services.interactions.home(Origin(user, **options))
        view = {"blocks": block_kit.view_blocks(reply.page, reply.context)}
        assert view_breach(view) is None
        return view

    def mention(self, text, channel="CALERTS", *, thread="", user="UASKER"):
        """What everyone reads, and what only the asker does."""
        texts = {True: "", False: ""}
        for first in self.services.interactions.mention(text, Origin(user, channel), thread=thread):
            reply = first.finished()
            texts[reply.public] += text_of(rendered(reply.page, reply.context))
        return texts[True], texts[False]

    def sql(self, statement):
        """Reads or changes the database behind the bot's back."""
        with self.bot.database.engine.begin() as connection:
            result = connection.exec_driver_sql(statement)
            return [tuple(row) for row in result] if result.returns_rows else None
