"""A Finding as JSON data. `explain` and `fit` give it the same fields."""

from typing import Annotated, TypedDict

from bot.model.advice import Room
from bot.model.causes import Cause
from bot.model.findings import AutoscalerStatus, Finding, Fix, SchedulerMessage, Tally
from bot.model.json_fields import ChangeData, means
from bot.model.pods import Pod
from bot.model.proposals import Actor
from bot.model.text import capitalised
from bot.views.document import RenderContext
from bot.views.render.inline import plain
from bot.views.reports.shared_data import Argv, Prose, UncheckedData


class RoomData(TypedDict):
    """How many of the stuck replicas a fix would place."""

    placed: int
    stuck: int
    at_least: Annotated[bool, means("Counting stopped early.")]


class FixData(TypedDict):
    text: Prose
    verified: Annotated[bool, means("With the fix, the replay finds a node for the pod.")]
    complete: Annotated[bool, means("The simulation places every replica, and the commands are the whole of the fix.")]
    actor: Annotated[Actor, means("Who has to act.")]
    replicas: RoomData | None
    cost: Prose
    commands: Annotated[list[Argv], means("To run in order.")]
    yaml: Annotated[str | None, means("What to change where a tool manages it, or the input of a command with `-f -`.")]
    changes: list[ChangeData]


class FindingData(TypedDict):
    """Why pods are stuck, and what to do about it."""

    cause: Annotated[Cause, means("The main cause.")]
    causes: Annotated[list[Cause], means("Every cause that was found.")]
    actor: Annotated[Actor, means("Who has to act on the first fix.")]
    summary: Prose
    evidence: list[Prose]
    unchecked: UncheckedData
    uncertain: Annotated[bool, means("A malformed object bears on it, or a refusal is known only from an event.")]
    scheduler: Annotated[
        SchedulerMessage | None,
        means("Its message, and its `counts` of nodes by cause, without the part about preemption."),
    ]
    replay: Annotated[
        Tally | None,
        means(
            "The scheduler's checks, repeated: the number of `nodes`, how many the pod `fits`, "
            "and `counts` by the first rule that each node fails."
        ),
    ]
    autoscaler: Annotated[
        AutoscalerStatus | None,
        means(
            "Its state, the `message` of its last event on the pod, and every pool. "
            "A node group is named by its ID after the last `/`."
        ),
    ]
    fixes: Annotated[list[FixData], means("The best first.")]


def finding_data(finding: Finding, context: RenderContext) -> FindingData:
    """What is the same for every pod with this finding. Its fixes list no changes until `with_changes` adds them."""
    return {
        "cause": finding.cause,
        "causes": finding.causes,
        "actor": finding.actor,
        "summary": plain(finding.summary, context),
        "evidence": [plain(phrase, context) for phrase in (*finding.evidence, finding.other_nodes) if phrase],
        "unchecked": [plain(phrase, context) for phrase in finding.unchecked],
        "uncertain": finding.uncertain,
        "scheduler": finding.scheduler,
        "replay": finding.replay,
        "autoscaler": finding.autoscaler,
        "fixes": [_fix_data(fix, context) for fix in finding.fixes],
    }


def with_changes(shared: FindingData, finding: Finding, pod: Pod | None) -> FindingData:
    """A copy of what `finding_data` gave, with the changes that each fix makes for this pod.

    It is a separate step so that a finding that thousands of pods share is put into words only once.
    """
    fixes: list[FixData] = []
    for fix, fix_data in zip(finding.fixes, shared["fixes"], strict=True):
        changes = []
        for change in fix.changes:
            changes += change.as_json(pod)
        fixes.append({**fix_data, "changes": changes})
    return {**shared, "fixes": fixes}


def _fix_data(fix: Fix, context: RenderContext) -> FixData:
    advice = fix.advice
    return {
        "text": plain(capitalised(advice.text), context),
        "verified": advice.verified,
        "complete": advice.complete,
        "actor": advice.actor,
        "replicas": _room_data(advice.room),
        "cost": " ".join(plain(cost, context) for cost in (*advice.costs, *advice.notes)),
        "commands": [command.argv for command in advice.commands],
        "yaml": advice.yaml or None,
        "changes": [],
    }


def _room_data(room: Room | None) -> RoomData | None:
    if room is None:
        return None
    return {"placed": room.placed, "stuck": room.wanted, "at_least": room.at_least}
