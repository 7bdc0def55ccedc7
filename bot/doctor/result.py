"""What one check found."""

from typing import Literal, NamedTuple


class Result(NamedTuple):
    verdict: Literal["ok", "note", "warn", "FAIL"]  # a note is of something that could not be checked
    subject: str
    detail: str = ""
