"""Reads the value of one setting. Each refusal says how to write it."""

import re
from dataclasses import dataclass, field
from datetime import time, timedelta
from typing import Annotated, Any, NamedTuple
from urllib.parse import unquote, urlsplit
from zoneinfo import ZoneInfo

import msgspec
from pydantic import AfterValidator, PlainValidator, SecretStr
from pydantic_settings import NoDecode

from bot.model.causes import Cause
from bot.model.duration import parse_duration
from bot.model.impact import Impact
from bot.model.selectors import LabelSelector, Requirement, Selector, parse_selector


class Address(NamedTuple):
    host: str
    port: int


@dataclass(frozen=True)
class PrometheusUrl:
    address: str  # it may be shown
    user_and_password: str = field(default="", repr=False)


def as_duration(value: object) -> timedelta:
    if isinstance(value, timedelta):
        return value
    return parse_duration(str(value))


def positive(value: timedelta) -> timedelta:
    if not value:
        raise ValueError("it must be longer than zero, like 30s")
    return value


def is_off(value: object) -> bool:
    return str(value).lower() in ("off", "false", "none", "never")


def as_switch(value: object) -> bool:
    if is_off(value):
        return False
    if str(value).lower() not in ("on", "true"):
        raise ValueError(f"{value!r:.90} is not one of true, false, on or off")
    return True


def as_interval_or_off(value: object) -> timedelta | None:
    if is_off(value):
        return None
    return positive(as_duration(value))


def as_time_of_day(value: object) -> time | None:
    if is_off(value):
        return None
    found = re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(?::00)?", str(value).strip())
    if not found:
        raise ValueError(f"{value!r:.90} is not a time of day; write it like 09:00, or off")
    return time(int(found[1]), int(found[2]))


def as_zone(value: object) -> ZoneInfo:
    try:
        return ZoneInfo(str(value).strip())
    except (KeyError, ValueError, OSError) as error:
        raise ValueError(f"{value!r:.90} is not a time zone; write it like Europe/Berlin or UTC") from error


def as_address(value: object) -> Address:
    host, colon, port = str(value).strip().rpartition(":")
    if not colon or not port.isdecimal() or int(port) > 65535:
        raise ValueError(f"{value!r:.90} is not an address; write it like 127.0.0.1:8080")
    return Address(host.strip("[]") or "0.0.0.0", int(port))


def channel_name(value: object) -> str:
    """An ID is returned as it is, and a name in lower case with its `#`."""
    text = str(value).strip()
    if re.fullmatch(r"[CGD][A-Z0-9]{2,}", text):
        return text
    if not re.fullmatch(r"#?[\w.-]{1,80}", text):
        raise ValueError(
            f"{text[:90]!r} is not a channel; give its ID (C0123ABCD) or its name, quoted in YAML ('#alerts')"
        )
    return "#" + text.removeprefix("#").lower()


def as_mention(value: object) -> str:
    text = str(value).strip().removeprefix("@")
    if not re.fullmatch(r"[SUW][A-Z0-9]{2,30}|here|channel|", text):
        raise ValueError(
            f"{value!r:.90} cannot be mentioned; give the ID of a user group (S0123ABCD) or a user, or here"
        )
    return text


def _words(value: object) -> tuple[str, ...]:
    items = value if isinstance(value, list | tuple) else str(value).split(",")
    words = [str(item).strip() for item in items]
    return tuple(word for word in words if word)


def _all_matching(pattern: str, what: str) -> AfterValidator:
    def check(words: tuple[str, ...]) -> tuple[str, ...]:
        for word in words:
            if not re.fullmatch(pattern, word):
                raise ValueError(f"{word[:80]!r} is not {what}; separate several with commas")
        return words

    return AfterValidator(check)


def as_selector(value: object) -> Selector:
    """Reads kubectl's syntax, matchLabels and matchExpressions, or labels that each have a value or a list of them."""
    if not isinstance(value, dict):
        return parse_selector(str(value).strip())
    if value and value.keys() <= {"matchLabels", "matchExpressions"}:
        selector = msgspec.convert(value, LabelSelector).requirements
    else:
        selector = tuple(_label_requirement(key, allowed) for key, allowed in value.items())
    for requirement in selector:
        if not _can_match(requirement):
            raise ValueError(
                f"no label can match {str(requirement)[:80]!r}; give whole values, like team: [ml, research]"
            )
    return selector


def _label_requirement(key: object, allowed: object) -> Requirement:
    values = allowed if isinstance(allowed, list) else [allowed]
    return Requirement(str(key), "In", tuple(map(str, values)))


