"""The digest's chart of stuck pods."""

from zoneinfo import ZoneInfo

from bot.incidents.digest import DAY, Day, LostPool
from bot.model.causes import Cause
from bot.views.document import Chart

_MAX_SERIES = 4
_MAX_NAME = 20  # Slack's limit
# With fewer pods than this, an axis is marked in fractions of a pod. With fewer bars, there is no shape to see.
_LOWEST_PEAK = 5
_FEWEST_BARS = 2
# For causes whose gist is too long, and whose code is not plain words.
_SHORT_NAMES = {
    Cause.EPHEMERAL_STORAGE: "too little disk",
    Cause.EXTENDED_RESOURCE: "too few devices",
    Cause.TAINT: "nodes reserved",
    Cause.NODE_AFFINITY: "no node matches",
    Cause.PVC: "volume not ready",
    Cause.VOLUME_ZONE: "volume out of reach",
    Cause.GATED: "held by a gate",
    Cause.QUEUE_BLOCKED: "queue blocked",
    Cause.GANG: "waiting for group",
    Cause.SANDBOX: "pod network failed",
    Cause.QUOTA: "over quota",
    Cause.ADMISSION: "refused",
    Cause.CONTAINER_CONFIG: "cannot start",
}


def chart(day: Day, zone: ZoneInfo) -> Chart | None:
    """None unless there is something to see."""
    totals = [sum(in_bar) for in_bar in zip(*day.peaks.values(), strict=True)]
    filled = [total for total in totals if total]
    if len(filled) < _FEWEST_BARS or len(set(totals)) == 1:
        return None
    if max(max(peaks) for peaks in day.peaks.values()) < _LOWEST_PEAK:  # the bars stand side by side
        return None

    local = [start.astimezone(zone) for start in day.bars]
    labels = [f"{start:%H:%M}" for start in local]
    if len(set(labels)) < len(labels) or day.end - day.start > 1.05 * DAY:  # a time alone would not say which day
        labels = [f"{start:%a %H:%M}" for start in local]
    if len(set(labels)) < len(labels):
        labels = [f"{start.day} {start:%b %H:%M}" for start in local]

    causes = list(day.lost)
    series = {_name(cause): day.peaks[cause] for cause in causes[:_MAX_SERIES]}
    if other_peaks := [day.peaks[cause] for cause in causes[_MAX_SERIES:]]:
        series["other causes"] = [sum(in_bar) for in_bar in zip(*other_peaks, strict=True)]
    return Chart("Most pods stuck at once", labels, series)


def _name(cause: Cause | LostPool) -> str:
    if isinstance(cause, LostPool) or len(cause.gist) <= _MAX_NAME:
        return cause.gist
    return _SHORT_NAMES.get(cause, cause.replace("-", " "))
