"""Wires the running bot together, starts it, and stops it."""

import ctypes
import gc
import logging
import sys
import threading
from contextlib import suppress
from functools import partial
from wsgiref.types import WSGIApplication

from prometheus_client import make_wsgi_app

from bot import web
from bot.chat import Chat, Directory
from bot.cluster.api import FORBIDDEN
from bot.cluster.cache import Cache
from bot.cluster.entries import KubeFlags, api_for
from bot.cluster.metrics import MetricsCache
from bot.cluster.watch import Reflectors
from bot.config.prometheus import PrometheusSource, prometheus_sources
from bot.config.settings import Settings
from bot.incidents.digest import DAY
from bot.jobs import Jobs
from bot.listeners.answering import Answering
from bot.listeners.handlers import bolt_app, over_http
from bot.listeners.socket_mode import SocketMode
from bot.model import kinds
from bot.model.errors import ClusterError, SettingError, StoreAway, StoreError
from bot.model.gone_nodes import REMEMBERED_FOR
from bot.prometheus.cache import PrometheusCache
from bot.reports.past_use import PastUseWanted
from bot.services.cluster import wall_clock
from bot.services.fleet import UNLISTED_CLUSTERS, ClusterFeed, Fleet, unlisted_clusters
from bot.services.wiring import Services
from bot.slack.client import SlackChat, web_client
from bot.slack.connection import Connection
from bot.slack.start_check import StartCheck
from bot.store.engine import VARIABLE

log = logging.getLogger(__name__)

STOP_SECONDS = 4
_M_ARENA_MAX = -8  # the number of this option in glibc's malloc.h


def slack_chat(settings: Settings) -> SlackChat:
    settings.require_slack()
    token = settings.slack_bot_token.get_secret_value() if settings.slack_bot_token else ""
    return SlackChat(web_client(token, settings.slack_api_url))


def _tune_interpreter() -> None:
    """For a process whose many threads take turns at large, short-lived indexes."""
    sys.setswitchinterval(0.001)  # an answer should not wait long for its turn
    gc.freeze()
    gc.set_threshold(200_000, 10, 50)  # Snapshots hold no cycles, and a full collection stops every thread
    # glibc gives each thread an arena, and each arena would keep the most that its thread ever used.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_ARENA_MAX, 1)


