"""Settings, from the environment and an optional YAML file. The environment wins."""

import os
import re
from datetime import time, timedelta
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, NamedTuple
from zoneinfo import ZoneInfo

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    SecretStr,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, PydanticBaseSettingsSource, SettingsConfigDict

from bot.model.causes import Cause
from bot.model.duration import parse_duration
from bot.model.errors import SettingError
from bot.model.selectors import Selector, equalities, parse_selector

PREFIX = "WHY_PENDING_"


class Address(NamedTuple):
    host: str
    port: int


def _duration(value: object) -> timedelta:
    return value if isinstance(value, timedelta) else parse_duration(str(value))


def _positive(value: timedelta) -> timedelta:
    if not value:
        raise ValueError("it must be longer than zero, like 30s")
    return value


def _is_off(value: object) -> bool:
    return str(value).lower() in ("off", "false", "none", "never")


def _time_of_day(value: object) -> time | None:
    if _is_off(value):
        return None
    if not (found := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(?::00)?", str(value).strip())):
        raise ValueError(f"{value!r} is not a time of day; write it like 09:00, or off")
    return time(int(found[1]), int(found[2]))


def _zone(value: object) -> ZoneInfo:
    try:
        return ZoneInfo(str(value).strip())
    except (KeyError, ValueError, OSError) as error:
        raise ValueError(f"{value!r} is not a time zone; write it like Europe/Berlin or UTC") from error


def _address(value: object) -> Address:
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


def _selector(value: object) -> Selector:
    if isinstance(value, dict):
        return equalities({str(key): str(each) for key, each in value.items()})
    return parse_selector(str(value).strip())


def _selectors(value: object) -> tuple[Selector, ...]:
    items = value if isinstance(value, list | tuple) else [value] if isinstance(value, dict) else str(value).split(";")
    return tuple(filter(None, map(_selector, items)))


def _runbooks(value: object) -> dict[Cause, str]:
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


def _matching(pattern: str, example: str) -> AfterValidator:
    def check(value: Any) -> Any:
        text = (value.get_secret_value() if isinstance(value, SecretStr) else value).strip()
        if not re.fullmatch(pattern, text):  # the value is not echoed: it may be a token
            raise ValueError(f"it should look like {example}")
        return type(value)(text)

    return AfterValidator(check)


Duration = Annotated[timedelta, PlainValidator(_duration)]
Interval = Annotated[Duration, AfterValidator(_positive)]
Channel = Annotated[str, PlainValidator(channel_name)]
Mention = Annotated[str, PlainValidator(_mention)]
Words = Annotated[tuple[str, ...], NoDecode, PlainValidator(_words)]


class Route(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    channel: Channel
    namespaces: Words = ()
    labels: Annotated[Selector, PlainValidator(_selector)] = ()
    mention: Mention = ""
    stuck_after: Duration | None = None

    @model_validator(mode="after")
    def _selects_something(self) -> "Route":
        if not self.namespaces and not self.labels:
            raise ValueError("a route needs namespaces or labels")
        return self


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, extra="forbid", frozen=True, validate_default=False
    )

    slack_bot_token: Annotated[SecretStr, _matching(r"xox[be]\S+", "xoxb-…, the Bot User OAuth Token")] | None = Field(
        None, validation_alias="slack_bot_token"
    )
    slack_app_token: Annotated[SecretStr, _matching(r"xapp-\S+", "xapp-…, an app-level token")] | None = Field(
        None, validation_alias="slack_app_token"
    )
    slack_signing_secret: Annotated[SecretStr, _matching(r"\S+", "the app's Signing Secret")] | None = Field(
        None, validation_alias="slack_signing_secret"
    )
    slack_api_url: Annotated[str, _matching(r"https?://\S+", "https://slack-gov.com/api/")] = Field(
        "https://slack.com/api/", validation_alias="slack_api_url"
    )

    channel: Channel = ""
    mention: Mention = ""
    command: Annotated[str, _matching(r"/?[a-z0-9_-]{1,31}", "/why-pending")] = "/why-pending"
    answer_anywhere: bool = False
    cluster_name: Annotated[str, _matching(r"[^\n]{1,100}", "prod-eu, in at most 100 characters")] = "default"
    namespaces: Words = ()
    database_url: Annotated[
        SecretStr,
        _matching(
            r"(?:sqlite|postgres(?:ql)?)(?:\+\w+)?://.*",
            "sqlite:///why-pending.db or postgresql://user:password@host/name",
        ),
    ] = SecretStr("sqlite:///why-pending.db")
    listen: Annotated[Address, NoDecode, PlainValidator(_address)] = Address("127.0.0.1", 8080)
    log_level: Annotated[str, _matching(r"(?i)debug|info|warning|error", "debug, info, warning or error")] = "info"

    scan_interval: Interval = timedelta(seconds=30)
    stuck_after: Duration = timedelta(minutes=5)
    resolve_after: Duration = timedelta(minutes=2)
    scale_up_after: Duration = timedelta(minutes=15)
    waiting_after: Duration = timedelta(hours=2)
    reopen_within: Duration = timedelta(hours=1)
    remind_every: Annotated[
        timedelta | None, PlainValidator(lambda value: None if _is_off(value) else _positive(_duration(value)))
    ] = timedelta(days=1)
    retention: Interval = timedelta(days=90)
    digest_at: Annotated[time | None, PlainValidator(_time_of_day)] = time(9)
    timezone: Annotated[ZoneInfo, PlainValidator(_zone)] = ZoneInfo("UTC")

    group_labels: Words = ()
    ignore_namespaces: Words = ()
    ignore_selectors: Annotated[tuple[Selector, ...], NoDecode, PlainValidator(_selectors)] = ()
    runbooks: Annotated[dict[Cause, str], NoDecode, PlainValidator(_runbooks)] = {}
    routes: tuple[Route, ...] = ()

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings  # the file's values are passed as arguments

    @property
    def slash_command(self) -> str:
        return "/" + self.command.removeprefix("/")

    def require_slack(self) -> None:
        if not self.slack_bot_token:
            raise SettingError(
                "SLACK_BOT_TOKEN is not set; copy it from your Slack app's OAuth page, or try serve --dry-run, "
                "which needs no Slack"
            )
        if not self.slack_app_token and not self.slack_signing_secret:
            raise SettingError(
                "SLACK_APP_TOKEN is not set; make an app-level token with connections:write, "
                "or set SLACK_SIGNING_SECRET for HTTP mode"
            )
        if not self.channel:
            raise SettingError(f"{PREFIX}CHANNEL is not set; give the channel for alerts, by ID (C0123ABCD) or #name")


def variable(field: str) -> str:
    return field.upper() if field.startswith("slack_") else PREFIX + field.upper()


def load_settings() -> Settings:
    path = os.environ.get(f"{PREFIX}CONFIG", "")
    try:
        return Settings(**_read_file(path))
    except ValidationError as error:
        raise SettingError(_complaint(error, path)) from None  # the cause would repeat the values
    except ValueError as error:
        raise SettingError(
            f"{PREFIX}ROUTES is not JSON; routes belong in the file that {PREFIX}CONFIG names"
        ) from error


def _complaint(error: ValidationError, path: str) -> str:
    first = error.errors(include_input=False)[0]
    field, *inner = first["loc"]
    from_environment = not path or os.environ.get(variable(str(field)))
    inside = "".join(f"[{each}]" if isinstance(each, int) else f".{each}" for each in inner if field == "routes")
    name = variable(str(field)) if from_environment else f"{field}{inside} in {path}"
    if first["type"] == "extra_forbidden":
        near = get_close_matches(str(first["loc"][-1]), Route.model_fields if inner else Settings.model_fields, 1)
        return f"{name} is not a setting" + (f"; did you mean {near[0]}?" if near else "")
    return f"{name} is wrong: {first['msg'].removeprefix('Value error, ')}"


class _Loader(yaml.BaseLoader):
    """Every scalar stays text, so that `09:00`, `off` and `no` mean what they say."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        if twice := next((key for key in keys if keys.count(key) > 1), None):
            raise yaml.MarkedYAMLError(problem=f"{twice} is set twice", problem_mark=node.start_mark)
        found = super().construct_mapping(node, deep)
        merged = found.pop("<<", {})
        return {**merged, **found} if isinstance(merged, dict) else found


def _read_file(path: str) -> dict[str, Any]:
    if not path:
        return {}
    try:
        found = yaml.load(Path(path).expanduser().read_bytes(), _Loader) or {}
    except OSError as error:
        raise SettingError(f"{PREFIX}CONFIG names {path}, which cannot be read: {error.strerror}") from error
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise SettingError(
            f"{path} is not valid YAML: "
            f"{getattr(error, 'problem', 'it is not text')}{f' (line {mark.line + 1})' if mark else ''}"
        ) from None
    if not isinstance(found, dict):
        raise SettingError(f"{path} must hold settings by name, like `stuck_after: 5m`")
    settings = _by_field_name(found)
    if isinstance(routes := settings.get("routes"), list):
        settings["routes"] = [_by_field_name(route) if isinstance(route, dict) else route for route in routes]
    return settings


def _by_field_name(values: dict[str, Any]) -> dict[str, Any]:
    """`stuck_after` may also be spelled `stuckAfter`, `stuck-after` or as its variable."""

    def name(key: str) -> str:
        return re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", key.strip()).lower().removeprefix(PREFIX.lower())

    for key, value in values.items():
        if name(key) == "channel" and value == "":
            raise SettingError(
                "a channel in the settings file is empty; YAML reads #name as a comment, so quote it: '#name'"
            )
    return {name(key): value for key, value in values.items() if value not in ("", "null", "~")}
