"""Every command that Slack knows, defined once for Slack and the terminal.

A command is a function whose parameters Typer reads as its arguments and options, and whose docstring is its line in
the help. It returns a request and does nothing else, because Slack calls it with whatever anyone types. To add a
command, write such a function and list it in `REPORTS` or `SLACK_ONLY`.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from difflib import get_close_matches
from typing import Annotated, TypeVar

import typer

from bot.commands.questions import Capacity, DaemonSets, Disruptions, Explain, Nodes, Question, ShowQuotas
from bot.commands.requests import (
    Acknowledge,
    AddMute,
    AskPlatform,
    History,
    ListMutes,
    Request,
    ShowDigest,
    ShowRoutes,
    Unmute,
)
from bot.commands.sizes import is_like_count, is_like_size, is_resource, parse_replicas, parse_sizes
from bot.commands.targets import Target
from bot.commands.what_ifs import HeavyQuestion, Resize, Scale, WhatIf
from bot.model.duration import parse_duration
from bot.model.errors import UsageError
from bot.model.past_use import LONGEST_LOAD_PERIOD
from bot.model.selectors import parse_selector
from bot.reports.capacity import Options, Order
from bot.views.reports.topics import Topic

T = TypeVar("T")

HOW_TO_MUTE = "Say what to mute and for how long, like: mute shop/checkout 2h waiting for nodes"
HOW_TO_ASK_WHAT_IF = (
    "Say lose or drain, and then nodes or a label selector, like: what-if lose zone=eu-1a. "
    "For a workload, ask: what-if scale shop/web 20, or what-if resize shop/web memory=12Gi"
)
ROOT_CAUSE_OPTION = "--root-cause"  # what a mute in the thread of a root cause is read as
_EVENTS = ("lose", "drain", "scale", "resize")
_LONGEST_REASON = 200
_MOST_NODE_TARGETS = 5000


class TooManyTargets(UsageError):
    """It has a class of its own so that the parser, which knows the command's usage, can add that."""


def namespace_option(description: str = "", *, hidden: bool = False) -> typer.models.OptionInfo:
    """The value is put in lower case, because no namespace has capitals and phones add them."""
    option: typer.models.OptionInfo = typer.Option(
        "-n", "--namespace", metavar="NAMESPACE", help=description, show_default=False, hidden=hidden, parser=str.lower
    )
    return option


TargetArgument = Annotated[
    list[str] | None,
    typer.Argument(metavar="TARGET", help="A namespace, workload or pod, namespace/name or deploy/name."),
]
MuteTargetArgument = Annotated[list[str] | None, typer.Argument(metavar="TARGET|all")]
NamespaceOption = Annotated[str, namespace_option("Only this namespace.")]
DetailsOption = Annotated[
    bool, typer.Option("-d", "--details", help="Show every node's blockers, and every fix in full.")
]
SelectorOption = Annotated[
    str, typer.Option("-l", "--selector", metavar="SELECTOR", help="Only nodes with these labels.", show_default=False)
]
SinceOption = Annotated[
    str, typer.Option(metavar="DURATION", help="Only those of the last 2h, say.", show_default=False)
]
# People type these two out of habit from kubectl. They change nothing, and `notes` says so where that could mislead.
AllNamespacesOption = Annotated[bool, typer.Option("-A", "--all-namespaces", hidden=True)]
UnusedNamespaceOption = Annotated[str, namespace_option(hidden=True)]


def explain(
    target: TargetArgument = None,
    namespace: NamespaceOption = "",
    details: DetailsOption = False,
    show: Annotated[
        Topic | None,
        typer.Option(metavar="TOPIC", help="Only one side of the answer: why, changes, fixes, nodes or status."),
    ] = None,
    all_namespaces: AllNamespacesOption = False,
) -> Explain:
    """What is stuck, why, and the fixes."""
    return Explain(_target(target, namespace), details, topic=show)


def capacity(
    group_by: Annotated[
        list[str] | None,
        typer.Option(
            "-g",
            "--group-by",
            metavar="KEY",
            help="node, pool, zone, namespace, pod or a node label. Repeat for a tree.",
        ),
    ] = None,
    resources: Annotated[
        list[str] | None, typer.Option("-r", "--resource", metavar="TEXT", help="Only resources whose name holds this.")
    ] = None,
    usage: Annotated[bool, typer.Option("-u", "--usage", help="Add real use, from metrics.k8s.io.")] = False,
    selector: SelectorOption = "",
    namespace: Annotated[str, namespace_option("List only this namespace's requests.")] = "",
    taint: Annotated[
        list[str] | None, typer.Option(metavar="TAINT", help="Only nodes with this taint: KEY or KEY=VALUE.")
    ] = None,
    exclude_taint: Annotated[
        list[str] | None, typer.Option(metavar="TAINT", help="Leave out nodes with this taint.")
    ] = None,
    sort: Annotated[Order, typer.Option(help="By name, or by a figure, largest first.")] = "name",
    show_zero: Annotated[bool, typer.Option("-z", "--show-zero", help="Show empty rows too.")] = False,
    all_namespaces: AllNamespacesOption = False,
) -> Capacity:
    """Requested, limits, used, allocatable and free."""
    options = Options(
        group_by=_comma_separated(group_by) or ("node",),
        resources=_comma_separated(resources),
        selector=parse_value(parse_selector, selector),
        with_taints=_comma_separated(taint),
        without_taints=_comma_separated(exclude_taint),
        namespace=namespace,
        usage=usage,
        sort=sort,
        show_zero=show_zero,
    )
    return Capacity(options)


