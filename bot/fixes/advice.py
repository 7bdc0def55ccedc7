"""Words a trial as a fix: what to do, in which order, what it costs, and what is proved of it."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from bot.fixes import patches
from bot.fixes.cron_jobs import run_again, waiting_runs
from bot.fixes.pod_template import set_at_admission
from bot.fixes.put_back import PutBack
from bot.fixes.rollback import RollBack
from bot.fixes.search import replay_after
from bot.fixes.strategy import SetStrategy
from bot.fixes.trials import Trial
from bot.model.findings import Advice, Command, Fix, Room, kubectl
from bot.model.pods import Pod
from bot.model.spec import PodSpec
from bot.model.strategies import ROLLING_UPDATE
from bot.model.text import Count, Phrase, listing, say, without_repeats
from bot.scheduling.blocker import MOST_MOVES, refs
from bot.scheduling.changes import AddNodes, Change, EditTemplate, EvictPod, PatchPod, spec_after
from bot.scheduling.devices.claims import claims_devices
from bot.scheduling.pending_pods import PendingPods
from bot.simulation.daemon_pods import node_of_daemon_pod
from bot.simulation.desired import WorkloadChange


def as_fix(pending: PendingPods, trial: Trial, *, running_now: int, is_proof: bool) -> Fix:
    """`is_proof` is false where the workload depends on something that the simulation does not model."""
    steps = trial.plan.steps
    advice = Advice(
        text=say("{steps}", steps=listing((step.text for step in steps), len(steps))),
        actor="platform" if any(step.actor == "platform" for step in steps) else "team",
        room=_room(pending, trial, running_now),
        costs=without_repeats([*(step.cost for step in steps if step.cost), *_effects(pending, trial)]),
        notes=(*(step.note for step in steps if step.note), *_rivals(trial)),
    )
    edited = spec_after(pending.pod.spec, trial.plan.changes)
    if set_at_admission(pending, edited):
        words = "{workload} does not say this: it has changed since the pod was made, or a webhook or policy sets it."
        return Fix(advice.with_cost(say(words, workload=pending.workload.label)))

    advice = _with_instructions(advice, pending, trial, edited)
    if is_proof and not trial.stalls and not trial.doubts:
        is_manual = any(step.is_manual for step in steps) or (advice.where and not pending.workload.is_bare_pod)
        advice = replace(advice, replicas_running=trial.desired, complete=not is_manual)
    return Fix(advice)


def with_changes(fix: Fix, pending: PendingPods, trial: Trial, *, can_verify: bool) -> Fix:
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
    if (edited := spec_after(pod.spec, changes)) != pod.spec:
        shown.insert(0, PatchPod.between(pod.spec, edited))
    return Fix(replace(fix.advice, verified=can_verify and leaving is not None), tuple(shown))


def _back_to(earlier: Pod, pod: Pod) -> EditTemplate:
    """Its volumes stay, since their mounts are not read, and so does a daemon pod's pin to its node."""
    affinity = pod.spec.affinity if pod.tied_to_node else earlier.spec.affinity
    return EditTemplate(lambda spec: replace(earlier.spec, volumes=spec.volumes, affinity=affinity))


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
    if not pending.is_unscheduled:
        return None
    wanted = len(pending.replicas)
    if not trial.stalls and not trial.was_cut_short:
        return Room(wanted, wanted)
    placed = min(wanted, max(0, trial.running - running_now))
    return Room(placed, wanted, at_least=trial.was_cut_short and placed < wanted)


def _effects(pending: PendingPods, trial: Trial) -> Iterator[Phrase]:
    changes = trial.plan.changes
    restarted = [pod for pod in trial.deleted if pod.has_run and not pod.deleted]
    if restarted and any(isinstance(change, EditTemplate | RollBack) for change in changes):
        yield say("It restarts {pods}.", pods=Count(len(restarted), "running pod"))
    yield from _effects_on_others(trial)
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


def _effects_on_others(trial: Trial) -> Iterator[Phrase]:
    has_moves = any(isinstance(change, EvictPod) for change in trial.plan.changes)
    if trial.preempted:
        yield say("The scheduler would preempt {pods}.", pods=refs(trial.preempted))
    if trial.lost:
        yield say("No controller would bring back {pods}.", pods=refs(trial.lost))
    if trial.stranded:
        words = "There is no room elsewhere for {pods}, which would then be Pending instead."
        yield say(words, pods=refs(trial.stranded))
    elif not trial.lost and (has_moves or trial.preempted):
        yield say("What has to make way restarts, and there is room for it elsewhere.")


def _rivals(trial: Trial) -> Iterator[Phrase]:
    if trial.rivals:
        yield say("That allows for {pods}, which would take some of the room.", pods=refs(trial.rivals))


def _with_instructions(advice: Advice, pending: PendingPods, trial: Trial, edited: PodSpec) -> Advice:
    """Room is made first, then the workload is changed, and only then is anything deleted."""
    plan = trial.plan
    first: list[Command] = []
    last: list[Command] = []
    for step in plan.steps:
        deletes = any(isinstance(change, EvictPod) for change in step.changes)
        (last if deletes else first).extend(step.commands)
    is_manual = any(step.is_manual for step in plan.steps)
    if any(isinstance(change, WorkloadChange | EditTemplate) for change in plan.changes) and not is_manual:
        first = [*_resume(pending), *first]

    for change in plan.changes:
        if isinstance(change, SetStrategy):
            advice = patches.with_patch(advice, pending, change.patch)
    is_edit = edited != pending.pod.spec
    if put_back := next((change for change in plan.changes if isinstance(change, PutBack)), None):
        advice = patches.with_spec_patch(advice, pending, put_back.patch)
    elif is_edit:
        advice = patches.with_pod_edit(advice, pending, edited)

    replacements = [*_replace_stuck_pods(pending, trial), *(run_again(pending) if is_edit else ())]
    if replacements and (advice.where or is_manual):
        advice = advice.with_cost(say("Once the change has reached the cluster, run the commands."))
    return replace(advice, commands=(*first, *advice.commands, *replacements, *last))


def _resume(pending: PendingPods) -> Iterator[Command]:
    if pending.controller and pending.controller.spec.paused and not pending.from_manifest:
        yield kubectl(pending.workload.namespace, "rollout", "resume", patches.target(pending.workload))


def _replace_stuck_pods(pending: PendingPods, trial: Trial) -> Iterator[Command]:
    if not trial.deleted_by_hand:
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
