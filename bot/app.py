"""Wires the running bot together, starts it, and stops it."""

import ctypes
import gc
import logging
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from wsgiref.types import WSGIApplication

from prometheus_client import make_wsgi_app

from bot import web
from bot.chat import Chat
from bot.cluster.api import Api
from bot.cluster.cache import Cache
from bot.cluster.metrics import MetricsCache
from bot.cluster.watch import Reflectors
from bot.config import Settings
from bot.incidents.digest import DAY
from bot.jobs import Jobs
from bot.listeners.handlers import bolt_app, over_http
from bot.listeners.socket_mode import SocketMode
from bot.model import kinds
from bot.model.errors import ClusterError, SettingError, StoreAway, StoreError
from bot.model.gone_nodes import REMEMBERED_FOR
from bot.services.cluster import WatchedCluster, wall_clock
from bot.services.wiring import ClusterServices
from bot.slack.client import SlackChat, web_client
from bot.slack.connection import Connection
from bot.slack.start_check import StartCheck
from bot.store.database import Database
from bot.store.engine import VARIABLE

log = logging.getLogger(__name__)

STOP_SECONDS = 4
_ANSWERS_AT_ONCE = 6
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

    def __init__(self, settings: Settings, api: Api, chat: Chat, *, stop: threading.Event) -> None:
        self._settings = settings
        self._chat = chat
        self._cache = Cache(api, settings.namespaces, endless=True)
        self._database = Database(settings.database_url.get_secret_value(), settings.cluster_name)
        cluster = WatchedCluster(settings, self._cache.snapshot, want_usage=MetricsCache(self._cache).want)
        self.services = ClusterServices(cluster, self._database, chat)
        self._jobs = Jobs(self.services, lambda: self._cache.forget(wall_clock() - DAY))
        self._answers = ThreadPoolExecutor(_ANSWERS_AT_ONCE, "answer")
        self._stopping = stop
        self._reflectors = Reflectors(self._cache, self._stopping)
        self._slack_check: StartCheck | None = None
        self._socket: SocketMode | None = None
        self._started = wall_clock()

    def start(self) -> None:
        """Whatever is wrong with the settings is found before anything runs, as far as Slack is there to be asked."""
        settings = self._settings
        chat = self._chat
        _tune_interpreter()
        self._check_cluster()
        self._open_database()
        routes: dict[str, WSGIApplication] = {
            "/healthz": web.probe(lambda: self._jobs.failing + self._reflectors.failing),
            "/readyz": web.probe(self._readiness_failures),
            "/metrics": make_wsgi_app(self.services.metrics.registry),
        }
        self.services.metrics.view_age.set_function(self._view_age)
        if isinstance(chat, SlackChat):
            routes |= self._set_up_slack(chat)
        web.listen(settings.listen, routes)

        self._reflectors.start()
        with suppress(StoreError):  # the lease job tries again, and reports it
            self.services.keep_lease()
        if self._socket:
            self._socket.start()
        self._jobs.start()
        log.info("started", extra={"cluster": settings.cluster_name, "server": self._cache.api.host})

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
        self._answers.shutdown()

    def _hand_over(self) -> None:
        try:
            self.services.sender.results.flush()
            if self.services.leads:
                self.services.retention.save()
            self._database.release()
        except StoreError as error:
            log.warning("the lease was not released, and will run out instead", extra={"reason": str(error)})
        self._database.close()

    def _readiness_failures(self) -> list[str]:
        if self._cache.snapshot().loaded:
            return []
        return ["waiting for the first full view"]

    def _view_age(self) -> float:
        snapshot = self._cache.snapshot()
        if snapshot.trusted:
            return 0
        unreachable_since = snapshot.stale_since or self._started
        return (wall_clock() - unreachable_since).total_seconds()

    def _check_cluster(self) -> None:
        """A refusal is a wrong setting. No answer is an outage, which the bot must ride out and report."""
        try:
            self._cache.api.server_version()
            for namespace in kinds.POD.scopes(self._settings.namespaces):
                next(self._cache.api.pages(kinds.POD, namespace, 1))
        except ClusterError as error:
            if error.status == 403:
                raise SettingError(f"{error}; grant the chart's role, or set WHY_PENDING_NAMESPACES") from error
            if error.status == 401:
                raise

    def _open_database(self) -> None:
        """A database that is away does not stop the start, because commands can be answered without it."""
        try:
            self._database.open(wall_clock())
            with self._database.reading() as records:
                now = wall_clock()
                self._cache.remember(records.disruptions(now - DAY), records.gone_nodes(now - REMEMBERED_FOR))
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
        bolt = bolt_app(self.services, chat, self._answers)
        if not app_token:
            return {"/slack/events": over_http(bolt)}
        connect = partial(Connection, chat, app_token)
        socket = SocketMode(bolt, connect, replica_count=self._database.replica_count, stop=self._stopping)
        self.services.metrics.report_socket(lambda: socket.is_connected)
        self._socket = socket
        return {}
