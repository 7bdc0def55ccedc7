"""The lines of `check`, which scripts parse."""

from collections.abc import Iterator, Sequence

from bot.model.causes import Cause
from bot.model.findings import Finding
from bot.model.pods import Pod
from bot.views.render.inline import printable

# A pod gets one of these causes when no component has reported a problem with it.
_UNREPORTED_CAUSES = (Cause.UNKNOWN, Cause.NO_SCHEDULER, Cause.STARTING)


def reason(pod: Pod, finding: Finding) -> str:
    if finding.cause in _UNREPORTED_CAUSES and finding.scheduler is None:
        return "no event"
    if pod.node:
        return "unknown"  # the reasons that scripts know are all about scheduling
    return finding.cause.info.check_reason


def lines(pending: Sequence[tuple[Pod, Finding]], total: int, *, verbose: bool) -> Iterator[str]:
    for pod, finding in pending:
        yield _one_line(f"PENDING {pod.namespace}/{pod.name} {reason(pod, finding)}")
        if verbose and finding.scheduler:
            yield "  " + _one_line(finding.scheduler.message)
    if pending:
        yield f"ALERT {len(pending)} pending"
    else:
        yield f"OK {total} pods scheduled"


def _one_line(text: str) -> str:
    """A line break in a message must not start what a script would read as a line of ours."""
    return printable(" ".join(text.splitlines()))
