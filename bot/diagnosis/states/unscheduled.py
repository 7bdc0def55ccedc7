"""Diagnoses a pod that has no node, weighing the replay against what the scheduler said."""

import re
from collections.abc import Iterator
from itertools import chain

from msgspec.structs import replace

from bot.diagnosis import rollout_diff as rollout
from bot.diagnosis.states import scheduler_only as from_message
from bot.fixes import pod_template as templates
from bot.fixes.search import MOST_FIXES, find_fixes
from bot.model.causes import Cause
from bot.model.findings import Advice, Finding, Fix, NodeGroup
from bot.model.redaction import quote
from bot.model.text import Code, Phrase, Since, listing, say
from bot.scheduling.blocker import Blocker, Distance, Scene, nodes_that, refs
from bot.scheduling.filters import dynamic_resources as devices
from bot.scheduling.filters import volume_claims as claims
from bot.scheduling.overlay import Overlay
from bot.scheduling.pending_pods import Case
from bot.scheduling.replay import Group, Replay
from bot.scheduling.state import positions, union
from bot.signals.scheduler import Hearsay, asked_at
from bot.signals.scheduler_message import headline

_OUTAGES = (Cause.NODE_NOT_READY, Cause.NODE_PRESSURE)
_SHORTAGES = frozenset({Cause.CPU, Cause.MEMORY, Cause.POD_LIMIT})
_TAINTS = frozenset({Cause.TAINT, *_OUTAGES, Cause.CORDONED})  # a message may not tell these apart


def diagnose_unplaced(case: Case, heard: Hearsay) -> Finding:
    replay = Replay(case.pod, case.index) if case.snapshot.knows("Node") and case.snapshot.knows("Pod") else None
    finding = _waiting(case, heard, replay) or _refused(case, heard, replay)
    evidence = [
        *filter(None, [heard.autoscaler_news()]),
        *finding.evidence,
        *devices.describe(case.pod, case.snapshot),
        *claims.held_elsewhere(case.pod, case.index),
    ]
    if heard.autoscaler_state == "scaling-up":
        wait = Fix(
            Advice(say("wait for the new node; past a quarter of an hour, find out why it has not joined"), "platform")
        )
        asked = asked_at(case.pod, case.snapshot)
        summary = say(
            "The autoscaler asked for a node for it {time} ago. {why}", time=Since(asked), why=finding.summary
        )
        finding = replace(finding, summary=summary, scaling_since=asked, fixes=(wait, *finding.fixes[: MOST_FIXES - 1]))
    finding = replace(finding, evidence=tuple(evidence), scheduler=heard.said, autoscaler=heard.autoscaler)
    if replay is None:
        return replace(finding, unchecked=(say("every node, since nodes are not in view"),))
    rows = tuple(
        NodeGroup(
            case.index.names(group.nodes), group.nodes.bit_count(), tuple(each.label() for each in group.blockers)
        )
        for group in replay.groups
    )
    return replace(finding, replay=replay.tally(), groups=rows, unchecked=tuple(each.text for each in replay.unchecked))


