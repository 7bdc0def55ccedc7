"""Quotes what a component said, without the values that such messages sometimes echo."""

import re

from bot.model.text import Code

LONGEST = 600
_PRIVATE = (
    # Validation errors repeat the offending environment value or annotation.
    re.compile(r'((?:\benv\b|\benvFrom\b|annotations)[^\s:]*: \w+ value: )(?:"(?:[^"\\]|\\.)*"|\S*\{.*\})', re.I),
    re.compile(r'(environment variable[:\s]+)"(?:[^"\\]|\\.)*"'),  # as a container runtime refuses one
    re.compile(r"(://)[^/\s:@]+:[^/\s@]+(?=@)"),
    re.compile(r'((?:token|signature|credential|password|sig)=)[^\s&",]+', re.I),
    re.compile(r"(\bBearer )[\w.~+/=-]{16,}"),
    re.compile(r"()\b(?:xox[a-z]-[\w-]{10,}|eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]+)"),
)


def redact(message: str) -> str:
    for pattern in _PRIVATE:
        message = pattern.sub(r"\1[hidden]", message)
    return message


def quote(message: str) -> Code:
    """On one line. A long message loses its middle, since errors put the root cause last."""
    text = " ".join(redact(message).split())
    return Code(text if len(text) <= LONGEST else f"{text[: LONGEST // 2]} … {text[-LONGEST // 2 :]}")
