"""One grammar: each row is typed both in Slack and in a terminal."""

import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import typer

from bot.cli import reports
from bot.cli.main import app
from bot.commands import grammar, slash
from bot.commands.questions import Capacity, DaemonSets, Disruptions, Explain, Nodes
from bot.commands.requests import AddMute, Help, History, Unmute
from bot.commands.targets import Target
from bot.model.errors import UsageError
from bot.model.selectors import parse_selector
from bot.reports.capacity import Options
from tests.support.objects import pod

HOUR = timedelta(hours=1)
IN_SHOP = Explain(Target("", "shop"))


@pytest.fixture
def in_terminal(cli, monkeypatch):
    """Gives the request and the notes that a terminal would go on to answer, or raises its complaint."""
    seen = []

    def record(question, source, form, *, option_notes):
        seen.append((question, option_notes))
        raise typer.Exit

    monkeypatch.setattr(reports, "ask", record)

    def parse(text):
        ran = cli(*shlex.split(text))
        if ran.code:
            raise UsageError(ran.err.removesuffix("\n"))
        return seen.pop()

    return parse


def in_slack(text):
    command = slash.parse(text)
    return command.request, command.notes


@pytest.fixture(params=["slack", "terminal"])
def parse(request, in_terminal):
    return in_slack if request.param == "slack" else in_terminal


ACCEPTED = {
    "no command word": ("shop/web -d", Explain(Target("shop/web"), details=True)),
    "an option first": ("-n shop", IN_SHOP),
    "a command in capitals": ("DaemonSets", DaemonSets()),
    "a namespace in capitals": ("explain -n Shop", IN_SHOP),
    "all namespaces": ("explain -A", Explain()),
    "all namespaces, in full": ("capacity --all-namespaces", Capacity()),
    "a kind and a name": ("explain deploy web", Explain(Target("deploy/web"))),
    "an option between two words": ("explain shop -d web", Explain(Target("shop/web"), details=True)),
    "the start of a flag": ("explain --det", Explain(details=True)),
    "the start of an option": ("explain --name shop", IN_SHOP),
    "the start of an option, with =": ("capacity --group=zone", Capacity(Options(("zone",)))),
    "one letter of an option": ("disruptions --s 1h", Disruptions(since=HOUR)),
    "a short option with =": ("explain -n=shop", IN_SHOP),
    "a short option joined to its value": ("explain -nshop", IN_SHOP),
    "= in the value too": ("nodes -l=a=b", Nodes(parse_selector("a=b"))),
    "= in a joined value": ("nodes -la=b", Nodes(parse_selector("a=b"))),
    "flags in one word": ("explain -dA", Explain(details=True)),
    "a flag and an option in one word": ("capacity -ug zone", Capacity(Options(("zone",), usage=True))),
    "a value that begins with a dash": ("capacity -r -gpu", Capacity(Options(resources=("-gpu",)))),
    "commas and repeats": ("capacity -r cpu,memory -r gpu", Capacity(Options(resources=("cpu", "memory", "gpu")))),
    "-- before a target": ("explain -- web", Explain(Target("web"))),
    "-- before an option": ("-- web -d", Explain(Target("web"), details=True)),
    "-- at the end": ("nodes --", Nodes()),
    "the same value twice": ("explain -n shop -n shop", IN_SHOP),
}


@pytest.mark.parametrize(("text", "meaning"), ACCEPTED.values(), ids=ACCEPTED)
def test_what_either_accepts_both_accept(parse, text, meaning):
    assert tuple(parse(text)) == (meaning, [])


NOTED = {
    "nodes in a namespace": ("nodes -n shop", Nodes(), "-n/--namespace does not apply to nodes"),
    "nodes in all namespaces": ("nodes -A", Nodes(), "-A/--all-namespaces does not apply to nodes"),
    "all namespaces and one": ("explain -A -n shop", IN_SHOP, "-A/--all-namespaces does not apply together with -n"),
    "two namespaces": ("explain -n ops -n shop", IN_SHOP, '-n/--namespace "ops" does not apply'),
    "two selectors": ("nodes -l a -l b", Nodes(parse_selector("b")), '-l/--selector "a" does not apply'),
    "by use, without use": ("capacity --sort used", Capacity(Options(sort="used")), "unless -u/--usage"),
    "namespaces by what is free": (
        "capacity -g namespace --sort free",
        Capacity(Options(("namespace",), sort="free")),
        "a namespace has no such figure",
    ),
}


@pytest.mark.parametrize(("text", "meaning", "words"), NOTED.values(), ids=NOTED)
def test_an_option_that_does_not_apply_gets_one_note(parse, text, meaning, words):
    request, [note] = parse(text)
    assert request == meaning
    assert words in note


REFUSED = {
    "another command's option": ("nodes -d", "No such option: -d"),
    "an ambiguous start": ("capacity --s free", "--s could be --selector or --sort or --show-zero"),
    "no value": ("daemonsets -n", "-n needs a value"),
    "a value for a flag": ("explain --details=no", "--details takes no value"),
    "a value for a short flag": ("explain -d=false", "-d takes no value"),
    "a wrong choice": ("capacity --sort size", "--sort"),
    "a word too many": ("nodes surplus", "surplus"),
    "three words": ("explain x y z", "more than one target"),
}


