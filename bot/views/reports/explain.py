"""The answer to `explain` and `/why-pending`."""

from collections.abc import Iterator, Sequence
from typing import Any

from bot.diagnosis.diagnose import Diagnosis
from bot.diagnosis.stuck_workloads import StuckWorkload
from bot.model.causes import Cause
from bot.model.findings import Finding, Fix
from bot.model.pods import Pod
from bot.model.quantity import CPU, MEMORY, PODS, show
from bot.model.redaction import quote
from bot.model.snapshot import Snapshot
from bot.model.text import Code, Count, Fact, Since, Strong, joined, listing, say
from bot.views.document import Action, Actions, Context, Divider, Page, Part, RenderContext, Section, Table, text
from bot.views.finding import (
    ANSWER,
    EVERYTHING,
    GLANCE,
    explanation_parts,
    heading,
    name_of,
    target_of,
)
from bot.views.render.csv import Sheet
from bot.views.render.inline import bullet, capitalised, plain

# In chat: workloads told in full, then those told in a line, then rows of like nodes.
_IN_FULL, _IN_BRIEF, _MOST_ROWS = 4, 7, 15


def page(found: Sequence[StuckWorkload], snapshot: Snapshot, context: RenderContext, *, details: bool = False) -> Page:
    pods = sum(each.replicas.stuck for each in found)
    title = say(
        "{count} stuck ({pods})", count=Count(len(found), "workload is", "workloads are"), pods=Count(pods, "pod")
    )
    result = Page(title if len(found) > 1 else say("{name} is stuck", name=name_of(found[0].workload)))
    if len(found) > 1:
        result.parts += [text(joined((Strong(title), context.cluster_label))), Divider()]
    full = found[:_IN_FULL] if context.in_chat else found
    for i, stuck in enumerate(full):
        if i:
            result.parts.append(Divider())
        result.parts += _workload(stuck, snapshot, context, alone=len(found) == 1, details=details)
    if brief := found[len(full) : len(full) + _IN_BRIEF]:
        lines = [
            bullet(
                say(
                    "{name} ({pods}): {why}",
                    name=Strong(name_of(each.workload)),
                    pods=Count(each.replicas.stuck, "pod"),
                    why=each.distinct[0].finding.summary,
                )
            )
            for each in brief
        ]
        result.parts += [Divider(), Section(lines)]
    if left := len(found) - len(full) - len(brief):
        unseen = found[-left].workload
        narrower = unseen.namespace if len({each.workload.namespace for each in found}) > 1 else name_of(unseen)
        hint = say(
            "{count} not shown: {names}. Ask about fewer: {example}",
            count=Count(left, "more workload"),
            names=listing((name_of(each.workload) for each in found[-left:]), 5),
            example=Code(f"{context.command} {narrower}"),
        )
        result.footer.append(Context(hint))
    return result


def _workload(
    stuck: StuckWorkload, snapshot: Snapshot, context: RenderContext, *, alone: bool, details: bool
) -> Iterator[Part]:
    waited = Since(stuck.since) if stuck.since else None
    above = heading(stuck.workload, stuck.replicas, waited, context.cluster_label if alone else None)
    roomy = alone or not context.in_chat
    shown = stuck.distinct if details and not context.in_chat else stuck.distinct[: 3 if roomy else 1]
    for i, each in enumerate(shown):
        depth = EVERYTHING if details else ANSWER if roomy else GLANCE
        yield from explanation_parts(
            each.finding.explanation(each.size), context, depth, above * (i == 0), count=len(stuck.distinct) > 1
        )
        yield from _details(each, context) if details else _nearest_nodes(each, snapshot, context, 3 if roomy else 1)
        if each.finding.unchecked and roomy:
            yield Context(say("Not checked: {items}.", items=joined(each.finding.unchecked, "; ")))
    if rest := stuck.distinct[len(shown) :]:
        causes = listing(dict.fromkeys(each.finding.cause.gist for each in rest))
        yield Context(
            say(
                "{pods} stuck too: {causes}.",
                pods=Count(sum(each.size for each in rest), "more pod is", "more pods are"),
                causes=causes,
            )
        )
    if context.in_chat and not details:
        yield Actions([("Details", Action.ASK_DETAILS, f"explain {target_of(stuck.workload)} --details")])


