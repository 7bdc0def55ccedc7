"""`check`: one line for each Pending pod, for cron and CI."""

from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer

from bot.cli.output import exit_with, note_caveats, print_note, refuse_damage, refuse_false_calm
from bot.cluster.dumps.load import GOOD_DUMP, Dumps
from bot.commands.grammar import parse_value
from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.model import kinds
from bot.model.duration import parse_duration
from bot.model.errors import InputError, UsageError
from bot.model.pods import Pod
from bot.model.snapshot import Snapshot
from bot.views.document import RenderContext
from bot.views.reports import check as view


def check(
    pods: Annotated[str, typer.Argument(help="The output of kubectl get pods -A -o json; - is standard input.")] = "-",
    events: Annotated[str | None, typer.Argument(help="The output of kubectl get events -A -o json.")] = None,
    verbose: Annotated[bool, typer.Option("-v", "--verbose", help="Add the scheduler's message.")] = False,
    older_than: Annotated[str, typer.Option(metavar="DURATION", help="Leave out younger pods.")] = "0s",
) -> None:
    """One line for each Pending pod, for cron and CI."""
    least_age = parse_value(parse_duration, older_than)
    dumps = _read(pods, events)
    snapshot = dumps.builder.publish()
    pending = _pending_pods(dumps, snapshot, least_age)
    if not pending:
        refuse_false_calm(snapshot)
    elif events is None and not snapshot.knows(kinds.EVENT):
        print_note("no events were given, so reasons come from the pods alone; add: kubectl get events -A -o json")
    note_caveats(snapshot, RenderContext(dumps.now))

    stuck_workloads = StuckWorkloads(snapshot, dumps.now)
    findings = [(pod, stuck_workloads.cause_of(pod)) for pod in pending]
    total = sum(len(in_namespace) for in_namespace in snapshot.pods.values())
    print("\n".join(view.lines(findings, total, verbose=verbose)))
    exit_with(stuck=bool(pending))


def _read(pods: str, events: str | None) -> Dumps:
    if pods == "-" and events == "-":
        raise UsageError("standard input can hold the pods or the events, not both")
    dumps = Dumps().read([pods])
    snapshot = dumps.builder.publish()
    if not snapshot.knows(kinds.POD):
        refuse_damage(snapshot.gaps.damaged_files)
        raise InputError(f"{pods}: it holds no pods. {GOOD_DUMP}")
    if events:
        dumps.read([events])
    return dumps


def _pending_pods(dumps: Dumps, snapshot: Snapshot, least_age: timedelta) -> list[Pod]:
    """They come in the order of the input, as kubectl listed them. Their age is by the clock, as cron needs it."""
    now = max(datetime.now(UTC), dumps.now)  # the cluster's clock may be ahead
    pending = []
    for key in dumps.pending_in_order:
        pod = snapshot.pod(*key)
        if pod is None or not pod.pending:  # a later document replaced it
            continue
        if pod.created is None or now - pod.created >= least_age:
            pending.append(pod)
    return pending
