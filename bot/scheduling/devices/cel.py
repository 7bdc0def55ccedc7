"""Evaluates a CEL expression as Kubernetes does. The library is an extra, and is imported when first needed.

It has no quantities or versions. Here they are bytes, which no device has otherwise, with a letter for the type.
"""

import re
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any, NamedTuple

from bot.model.quantity import Quantity, exact

_SEMVER = re.compile(r"(\d+)\.(\d+)\.(\d+)(?:-([\w.-]+))?(?:\+[\w.-]+)?", re.A)
_NO_SUCH_KEY = re.compile(r'Key not found in map : "(.*)"')
_NO_SUCH_OVERLOAD = "No matching overloads"


class CelError(NamedTuple):
    """An error that the scheduler would meet too."""

    missing_key: str = ""  # otherwise a value is of the wrong type


def is_installed() -> bool:
    return _environment() is not None


def evaluate(expression: str, device: Mapping[str, object]) -> bool | CelError | None:
    """None where it cannot be told what Kubernetes would make of it."""
    program = _compiled(expression)
    if program is None:
        return None
    result = program.eval(data={"device": device})
    value = result.value()
    if result.type().name() != "ERROR":
        return value if isinstance(value, bool) else CelError()
    if missing := _NO_SUCH_KEY.search(value):
        return CelError(missing[1])
    return CelError() if _NO_SUCH_OVERLOAD in value else None


def quantity(text: Quantity) -> bytes:
    return f"q{exact(text)}".encode()


def semver(text: str) -> bytes:
    return f"v{text.partition('+')[0]}".encode()


@lru_cache(maxsize=512)
def _compiled(expression: str) -> Any:
    environment = _environment()
    if environment is None:
        return None
    try:
        return environment.compile(expression)
    except RuntimeError:  # the API server accepted it, so it uses a function that is not declared here
        return None


@cache
def _environment() -> Any:
    try:
        from cel_expr_python import cel
        from cel_expr_python.ext import ext_bindings, ext_optional, ext_strings
    except ImportError:
        return None
    types = cel.Type

    def function(name: str, run: Callable[..., object], takes: list[Any], gives: Any) -> Any:
        overload = cel.Overload(name, gives, takes, is_member=takes[0] == types.BYTES, impl=run)
        return cel.FunctionDecl(name, [overload])

    one, two = [types.BYTES], [types.BYTES, types.BYTES]
    return cel.NewEnv(
        variables={"device": types.Map(types.STRING, types.DYN)},
        extensions=[ext_bindings.ExtBindings(), ext_optional.ExtOptional(), ext_strings.ExtStrings()],
        functions=[
            function("quantity", quantity, [types.STRING], types.BYTES),
            function("semver", semver, [types.STRING], types.BYTES),
            function("compareTo", _compare, two, types.INT),
            function("isGreaterThan", lambda left, right: _compare(left, right) > 0, two, types.BOOL),
            function("isLessThan", lambda left, right: _compare(left, right) < 0, two, types.BOOL),
            function("major", lambda version: _precedence(version)[0], one, types.INT),
            function("minor", lambda version: _precedence(version)[1], one, types.INT),
            function("patch", lambda version: _precedence(version)[2], one, types.INT),
        ],
    )


def _compare(left: bytes, right: bytes) -> int:
    order: Callable[[bytes], Any] = _amount if left.startswith(b"q") else _precedence
    if order(left) == order(right):
        return 0
    return -1 if order(left) < order(right) else 1


def _amount(value: bytes) -> Fraction:
    return Fraction(value.decode().removeprefix("q"))


def _precedence(value: bytes) -> tuple[Any, ...]:
    """A pre-release comes before its release, and in it numbers come before words."""
    version = _SEMVER.fullmatch(value.decode().removeprefix("v"))
    if version is None:
        raise ValueError("not a semantic version")
    major, minor, patch, pre_release = version.groups("")
    parts = [(0, int(part)) if part.isdigit() else (1, part) for part in pre_release.split(".")]
    return int(major), int(minor), int(patch), not pre_release, parts
