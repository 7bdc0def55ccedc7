"""Checks that each kind can be read. All that can makes one line, and each that cannot has its own."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from enum import Enum, auto

from bot.cluster.api import FORBIDDEN, NOT_FOUND, Api
from bot.doctor.result import Result
from bot.model.errors import ClusterError
from bot.model.kinds import NODE_METRICS, POD_METRICS, WATCHED, AnyKind, Availability


class _Fine(Enum):
    READABLE = auto()
    NOT_INSTALLED = auto()


_NO_METRICS = Result("warn", "metrics.k8s.io", "absent or failing; install metrics-server to see real use")


def check_rights(api: Api, namespaces: tuple[str, ...]) -> Iterator[Result]:
    reads = [(kind, scope) for kind in (*WATCHED, NODE_METRICS, POD_METRICS) for scope in kind.scopes(namespaces)]
    with ThreadPoolExecutor(10) as pool:  # each trial watch lasts a second
        outcomes = list(pool.map(lambda read: _try_to_read(api, *read), reads))
    troubles = list(dict.fromkeys(outcome for outcome in outcomes if isinstance(outcome, Result)))
    unread = {kind for (kind, _), outcome in zip(reads, outcomes, strict=True) if outcome != _Fine.READABLE}
    readable = {kind for kind, _ in reads} - unread
    if readable:
        yield Result("ok", "rights", _summary(readable, is_all=set(troubles) <= {_NO_METRICS}))
    yield from troubles


def _summary(readable: set[AnyKind], *, is_all: bool) -> str:
    """It names the add-ons, since nothing else tells whether they were found."""
    summary = f"{len(readable)} kinds can be read"
    if is_all:
        summary = f"all {len(readable)} kinds that this cluster has can be read"
    if add_ons := sorted({kind.group for kind in readable if kind.optional and kind.group}):
        summary += f", with those of {', '.join(add_ons)}"
    return summary


def _try_to_read(api: Api, kind: AnyKind, namespace: str) -> Result | _Fine:
    is_watched = kind.group != NODE_METRICS.group
    verbs = "list and watch" if is_watched else "list"
    subject = f"{verbs} {kind.resource}"
    if kind.only:
        subject += f"/{kind.only[1]}"
    if namespace:
        subject += f" in {namespace}"
    try:
        page = next(api.pages(kind, namespace, 1))
        if is_watched:
            with closing(api.watch(kind, namespace, page.metadata.version, 1)) as events:
                next(events, None)
    except ClusterError as error:
        return _failed_read(api, kind, error, subject=subject)
    return _Fine.READABLE


def _failed_read(api: Api, kind: AnyKind, error: ClusterError, *, subject: str) -> Result | _Fine:
    is_forbidden = error.status == FORBIDDEN
    if kind.group == NODE_METRICS.group and not is_forbidden:
        return _NO_METRICS
    # The API server checks permission first, so it forbids even a kind that it does not have.
    not_served = api.not_served([kind]).get(kind) if kind.optional and error.status in (FORBIDDEN, NOT_FOUND) else None
    if not_served == Availability.OTHER_VERSION:
        return Result("warn", subject, f"it is installed, but not as {' or '.join(kind.versions)}, so it is not read")
    if error.status == NOT_FOUND or not_served:
        return _Fine.NOT_INSTALLED
    detail = "forbidden; grant it, as the chart's role does" if is_forbidden else str(error)
    return Result("FAIL" if kind.essential else "warn", subject, detail)