@pytest.mark.parametrize(("text", "cause"), REFUSED.values(), ids=REFUSED)
def test_a_mistake_gets_one_line_with_the_usage(parse, text, cause):
    with pytest.raises(UsageError, match=f"{cause}.* Usage: (why-pending )?{text.split()[0]} ") as raised:
        parse(text)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    "text", ["help", "HELP", "?", "-h", "nodes --help", "explain -dh", "nodes --nope -h", "fit -h"]
)
def test_ways_to_ask_for_help(cli, text):
    assert slash.parse(text).request == Help()
    ran = cli(*text.split())
    assert (ran.code, "Usage: why-pending" in ran.out) == (0, True)


def test_only_slack_has_a_default_period(in_terminal):
    assert slash.parse("disruptions").request == Disruptions(since=24 * HOUR)
    assert in_terminal("disruptions") == (Disruptions(), [])


def test_a_period_of_zero_is_as_none(in_terminal):
    note = "--since does not apply when it is zero, so the answer is as without it."
    assert in_slack("disruptions --since 0") == (Disruptions(since=24 * HOUR), [note])
    assert in_terminal("disruptions --since 0") == (Disruptions(since=timedelta()), [note])


def test_json_hides_no_row(in_terminal):
    _, [note] = in_terminal("capacity -z -o json")
    assert note.startswith("-z/--show-zero does not apply to the rows")


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("disruptons", "Did you mean the command disruptions?"),
        ("-n shop capacity", "the command capacity, put it first"),
    ],
)
def test_a_command_that_was_taken_for_a_target(cli, timeline, text, hint):
    t = timeline()
    t.stick("web")
    assert hint in t.ask(text)
    assert hint in cli(*text.split(), "-f", [pod("web")]).err
    assert "command" not in t.ask("wbe")


@pytest.mark.parametrize("text", ["capacity -g zone -g node", "capacity -z", "capacity --sort name"])
def test_what_only_the_summary_in_slack_passes_over(in_terminal, text):
    request, [note] = in_slack(text)
    assert text.split()[1] in note
    assert in_terminal(text) == (request, [])


ONLY_IN_SLACK = {
    "a digest of one namespace": ("digest -n shop", "-n/--namespace does not apply to the digest"),
    "words after help": ("help nodes -x", '"nodes -x" does not apply'),
    "help within a reason": ("mute web 1h see -h", "nothing was run"),
    "an option within a reason": ("mute web 1h --force", '"--force" does not apply as an option'),
    "a mute of all namespaces and one": ("mute -A web 1h -n shop", "-A/--all-namespaces does not apply"),
}


@pytest.mark.parametrize(("text", "words"), ONLY_IN_SLACK.values(), ids=ONLY_IN_SLACK)
def test_notes_on_commands_that_only_slack_has(text, words):
    [note] = slash.parse(text).notes
    assert words in note


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("history deploy web --name=Shop", History(Target("deploy/web", "shop"))),
        ("mute -n shop 1h", AddMute(Target("", "shop"), HOUR)),
        ("mute all 1h -nshop", AddMute(Target("", "shop"), HOUR)),
        ("mute web 1h soon --namesp shop --now", AddMute(Target("web", "shop"), HOUR, "soon --now")),
        ("mute 2h 1h", AddMute(Target("2h"), HOUR)),
        ("mute deploy web 1H -- see --file -o", AddMute(Target("deploy/web"), HOUR, "-- see --file -o")),
        ("unmute ALL -nshop", Unmute(Target("", "shop"))),
    ],
)
def test_commands_that_only_slack_has(in_terminal, text, meaning):
    assert slash.parse(text).request == meaning
    with pytest.raises(UsageError, match="works only in Slack"):
        in_terminal(text)


@pytest.mark.parametrize(
    "option", ["-f x", "--file=x", "-df x", "-ojson", "--out csv", "--kubeconfig x", "--context x"]
)
def test_slack_refuses_the_options_of_a_terminal(option, capsys):
    with pytest.raises(UsageError, match="works only in a terminal"):
        slash.parse(f"explain {option}")
    assert capsys.readouterr() == ("", "")


def test_slack_knows_the_names_of_all_that_a_terminal_adds():
    terminal = typer.main.get_command(app)
    params = [*terminal.params, *terminal.commands["daemonsets"].params]
    flags = {flag for param in params for flag in param.opts}
    assert flags - {"-n", "--namespace", "-A", "--all-namespaces"} == set(grammar.TERMINAL_OPTIONS)
    assert set(terminal.commands) - set(slash.USAGE) == {*grammar.TERMINAL_COMMANDS, "wait", "mcp"}


def test_threads_do_not_mix_up_their_commands():
    numbers = range(4000)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(8) as pool:
            requests = list(pool.map(lambda number: slash.parse(f"w{number} -n n{number}").request, numbers))
    finally:
        sys.setswitchinterval(interval)
    assert requests == [Explain(Target(f"w{number}", f"n{number}")) for number in numbers]