def _can_match(requirement: Requirement) -> bool:
    if requirement.operator not in ("In", "NotIn", "Exists", "DoesNotExist"):
        return False
    if not re.fullmatch(r"[\w./-]+", requirement.key):
        return False
    return all(re.fullmatch(r"[\w.-]*", value) for value in requirement.values)


def as_selectors(value: object) -> tuple[Selector, ...]:
    """In one text, selectors are separated by semicolons, because a selector has commas of its own."""
    if isinstance(value, list | tuple):
        items = list(value)
    elif isinstance(value, dict):
        items = [value]
    else:
        items = str(value).split(";")
    selectors = [as_selector(item) for item in items]
    return tuple(selector for selector in selectors if selector)


def as_impact(value: object) -> Impact:
    least = {"always": Impact.WAITING, "degraded": Impact.DEGRADED, "down": Impact.DOWN}.get(str(value).strip().lower())
    if least is None:
        raise ValueError(f"{value!r:.90} is not one of degraded, down or always")
    return least


def as_runbooks(value: object) -> dict[Cause, str]:
    """Reads a URL for each cause, or one URL for all of them, in which `{cause}` is filled in.

    The other placeholders are filled in for each alert.
    """
    links = dict(value) if isinstance(value, dict) else {"default": value}
    for name, url in links.items():
        if name != "default" and name not in list(Cause):
            raise ValueError(f"{name!r} is not a cause; use default or one of {', '.join(Cause)}")
        if not re.fullmatch(r"https?://[^\s<>|]{1,500}", str(url)):
            raise ValueError(f"the link for {name} must be a URL that starts with https://")
    runbooks = {}
    for cause in Cause:
        url = links.get(cause, links.get("default"))
        if url:
            runbooks[cause] = str(url).replace("{cause}", cause)
    return runbooks


def as_prometheus_url(value: object) -> PrometheusUrl | None:
    """The path of a page or of the API, as copied from a browser, is dropped. No error quotes a password."""
    if is_off(value):
        return None
    found = re.fullmatch(r"(https?://)(?:([^\s/?#]*)@)?([\w.:\[\]-]+(?:/[^\s?#@]*)?)", str(value).strip(), re.A)
    if not found or not _has_host_and_port(found[1] + found[3]):
        raise ValueError("it should look like http://prometheus.monitoring:9090, or be off")
    host, slash, path = found[3].partition("/")
    path = re.sub(r"(/graph|/query|/api/v1(/query)?)?/*$", "", slash + path, count=1)
    return PrometheusUrl(found[1] + host.lower() + path, unquote(found[2] or ""))


def _has_host_and_port(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _series_labels(value: object) -> dict[str, str]:
    pairs = (
        value.items()
        if isinstance(value, dict)
        else [word.partition("=")[::2] for word in _words(str(value).strip(" {}"))]
    )
    labels = {}
    for name, label in pairs:
        is_plain = isinstance(label, str) and label.strip() and not label.startswith(("=", "~"))
        if not is_plain or not re.fullmatch(r"[a-zA-Z_]\w*", name.strip(), re.A):
            raise ValueError("give each label one value, like cluster=prod-eu")
        labels[name.strip()] = label.strip().strip('"')
    return labels


def matching(pattern: str, example: str) -> AfterValidator:
    def check(value: Any) -> Any:
        text = value.get_secret_value() if isinstance(value, SecretStr) else value
        text = text.strip()
        if not re.fullmatch(pattern, text):  # the value is not echoed: it may be a token
            raise ValueError(f"it should look like {example}")
        return type(value)(text)

    return AfterValidator(check)


Duration = Annotated[timedelta, PlainValidator(as_duration)]
Interval = Annotated[Duration, AfterValidator(positive)]
Channel = Annotated[str, PlainValidator(channel_name)]
ClusterName = Annotated[str, matching(r"[^\n]{1,100}", "prod-eu, in at most 100 characters")]
PrometheusUrlOrOff = Annotated[PrometheusUrl | None, NoDecode, PlainValidator(as_prometheus_url)]
SeriesLabels = Annotated[dict[str, str], NoDecode, PlainValidator(_series_labels)]
Tenant = Annotated[str, matching(r"[!-{]{1,150}", "prod-eu, the ID of one tenant")]
MentionId = Annotated[str, PlainValidator(as_mention)]
Words = Annotated[tuple[str, ...], NoDecode, PlainValidator(_words)]
Namespaces = Annotated[Words, _all_matching(r"[a-z0-9-]{1,63}", "a namespace's name (globs do not work here)")]
Globs = Annotated[Words, _all_matching(r"[a-z0-9*?\[\]!-]+", "a namespace's name or a glob like shop-*")]
