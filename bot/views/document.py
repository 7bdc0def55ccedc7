"""A message before it has a medium. Every view builds a Page; `block_kit` and `terminal` render any Page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from bot.model.audience import EVERYONE, Audience
from bot.model.causes import Cause
from bot.model.impact import Impact
from bot.model.text import Fact


@dataclass(frozen=True)
class RenderContext:
    """Who will read a page, where and when.

    The same facts read differently in different contexts:

        pod = Ref("Pod", "vault", "unsealer")
        plain(pod, RenderContext(now))                                 # vault/unsealer
        plain(pod, RenderContext(now, Audience(frozenset({"shop"}))))  # a pod in another namespace
    """

    now: datetime
    audience: Audience = EVERYONE
    cluster: str = "default"
    in_chat: bool = False  # chat may be read on a phone, so it gets summaries instead of full tables
    command: str = "why-pending"  # what to type, for hints that show a command
    runbooks: Mapping[Cause, str] = field(default_factory=dict)

    @property
    def cluster_label(self) -> str | None:
        """The name to show. A cluster that was given no name is not labelled."""
        if self.cluster == "default":
            return None
        return self.cluster


class Action(StrEnum):
    """Buttons stay in channels for years, so an ID keeps its meaning; a new meaning takes a new version."""

    DETAILS = "v1.details"  # these six carry an incident's ID
    CAPACITY = "v1.capacity"
    ACKNOWLEDGE = "v1.acknowledge"
    MUTE_HOUR = "v1.mute-hour"
    MUTE_DAY = "v1.mute-day"
    ASK_PLATFORM = "v1.ask-platform"
    ACKNOWLEDGE_ALL = "v1.acknowledge-all"  # these two carry the ID of an alert group's message
    ASK_PLATFORM_ALL = "v1.ask-platform-all"
    ASK_DETAILS = "v1.ask-details"  # an answer has no record, so these carry the text of a command
    ASK_CAPACITY = "v1.ask-capacity"
    SHARE = "v1.share"


@dataclass(frozen=True)
class Section:
    """Lines of ordinary text."""

    lines: Sequence[Fact]


Button = tuple[str, Action, str]  # label, action, value


@dataclass(frozen=True)
class Status:
    """Lines about one problem, after a mark in the colour of its impact."""

    impact: Impact
    lines: Sequence[Fact]
    button: Button | None = None


@dataclass(frozen=True)
class Context:
    """Small print, as in Block Kit's context block."""

    line: Fact
    indented: bool = False  # in a terminal, under the line that it belongs to


@dataclass(frozen=True)
class Preformatted:
    """Something to paste. It is shown whole or not at all."""

    text: str


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Fact]]
    numeric: frozenset[int] = frozenset()  # the positions of the columns to align right


@dataclass(frozen=True)
class Actions:
    buttons: Sequence[Button]


@dataclass(frozen=True)
class Chart:
    title: str
    categories: Sequence[str]
    series: Mapping[str, Sequence[int]]


@dataclass(frozen=True)
class Divider:
    pass


Part = Section | Status | Context | Preformatted | Table | Actions | Chart | Divider


@dataclass
class Page:
    """One message or answer.

    For example:

        title = say("{name} is stuck", name="shop/checkout")
        page = Page(title, [text(Strong(title), "No node has 9 CPUs free.")])
        page.footer.append(Actions([("Capacity", Action.ASK_CAPACITY, "capacity")]))
        payload = block_kit.render(page, context)
    """

    title: Fact  # Slack shows it in the notification; a terminal does not show it
    parts: list[Part] = field(default_factory=list)
    footer: list[Part] = field(default_factory=list)  # kept even where the parts are cut to fit


def text(*lines: Fact | None) -> Section:
    """A section of the lines that are not None."""
    return Section([line for line in lines if line is not None])