def _waiting(case: Case, heard: Hearsay, replay: Replay | None) -> Finding | None:
    """The states in which no node has refused the pod."""
    pod, spec = case.pod, case.pod.spec
    if spec.scheduling_gates:
        gates = [each.name for each in spec.scheduling_gates]
        summary = say(
            "The pod is held back on purpose, by the scheduling gate {gates}.", gates=listing(map(Code, gates))
        )
        keeper = (
            "Kueue removes its gate when the queue has quota; see the Workload's status"
            if any("kueue" in each for each in gates)
            else "ask what set the gate why it has not removed it"
        )
        return Finding(Cause.GATED, summary, tuple(_outlook(case, replay)), (Fix(Advice(Phrase(keeper))),))
    if spec.has_other_scheduler and not heard.spoke and pod.condition("PodScheduled") is None:
        name = Code(spec.scheduler_name)
        summary = say(
            "The pod asks for the scheduler {name}, which has not looked at it: it is probably not running.", name=name
        )
        fix = Fix(
            Advice(
                say("install or repair {name}, or remove {field}", name=name, field=Code("schedulerName")), "platform"
            )
        )
        return Finding(Cause.NO_SCHEDULER, summary, tuple(_outlook(case, replay)), (fix,))
    victims = [
        each
        for each in case.snapshot.by_node.get(pod.nominated, ())
        if each.deleted and each.spec.priority < spec.priority
    ]
    if victims:
        summary = say(
            "The scheduler has chosen {node}, and is waiting for the pods that it preempted to leave: {pods}.",
            node=pod.nominated,
            pods=refs(victims),
        )
        return Finding(
            Cause.PREEMPTING,
            summary,
            fixes=(Fix(Advice(say("wait out their grace period"))),),
            nearest=(pod.nominated,),
        )
    if pod.nominated and "terminating pod on the nominated node" in heard.message:
        return Finding(
            Cause.PREEMPTING,
            say("The scheduler has chosen {node}, and is waiting for preempted pods to leave it.", node=pod.nominated),
        )
    return None


def _outlook(case: Case, replay: Replay | None) -> Iterator[Phrase]:
    if replay and replay.fits:
        yield say("By the default scheduler's rules it would fit on {names}.", names=case.index.names(replay.fits))
    elif replay and replay.groups:
        scene, blocker, _ = _nearest(case, replay)
        yield say("It would not fit now either. {why}", why=blocker.summary(scene))


def _refused(case: Case, heard: Hearsay, replay: Replay | None) -> Finding:
    if replay is None:
        return from_message.without_nodes(case, heard)
    if not case.index.nodes:
        return from_message.NO_NODES
    if replay.fits:
        return from_message.despite_room(case, heard, replay)
    blind_spots = {Cause.GANG, *(cause for each in replay.unchecked for cause in each.causes)}
    # A clause with no count is about the whole pod. If the replay cannot see its subject, it outranks any node's.
    whole_pod = tuple(
        each
        for each in heard.clauses
        if each.cause in blind_spots and (each.nodes is None or each.nodes == len(case.index.nodes))
    )
    seen = {blocker.cause for blocker in replay.blockers if blocker.distance == Distance.WHOLE_POD}
    if whole_pod and not seen:
        finding = from_message.finding(case, heard, headline(whole_pod))
        return replace(finding, evidence=(*finding.evidence, *_outlook(case, replay)))
    return templates.for_outdated(case, _from_replay(case, heard, replay))


def _nearest(case: Case, replay: Replay) -> tuple[Scene, Blocker, Group]:
    view, group = case.index, replay.groups[0]
    # The pods of a failed or draining node count until they are gone, which would pass it off as merely full.
    closed = union(each.nodes for each in replay.blockers if each.cause in (Cause.NODE_NOT_READY, Cause.CORDONED))
    if leaving := [pod for at in positions(closed) for pod in view.pods_on(at) if pod.deleted]:
        emptied = Overlay(view)
        for pod in leaving:
            emptied.remove(pod)
        later = Replay(case.pod, emptied)
        nearest = next((each for each in later.groups if each.blockers), None)
        if nearest and nearest.distance <= Distance.CORDON + Distance.DOWN and nearest.nodes & closed:
            replay, group = later, nearest
    blocker = group.headline(view)
    return Scene(case, group.best(view), replay.pool(group, blocker)), blocker, group


