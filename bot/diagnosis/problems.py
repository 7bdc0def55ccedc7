"""Stuck workloads as people count them: all that one root cause holds up are one problem."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from bot.diagnosis.stuck_workloads import StuckWorkload
from bot.diagnosis.traces.nodes import repairs
from bot.diagnosis.workload_pods import WorkloadPods
from bot.fixes.advice import in_words
from bot.fixes.node_supply import Sources
from bot.fixes.together import room_for_all
from bot.model.causes import cause_of_resource
from bot.model.findings import Fix, RootCause, RootKind
from bot.model.impact import Impact
from bot.model.pods import Pod
from bot.model.proposals import Proposal
from bot.model.quantity import CPU, MEMORY, PODS, add_to
from bot.model.text import Amount, listing, say
from bot.model.workloads import Workload
from bot.scheduling.filters.taint_toleration import failed_nodes
from bot.scheduling.node_sets import positions

log = logging.getLogger(__name__)

_MOST_COMMANDS = 25
_MOST_CONSULTED = 3  # of a problem's workloads, for the fix that the platform is told


@dataclass(eq=False)
class Problem:
    """Without a root cause, it is one workload's own."""

    root_cause: RootCause | None
    workloads: list[StuckWorkload] = field(default_factory=list)  # worst first
    undiagnosed: Sequence[StuckWorkload] = ()  # others that it is known to hold up

    @property
    def impact(self) -> Impact:
        return self.workloads[0].impact

    def for_platform(self, *, with_advice: bool = True) -> RootCause | None:
        """The root cause, with what all of its workloads need, and the one thing to do for them."""
        if self.root_cause is None:
            return None
        root_cause = self._most_telling(self.root_cause)
        root_cause = replace(root_cause, need=self._need())
        try:
            fix = self._fix_for_all(root_cause) if with_advice else None
            return replace(root_cause, advice=fix.advice if fix else None)
        except Exception:  # the platform must still hear of the root cause
            log.exception("sizing a fix for several workloads failed")
            return root_cause

    def _need(self) -> tuple[Amount, ...]:
        """CPU and memory give the size of most shortages. Where something else is short, they would mislead."""
        total: dict[str, int] = {}
        for pod in self._unscheduled:
            add_to(total, pod.requests)
        causes = {stuck.quick.lead.cause for stuck in self.workloads}
        others = sorted(total.keys() - {CPU, MEMORY, PODS})
        short = [resource for resource in others if cause_of_resource(resource) in causes]
        if not causes <= set(map(cause_of_resource, short)):
            short += [CPU, MEMORY]
        return tuple(Amount(resource, total[resource], named=True) for resource in short if total.get(resource))

    def _most_telling(self, first: RootCause) -> RootCause:
        """To one workload a pool may be just full, where another shows that it has lost nodes."""
        for stuck in self.workloads:
            root_cause = stuck.quick.lead.root_cause
            if root_cause and root_cause.kind == RootKind.POOL_LOST:
                return root_cause
        return first

    @cached_property
    def _unscheduled(self) -> list[Pod]:
        pods: list[Pod] = []
        for stuck in self.workloads:
            pods += stuck.quick.distinct[0].pods
        for stuck in self.undiagnosed:
            pods += stuck.pods
        return [pod for pod in pods if not pod.node]

    def _fix_for_all(self, root_cause: RootCause) -> Fix | None:
        found = self._first_fix_for_platform()
        if found is None:
            return None
        stuck, fix = found
        if len(self.workloads) == 1 and not self.undiagnosed:
            return fix
        adds_nodes = any(idea.adds_nodes for idea in fix.ideas)
        if not adds_nodes and not fix.changes:  # it names no amount
            alike = self._repairs_of_outage(root_cause) or self._repairs_like(fix)
            return _as_one(alike) if alike else fix
        if adds_nodes and (steps := self._room_for_all(root_cause)):
            return in_words(*steps)
        name = f"{stuck.workload.namespace}/{stuck.workload.name}"
        return fix.with_cost(say("That is for {name}; the others may need more.", name=name))

    def _repairs_of_outage(self, root_cause: RootCause) -> list[Proposal]:
        """Each workload's own advice names only the nodes that would suit it."""
        if root_cause.kind != RootKind.NODES_NOT_READY:
            return []
        index = self.workloads[0].workload_pods.index
        down = (index.nodes[at] for at in positions(index.down))
        return repairs([node for node in down if failed_nodes(index, node.name).key == root_cause.key])

    def _repairs_like(self, first: Fix) -> list[Proposal]:
        """The same repair, on whichever nodes the workloads need it."""
        alike: dict[str, Proposal] = {}
        for stuck in self.workloads:
            for proposal in stuck.quick.lead.proposals:
                if proposal.text.template == first.advice.text.template and not proposal.changes:
                    same = alike.setdefault(repr(proposal.text), proposal)
                    if any("delete" in command.argv for command in proposal.commands):  # each has pods of its own
                        commands = tuple(dict.fromkeys((*same.commands, *proposal.commands)))
                        alike[repr(proposal.text)] = same._replace(commands=commands[:_MOST_COMMANDS])
        return list(alike.values())

    def _first_fix_for_platform(self) -> tuple[StuckWorkload, Fix] | None:
        for stuck in self.workloads[:_MOST_CONSULTED]:
            for fix in stuck.lead.fixes:
                if fix.advice.actor == "platform":
                    return stuck, fix
        return None

    def _room_for_all(self, root_cause: RootCause) -> list[Proposal]:
        all_pods = self.workloads[0].workload_pods
        autoscaled = all_pods.pools.autoscaled_named(root_cause.subject)
        in_question = 0
        for stuck in self.workloads:
            for name in stuck.quick.lead.nearest:
                in_question |= all_pods.index.named(name)
        sources = Sources(like=autoscaled.nodes if autoscaled else all_pods.pools.by_hand)
        templates = all_pods.fix_finder.templates
        return room_for_all(
            self._unscheduled, all_pods.index, templates, sources=sources, preferred=in_question, pause=all_pods.pause
        )


def _as_one(alike: Sequence[Proposal]) -> Fix:
    text = say("{repairs}", repairs=listing(proposal.text for proposal in alike))
    commands = dict.fromkeys(command for proposal in alike[:3] for command in proposal.commands)
    return in_words(alike[0]._replace(text=text, commands=tuple(commands)))


def by_root_cause(
    worst_first: Sequence[StuckWorkload],
    known: Callable[[StuckWorkload], RootCause | None] = lambda _: None,
    *,
    most: int | None = None,
) -> tuple[list[Problem], list[StuckWorkload]]:
    """The problems, worst first, and the workloads that are in none of them because there are more than `most`.

    To answer at once however much is stuck, it then diagnoses only a few. The others join by what is `known` of them.
    Workloads of different clusters never share a problem.
    """
    most = most or len(worst_first)
    problems: dict[tuple[WorkloadPods, str | Workload], Problem] = {}
    rest = []
    diagnoses_left = 2 * most
    for stuck in worst_first:
        cluster, recorded = stuck.workload_pods, known(stuck)
        if recorded and (cluster, recorded.key) in problems:
            problems[cluster, recorded.key].workloads.append(stuck)
        elif len(problems) < most and diagnoses_left:
            diagnoses_left -= 1
            lead = stuck.quick.lead
            root_cause = None if lead.awaits_scheduler else lead.root_cause
            key = root_cause.key if root_cause else stuck.workload
            problems.setdefault((cluster, key), Problem(root_cause)).workloads.append(stuck)
        else:
            rest.append(stuck)
    return sorted(problems.values(), key=lambda problem: problem.impact, reverse=True), rest
