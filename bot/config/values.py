"""Reads the value of one setting. Each refusal says how to write it."""

import re
from datetime import time, timedelta
from typing import Annotated, Any, NamedTuple
from zoneinfo import ZoneInfo

import msgspec
from pydantic import (
    AfterValidator,
    PlainValidator,
    SecretStr,
)
from pydantic_settings import NoDecode

from bot.model.causes import Cause
from bot.model.duration import parse_duration
from bot.model.selectors import LabelSelector, Requirement, Selector, parse_selector


class Address(NamedTuple):
    host: str
    port: int


def as_duration(value: object) -> timedelta:
    return value if isinstance(value, timedelta) else parse_duration(str(value))


def positive(value: timedelta) -> timedelta:
    if not value:
        raise ValueError("it must be longer than zero, like 30s")
    return value


def is_off(value: object) -> bool:
    return str(value).lower() in ("off", "false", "none", "never")


def as_time_of_day(value: object) -> time | None:
    if is_off(value):
        return None
    if not (found := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(?::00)?", str(value).strip())):
        raise ValueError(f"{value!r} is not a time of day; write it like 09:00, or off")
    return time(int(found[1]), int(found[2]))


def as_zone(value: object) -> ZoneInfo:
    try:
        return ZoneInfo(str(value).strip())
    except (KeyError, ValueError, OSError) as error:
        raise ValueError(f"{value!r} is not a time zone; write it like Europe/Berlin or UTC") from error


def as_address(value: object) -> Address:
    host, colon, port = str(value).strip().rpartition(":")
    if not colon or not port.isdecimal() or int(port) > 65535:
        raise ValueError(f"{value!r} is not an address; write it like 127.0.0.1:8080")
    return Address(host.strip("[]") or "0.0.0.0", int(port))


def channel_name(value: object) -> str:
    """An ID as it is; a name with its `#`."""
    text = str(value).strip()
    if re.fullmatch(r"[CGD][A-Z0-9]{2,}", text):
        return text
    if not re.fullmatch(r"#?[\w.-]{1,80}", text):
        raise ValueError(
            f"{text[:90]!r} is not a channel; give its ID (C0123ABCD) or its name, quoted in YAML ('#alerts')"
        )
    return "#" + text.removeprefix("#").lower()


def _mention(value: object) -> str:
    text = str(value).strip().removeprefix("@")
    if not re.fullmatch(r"[SUW][A-Z0-9]{2,}|here|channel|", text):
        raise ValueError(f"{value!r} cannot be mentioned; give the ID of a user group (S0123ABCD) or a user, or here")
    return text


def _words(value: object) -> tuple[str, ...]:
    items = value if isinstance(value, list | tuple) else str(value).split(",")
    return tuple(filter(None, (str(item).strip() for item in items)))


def _each(pattern: str, what: str) -> AfterValidator:
    def check(words: tuple[str, ...]) -> tuple[str, ...]:
        if wrong := next((word for word in words if not re.fullmatch(pattern, word)), None):
            raise ValueError(f"{wrong[:80]!r} is not {what}; separate several with commas")
        return words

    return AfterValidator(check)


def as_selector(value: object) -> Selector:
    """kubectl's syntax, Kubernetes' matchLabels and matchExpressions, or labels with a value or a list of them."""
    if not isinstance(value, dict):
        return parse_selector(str(value).strip())
    if value and value.keys() <= {"matchLabels", "matchExpressions"}:
        selector = msgspec.convert(value, LabelSelector).requirements
    else:
        selector = tuple(
            Requirement(str(key), "In", tuple(map(str, each if isinstance(each, list) else [each])))
            for key, each in value.items()
        )
    for each in selector:
        known = each.operator in ("In", "NotIn", "Exists", "DoesNotExist")
        if not (known and re.fullmatch(r"[\w./-]+", each.key) and re.fullmatch(r"[\w.-]*", "".join(each.values))):
            raise ValueError(f"no label can match {str(each)[:80]!r}; give whole values, like team: [ml, research]")
    return selector


def as_selectors(value: object) -> tuple[Selector, ...]:
    items = value if isinstance(value, list | tuple) else [value] if isinstance(value, dict) else str(value).split(";")
    return tuple(filter(None, map(as_selector, items)))


def as_runbooks(value: object) -> dict[Cause, str]:
    """A URL for each cause, or one for all, in which `{cause}` is filled in."""
    links = dict(value) if isinstance(value, dict) else {"default": value}
    for name, url in links.items():
        if name != "default" and name not in list(Cause):
            raise ValueError(f"{name!r} is not a cause; use default or one of {', '.join(Cause)}")
        if not re.fullmatch(r"https?://[^\s<>|]{1,500}", str(url)):
            raise ValueError(f"the link for {name} must be a URL that starts with https://")
    return {
        cause: str(url).replace("{cause}", cause) for cause in Cause if (url := links.get(cause, links.get("default")))
    }


def matching(pattern: str, example: str) -> AfterValidator:
    def check(value: Any) -> Any:
        text = (value.get_secret_value() if isinstance(value, SecretStr) else value).strip()
        if not re.fullmatch(pattern, text):  # the value is not echoed: it may be a token
            raise ValueError(f"it should look like {example}")
        return type(value)(text)

    return AfterValidator(check)


Duration = Annotated[timedelta, PlainValidator(as_duration)]
Interval = Annotated[Duration, AfterValidator(positive)]
Channel = Annotated[str, PlainValidator(channel_name)]
MentionId = Annotated[str, PlainValidator(_mention)]
Words = Annotated[tuple[str, ...], NoDecode, PlainValidator(_words)]
Namespaces = Annotated[Words, _each(r"[a-z0-9-]{1,63}", "a namespace's name (globs do not work here)")]
Globs = Annotated[Words, _each(r"[a-z0-9*?\[\]!-]+", "a namespace's name or a glob like shop-*")]