def _nearest_nodes(each: Diagnosis, snapshot: Snapshot, context: RenderContext, most: int) -> Iterator[Part]:
    """Free of allocatable, on the nodes that came nearest."""
    nodes = list(filter(None, map(snapshot.node, each.finding.nearest[:most])))
    if not nodes:
        return
    asked = each.pods[0].requests
    special = each.finding.cause in (Cause.EXTENDED_RESOURCE, Cause.EPHEMERAL_STORAGE, Cause.POD_LIMIT)
    resources = [
        CPU,
        MEMORY,
        *(
            name
            for name in asked
            if special and name not in (CPU, MEMORY) and (name != PODS or each.finding.cause == Cause.POD_LIMIT)
        ),
    ]
    rows: list[list[Fact]] = [["pod asks", *(show(name, asked.get(name, 0)) for name in resources)]]
    for node in nodes:
        sizes = (
            (name, node.allocatable.get(name, 0), snapshot.requested(node.name).get(name, 0)) for name in resources
        )
        rows.append(
            [node.name, *(f"{show(name, max(0, size - held))} of {show(name, size)}" for name, size, held in sizes)]
        )
    if not context.in_chat:
        yield Table(["free", *resources], rows, frozenset(range(1, len(resources) + 1)))
        return
    for name, *cells in rows[1:]:  # a table would wrap on a phone
        figures = (
            say("{cell} {resource}", cell=cell, resource=resource)
            for cell, resource in zip(cells, resources, strict=True)
        )
        yield Context(say("Free on {name}: {figures}", name=name, figures=joined(figures, ", ")))


def _details(each: Diagnosis, context: RenderContext) -> Iterator[Part]:
    finding = each.finding
    groups = finding.groups[:_MOST_ROWS] if context.in_chat else finding.groups
    if groups:
        rows = (
            say("{names}: {why}", names=group.names, why=joined(group.blockers, "; ") if group.blockers else "fits")
            for group in groups
        )
        yield text(Strong("Every node, nearest first"), *map(bullet, rows))
    if left := sum(group.count for group in finding.groups[len(groups) :]):
        yield Context(say("{count} further from fitting.", count=Count(left, "more node is", "more nodes are")))
    if finding.scheduler:
        yield Context(say("The scheduler's words: {message}", message=quote(finding.scheduler.message)))
    if each.pods:
        yield Context(say("Pods: {names}", names=listing((pod.name for pod in each.pods), 5)))


def finding_data(finding: Finding, pod: Pod | None, context: RenderContext) -> dict[str, Any]:
    return {
        "cause": finding.cause,
        "causes": finding.causes,
        "summary": plain(finding.summary, context),
        "evidence": [plain(each, context) for each in finding.evidence],
        "unchecked": [plain(each, context) for each in finding.unchecked],
        "uncertain": finding.uncertain,
        "scheduler": finding.scheduler,
        "replay": finding.replay,
        "autoscaler": finding.autoscaler,
        "fixes": [_fix_data(fix, pod, context) for fix in finding.fixes],
    }


def _fix_data(fix: Fix, pod: Pod | None, context: RenderContext) -> dict[str, Any]:
    advice = fix.advice
    return {
        "text": plain(capitalised(advice.text), context),
        "verified": advice.verified,
        "actor": advice.actor,
        "replicas": advice.room
        and {"placed": advice.room.placed, "stuck": advice.room.wanted, "at_least": advice.room.at_least},
        "cost": " ".join(plain(each, context) for each in advice.costs),
        "commands": [each.argv for each in advice.commands],
        "yaml": advice.yaml or None,
        "changes": [change.as_json(pod) for change in fix.changes] if pod else [],
    }


def data(found: Sequence[StuckWorkload], context: RenderContext) -> dict[str, Any]:
    pods, uncreated = [], []
    for stuck in found:
        where = {"namespace": stuck.workload.namespace, "workload": stuck.workload.label}
        for each in stuck.diagnoses:
            shared = finding_data(each.finding, None, context)
            if not each.pods:
                uncreated.append(where | {"count": each.size} | shared)
            for pod in each.pods:
                fixes = [
                    told | {"changes": [change.as_json(pod) for change in fix.changes]}
                    for told, fix in zip(shared["fixes"], each.finding.fixes, strict=True)
                ]
                pods.append(where | {"name": pod.name, "created": pod.created} | shared | {"fixes": fixes})
    return {"pods": pods, "uncreated": uncreated}


def sheet(found: Sequence[StuckWorkload], context: RenderContext) -> Sheet:
    def rows() -> Iterator[list[str | bool]]:
        for stuck in found:
            for each in stuck.diagnoses:
                best = each.finding.fixes[0].advice if each.finding.fixes else None
                told: list[str | bool] = [
                    each.finding.cause,
                    plain(each.finding.summary, context),
                    plain(capitalised(best.text), context) if best else "",
                    bool(best and best.verified),
                ]
                yield from (
                    [stuck.workload.namespace, stuck.workload.label, name, *told]
                    for name in [pod.name for pod in each.pods] or [""]
                )

    return Sheet(("namespace", "workload", "pod", "cause", "summary", "fix", "verified"), rows())
