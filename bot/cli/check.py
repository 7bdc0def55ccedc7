"""`check`: one line for each Pending pod, for cron and CI."""

import sys
from typing import Annotated

import typer

from bot.cli.output import note_caveats, refuse_false_calm
from bot.cluster.dumps.load import GOOD_DUMP, Dumps, files_in
from bot.commands.slash import parsed
from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.model import kinds
from bot.model.duration import parse_duration
from bot.model.errors import InputError, UsageError
from bot.views.document import RenderContext
from bot.views.reports import check as view


def check(
    pods: Annotated[str, typer.Argument(help="The output of kubectl get pods -A -o json; - is standard input.")] = "-",
    events: Annotated[str | None, typer.Argument(help="The output of kubectl get events -A -o json.")] = None,
    verbose: Annotated[bool, typer.Option("-v", "--verbose", help="Add the scheduler's message.")] = False,
    older_than: Annotated[str, typer.Option(metavar="DURATION", help="Leave out younger pods.")] = "0s",
) -> None:
    """One line for each Pending pod, for cron and CI."""
    least_age = parsed(parse_duration, older_than)
    if pods == events == "-":
        raise UsageError("standard input can hold the pods or the events, not both")
    dumps = Dumps()
    dumps.read(files_in([pods]))
    if not dumps.builder.publish().knows(kinds.POD):
        raise InputError(f"{pods}: it holds no pods. {GOOD_DUMP}")
    dumps.read(files_in([events] if events else []))
    snapshot, now = dumps.builder.publish(), dumps.now
    stuck_workloads = StuckWorkloads(snapshot)
    in_order = [pod for key in dumps.pending_in_order if (pod := snapshot.pod(*key))]
    pending = [pod for pod in in_order if pod.pending and (pod.created is None or now - pod.created >= least_age)]
    if not pending:
        refuse_false_calm(snapshot)
    if pending and events is None and not snapshot.knows(kinds.EVENT):
        print(
            "NOTE no events were given, so reasons come from the pods alone; add: kubectl get events -A -o json",
            file=sys.stderr,
        )
    note_caveats(snapshot, RenderContext(now))
    print(
        *view.lines(
            [(pod, stuck_workloads.diagnosis_of(pod).finding) for pod in pending],
            sum(map(len, snapshot.pods.values())),
            verbose=verbose,
        ),
        sep="\n",
        flush=True,
    )
    raise typer.Exit(int(bool(pending)))
