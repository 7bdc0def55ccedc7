"""Durations as people write them (`90s`, `1h30m`) and read them (`1 h 30 min`)."""

import re
from datetime import timedelta

_SECONDS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}
_PART = r"(\d{1,9}(?:\.\d{1,9})?)([wdhms])"
LONGEST = timedelta(days=3650)


def parse_duration(text: str) -> timedelta:
    tidy = text.strip().lower()
    if tidy == "0":
        return timedelta()
    if not re.fullmatch(f"(?:{_PART})+", tidy, re.A):
        raise ValueError(f"{text[:40]!r} is not a duration; write it like 90s, 5m, 1h30m or 2d")
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_PART, tidy))
    if seconds > LONGEST.total_seconds():
        raise ValueError(f"{text[:40]!r} is longer than ten years")
    return timedelta(seconds=seconds)


def show_duration(seconds: float) -> str:
    """The two largest units, rounded down."""
    minutes, rest = divmod(max(0, int(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days} d {hours} h" if hours else f"{days} d"
    if hours:
        return f"{hours} h {minutes} min" if minutes else f"{hours} h"
    return f"{minutes} min" if minutes else f"{rest} s"
