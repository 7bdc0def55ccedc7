"""The answer to `fit`, in words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from enum import Enum

from bot.model.pod_makers import NotJudged
from bot.model.text import Code, Count, Fact, Phrase, Strong, capitalised, joined, listing, say
from bot.reports.fit.verdicts import AutoscalerMaximum, Fit, ManifestFit, PoolNodes, SpareReplicas, StalledUpdate
from bot.views.document import Context, Divider, Page, Part, RenderContext, text
from bot.views.finding import explanation_parts, instructions, name_of, not_checked, runbook, titled

NO_WORKLOAD = say("The manifest holds no workload, so there is nothing to schedule.")
NONE_JUDGED = say("The manifest holds no workload that can be judged.")
_ROOM_NOT_JUDGED = say("Room was not judged, since pods that are out of view may fill the nodes.")
_NODES_NOT_JUDGED = say("Nodes were not judged, since they are not in view.")
_LEAST_FOR_TOTAL = 4  # workloads


class _FitOutcome(Enum):
    """The worst first, with the words for one workload and for several."""

    STICKS = "would stick", "would stick"
    MAY_STICK = "may still stick", "may still stick"
    NOT_JUDGED = "not judged", "not judged"
    GROWS = "fits after a scale-up", "fit after a scale-up"
    FITS = "fits", "fit"

    def of(self, workloads: int) -> str:
        one, several = self.value
        return one if workloads == 1 else several


def page(manifest: ManifestFit, context: RenderContext) -> Page:
    result = Page("fit")
    if len(manifest.workloads) + len(manifest.not_judged) >= _LEAST_FOR_TOTAL or manifest.shared_fix:
        result.parts += [*_opening(manifest, context), Divider()]
    for fit in manifest.workloads:
        result.parts += _workload_parts(fit, manifest, context)
        result.parts.append(Divider())
    for unjudged in manifest.not_judged:
        result.parts += [text(not_judged_line(unjudged)), Divider()]
    if manifest.workloads:
        result.footer += _footer(manifest)
    else:
        result.parts.append(text(no_workload_line(manifest)))
    return result


def _opening(manifest: ManifestFit, context: RenderContext) -> Iterator[Part]:
    counts = Counter(map(_outcome, manifest.workloads))
    counts[_FitOutcome.NOT_JUDGED] += len(manifest.not_judged)
    shares = [
        say("{count} {outcome}", count=counts[each], outcome=each.of(counts[each]))
        for each in _FitOutcome
        if counts[each]
    ]
    lines: list[Fact] = [
        Strong(say("{all}: {shares}", all=Count(counts.total(), "workload"), shares=joined(shares, ", ")))
    ]
    stuck = [fit.workload for fit in manifest.workloads if fit.finding]
    if stuck:
        lines.append(say("Would stick: {names}.", names=listing(map(name_of, stuck))))
    yield text(*lines)
    if manifest.shared_fix is None:
        return
    advice, served = manifest.shared_fix.fix.advice, manifest.shared_fix.serves
    effect: Fact = "nothing would stick then"
    if rest := [workload for workload in stuck if workload not in served]:
        effect = say("for all but {names}", names=listing(map(name_of, rest)))
    words = "→ {action} ({effect}; {actor})"
    yield text(say(words, action=Strong(capitalised(advice.text)), effect=effect, actor=advice.actor))
    if advice.costs:
        yield Context(joined(advice.costs, " "), indented=True)
    yield from instructions(advice, context)
    yield Context(say("Each fix below is for its own workload alone."), indented=True)


def no_workload_line(manifest: ManifestFit) -> Phrase:
    return NONE_JUDGED if manifest.not_judged else NO_WORKLOAD


def warning_lines(manifest: ManifestFit) -> Iterator[Phrase]:
    for fit in manifest.workloads:
        yield from (say("{name} may still stick. {why}", name=titled(fit.workload), why=why) for why in fit.warnings)
    if manifest.without_room:
        yield _ROOM_NOT_JUDGED if manifest.sees_nodes else _NODES_NOT_JUDGED
    if manifest.unread_rules:
        names = listing(f"{kind.name}s" for kind in manifest.unread_rules)
        yield say("{kinds} were not checked, since they could not be listed.", kinds=names)
    for workload, why in manifest.unanswered:
        yield say("The dry run gave no answer for {name}, since {why}.", name=titled(workload), why=why)
    if manifest.scheduler_trouble:
        yield manifest.scheduler_trouble


def not_judged_line(unjudged: NotJudged) -> Phrase:
    return say(
        "{name} ({kind}, {version}) · not judged: {reason}",
        name=Strong(f"{unjudged.namespace}/{unjudged.name}".lstrip("/")),
        kind=unjudged.kind,
        version=unjudged.api_version,
        reason=unjudged.reason,
    )


def _footer(manifest: ManifestFit) -> Iterator[Part]:
    if manifest.scheduler_trouble:
        yield text(manifest.scheduler_trouble)
    if manifest.new_nodes:
        words = "This allows for {nodes}." if manifest.sticks else "The whole manifest takes {nodes}."
        yield text(say(words, nodes=new_nodes_in_words(manifest.new_nodes)))
    yield Context(say(" ".join([*_about_nodes(manifest), _about_admission(manifest)])))


def _about_nodes(manifest: ManifestFit) -> Iterator[str]:
    if not manifest.sees_nodes:
        yield "Judged without nodes."
    elif manifest.new_nodes:
        yield "That counts on the cloud to have the machines in stock."
    elif not manifest.allows_scale_up:
        yield "Judged on today's nodes."
        if manifest.may_autoscale:
            yield "This cluster seems to have an autoscaler: --allow-scale-up counts the nodes that it could add."
        else:
            yield "An autoscaler, if there is one, may add more."


def _about_admission(manifest: ManifestFit) -> str:
    if not manifest.is_dry_run:
        return "Admission webhooks were not asked."
    if manifest.unanswered:
        return "The dry run stored nothing, and left admission open where that is said above."
    return "The API server was asked about one pod of each workload, in a dry run that stored nothing."


def _verdict(fit: Fit, *, sees_nodes: bool) -> Phrase:
    wanted, outcome = Count(fit.wanted, "pod"), _outcome(fit).of(1)
    if fit.placed is not None:
        words = "{outcome}: {placed} of {wanted} would {verb}"
        verb = "schedule" if sees_nodes else "be created"
        return say(words, outcome=outcome, placed=fit.placed, wanted=wanted, verb=verb)
    if sees_nodes:
        words = "room was not judged for its {wanted}, since pods that are out of view may fill the nodes"
    elif fit.warnings:
        words = "may still stick, and nodes were not judged for its {wanted}"
    else:
        words = "nodes were not judged; no quota or admission rule in view stops its {wanted}"
    return say(words, wanted=wanted)


def _workload_parts(fit: Fit, manifest: ManifestFit, context: RenderContext) -> Iterator[Part]:
    heading: list[Fact] = [joined((titled(fit.workload), _verdict(fit, sees_nodes=manifest.sees_nodes)))]
    if fit.stall:
        heading.append(_stall_line(fit, fit.stall))
    if fit.finding:
        explanation = fit.finding.explanation(fit.wanted - (fit.placed or 0))
        yield from explanation_parts(explanation, context, with_instructions=1, heading=heading)
        if fit.finding.other_nodes:
            yield Context(fit.finding.other_nodes)
        if link := runbook(fit.finding.cause, fit.workload, context):
            yield Context(link)
    else:
        yield text(*heading, *fit.warnings, *_room_lines(fit, may_grow=manifest.allows_scale_up))
    for note in fit.notes:
        yield Context(note)
    if fit.unchecked:
        yield not_checked(fit.unchecked)


def _outcome(fit: Fit) -> _FitOutcome:
    if fit.finding:
        return _FitOutcome.STICKS
    if fit.placed is None:
        return _FitOutcome.NOT_JUDGED
    if fit.warnings:
        return _FitOutcome.MAY_STICK
    return _FitOutcome.GROWS if fit.new_nodes else _FitOutcome.FITS


def _stall_line(fit: Fit, stall: StalledUpdate) -> Fact:
    where = say(
        "Its rollout would stall with {updated} of {wanted} updated and {old} left.",
        updated=stall.updated,
        wanted=fit.wanted,
        old=Count(stall.old, "old pod"),
    )
    end = say("The end state would fit, but not the way there.") if stall.end_fits else None
    return joined((where, end, stall.rule), " ")


def _room_lines(fit: Fit, *, may_grow: bool) -> Iterator[Fact]:
    if fit.new_nodes:
        yield say("Its pods would use {nodes}.", nodes=new_nodes_in_words(fit.new_nodes))
    if fit.spare:
        words = "{spare} without a further node." if may_grow else "{spare}."
        spare = say(words, spare=_spare_clause(fit.spare))
        yield joined((spare, fit.maximum and _maximum_sentence(fit.maximum)), " ")


def _spare_clause(spare: SpareReplicas) -> Phrase:
    more = Count(spare.replicas, "more replica")
    if spare.at_least:
        return say("At least {more} would fit", more=more)
    return say("{more} would fit", more=more) if spare.replicas else say("No more replicas would fit")


def _maximum_sentence(maximum: AutoscalerMaximum) -> Phrase:
    if maximum.fits is None:
        outcome = say("is too many to simulate: at least {placed} would fit", placed=maximum.placed)
    elif maximum.new_nodes:
        outcome = say("would fit, with {nodes}", nodes=new_nodes_in_words(maximum.new_nodes, "further node"))
    elif maximum.fits:
        outcome = say("would fit")
    elif maximum.quota:
        words = "would not fit: the quota {quota} stops it at {placed}"
        outcome = say(words, quota=Code(maximum.quota), placed=maximum.placed)
    else:
        outcome = say("would not fit: there is room for {placed}", placed=maximum.placed)
    return say("Its HPA's maximum of {most} {outcome}.", most=maximum.replicas, outcome=outcome)


def new_nodes_in_words(by_pool: Sequence[PoolNodes], noun: str = "new node") -> Fact:
    shares = [joined([Count(each.nodes, noun), each.like, "in", each.title, each.where], " ") for each in by_pool]
    return say("about {shares}", shares=listing(shares, len(shares)))
