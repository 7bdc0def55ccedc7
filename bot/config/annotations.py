"""What a team sets for itself, by annotations on its namespace. A bad value counts as unset, and is kept as a fault."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from bot.config.values import as_impact, as_mention, as_switch, channel_name
from bot.model.impact import Impact
from bot.model.meta import Annotations

_T = TypeVar("_T")


class IgnoredAnnotation(NamedTuple):
    name: str
    why: str  # it may quote the value


class TeamSettings(NamedTuple):
    """None is what the annotations leave to the route."""

    channel: str | None = None
    mention: str | None = None
    mention_when: Impact | None = None
    mention_in_outages: bool | None = None
    digest: bool | None = None
    ignored: tuple[IgnoredAnnotation, ...] = ()

    def in_default_channel(self) -> "TeamSettings":
        """There a team may ask for pings of its own. It has no say in the platform's, nor in the digest."""
        own = self
        if own.mention in ("here", "channel"):
            own = own._without("mention", "it would ping the whole default channel; give a user group's ID")
        if own.mention is None and own.mention_when is not None:
            own = own._without("mention_when", "in the default channel it needs why-pending/mention beside it")
        if own.digest is False:
            own = own._without("digest", "the default channel always gets its digest")
        return own

    def _without(self, field: str, why: str) -> "TeamSettings":
        return self._replace(**{field: None}, ignored=(*self.ignored, IgnoredAnnotation(_name_of(field), why)))


def _name_of(field: str) -> str:
    return "why-pending/" + field.replace("_", "-")


def team_settings(annotations: Annotations) -> TeamSettings:
    ignored = []

    def read(field: str, parse: Callable[[object], _T]) -> _T | None:
        value = (
            str(getattr(annotations, field)).strip() or str(getattr(annotations, f"{field}_as_in_route", "")).strip()
        )
        try:
            return parse(value) if value else None
        except ValueError as error:
            ignored.append(IgnoredAnnotation(_name_of(field), str(error)))
            return None

    read_values = TeamSettings(
        channel=read("channel", channel_name),
        mention=read("mention", as_mention) or None,
        mention_when=read("mention_when", as_impact),
        mention_in_outages=read("mention_in_outages", as_switch),
        digest=read("digest", as_switch),
    )
    return read_values._replace(ignored=tuple(ignored))