def _from_replay(case: Case, heard: Hearsay, replay: Replay) -> Finding:
    scene, blocker, group = _nearest(case, replay)
    besides = [each for each in group.blockers if each is not blocker]
    evidence = [*rollout.evidence(case), *blocker.evidence(scene)]
    for other in besides:
        if other.distance == Distance.WHOLE_POD:
            evidence.append(other.summary(scene))
    labels = [each.label() for each in besides if each.distance != Distance.WHOLE_POD]
    if labels and blocker.distance != Distance.WHOLE_POD:
        evidence.append(
            say("The nearest node, {node}, has more against it: {labels}.", node=scene.node, labels=listing(labels, 4))
        )
    elif labels:
        evidence.append(
            say(
                "Even with that mended it would not fit. On the nearest node, {node}: {labels}.",
                node=scene.node,
                labels=listing(labels, 4),
            )
        )
    if blocker.distance != Distance.WHOLE_POD:
        evidence += _other_nodes(case, replay, scene.pool & blocker.nodes | group.nodes)
    notes, doubt = _disagreements(case, heard, replay, blocker, group)
    evidence += notes
    proven = find_fixes(case, replay, provable=replay.provable and not doubt)
    advice = [Fix(Advice(text, actor)) for text, actor in blocker.advice(scene)]
    fixes = [*advice, *proven] if blocker.cause in _OUTAGES else [*rollout.advice(case), *proven, *advice]
    return Finding(
        blocker.cause,
        blocker.summary(scene),
        tuple(each for i, each in enumerate(evidence) if each not in evidence[:i]),
        tuple(fixes[:MOST_FIXES]),
        others=tuple(each.cause for each in chain.from_iterable(group.blockers for group in replay.groups)),
        nearest=_roomiest(case, scene, blocker),
        shared=blocker.shared(scene),
    )


def _disagreements(
    case: Case, heard: Hearsay, replay: Replay, blocker: Blocker, group: Group
) -> tuple[list[Phrase], bool]:
    """Where the scheduler saw something else than the replay does, and whether that bars proof of a fix."""
    said, notes = {each.cause for each in heard.clauses}, []
    plugin = any(clause.cause == Cause.UNKNOWN and clause.nodes for clause in heard.clauses)
    same_taints = said & _TAINTS and _TAINTS & {each.cause for each in group.blockers}
    if heard.message and blocker.cause not in said and not same_taints:
        notes.append("The scheduler last said otherwise, and may be out of date: {message}")
    elif (said & _SHORTAGES) - {each.cause for each in replay.blockers}:
        notes.append("The scheduler found nodes fuller than this, so it is out of date or pods are missing: {message}")
    elif (counted := re.match(r"0/(\d{1,9}) nodes", heard.message)) and int(counted[1]) > len(case.index.nodes):
        notes.append("The scheduler counted more nodes, so some have gone or are missing here: {message}")
    if plugin:
        notes.append("The scheduler also applies a rule that cannot be replayed: {message}")
    return [say(each, message=quote(heard.message)) for each in notes], plugin


def _other_nodes(case: Case, replay: Replay, told: int) -> Iterator[Phrase]:
    """Why not the rest, by the worst blocker of each."""
    by_blocker: dict[Blocker, int] = {}
    for group in replay.groups:
        obvious = any(each.distance in (Distance.CONTROL_PLANE, Distance.NOT_PINNED) for each in group.blockers)
        if (nodes := group.nodes & ~told) and not obvious:
            worst = max(group.blockers, key=lambda each: each.distance)
            by_blocker[worst] = by_blocker.get(worst, 0) | nodes
    parts = (
        say(
            "{nodes} ({why})",
            nodes=case.index.names(nodes) if nodes.bit_count() == 1 else nodes_that(nodes),
            why=blocker.label(),
        )
        for blocker, nodes in by_blocker.items()
    )
    if by_blocker:
        yield say("Also ruled out: {parts}.", parts=listing(parts, 4))


def _roomiest(case: Case, scene: Scene, blocker: Blocker) -> tuple[str, ...]:
    """The nearest node and its runners-up."""
    found, among = [scene.at], scene.pool
    if blocker.distance == Distance.WHOLE_POD:
        return ()
    while len(found) < 3 and (among := among & ~(1 << found[-1])):
        found.append(Group(among, (blocker,), 0).best(case.index))
    return tuple(case.index.nodes[at].name for at in found)
