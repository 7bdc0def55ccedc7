"""What every question about a cluster gives, and how it says that it cannot."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from bot.diagnosis.states.not_ready import NotReady
from bot.diagnosis.stuck_workloads import StuckWorkload
from bot.model.errors import UsageError
from bot.model.kinds import AnyKind, Availability
from bot.model.snapshot import Snapshot
from bot.views.document import Page
from bot.views.render.csv import CsvTable

_HOW_TO_BRING_INTO_VIEW = {
    Availability.NOT_IN_DUMP: "add them to the dump",
    Availability.FORBIDDEN: "grant the right to list them",
    Availability.NOT_READ: "they are read only with rights across the whole cluster, and WHY_PENDING_NAMESPACES unset",
    Availability.NOT_INSTALLED: "this cluster has no such kind",
}


@dataclass(frozen=True)
class Answer:
    """Each form is made only if it is asked for."""

    page: Callable[[], Page]
    data: Callable[[], Mapping[str, object]]
    csv_table: Callable[[], CsvTable]
    stuck: bool = False
    workloads: Sequence[StuckWorkload] = ()  # that `explain` found, the worst first
    not_ready: Sequence[NotReady] = ()  # those that run and fail


def need(snapshot: Snapshot, *needed: AnyKind) -> None:
    missing = [kind for kind in needed if not snapshot.knows(kind)]
    if missing:
        names = " and ".join(kind.plural for kind in missing)
        how = _HOW_TO_BRING_INTO_VIEW.get(snapshot.availability(missing[0]), "the API server has not sent them")
        raise UsageError(f"This needs {names}, which are not in view: {how}.")
