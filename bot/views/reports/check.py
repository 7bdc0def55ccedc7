"""The lines of `check`, which scripts parse."""

from collections.abc import Iterator, Sequence

from bot.model.causes import Cause
from bot.model.findings import Finding
from bot.model.pods import Pod
from bot.views.render.inline import printable

_SILENT = (Cause.UNKNOWN, Cause.NO_SCHEDULER, Cause.STARTING)


def reason(pod: Pod, finding: Finding) -> str:
    if finding.cause in _SILENT and finding.scheduler is None:
        return "no event"
    return "unknown" if pod.node else finding.cause.info.check_reason


def lines(pending: Sequence[tuple[Pod, Finding]], total: int, *, verbose: bool) -> Iterator[str]:
    for pod, finding in pending:
        yield _one_line(f"PENDING {pod.namespace}/{pod.name} {reason(pod, finding)}")
        if verbose and finding.scheduler:
            yield "  " + _one_line(finding.scheduler.message)
    yield f"ALERT {len(pending)} pending" if pending else f"OK {total} pods scheduled"


def _one_line(text: str) -> str:
    return printable(" ".join(text.splitlines()))
