"""A Finding as JSON data. `explain` and `fit` give it the same fields."""

from typing import Any

from bot.model.advice import Room
from bot.model.findings import Finding, Fix
from bot.model.pods import Pod
from bot.model.text import capitalised
from bot.views.document import RenderContext
from bot.views.render.inline import plain


def finding_data(finding: Finding, context: RenderContext) -> dict[str, Any]:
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


def with_changes(shared: dict[str, Any], finding: Finding, pod: Pod | None) -> dict[str, Any]:
    """A copy of what `finding_data` gave, with the changes that each fix makes for this pod.

    It is a separate step so that a finding that thousands of pods share is put into words only once.
    """
    fixes = []
    for fix, fix_data in zip(finding.fixes, shared["fixes"], strict=True):
        changes = []
        for change in fix.changes:
            changes += change.as_json(pod)
        fixes.append(fix_data | {"changes": changes})
    return shared | {"fixes": fixes}


def _fix_data(fix: Fix, context: RenderContext) -> dict[str, Any]:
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


def _room_data(room: Room | None) -> dict[str, Any] | None:
    if room is None:
        return None
    return {"placed": room.placed, "stuck": room.wanted, "at_least": room.at_least}
