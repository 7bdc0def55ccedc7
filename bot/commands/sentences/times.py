"""Finds a stretch of time among words, such as "for 2 hours", "until Monday" or "in the last 3 days".

dateutil reads weekdays, dates and clock times. It knows neither tomorrow nor the weekend, which are added here.
"""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from dateutil import parser

from bot.model.errors import UsageError

_MORNING = 9  # o'clock, which is when a day that is named without a time begins
_END_OF_NIGHT = 5
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800, "mo": 30 * 86_400}
_NUMBERS = {
    "half an": 0.5, "half a": 0.5, "a couple of": 2, "a couple": 2, "a few": 3, "few": 3, "another": 1, "an": 1, "a": 1,
    "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "seven": 7, "eight": 8, "ten": 10, "twelve": 12,
}  # fmt: skip
_UNIT = r"(?:months?|weeks?|wks?|days?|hours?|hrs?|minutes?|mins?|seconds?|secs?)"
_PART = (
    rf"(\d{{1,9}}(?:\.\d{{1,9}})?|(?:{'|'.join(_NUMBERS)})(?= )) ?(?:more )?({_UNIT}|(?<=\d)[wdhms]|(?<=\d )h)(?![a-z])"
)
_LENGTH = rf"{_PART}(?:(?: and)? ?{_PART})*(?P<half> and a half)?"
_WEEKDAY = r"(?:(?:mon|tues?|wed|wednes|thu|thurs?|fri|sat|satur|sun)(?:day)?)"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = rf"(?:\d{{4}}-\d\d-\d\d|{_MONTH} \d\d?(?:st|nd|rd|th)?|\d\d?(?:st|nd|rd|th)? (?:of )?{_MONTH})"
_TIMES_OF_DAY = {
    "morning": "9am", "noon": "12pm", "lunch": "12pm", "afternoon": "2pm", "evening": "6pm", "tonight": "8pm",
    "night": "8pm", "midnight": "12am", "eod": "12am", "end of day": "12am", "end of the day": "12am",
}  # fmt: skip
_CLOCK = rf"(?:\d\d?(?::\d\d)? ?[ap]m|\d\d?:\d\d|{'|'.join(_TIMES_OF_DAY)})"
_DAY = rf"(?:today|tomorrow|tmrw|yesterday|{_WEEKDAY}|{_DATE})"
_MOMENT = rf"(?:(?:the|this|next|last|after) )?(?P<moment>{_DAY}(?:(?: at)? {_CLOCK})?|{_CLOCK}(?:(?: on)? {_DAY})?)"
_FOR = r"(?:(?:for|over|through|during) )?(?:(?:the|this|all) )?(?:(?:rest of|whole|entire) (?:the |this )?)?"
_ENDS = {
    rf"{_FOR}weekend|(?:until|till?) (?:after the weekend|next week)|(?:for|through) (?:the rest of )?this week"
    r"|for the rest of the week": "monday",
    r"(?:for )?(?:overnight|tonight)|(?:for|through) the night": "morning",
    r"(?:for )?(?:the rest of )?today|(?:for )?(?:the )?rest of the day|for the day|all day": "midnight",
}
_PAST = {
    r"today|this (?:morning|afternoon)|overnight|last night": 1,
    r"(?:since )?yesterday": 2,
    r"(?:over |at |on )?(?:the|this|last) weekend|this week|(?:the|this) (?:last|past) week|lately|recently": 7,
    r"last week": 14,  # the whole of the one before this
    r"this month|(?:the |this )?(?:last|past) month": 31,
}
_ZONE = re.compile(r"utc|gmt|[ecmp][sd]?t|[ecw]es?t|[bij]st|ae[sd]t")


class Stretch(NamedTuple):
    start: int  # among the words
    end: int
    length: timedelta
    until: datetime | None = None  # where a moment was named, and not a length

    @property
    def duration(self) -> str:
        """As a command takes it."""
        rest, text = round(self.length.total_seconds()), ""
        for unit in "dhms":
            count, rest = divmod(rest, _SECONDS[unit])
            text += f"{count}{unit}" if count else ""
        return text or "0s"


