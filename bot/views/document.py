"""A message before it has a medium. Every view builds a Page; `block_kit` and `terminal` render any Page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from bot.model.audience import EVERYONE, Audience
from bot.model.causes import Cause
from bot.model.impact import Impact
from bot.model.text import Fact, Strong, joined

END_OF_INPUT = "EOF"  # of a here-document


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
    cluster: str = "default"  # empty for a page that is about no one cluster
    is_one_of_many: bool = False  # the bot watches other clusters too
    kubectl_context: str = ""  # for commands to paste
    in_chat: bool = False  # chat may be read on a phone, so it gets summaries instead of full tables
    command: str = "why-pending"  # what to type, for hints that show a command
    runbooks: Mapping[Cause, str] = field(default_factory=dict)
    # Of nodes and pools, by full name. A fact that is one of them is shortened, unless it is `Code`.
    short_names: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)

    @property
    def cluster_label(self) -> str | None:
        """The name to show. A bot's only cluster is not labelled unless it was given a name."""
        if self.cluster == "default" and not self.is_one_of_many:
            return None
        return self.cluster or None


class Action(StrEnum):
    """Buttons stay in channels for years, so a value keeps its meaning. `render.buttons` makes Slack's IDs of them."""

    DETAILS = "details"  # these eight carry an incident's ID
    CAPACITY = "capacity"
    ACKNOWLEDGE = "acknowledge"
    MUTE_HOUR = "mute-hour"
    MUTE_DAY = "mute-day"
    MUTE_ROOT_CAUSE_HOUR = "mute-root-cause-hour"
    MUTE_ROOT_CAUSE_DAY = "mute-root-cause-day"
    ASK_PLATFORM = "ask-platform"
    ACKNOWLEDGE_ALL = "acknowledge-all"  # these two carry the ID of a message about several
    ASK_PLATFORM_ALL = "ask-platform-all"
    ASK_DETAILS = "ask-details"  # an answer has no record, so these four carry the text of a command
    ASK_CAPACITY = "ask-capacity"
    ASK_MUTE = "ask-mute"
    SHARE = "share"
    ASK = "ask"  # any other command
    TRY_SIZE = "try-size"  # it carries a target, and opens a dialog
    UNMUTE = "unmute"  # it carries a mute's ID
    REFRESH = "refresh"  # of Home


Button = tuple[str, Action, str]  # label, action, value


@dataclass(frozen=True)
class Section:
    """Lines of ordinary text."""

    lines: Sequence[Fact]
    button: Button | None = None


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
class Input:
    """A field of a dialog, which may be left empty."""

    name: str
    label: str
    example: str


@dataclass(frozen=True)
class Chart:
    title: str
    categories: Sequence[str]
    series: Mapping[str, Sequence[int]]


@dataclass(frozen=True)
class Divider:
    pass


@dataclass(frozen=True)
class OfCluster:
    """What one cluster adds to a page about several. Each masks its own names, and its buttons lead back to it."""

    context: RenderContext
    parts: Sequence["Part"]
    footer: Sequence["Part"] = ()  # as in a Page


Part = Section | Status | Context | Preformatted | Table | Actions | Input | Chart | Divider | OfCluster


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


def one_line(line: Fact) -> Page:
    return Page(line, [text(line)])


def headed(title: Fact, context: RenderContext, *lines: Fact | None) -> Page:
    """A page that opens with its title and the name of its cluster."""
    return Page(title, [text(joined((Strong(title), context.cluster_label)), *lines)])
