"""Writes a plan out as a fix: what to do, in which order, what it costs, and what is proved of it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from bot.fixes import patches
from bot.fixes.cron_jobs import run_again, waiting_runs
from bot.fixes.patches import PatchWorkload
from bot.fixes.plan import Plan
from bot.fixes.pod_template import set_at_admission
from bot.fixes.policy import Ruling
from bot.fixes.ranking import MOST_FIXES, FixOption
from bot.fixes.retry import try_again
from bot.fixes.rollback import RollBack
from bot.fixes.search import replay_after
from bot.fixes.strategy import SetStrategy
from bot.fixes.trials import Trial
from bot.model.advice import WAY_TO_KEEP, Advice, Room
from bot.model.findings import Fix
from bot.model.managers import manager_of
from bot.model.pods import Pod, refs
from bot.model.proposals import Change, Command, Idea, Proposal, kubectl
from bot.model.spec import PodSpec
from bot.model.strategies import ROLLING_UPDATE
from bot.model.text import Count, Phrase, say, without_repeats
from bot.scheduling.changes import AddNodes, EditTemplate, EvictPod, PatchPod, PatchTemplate, spec_after
from bot.scheduling.devices.claims import claims_devices
from bot.scheduling.moves import MOST_MOVES
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.prices import comes_back
from bot.simulation.claims import MakeClaims
from bot.simulation.daemon_pods import node_of_daemon_pod
from bot.simulation.desired import WorkloadChange


class Proof(NamedTuple):
    """What a trial of this workload can show."""

    running_now: int = 0
    can_verify: bool = False  # the pod depends on nothing that the replay does not model
    is_replayed: bool = False  # it has no node, so a replay can tell whether it would get one
    is_whole: bool = False  # and the workload depends on nothing that the simulation does not


def written(options: Sequence[FixOption], pending: PendingPods | None, proof: Proof) -> tuple[Fix, ...]:
    """The first few of these, which are in their order. One that stalls has to get the workload further, at least."""
    fixes: list[Fix] = []
    for option in options:
        fix = _as_fix(option, pending, proof)
        trial = option.trial
        gets_further = trial is not None and not proof.can_verify and trial.running > proof.running_now
        mends_start = any(step.mends_start for step in option.plan.steps)
        ends_refusal = bool(trial and pending and pending.are_stand_ins and not trial.is_refused)
        if option.stalls and not (fix.advice.verified or gets_further or mends_start or ends_refusal):
            continue
        if any(_is_same_edit(fix.advice, earlier.advice) for earlier in fixes):
            continue
        if Idea.SCALE_BACK in option.plan.ideas:  # the new count may well have been meant
            fix = replace(fix, advice=replace(fix.advice, costs=(*_way_to_keep(options), *fix.advice.costs)))
        elif any(idea.is_undo for idea in option.plan.ideas):
            fix = replace(fix, advice=replace(fix.advice, notes=(*fix.advice.notes, *_way_to_keep(options))))
        fixes.append(fix)
        if len(fixes) == MOST_FIXES:
            break
    return tuple(fixes)


def _is_same_edit(one: Advice, other: Advice) -> bool:
    """As when to correct a slip is to put back what was there. The platform's part may be in words alone."""
    says_how = bool(one.commands or one.yaml) and one.actor == other.actor == "team"
    return says_how and (one.commands, one.yaml) == (other.commands, other.yaml)


def in_words(*steps: Proposal) -> Fix:
    """For what edits no workload, and has no rival for its place: a next step, or the nodes that a report has sized."""
    return _as_fix(FixOption(Plan(steps), Ruling()), None, Proof())


def _way_to_keep(options: Sequence[FixOption]) -> Iterator[Phrase]:
    """Beside an undo stands the best fix that leaves the new template's purpose alone."""
    for option in options:
        plan = option.plan
        takes_back = any(idea.is_undo or idea in (Idea.CUT, Idea.STOP_PILE_UP) for idea in plan.ideas)
        if not takes_back and not option.stalls and not option.effort.is_last_resort:
            yield say(WAY_TO_KEEP, text=say("{text} ({actor})", text=plan.text, actor=plan.actor))
            return


def _as_fix(option: FixOption, pending: PendingPods | None, proof: Proof) -> Fix:
    plan, trial = Plan(tuple(map(_where_it_lasts, option.plan.steps))), option.trial
    costs = [*(cost for step in plan.steps for cost in step.costs), *option.ruling.prices]
    if pending and trial:
        costs += _effects(pending, trial, is_harmless=not option.ruling.interrupts)
    costs += [step.doubt for step in plan.steps if step.doubt]
    advice = Advice(
        plan.text,
        plan.actor,
        room=_room(pending, trial, proof.running_now) if pending and trial else None,
        costs=without_repeats(costs),
        notes=(*(note for step in plan.steps for note in step.notes), *_rivals(trial)),
        commands=tuple(command for step in plan.steps for command in step.commands),
        yaml=plan.yaml,
        needs_quote=any(step.needs_quote for step in plan.steps),
    )
    fix = Fix(advice, plan.changes, ideas=plan.ideas, is_tried=trial is not None, undoes=option.undoes)
    if pending is None or not (trial or plan.edits_workload):
        return fix
    if _names_what_is_not_replayed(plan, pending):
        proof = proof._replace(can_verify=False)
    fix = replace(fix, advice=_for_workload(advice, pending, plan, trial, is_proof=proof.can_verify and proof.is_whole))
    if trial and proof.is_replayed:
        return _with_changes(fix, pending, trial, can_verify=proof.can_verify and not trial.awaits_node)
    return fix