class Bot:
    """With a chat other than Slack, nothing of Slack is touched. Setting `stop` tells it to stop."""

    def __init__(
        self, settings: Settings, flags: KubeFlags, chat: Chat, directory: Directory, *, stop: threading.Event
    ) -> None:
        self._settings = settings
        self._chat = chat
        self._caches: dict[str, Cache] = {}
        for entry in settings.cluster_entries:
            its = settings.for_cluster(entry)
            self._caches[entry.name] = Cache(
                api_for(entry, settings, flags),
                its.namespaces,
                endless=True,
                name=entry.name,
                team_requirements=its.team_requirements,
            )
        prometheus = prometheus_sources(settings)
        feeds = {name: _feed(cache, prometheus.get(name)) for name, cache in self._caches.items()}
        self._fleet = Fleet(settings, feeds)
        self.services = Services(self._fleet, chat, directory)
        self._jobs = Jobs(self.services, self._tidy_memory)
        self._stopping = stop
        self._reflectors = {name: Reflectors(cache, stop) for name, cache in self._caches.items()}
        self._answering: Answering | None = None
        self._slack_check: StartCheck | None = None
        self._socket: SocketMode | None = None

    def start(self) -> None:
        """Whatever is wrong with the settings is found before anything runs, as far as Slack is there to be asked."""
        chat = self._chat
        _tune_interpreter()
        if len(self._caches) == 1:  # of several, one that refuses or hangs must not keep the others from starting
            _check_cluster(*self._caches.values())
        self._open_database()
        routes: dict[str, WSGIApplication] = {
            "/healthz": web.probe(self._health_failures),
            "/readyz": web.probe(self._readiness_failures),
            "/metrics": make_wsgi_app(self.services.metrics.registry),
        }
        if isinstance(chat, SlackChat):
            routes |= self._set_up_slack(chat)
        web.listen(self._settings.listen, routes)

        for reflectors in self._reflectors.values():
            reflectors.start()
        with suppress(StoreError):  # the lease job tries again, and reports it
            for services in self.services.clusters.values():
                services.keep_lease()
        if self._socket:
            self._socket.start()
        self._jobs.start()
        for name, cache in self._caches.items():
            log.info("started", extra={"cluster": name, "server": cache.api.host})

    def run_until_stopped(self) -> None:
        """Raises if it was Slack that stopped it, by refusing a setting once it was back."""
        self._stopping.wait()
        self._stop()
        if self._slack_check:
            self._slack_check.raise_if_refused()
        log.info("stopped")

    def _stop(self) -> None:
        """Returns within seconds. What cannot finish by then is left as a kill would leave it, which is safe."""
        if self._socket:
            threading.Thread(target=self._socket.close, daemon=True).start()
        for step in (self._finish_work, self._hand_over):
            thread = threading.Thread(target=step, daemon=True)
            thread.start()
            thread.join(STOP_SECONDS / 2)

    def _finish_work(self) -> None:
        self._jobs.stop()
        if self._answering:
            self._answering.stop()

    def _hand_over(self) -> None:
        try:
            for services in self.services.clusters.values():
                services.sender.results.flush()
                if services.leads:
                    services.retention.save()
                services.database.release()
        except StoreError as error:
            log.warning("the lease was not released, and will run out instead", extra={"reason": str(error)})
        self._fleet.close()

    def _tidy_memory(self) -> None:
        now = wall_clock()
        for name, cache in self._caches.items():
            if self._fleet.members[name].database.trusts_clock(now):
                cache.forget(now - DAY)

    def _health_failures(self) -> list[str]:
        failures = self._jobs.failing
        for name, reflectors in self._reflectors.items():
            where = f" of {name}" if self._settings.clusters else ""
            failures += [watch + where for watch in reflectors.failing]
        return failures

    def _readiness_failures(self) -> list[str]:
        """Any one cluster will do, or in HTTP mode the outage of another would keep every command away."""
        if any(cache.snapshot().loaded for cache in self._caches.values()):
            return []
        return ["waiting for the first full view"]

    def _open_database(self) -> None:
        """A database that is away does not stop the start, because commands can be answered without it."""
        try:
            for name, (_, database) in self._fleet.members.items():
                now = wall_clock()
                database.open(now)
                with database.reading() as records:
                    self._caches[name].remember(
                        records.disruptions(now - DAY), records.gone_nodes(now - REMEMBERED_FOR)
                    )
            if unlisted := unlisted_clusters(self._settings, self._fleet.first.database):
                log.warning(UNLISTED_CLUSTERS, extra={"clusters": ", ".join(unlisted)})
        except StoreAway as error:
            log.error(f"alerts wait for the database; if it is up, correct {VARIABLE}", extra={"reason": str(error)})
        except StoreError as error:
            raise SettingError(f"{VARIABLE}: {error}") from error

    def _set_up_slack(self, chat: SlackChat) -> dict[str, WSGIApplication]:
        """Returns the HTTP routes that it needs."""
        settings = self._settings
        app_token = settings.slack_app_token.get_secret_value() if settings.slack_app_token else ""
        self._slack_check = StartCheck(chat, app_token=app_token, channel=settings.channel, stop=self._stopping)
        self._slack_check.start()
        self._answering = Answering(self.services, chat)
        bolt = bolt_app(settings, self._answering)
        if not app_token:
            return {"/slack/events": over_http(bolt)}
        connect = partial(Connection, chat, app_token)
        socket = SocketMode(bolt, connect, replica_count=self._fleet.first.database.replica_count, stop=self._stopping)
        self.services.metrics.report_socket(lambda: socket.is_connected)
        self._socket = socket
        return {}


def _feed(cache: Cache, source: PrometheusSource | None) -> ClusterFeed:
    feed = ClusterFeed(cache.snapshot, MetricsCache(cache).want)
    if source is None:
        return feed
    prometheus = PrometheusCache(source, cache.name)

    def want_past_use(wanted: PastUseWanted, seconds: float) -> str:
        past_use, note = prometheus.get(wanted, cache.snapshot(), seconds)
        with cache.writing() as builder:
            builder.set_past_use(past_use)
        return note

    return feed._replace(want_past_use=want_past_use)


def _check_cluster(cache: Cache) -> None:
    """A refusal is a wrong setting. No answer is an outage, which the bot must ride out and report."""
    try:
        cache.api.server_version()
        for namespace in kinds.POD.scopes(cache.namespaces):
            next(cache.api.pages(kinds.POD, namespace, 1))
    except ClusterError as error:
        if error.status == FORBIDDEN:
            raise SettingError(f"{error}; grant the chart's role, or set WHY_PENDING_NAMESPACES") from error
        if error.status == 401:
            raise