def nodes(
    selector: SelectorOption = "",
    since: Annotated[str, typer.Option(metavar="DURATION", help="Average network and disk load over this.")] = "1h",
    namespace: UnusedNamespaceOption = "",
    all_namespaces: AllNamespacesOption = False,
) -> Nodes:
    """Node inventory and health."""
    period = parse_value(parse_duration, since)
    if not period or period > LONGEST_LOAD_PERIOD:
        raise UsageError(f"--since must be longer than zero, and at most {LONGEST_LOAD_PERIOD.days}d.")
    return Nodes(parse_value(parse_selector, selector), period)


def daemonsets(namespace: NamespaceOption = "", all_namespaces: AllNamespacesOption = False) -> DaemonSets:
    """Nodes that lack a healthy daemon pod, and why."""
    return DaemonSets(namespace)


def disruptions(
    namespace: NamespaceOption = "",
    since: SinceOption = "",
    all_namespaces: AllNamespacesOption = False,
) -> Disruptions:
    """Pods that were preempted, evicted or garbage collected."""
    if not since:
        return Disruptions(namespace)
    return Disruptions(namespace, parse_value(parse_duration, since))


def quota(
    target: Annotated[str, typer.Argument(metavar="NAMESPACE", help="The same as -n.", show_default=False)] = "",
    namespace: NamespaceOption = "",
    all_namespaces: AllNamespacesOption = False,
) -> ShowQuotas:
    """Each quota's use, and what is left."""
    named = Target(target, namespace).as_namespace
    if named is None:
        raise UsageError("quota takes one namespace, like: quota shop")
    return ShowQuotas(named)


def what_if(
    event: Annotated[
        str,
        typer.Argument(
            metavar="lose|drain|scale|resize",
            help="Nodes vanish or are drained, or a workload gets other replicas or requests.",
            autocompletion=lambda: list(_EVENTS),
        ),
    ],
    targets: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="NODES|WORKLOAD SIZE",
            help="Nodes, or labels such as zone=eu-1a. Or a workload, and then 20, +5 or 2x, or memory=12Gi cpu=2.",
        ),
    ] = None,
    one_by_one: Annotated[
        bool, typer.Option("--one-by-one", help="Drain each node in turn, as an upgrade does.")
    ] = False,
    container: Annotated[
        str, typer.Option("-c", "--container", metavar="CONTAINER", help="The one to resize.", show_default=False)
    ] = "",
    namespace: Annotated[str, namespace_option("That of the workload.")] = "",
    all_namespaces: AllNamespacesOption = False,
) -> HeavyQuestion:
    """What would stick if nodes were lost or drained, or a workload scaled or resized. It changes nothing."""
    event, words = event.lower(), list(targets or ())
    if event not in _EVENTS:
        raise UsageError(HOW_TO_ASK_WHAT_IF)
    if one_by_one and event != "drain":
        raise UsageError(f"--one-by-one goes only with drain, where each node comes back, and not with {event}.")
    if container and event != "resize":
        raise UsageError(f"-c/--container goes only with resize, and not with {event}.")
    if event == "scale":
        return _scale(words, namespace)
    if event == "resize":
        return _resize(words, namespace, container)
    return WhatIf(_node_targets(words), is_drain=event == "drain", one_by_one=one_by_one)


def _scale(words: list[str], namespace: str) -> Scale:
    """The workload may be left out, for an alert's thread to supply it."""
    if not words or not is_like_count(words[-1]):
        return Scale(_target(words, namespace))
    *named, count = words
    if named[-1:] == ["to"]:
        named.pop()
    return Scale(_target(named, namespace), parse_replicas(count))


def _resize(words: list[str], namespace: str, container: str) -> Resize:
    """A first word such as `memory` is the name of a workload, since one may well be named so."""
    named: list[str] = []
    for word in words:
        if is_like_size(word) or (named and (is_resource(word) or is_like_count(word))):
            break
        named.append(word)
    sizes = parse_sizes(words[len(named) :])
    if named[-1:] == ["to"]:
        named.pop()
    return Resize(_target(named, namespace), sizes, container)


def _node_targets(words: Sequence[str]) -> tuple[str, ...]:
    named: list[str] = []
    for word in words:
        if "=" in word:
            parse_value(parse_selector, word)
            named.append(word)
        else:
            named += _comma_separated(word.split())
    if not named:
        raise UsageError(HOW_TO_ASK_WHAT_IF)
    if len(named) > _MOST_NODE_TARGETS:
        raise UsageError(f"That is more than {_MOST_NODE_TARGETS:,} targets. Use a label selector.")
    return tuple(named)