def _names_what_is_not_replayed(plan: Plan, pending: PendingPods) -> bool:
    """The pod's own replay says nothing of a claim that the plan gives it."""
    before, after = pending.pod.spec, spec_after(pending.pod.spec, plan.changes)
    if (before.volumes, before.resource_claims) == (after.volumes, after.resource_claims):
        return False
    return any(item.prevents_verification for item in replay_after(pending, plan.changes).unchecked)


def _where_it_lasts(step: Proposal) -> Proposal:
    """Without its commands, if something manages the object and would undo them."""
    manager = manager_of(step.target) if step.target else None
    if manager is None:
        return step
    there = say("It belongs to {manager}, so change it there.", manager=manager.title)
    return step._replace(commands=(), is_manual=True).with_cost(there)


def _for_workload(advice: Advice, pending: PendingPods, plan: Plan, trial: Trial | None, *, is_proof: bool) -> Advice:
    """With the commands that edit the workload, and with what the trial has proved."""
    edited = spec_after(pending.pod.spec, plan.changes)
    if set_at_admission(pending, edited):
        words = "{workload} does not say this: it has changed since the pod was made, or a webhook or policy sets it."
        return replace(advice, commands=()).with_cost(say(words, workload=pending.workload.label))
    advice = _with_instructions(advice, pending, plan, trial, edited)
    if not is_proof or trial is None or trial.stalls or trial.doubts or trial.awaits_node or not trial.desired:
        return advice
    if any(isinstance(change, AddNodes) and not change.is_promised for change in plan.changes):
        return advice
    is_manual = any(step.is_manual for step in plan.steps) or (advice.where and not pending.workload.is_bare_pod)
    loses_pods = not all(comes_back(pod, pending.snapshot) for pod in (*plan.moved, *trial.preempted))
    return replace(advice, replicas_running=trial.desired, complete=not is_manual and not loses_pods)


def _with_changes(fix: Fix, pending: PendingPods, trial: Trial, *, can_verify: bool) -> Fix:
    """With what the fix means for this one unscheduled pod, verified if a replay then finds it a node."""
    pod = pending.pod
    changes: list[Change] = []
    for change in trial.plan.changes:
        if isinstance(change, RollBack):
            changes.append(_back_to(change.earlier.pods[0], pod))
        elif isinstance(change, AddNodes) and not change.is_promised:
            can_verify = False
        elif not isinstance(change, WorkloadChange):
            changes.append(change)
    if claims_devices(pod, pending.snapshot) and any(isinstance(change, AddNodes) for change in changes):
        can_verify = False  # a new node has no devices until a driver publishes them
    leaving = _pods_that_must_leave(pending, changes, trial)
    changes += leaving or ()

    shown = [change for change in changes if not isinstance(change, EditTemplate)]
    edited = spec_after(pod.spec, changes)
    makes_claims = any(isinstance(change, MakeClaims) and not change.patches for change in changes)
    if makes_claims or edited.volumes != pod.spec.volumes:
        # No patch can say it. A pod keeps only some of its volumes here, so their positions are not known.
        can_verify, edited = False, replace(edited, volumes=pod.spec.volumes)
    if edited != pod.spec:
        shown.insert(0, PatchPod.between(pod.spec, edited))
    return replace(fix, advice=replace(fix.advice, verified=can_verify and leaving is not None), changes=tuple(shown))


def _back_to(earlier: Pod, pod: Pod) -> EditTemplate:
    """Its volumes stay, since their mounts are not read, and so does a daemon pod's pin to its node."""
    affinity = pod.spec.affinity if pod.tied_to_node else earlier.spec.affinity
    volumes = {"volumes": pod.spec.volumes, "set_aside": pod.spec.set_aside}
    return EditTemplate(lambda _: replace(earlier.spec, affinity=affinity, **volumes))


def _pods_that_must_leave(pending: PendingPods, changes: Sequence[Change], trial: Trial) -> list[EvictPod] | None:
    """The first of those that the controller or the scheduler would delete. None if a few are not enough."""
    going = [*trial.deleted, *trial.preempted]
    if pending.pod.tied_to_node:
        node = node_of_daemon_pod(pending.pod)
        going = [pod for pod in going if pod.node == node]
    moved = [change for change in changes if isinstance(change, EvictPod)]
    evictions = list(map(EvictPod, going[: MOST_MOVES - len(moved)]))
    for count in range(len(evictions) + 1):
        if replay_after(pending, [*changes, *evictions[:count]]).fits:
            return evictions[:count]
    return None


