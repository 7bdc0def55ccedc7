"""A diagnosis in full, and the pieces of it that every view shows. `brief` has the short form."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import quote

from bot.model import kinds
from bot.model.advice import Advice, Room
from bot.model.causes import Cause
from bot.model.findings import Explanation, ReplicaCounts
from bot.model.gaps import DamagedFile
from bot.model.kinds import Availability
from bot.model.proposals import Command
from bot.model.snapshot import Snapshot
from bot.model.text import Code, Count, Fact, Link, Ref, Since, Strong, capitalised, joined, listing, say
from bot.model.workloads import Workload
from bot.views.document import END_OF_INPUT, Context, Part, Preformatted, RenderContext, text
from bot.views.render.inline import bullet, names_only_others

_MAX_REASON_LENGTH = 150
_MAX_NAMESPACES_NAMED = 10
_CONTEXT_FLAGS = {"kubectl": "--context", "helm": "--kube-context"}


def name_of(workload: Workload) -> str:
    return f"{workload.namespace}/{workload.name}"


def target_of(workload: Workload) -> str:
    """What to type to ask about just this workload."""
    return f"{workload.namespace}/{workload.kind.lower()}/{workload.name}"


def cluster_option(cluster: str) -> str:
    return f"--cluster {shlex.quote(cluster)}"


def titled(workload: Workload) -> Fact:
    return say("{name} ({kind})", name=Strong(name_of(workload)), kind=workload.plain_kind)


def stuck_pods_line(replicas: ReplicaCounts, waited: Fact | None = None) -> Fact:
    """`3 Pending and 1 missing for 10 min`."""
    counts: list[Fact] = []
    if replicas.pending:
        counts.append(say("{count} Pending", count=replicas.pending))
    if replicas.uncreated:
        counts.append(say("{count} missing", count=replicas.uncreated))
    line = listing(counts or ["not ready"])
    return line if waited is None else say("{counts} for {time}", counts=line, time=waited)


def explanation_parts(
    explanation: Explanation,
    context: RenderContext,
    *,
    with_instructions: int,
    heading: Sequence[Fact] = (),
    with_pod_count: bool = False,
) -> Iterator[Part]:
    """The summary, the evidence and the fixes, of which the first `with_instructions` have their command or YAML."""
    summary: Fact = Strong(explanation.summary)
    if with_pod_count:
        summary = say("{pods}: {summary}", pods=Count(explanation.pods, "pod"), summary=summary)
    evidence = [phrase for phrase in explanation.evidence if not names_only_others(phrase, context)]
    yield text(*heading, summary, *map(bullet, evidence))
    yield from advice_parts(explanation.advice, context, with_instructions=with_instructions)


def advice_parts(fixes: Sequence[Advice], context: RenderContext, *, with_instructions: int) -> Iterator[Part]:
    for position, advice in enumerate(fixes):
        yield text(_advice_line(advice))
        notes = [note for note in advice.notes if not names_only_others(note, context)]
        if advice.costs or notes:
            yield Context(joined((*advice.costs, *notes), " "), indented=True)
        if position < with_instructions:
            yield from instructions(advice, context)


def runbook(cause: Cause, workload: Workload, context: RenderContext) -> Link | None:
    url = context.runbooks.get(cause)
    if not url:
        return None
    values = {"namespace": workload.namespace, "workload": workload.name, "cluster": context.cluster}
    for name, value in values.items():
        url = url.replace(f"{{{name}}}", quote(value, safe=""))
    return Link(url, "Runbook")


def thread_link(urls: Iterable[str | None]) -> Link | None:
    """To the first of several threads that has an address."""
    url = next(filter(None, urls), None)
    return Link(url, "Thread") if url else None


def not_checked(items: Sequence[Fact]) -> Context:
    return Context(say("Not checked: {items}.", items=joined(items, "; ")))


def _advice_line(advice: Advice) -> Fact:
    action: Fact = capitalised(advice.text)
    remarks: list[Fact | None] = []
    if advice.replicas_running > 2:
        remarks.append(say("all {count} replicas would run", count=advice.replicas_running))
    elif advice.replicas_running == 2:
        remarks.append("both replicas would run")
    elif advice.verified:
        action = say("Would schedule: {text}", text=advice.text)
        remarks.append(pods_placed(advice.room) if advice.room else None)
    elif advice.replicas_running:
        remarks.append("it would run")
    elif advice.room:
        remarks += [pods_placed(advice.room), "not verified"]
    remarks.append(advice.actor)
    return say("→ {action} ({remarks})", action=action, remarks=joined(remarks, "; "))


def pods_placed(room: Room) -> Fact | None:
    if room.wanted == 1:
        return None
    if room.placed == room.wanted:
        return say("all {count} pods", count=room.wanted) if room.wanted > 2 else "both pods"
    share = say("{placed} of {wanted} pods", placed=room.placed, wanted=room.wanted)
    if room.at_least:
        return say("at least {share}", share=share)
    return share


def instructions(advice: Advice, context: RenderContext) -> Iterator[Part]:
    if advice.where:
        yield Context(advice.where, indented=True)
        yield Preformatted(advice.yaml)
    # A command names its namespace and object outright, so it cannot be masked. It can only be left out.
    visible = [command for command in advice.commands if context.audience.sees(command.namespace)]
    if names_only_others(advice.text, context):  # as another team's work in the same namespace
        visible = [command for command in visible if command.namespace not in context.audience.shared]
    if context.kubectl_context and any(command.argv[0] == "vcctl" for command in visible):  # it has no such flag
        yield Context(say("First make {name} your current context.", name=Code(context.kubectl_context)), indented=True)
    if visible and advice.where:
        yield Context("Once that has reached the cluster, run:", indented=True)
    if visible:
        yield Preformatted(_script(visible, advice.yaml, context))


def _script(commands: Sequence[Command], yaml: str, context: RenderContext) -> str:
    """A `kubectl wait` checks that the rest is still safe, so then each command runs only if the last succeeded."""
    is_guarded = any(command.argv[3:4] == ("wait",) for command in commands)
    lines = []
    for position, command in enumerate(commands, 1):
        ending = " &&" if is_guarded and position < len(commands) else ""
        if command.argv[-2:] == ("-f", "-"):
            ending = f" <<'{END_OF_INPUT}'{ending}\n{yaml}{END_OF_INPUT}"
        lines.append(_to_paste(command, context) + ending)
    return "\n".join(lines)


def _to_paste(command: Command, context: RenderContext) -> str:
    program, *arguments = command.argv
    if context.kubectl_context and program in _CONTEXT_FLAGS:
        arguments = [_CONTEXT_FLAGS[program], context.kubectl_context, *arguments]
    return shlex.join([program, *arguments])


def caveats(snapshot: Snapshot, context: RenderContext) -> list[Fact]:
    """Says where the snapshot behind an answer is old or incomplete."""
    notes = [_staleness_note(snapshot)]
    if snapshot.only_namespaces and snapshot.knows(kinds.NODE):
        notes.append(say("Other namespaces are not in view, so nodes may be fuller than they look."))
    elif snapshot.only_namespaces:
        template = (
            "Nodes, volumes and other namespaces are not in view, so only the cluster's messages tell of them, "
            "and no fix is verified."
        )
        notes.append(say(template))
    if snapshot.gaps.only_namespaces is not None:
        notes.append(_some_namespaces_note(snapshot.gaps.only_namespaces))
    elif snapshot.lone_namespace:
        template = (
            "All pods here are in {name}. If the dump left out other namespaces, nodes are fuller than they look."
        )
        notes.append(say(template, name=snapshot.lone_namespace))
    notes.append(_skipped_note(snapshot, context))
    notes.append(_damaged_files_note(snapshot.gaps.damaged_files))
    notes.append(stray_files_note(snapshot.gaps.stray_files))
    return [note for note in notes if note is not None]


def _some_namespaces_note(namespaces: Sequence[str]) -> Fact:
    in_view: Fact = "some namespaces"
    if namespaces:
        in_view = listing(namespaces, most=_MAX_NAMESPACES_NAMED)
    template = (
        "Only the pods of {namespaces} are in view. Pods of other namespaces may be stuck, and nodes may be fuller "
        "than they look. Dump all namespaces, as kubectl does with -A."
    )
    return say(template, namespaces=in_view)


def _damaged_files_note(files: Sequence[DamagedFile]) -> Fact | None:
    if not files:
        return None
    names = listing(
        say("{name} ({reason})", name=Code(file.name), reason=file.reason[:_MAX_REASON_LENGTH]) for file in files
    )
    return say("This answer is incomplete and uncertain, because {names} could not be read.", names=names)


def stray_files_note(names: Sequence[str]) -> Fact | None:
    if not names:
        return None
    files = Count(len(names), "file that is not a dump", "files that are not dumps")
    return say("Skipped {files}: {names}.", files=files, names=listing(map(Code, names)))


def _staleness_note(snapshot: Snapshot) -> Fact | None:
    if snapshot.stale_since:
        age = Since(snapshot.stale_since)
        return say("The cluster cannot be reached. This is what was last known, {age} ago.", age=age)
    stale_kinds = [kind.name for kind in snapshot.kinds_that_are(Availability.STALE)]
    if stale_kinds:
        return say("What is known of {kinds} may be out of date.", kinds=listing(stale_kinds))
    return None


def _skipped_note(snapshot: Snapshot, context: RenderContext) -> Fact | None:
    names = []
    for skipped in snapshot.skipped:
        if context.audience.sees(skipped.namespace):
            name = Ref(skipped.kind, skipped.namespace, skipped.name)
            reason = Code(skipped.reason[:_MAX_REASON_LENGTH])
            names.append(say("{kind} {name} ({reason})", kind=skipped.kind, name=name, reason=reason))
    if not names:
        return None
    return say("Malformed, and skipped: {names}.", names=listing(names))