def time_ahead(words: Sequence[str], now: datetime) -> Stretch | None:
    """The first that the words hold."""
    text = " ".join(words)
    found = []
    if match := _search(rf"(?:the next |another )?{_LENGTH}", text):
        found.append(_stretch(match, _length(match)))
    if match := _search(rf"(?:until|till?|through|thru) {_MOMENT}", text):
        found.append(_until(match, match["moment"], now))
    found += [_until(match, end, now) for pattern, end in _ENDS.items() if (match := _search(pattern, text))]
    return min(found, key=lambda stretch: stretch.start, default=None)


def time_past(words: Sequence[str], now: datetime) -> Stretch | None:
    """A vague one is read as long, since an answer says how far back it looks."""
    text = " ".join(words)
    if match := _search(rf"(?:(?:in|over|during|for) )?(?:the )?(?:last|past) {_LENGTH}", text):
        return _stretch(match, _length(match))
    if match := _search(r"(?:in )?the (?:last|past) (?P<unit>hour|day)", text):
        return _stretch(match, timedelta(seconds=_SECONDS[match["unit"][0]]))
    for pattern, days in _PAST.items():
        if match := _search(rf"(?:(?:in|over|during|for) )?(?:{pattern})", text):
            return _stretch(match, timedelta(days=days))
    if match := _search(rf"(?:since|on) {_MOMENT}", text):
        moment, step = _moment(match["moment"], now.replace(hour=0))
        return _stretch(match, _between(moment if moment < now else moment - step, now))
    return None


def _search(pattern: str, text: str) -> re.Match[str] | None:
    return re.search(rf"(?<!\S)(?:{pattern})(?!\S)", text)


def _stretch(match: re.Match[str], length: timedelta, until: datetime | None = None) -> Stretch:
    start = match.string[: match.start()].count(" ")
    return Stretch(start, start + match[0].count(" ") + 1, length, until)


def _length(match: re.Match[str]) -> timedelta:
    seconds = unit_seconds = 0.0
    for number, unit in re.findall(_PART, match[0]):
        unit_seconds = _SECONDS["mo" if unit.startswith("mo") else unit[0]]
        seconds += float(_NUMBERS.get(number, number)) * unit_seconds
    if match["half"]:
        seconds += unit_seconds / 2
    return timedelta(seconds=min(seconds, timedelta(days=99_999).total_seconds()))


def _until(match: re.Match[str], words: str, now: datetime) -> Stretch:
    following = match.string[match.end() :].split()[:1]
    if following and _ZONE.fullmatch(following[0]) and following[0] != str(now.tzname()).lower():
        raise UsageError(f"I read times in {now.tzinfo}. Give it in that zone, or say for how long, like 2h.")
    if now.hour < _END_OF_NIGHT:  # and so tomorrow is the day that is about to break
        words = re.sub("tomorrow|tmrw", "", words)
    moment, step = _moment(words, now.replace(hour=_MORNING))
    if moment <= now:
        moment += step
    if moment <= now:
        raise UsageError(f"That is in the past: it is {now:%a %-d %b, %H:%M %Z} now.")
    return _stretch(match, _between(now, moment), moment)


def _moment(words: str, today: datetime) -> tuple[datetime, timedelta]:
    """And how far it is to the next moment that has the same name."""
    default = today.replace(minute=0, second=0, microsecond=0)
    step = timedelta(days=7 if re.search(rf"\b{_WEEKDAY}\b", words) else 1)
    if re.search(rf"today|{_DATE}", words):
        step = timedelta()
    if re.search("tomorrow|tmrw", words):
        default += timedelta(days=1)
    words = re.sub("today|tomorrow|tmrw|yesterday", "", words)
    words = re.sub("|".join(_TIMES_OF_DAY), lambda name: _TIMES_OF_DAY[name[0]], words).strip()
    try:
        return parser.parse(words, default=default) if words else default, step
    except (ValueError, OverflowError) as error:
        raise UsageError(f"{words[:40]} is no date or time that I know. Say for how long, like 2h.") from error


def _between(start: datetime, end: datetime) -> timedelta:
    """In whole minutes, and right across a change of the clocks."""
    return timedelta(minutes=-(-(end.astimezone(UTC) - start.astimezone(UTC)) // timedelta(minutes=1)))
