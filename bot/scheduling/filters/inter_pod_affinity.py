"""InterPodAffinity: the pods that this one must run beside or away from, and those that must be away from it."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from msgspec.structs import replace

from bot.model import kinds
from bot.model.causes import Cause
from bot.model.nodes import HOSTNAME, ZONE
from bot.model.pods import Pod, ResolvedTerm, Shape, Tag, ref, refs
from bot.model.proposals import Idea, Proposal
from bot.model.selectors import Requirement, selects, show_selector
from bot.model.snapshot import NAMESPACE_NAME, Snapshot
from bot.model.spec import Affinity, PodAffinity, PodSpec, PodTerm
from bot.model.text import Code, Fact, Phrase, listing, say
from bot.scheduling.blocker import Blocker, BlockerContext, Unchecked, Weight, edit
from bot.scheduling.census import PodQuery, SelectedBy, term_selects
from bot.scheduling.changes import as_data
from bot.scheduling.labels import describe_label
from bot.scheduling.moves import move
from bot.scheduling.neighbours import Neighbours
from bot.scheduling.node_sets import union
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.state import Placed, SchedulerState

_DOMAIN_NAMES = {HOSTNAME: "node", ZONE: "zone"}


class Term(NamedTuple):
    """One of the pod's own terms."""

    written: PodTerm
    resolved: ResolvedTerm

    @property
    def key(self) -> str:
        return self.resolved.key

    @property
    def pods(self) -> Code:
        selector = self.resolved.selector
        return Code("no pod" if selector is None else show_selector(selector))

    @property
    def domain(self) -> Fact:
        return _DOMAIN_NAMES.get(self.key) or Code(self.key)


class _Carrying(PodQuery, frozen=True):
    """The pods that have this anti-affinity term."""

    term: ResolvedTerm

    def tags(self, snapshot: Snapshot) -> Sequence[Tag]:
        return [("carries", self.term)]

    def matches(self, snapshot: Snapshot, shape: Shape) -> bool:
        return any(term.resolved == self.term for term in _anti_affinity_terms(shape))


def check(pod: Pod, state: SchedulerState) -> Iterator[Blocker | Unchecked]:
    affinity = [Term(term, ResolvedTerm.of(term, pod.shape)) for term in pod.spec.required_affinity]
    anti_affinity = _anti_affinity_terms(pod.shape)
    terms_of_others = _terms_of_others(pod, state)
    if affinity:
        yield from _check_affinity(pod, state, affinity)
    for term in anti_affinity:
        others = Neighbours.of(pod, state, SelectedBy((term.resolved,)), term.key)
        if others.nodes_closed:
            yield AntiAffinityUnmet(others.nodes_closed, Cause.POD_ANTI_AFFINITY, term.key, others=[others], term=term)
    if terms_of_others:
        yield from _check_existing_pods(pod, state, terms_of_others)

    terms = [*(term.resolved for term in (*affinity, *anti_affinity)), *terms_of_others]
    if any(map(_reads_namespace_labels, terms)) and not state.snapshot.knows(kinds.NAMESPACE):
        text = say("affinity rules that select namespaces by label, since namespaces are not in view")
        yield Unchecked(text, (Cause.POD_AFFINITY, Cause.POD_ANTI_AFFINITY))


def _reads_namespace_labels(term: ResolvedTerm) -> bool:
    return any(requirement.key != NAMESPACE_NAME for requirement in term.namespace_selector or ())


def _anti_affinity_terms(shape: Shape) -> Sequence[Term]:
    return _resolve_anti_affinity(shape) if shape.needs.spec.required_anti_affinity else ()


@lru_cache(maxsize=1024)
def _resolve_anti_affinity(shape: Shape) -> list[Term]:
    return [Term(term, ResolvedTerm.of(term, shape)) for term in shape.needs.spec.required_anti_affinity]


def _terms_of_others(pod: Pod, state: SchedulerState) -> Collection[ResolvedTerm]:
    """The anti-affinity terms of other pods that may be about this one."""
    terms = dict.fromkeys(state.anti_affinity_terms(("avoids",)))
    for key, value in pod.labels.items():
        for term in state.anti_affinity_terms(("avoids", key, value)):
            terms[term] = None
    return terms


def _check_affinity(pod: Pod, state: SchedulerState, terms: Sequence[Term]) -> Iterator[Blocker]:
    query = SelectedBy(tuple(term.resolved for term in terms))  # one pod must match every term, as upstream has it
    companions = [state.census(query, term.key, state.all_nodes) for term in terms]
    # The first of a group of pods that want each other may go anywhere, or none could ever start.
    is_first_of_group = not any(census.counts for census in companions) and query.matches(state.snapshot, pod.shape)
    for term, census in zip(terms, companions, strict=True):
        allowed = state.having(term.key) if is_first_of_group else census.occupied
        if nodes := state.all_nodes & ~allowed:
            yield AffinityUnmet(nodes, Cause.POD_AFFINITY, term=term, companions=census.pods, term_count=len(terms))


def _check_existing_pods(pod: Pod, state: SchedulerState, terms: Iterable[ResolvedTerm]) -> Iterator[Blocker]:
    by_key: dict[str, list[Neighbours]] = {}
    for term in terms:
        if term_selects(term, pod.shape, state.snapshot):
            by_key.setdefault(term.key, []).append(Neighbours.of(pod, state, _Carrying(term), term.key))
    for key in sorted(by_key):
        if nodes := union(others.nodes_closed for others in by_key[key]):
            yield ExistingPodsAntiAffinity(nodes, Cause.POD_ANTI_AFFINITY, key=key, others=by_key[key])