def history(
    target: TargetArgument = None,
    namespace: NamespaceOption = "",
    since: SinceOption = "",
    all_namespaces: AllNamespacesOption = False,
) -> History:
    """Past incidents."""
    return History(_target(target, namespace), since=parse_value(parse_duration, since) if since else None)


def digest(namespace: UnusedNamespaceOption = "", all_namespaces: AllNamespacesOption = False) -> ShowDigest:
    """The last 24 hours."""
    return ShowDigest()


def mute(
    target: MuteTargetArgument = None,
    duration: Annotated[str | None, typer.Argument(metavar="DURATION")] = None,
    reason: Annotated[str, typer.Argument(metavar="REASON")] = "",
    root_cause: Annotated[bool, typer.Option(ROOT_CAUSE_OPTION, hidden=True)] = False,
    namespace: NamespaceOption = "",
    all_namespaces: AllNamespacesOption = False,
) -> ListMutes | AddMute:
    """Silence alerts for a time, like 2h; alone, list the mutes."""
    if duration is None:
        return ListMutes()
    if not target and not namespace:
        raise UsageError(HOW_TO_MUTE)
    muted = _target_or_all(target, namespace)
    length = parse_value(parse_duration, duration)
    if not length:
        raise UsageError("A mute must last some time, like 30m or 2h.")
    return AddMute(muted, length, reason[:_LONGEST_REASON], is_of_root_cause=root_cause)


def unmute(
    target: MuteTargetArgument = None, namespace: NamespaceOption = "", all_namespaces: AllNamespacesOption = False
) -> Unmute:
    """End a mute."""
    if not _target(target, namespace).text and not namespace:
        raise UsageError("Say what to unmute: a target, or all.")
    return Unmute(_target_or_all(target, namespace))


def ack(target: TargetArgument = None, namespace: NamespaceOption = "") -> Acknowledge:
    """Put your name on an alert, and stop its reminders."""
    return Acknowledge(_target(target, namespace))


def ask_platform(target: TargetArgument = None, namespace: NamespaceOption = "") -> AskPlatform:
    """Ask the platform team for help with an alert."""
    return AskPlatform(_target(target, namespace))


def routes(
    name: Annotated[str, typer.Argument(metavar="NAMESPACE")] = "", namespace: UnusedNamespaceOption = ""
) -> ShowRoutes:
    """Where alerts go, why, and who is pinged."""
    return ShowRoutes(name.lower() or namespace)


REPORTS: tuple[Callable[..., Question], ...] = (explain, capacity, nodes, daemonsets, disruptions, quota, what_if)
# These need the records of the running bot.
SLACK_ONLY: tuple[Callable[..., Request], ...] = (history, digest, mute, unmute, ack, ask_platform, routes)
# The terminal defines these itself. Slack knows their names so that it can say where they work.
# It does not know `wait` and `mcp`, since one is an ordinary word in a thread, and the other a likely namespace.
TERMINAL_COMMANDS = ("fit", "check", "serve", "demo", "doctor")
TERMINAL_OPTIONS = (
    "-f",
    "--file",
    "-o",
    "--output",
    "--kubeconfig",
    "--context",
    "--prometheus-url",
    "--version",
    "--install-completion",
    "--show-completion",
)
CLUSTER_OPTION = "--cluster"  # in Slack, any command takes it

DEFAULT_COMMAND = "explain"
HELP_COMMANDS = ("help", "?")
HELP_OPTIONS = ("-h", "--help")


def command_name(define: Callable[..., object]) -> str:
    return define.__name__.replace("_", "-")


def has_help_option(words: Sequence[str]) -> bool:
    return any(word in HELP_OPTIONS for word in words)


def suggest_command(words: Sequence[str], commands: Collection[str]) -> str:
    """A sentence for words that were read as a target, and name none. Empty unless one of them is like a command."""
    for word in words:
        if word.lower() in commands:
            return f"If you meant the command {word.lower()}, put it first, before any option."
    if words and (near := get_close_matches(words[0].lower(), commands, n=1, cutoff=0.75)):
        return f"Did you mean the command {near[0]}?"
    return ""


def parse_value(parse: Callable[[str], T], text: str) -> T:
    """A parser's complaint about a value already says how to write it, so it is shown as it is."""
    try:
        return parse(text)
    except ValueError as error:
        raise UsageError(str(error)) from error


def _comma_separated(values: Iterable[str] | None) -> tuple[str, ...]:
    parts = ",".join(values or ()).split(",")
    return tuple(part.strip() for part in parts if part.strip())


def _target(words: Sequence[str] | None, namespace: str) -> Target:
    """Two words are one target, as with kubectl: `deploy web` is `deploy/web`, and `shop web` is `shop/web`."""
    words = words or ()
    if len(words) > 2:
        raise TooManyTargets("That is more than one target")
    return Target("/".join(words), namespace)


def _target_or_all(words: Sequence[str] | None, namespace: str) -> Target:
    target = _target(words, namespace)
    if target.text.lower() == "all":
        return Target("", namespace)
    return target