def _room(pending: PendingPods, trial: Trial, running_now: int) -> Room | None:
    if not pending.is_unscheduled or trial.awaits_node:
        return None
    wanted = len(pending.replicas)
    if not trial.stalls and not trial.was_cut_short:
        return Room(wanted, wanted)
    placed = min(wanted, max(0, trial.running - running_now))
    return Room(placed, wanted, at_least=trial.was_cut_short and placed < wanted)


def _effects(pending: PendingPods, trial: Trial, *, is_harmless: bool) -> Iterator[Phrase]:
    changes = trial.plan.changes
    restarted = [pod for pod in trial.deleted if pod.has_run and not pod.deleted]
    edits = [change for change in changes if isinstance(change, EditTemplate | WorkloadChange)]
    if restarted and not all(isinstance(change, SetStrategy) for change in edits):
        yield say("It restarts {pods}.", pods=Count(len(restarted), "running pod"))
    if trial.deleted_by_hand and Idea.WAIT not in trial.plan.ideas:
        words = "It also deletes {pods}, since a stuck pod is not replaced when its template changes."
        yield say(words, pods=refs(trial.deleted_by_hand))
    if trial.preempted:
        yield say("The scheduler would preempt {pods}.", pods=refs(trial.preempted))
    if is_harmless and (trial.preempted or trial.plan.moved):
        yield say("What has to make way restarts, and there is room for it elsewhere.")
    if trial.stalls and trial.running < trial.desired:
        if trial.is_refused:
            words = "In the end only {running} of its {desired} replicas could be created."
        else:
            words = "In the end there would be room for only {running} of its {desired} replicas."
        yield say(words, running=trial.running, desired=trial.desired)
    runs = waiting_runs(pending)
    if len(runs) > 1 and any(isinstance(change, EditTemplate) for change in changes):
        yield say("One new run takes the place of the {count} that wait.", count=len(runs))
    yield from trial.doubts


def _rivals(trial: Trial | None) -> Iterator[Phrase]:
    if trial and trial.rivals:
        yield say("That allows for {pods}, which would take some of the room.", pods=refs(trial.rivals))


def _with_instructions(
    advice: Advice, pending: PendingPods, plan: Plan, trial: Trial | None, edited: PodSpec
) -> Advice:
    """Room is made first, then the workload is changed, and only then is anything deleted."""
    advice = replace(advice, commands=())
    first: list[Command] = []
    last: list[Command] = []
    for step in plan.steps:
        deletes = any(isinstance(change, EvictPod) for change in step.changes)
        (last if deletes else first).extend(step.commands)
    is_manual = any(step.is_manual for step in plan.steps)
    if plan.edits_controller and not is_manual:
        first = [*_resume(pending), *first]

    for change in plan.changes:
        if isinstance(change, PatchWorkload):
            advice = patches.with_patch(advice, pending, change.patch)
    is_edit = edited != pending.pod.spec
    if own := [change.patch for change in plan.changes if isinstance(change, PatchTemplate)]:
        others = (change for change in plan.changes if not isinstance(change, PatchTemplate))
        advice = patches.with_pod_edit(advice, pending, spec_after(pending.pod.spec, others), own)
    elif is_edit:
        advice = patches.with_pod_edit(advice, pending, edited)

    replacements = [*_replace_stuck_pods(pending, trial), *(run_again(pending) if is_edit else ())]
    if replacements and is_manual:
        advice = advice.with_cost(say("Once the change has reached the cluster, run the commands."))
    if pending.refused and first and not plan.edits_controller and not is_manual:
        last += try_again(pending.refused)
    return replace(advice, commands=(*first, *advice.commands, *replacements, *last))


def _resume(pending: PendingPods) -> Iterator[Command]:
    if pending.controller and pending.controller.spec.paused and not pending.from_manifest:
        yield kubectl(pending.workload.namespace, "rollout", "resume", patches.target(pending.workload))


def _replace_stuck_pods(pending: PendingPods, trial: Trial | None) -> Iterator[Command]:
    if trial is None or not trial.deleted_by_hand:
        return
    workload, controller = pending.workload, pending.controller
    strategy = controller.spec.update_strategy if controller else None
    if (
        workload.behavior.keeps_pod_names
        and strategy
        and strategy.type == ROLLING_UPDATE
        and not strategy.rolling_update
    ):
        # Without a partition, it makes any but its last pods again from the template that they had.
        patch = '{"spec":{"updateStrategy":{"rollingUpdate":{"partition":0}}}}'
        yield kubectl(workload.namespace, "patch", patches.target(workload), "-p", patch)
    names = sorted(pod.name for pod in trial.deleted_by_hand)
    # If the controller was quicker, kubectl would wait for ever for the new pod of that name to go.
    yield kubectl(workload.namespace, "delete", "pod", *names, "--ignore-not-found", "--wait=false")
