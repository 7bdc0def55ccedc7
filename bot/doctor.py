"""Checks a set-up, one thing at a time, and says how to mend each failure. It posts nothing and changes nothing."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Literal, NamedTuple

from bot.app import slack_chat
from bot.cluster.api import Api
from bot.cluster.cache import Cache
from bot.config import Settings
from bot.incidents.routing import Router
from bot.model import kinds
from bot.model.errors import ClusterError, Problem
from bot.model.kinds import NODE_METRICS, POD_METRICS, WATCHED, AnyKind
from bot.slack import access
from bot.store.database import Database
from bot.store.engine import VARIABLE


class Result(NamedTuple):
    verdict: Literal["ok", "warn", "FAIL"]
    subject: str
    detail: str = ""


def examine(settings: Settings, connect: Callable[[], Api]) -> Iterator[Result]:
    channels = [settings.channel, *(route.channel for route in settings.routes)]
    try:
        api = connect()
        yield Result("ok", "cluster", f"Kubernetes {api.server_version()} at {api.host}")
    except Problem as problem:
        yield Result("FAIL", "cluster", f"{problem}. Check KUBECONFIG and the network.")
    else:
        reads = [
            (kind, place)
            for kind in (*WATCHED, NODE_METRICS, POD_METRICS)
            for place in kind.scopes(settings.namespaces)
        ]
        with ThreadPoolExecutor(10) as pool:  # each trial watch lasts a second
            yield from pool.map(lambda read: _permission(api, *read), reads)
        if settings.namespaces:
            yield Result(
                "warn",
                "namespaced mode",
                "nodes and volumes are not read, so causes come from messages and no fix is verified",
            )
        else:
            channels += _annotated_channels(api, settings)
    yield _database(settings)
    yield from _slack(settings, list(dict.fromkeys(channels)))


def _permission(api: Api, kind: AnyKind, namespace: str) -> Result:
    metrics = kind.group == NODE_METRICS.group
    verbs, name = "list" if metrics else "list and watch", kind.resource
    subject = f"{verbs} {name} in {namespace}" if namespace else f"{verbs} {name}"
    try:
        page = next(api.pages(kind, namespace, 1))
        if not metrics:
            with closing(api.watch(kind, namespace, page.metadata.version, 1)) as events:
                next(events, None)
    except ClusterError as error:
        if metrics and error.status != 403:
            return Result(
                "warn", subject, "metrics.k8s.io is absent or failing; install metrics-server to see real use"
            )
        if error.status == 404 or (error.status == 403 and kind.optional and not api.installed([kind])):
            return Result("ok", subject, "this cluster has no such kind")
        mend = "forbidden; grant it, as the chart's role does" if error.status == 403 else str(error)
        return Result("FAIL" if kind.essential else "warn", subject, mend)
    return Result("ok", subject)


def _annotated_channels(api: Api, settings: Settings) -> list[str]:
    cache = Cache(api)
    try:
        cache.relist(kinds.NAMESPACE, "")
    except ClusterError:  # reported as a permission
        return []
    return Router(settings, cache.snapshot(), {}).channels


def _database(settings: Settings) -> Result:
    try:
        database = Database(settings.database_url.get_secret_value(), settings.cluster_name)
        if database.engine.name == "sqlite":
            path = Path(database.engine.url.database or "").resolve()
            if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
                return Result(
                    "FAIL", "database", f"{path} cannot be written; make its folder writable, or change {VARIABLE}"
                )
            if not path.exists():
                return Result("ok", "database", f"{path} will be created at the first start")
        with closing(database):
            return Result(
                "ok", "database", "up to date" if database.is_current() else "it will be migrated at the next start"
            )
    except Problem as problem:
        return Result("FAIL", "database", f"{problem}. Check {VARIABLE}.")


def _slack(settings: Settings, channels: list[str]) -> Iterator[Result]:
    try:
        chat = slack_chat(settings)
        identity = access.check_bot_token(chat)
    except Problem as problem:
        yield Result("FAIL", "Slack", str(problem))
        return
    yield Result("ok", "Slack bot token", f"workspace {identity.team}")
    if identity.scopes is not None and identity.scopes.isdisjoint(access.HISTORY_SCOPES):
        yield Result(
            "warn",
            "Slack scopes",
            "add channels:history or groups:history; without one, a crash in mid-post can double an alert",
        )
    else:
        yield Result("ok", "Slack scopes")
    try:
        if settings.slack_app_token:
            access.check_app_token(chat, settings.slack_app_token.get_secret_value())
        yield (
            Result("ok", "Slack app token")
            if settings.slack_app_token
            else Result("ok", "Slack HTTP mode", "only a request from Slack can prove the signing secret")
        )
    except Problem as problem:
        yield Result("FAIL", "Slack app token", str(problem))
    for channel in channels:
        try:
            known = access.check_channel(chat, channel, identity)
            yield Result(
                "ok" if known else "warn",
                f"channel {channel}",
                "" if known else "not confirmed; check its name, or add channels:read and groups:read",
            )
        except Problem as problem:
            yield Result("FAIL", f"channel {channel}", str(problem))
