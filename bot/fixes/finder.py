"""The road from proposals to shown fixes: each is judged by the policy, tried, ranked, and written."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from copy import copy
from typing import NamedTuple

from msgspec.structs import replace

from bot.fixes.advice import Proof, written
from bot.fixes.candidates import Candidates
from bot.fixes.cron_jobs import stop_pile_up
from bot.fixes.node_supply import Sources, anywhere
from bot.fixes.node_templates import NodeTemplates
from bot.fixes.plan import Plan
from bot.fixes.pod_template import if_template_is_mended
from bot.fixes.policy import Policy, Ruling
from bot.fixes.priority import priority_steps
from bot.fixes.ranking import FixOption, ranked
from bot.fixes.rollback import RollBack
from bot.fixes.search import Search
from bot.fixes.trials import Pause, Trials, never_pause
from bot.fixes.undo import missing_history, undo_steps
from bot.model import kinds
from bot.model.causes import Cause
from bot.model.findings import Finding
from bot.model.proposals import Idea, Proposal
from bot.model.text import Phrase, say
from bot.pools.all_pools import Pools
from bot.scheduling.changes import EditTemplate, pod_after, spec_after
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.replay import Replay
from bot.scheduling.state import SchedulerState
from bot.simulation.cluster import Simulation
from bot.simulation.desired import DesiredWorkload
from bot.simulation.objects import PutObject
from bot.simulation.rivals import Rivals
from bot.simulation.running import MOST_SIMULATED, RunningWorkload


class _Searched(NamedTuple):
    options: Sequence[FixOption] = ()
    running_now: int = 0
    unproven: tuple[Phrase, ...] = ()  # what keeps all of them from being proof
    untried: Phrase | None = None


class FixFinder:
    """For one state of the cluster. Pods that one change would mend together are simulated once.

    A quick one serves where only the cause is wanted. It tries just what would undo the team's own change, since that
    decides whose trouble it is. Its fixes are never shown.
    """

    def __init__(
        self,
        state: SchedulerState,
        pools: Pools,
        policy: Policy,
        manifest: tuple[Simulation, DesiredWorkload] | None = None,
        *,
        pause: Pause = never_pause,
    ) -> None:
        """`manifest` is the cluster before a manifest's workload is applied, and that workload."""
        self.pools = pools
        self.policy = policy
        self._manifest = manifest
        self._pause = pause
        self._rivals = Rivals(state)
        self.templates = NodeTemplates(state, pools)
        self._searched: dict[Hashable, _Searched] = {}
        self.is_quick = False

    def quick(self) -> "FixFinder":
        other = copy(self)
        other._searched, other.is_quick = {}, True
        return other

    def with_fixes(
        self,
        finding: Finding,
        pending: PendingPods,
        replay: Replay | None = None,
        *,
        can_verify: bool = True,
    ) -> Finding:
        """The finding comes with all that its sources propose, and leaves with the fixes to show.

        `replay` is for pods that found no node. Others could not be created, or cannot start.
        """
        searched = _Searched()
        if finding.open_to_trials and (replay or not self.is_quick):
            searched = self._search_once(pending, finding.cause, replay)
        options = [*self._proposed(finding.proposals, pending, searched.options), *searched.options]
        if finding.open_to_trials and replay and (replace_pod := if_template_is_mended(pending)):
            options = [option for option in searched.options if _keeps_template(option)]
            options = options or [FixOption(Plan((replace_pod,)), Ruling())]
        elif finding.open_to_trials and (pile_up := stop_pile_up(pending)):
            options.append(FixOption(Plan((pile_up,)), Ruling()))
        proof = Proof(searched.running_now, can_verify, is_replayed=replay is not None, is_whole=not searched.unproven)
        fixes = written(ranked(options), pending, proof)
        unproven = searched.unproven if any(fix.is_tried for fix in fixes) else ()
        unchecked = (*finding.unchecked, *unproven, *filter(None, [searched.untried]))
        return replace(finding, fixes=fixes, unchecked=unchecked)

    def trials(self, pending: PendingPods) -> Trials | None:
        """For sizing a fix. None if the workload cannot be simulated, or no fix will be shown."""
        return None if self.is_quick else self._trials(pending, RunningWorkload(pending))

    def _trials(self, pending: PendingPods, running: RunningWorkload) -> Trials | None:
        if not pending.snapshot.knows(kinds.NODE):
            return None
        if self._manifest:
            return Trials(pending, *self._manifest)
        if pending.controller and pending.controller.desired > MOST_SIMULATED:
            return None
        others = None
        if (sharing_quota := pending.sharing_quota()) is not None:
            others = [RunningWorkload(other).desired for other in sharing_quota]
        start = running.simulation(*others or ())
        return Trials(pending, start, running.desired, self._rivals, sharing_quota=others, pause=self._pause)

    def _proposed(
        self, proposals: Iterable[Proposal], pending: PendingPods, searched: Sequence[FixOption]
    ) -> Iterator[FixOption]:
        """Each that edits the workload, or what admits it, is tried, unless the search has come to the same edit."""
        spec = pending.pod.spec
        for proposal in proposals:
            plan = Plan((proposal,))
            found = (spec_after(spec, option.plan.changes) for option in searched if option.is_remedy)
            if proposal.awaits_node and spec_after(spec, plan.changes) in found:
                continue
            if proposal.idea is Idea.WAIT and searched and self._is_refused_again(pending):
                continue
            can_be_tried = plan.edits_workload or any(isinstance(change, PutObject) for change in plan.changes)
            if can_be_tried and (trials := self.trials(pending)):
                yield from self._tried(proposal, trials)
            else:
                yield FixOption(plan, self.policy.judge(plan, pending))

    def _is_refused_again(self, pending: PendingPods) -> bool:
        """Whether a controller that tried again would still not get all its pods admitted."""
        trials = self.trials(pending) if pending.refused else None
        return trials is not None and trials.baseline.is_refused

    def _tried(self, proposal: Proposal, trials: Trials) -> Iterator[FixOption]:
        """A refusal may hide a second fault, which shows only once the pod is admitted and looks for a node."""
        candidates, pending = Candidates(trials, self.templates, self.policy), trials.pending
        option = candidates.proposed(proposal)
        yield option
        finds_no_node = option.trial is not None and option.stalls and not option.trial.is_refused
        if not finds_no_node or not pending.are_stand_ins or pending.pod.tied_to_node:
            return
        pod = pod_after(pending.pod, proposal.changes)
        replay = Replay(pod, pending.index)
        if replay.groups and not replay.fits:
            candidates.add_plans_after(proposal, Search(pending.narrowed([pod], [pod]), replay, self.policy))
            yield from candidates.results()

    def _search_once(self, pending: PendingPods, cause: Cause, replay: Replay | None) -> _Searched:
        own, of_alike = (pending.replicas[0], cause), (pending.likeness, cause)
        searched = self._searched.get(own) or self._searched.get(of_alike)
        if searched is None:
            searched = self._search(pending, cause, replay)
            trials = [option.trial for option in searched.options if option.trial]
            names_pending_pods = any(trial.rivals or trial.deleted_by_hand for trial in trials)
            self._searched[own if pending.likeness is None or names_pending_pods else of_alike] = searched
        return searched

    def _search(self, pending: PendingPods, cause: Cause, replay: Replay | None) -> _Searched:
        if not pending.snapshot.knows(kinds.NODE):
            return _Searched()
        running = RunningWorkload(pending)
        trials = self._trials(pending, running)
        if trials is None:
            return _Searched(untried=say("fixes, since it wants more than {most} replicas", most=MOST_SIMULATED))
        candidates = Candidates(trials, self.templates, self.policy)
        candidates.add_strategies()
        if not self._manifest:
            candidates.add_steps(undo_steps(pending, running, cause))
        if replay:
            candidates.add_waiting(for_others=not self._manifest)
            candidates.add_plans(Search(pending, replay, self.policy, only_slips=self.is_quick))
        if self.is_quick:
            return _Searched(candidates.results(only_to_undo=True))
        if replay:
            candidates.add_steps(priority_steps(pending))
        if replay or cause == Cause.QUOTA:
            # An autoscaler that adds no node for a pod that exists has a reason, which is told of elsewhere.
            is_asked_already = replay is not None and not self._manifest
            candidates.add_supplies(Sources(like=self.pools.by_hand) if is_asked_already else anywhere(self.pools))
        if self._manifest:
            return _Searched(candidates.results())
        return _Searched(
            candidates.results(),
            running_now=running.placed_now,
            unproven=tuple(running.unchecked()),
            untried=missing_history(pending, running),
        )


def without_trials(finding: Finding, policy: Policy) -> Finding:
    """The same road, for a finding about work that has no pod to simulate."""
    plans = [Plan((proposal,)) for proposal in finding.proposals]
    options = ranked(FixOption(plan, policy.judge(plan, None)) for plan in plans)
    return replace(finding, fixes=written(options, None, Proof()))


def _keeps_template(option: FixOption) -> bool:
    """Whether it finishes, with the template as it is."""
    edits = any(isinstance(change, EditTemplate | RollBack) for change in option.plan.changes)
    return not edits and not option.stalls and not option.is_in_doubt