def _as_preference(
    term: Term, section: Literal["pod_affinity", "pod_anti_affinity"], *, text: Phrase, cost: Phrase
) -> Proposal:
    def change(spec: PodSpec) -> PodSpec:
        affinity = spec.affinity or Affinity()
        rules: PodAffinity = getattr(affinity, section)
        required = tuple(other for other in rules.required if other != term.written)
        preferred = (*rules.preferred, {"weight": 100, "podAffinityTerm": as_data(term.written)})
        return replace(spec, affinity=replace(affinity, **{section: PodAffinity(required, preferred)}))

    return edit(Idea.RELAX, text, change, cost)


def _pods_on_nodes(pods: list[Placed], context: BlockerContext, key: str) -> Fact:
    """Those in the domains where the pod could otherwise run, if there are any."""
    state = context.state
    nearby = [(pod, at) for pod, at in pods if state.domain_of(at, key) & context.candidates] or pods
    phrases = (say("{pod} on {node}", pod=ref(pod), node=state.nodes[at].name) for pod, at in nearby)
    return listing(phrases, total=len(nearby))


@dataclass(eq=False)
class AffinityUnmet(Blocker):
    term: Term
    companions: Mapping[Pod, int]
    term_count: int

    weight = Weight.AFFINITY

    def needed_of_new_node(self, state: SchedulerState) -> Requirement:
        beside = [value for value, nodes in state.domains(self.term.key).items() if nodes & ~self.nodes]
        return Requirement(self.term.key, "In", tuple(beside))

    def label(self) -> Fact:
        return say("not beside {pods}", pods=self.term.pods)

    def summary(self, context: BlockerContext) -> Phrase:
        if not context.state.having(self.term.key):
            ending = "no node has that label"
        elif self.companions:
            ending = "no node that it can use is near one"
        elif self.term_count == 1:
            ending = "none is running"
        else:
            ending = "no running pod matches all of its affinity terms"
        words = "The pod must share a {domain} with a pod labelled {pods}, and {ending}."
        return say(words, domain=self.term.domain, pods=self.term.pods, ending=ending)

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        if not context.state.having(self.term.key):
            yield describe_label(context.state, self.term.key)
        elif self.companions:
            yield say("Such pods: {pods}.", pods=_pods_on_nodes(list(self.companions.items()), context, self.term.key))
        else:
            yield from self._why_none_runs(context.pending)

    def _why_none_runs(self, pending: PendingPods) -> Iterator[Phrase]:
        snapshot, term = pending.snapshot, self.term.resolved
        filed = snapshot.shapes(SelectedBy((term,)).tags(snapshot))
        labelled = [shape for shape in filed if selects(term.selector or (), shape.labels)]
        covered = [shape for shape in labelled if term_selects(term, shape, snapshot)]
        own = set(pending.replicas)
        waiting = []
        for shape in covered:
            waiting += [pod for pod in snapshot.members[shape] if pod.pending and not pod.node and pod not in own]
        if waiting:
            yield say("It waits on {pods}, Pending too.", pods=refs(waiting))
        elif labelled and not covered:
            yield say("Pods with those labels exist, but in a namespace that the rule does not cover.")

    def fix_steps(self, context: BlockerContext) -> Iterator[Proposal]:
        yield _as_preference(
            self.term,
            "pod_affinity",
            text=say("make the affinity to {pods} a preference", pods=self.term.pods),
            cost=say("It may then run far from those pods, or without them."),
        )


@dataclass(eq=False)
class _KeptAway(Blocker):
    key: str
    others: list[Neighbours]

    weight = Weight.ANTI_AFFINITY
    new_node_helps = True

    def needed_of_new_node(self, state: SchedulerState) -> Requirement | None:
        return None if self.key == HOSTNAME else self.outside_blocked_domains(state, self.key)

    def _pods(self) -> list[Placed]:
        return list(dict.fromkeys(placed for others in self.others for placed in others.pods()))

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        yield say("Kept away by {pods}.", pods=_pods_on_nodes(self._pods(), context, self.key))

    def fix_steps(self, context: BlockerContext) -> Iterator[Proposal]:
        domain = context.state.domain_of(context.at, self.key)
        for step in move([pod for pod, its_node in self._pods() if domain >> its_node & 1], context.pending):
            if domain.bit_count() > 1:
                yield step._replace(doubt=say("What is moved may land on another node just as near."))
            else:
                yield step


class ExistingPodsAntiAffinity(_KeptAway):
    def label(self) -> Fact:
        return "a pod there keeps it away"

    def summary(self, context: BlockerContext) -> Phrase:
        return say("Wherever it could run, another pod's anti-affinity rule keeps it away.")


@dataclass(eq=False)
class AntiAffinityUnmet(_KeptAway):
    term: Term

    def label(self) -> Fact:
        return say("too near {pods}", pods=self.term.pods)

    def severity(self, state: SchedulerState, at: int) -> float:
        return 1  # the pod's own rule explains more than its neighbours' mirror of it

    def summary(self, context: BlockerContext) -> Phrase:
        return say(
            "The pod must not share a {domain} with a pod labelled {pods}, and each {domain} that it can use has one.",
            domain=self.term.domain,
            pods=self.term.pods,
        )

    def fix_steps(self, context: BlockerContext) -> Iterator[Proposal]:
        yield _as_preference(
            self.term,
            "pod_anti_affinity",
            text=say("make the anti-affinity to {pods} a preference", pods=self.term.pods),
            cost=say("Two of them may then share a {domain}, and fail together.", domain=self.term.domain),
        )
        yield from super().fix_steps(context)
