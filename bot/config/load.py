"""Loads the settings from the environment and an optional YAML file. The environment wins."""

import os
import re
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml
from pydantic import (
    ValidationError,
)

from bot.config.settings import PREFIX, Route, Settings
from bot.model.errors import SettingError


def variable(field: str) -> str:
    return field.upper() if field.startswith("slack_") else PREFIX + field.upper()


def load_settings() -> Settings:
    path = os.environ.get(f"{PREFIX}CONFIG", "")
    _refuse_misspelt_variables()
    try:
        return Settings(**_read_file(path))
    except ValidationError as error:
        raise SettingError(_complaint(error, path)) from None  # the cause would repeat the values
    except ValueError as error:
        raise SettingError(
            f"{PREFIX}ROUTES is not JSON; routes belong in the file that {PREFIX}CONFIG names"
        ) from error


def _refuse_misspelt_variables() -> None:
    """Only near misses: Kubernetes sets variables with our prefix too, for a Service that has our name."""
    known = [name.upper() for name in (*Settings.model_fields, "config")]
    for name in (each.removeprefix(PREFIX) for each in os.environ if each.startswith(PREFIX)):
        if name not in known and (near := get_close_matches(name, known, 1, 0.85)):
            raise SettingError(f"{PREFIX}{name} is not a setting; did you mean {variable(near[0].lower())}?")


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
