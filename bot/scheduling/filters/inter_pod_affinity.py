"""InterPodAffinity: the pods that this one must run beside or away from, and those that must be away from it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Literal

from msgspec.structs import replace

from bot.model import kinds
from bot.model.causes import Cause
from bot.model.nodes import HOSTNAME, ZONE
from bot.model.pods import Pod, Shape, Tag, anchors, selector_of
from bot.model.selectors import Selector, selects, show_selector
from bot.model.snapshot import NAMESPACE_NAME, Snapshot
from bot.model.spec import Affinity, PodAffinity, PodSpec, PodTerm
from bot.model.text import Code, Fact, Phrase, listing, say
from bot.scheduling.blocker import Blocker, BlockerContext, FixStep, Risk, Unchecked, Weight, edit, move, ref, refs
from bot.scheduling.changes import Trial, as_data
from bot.scheduling.labels import describe_label
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.state import NodeSet, Placed, SchedulerState, union

_DOMAIN_NAMES = {HOSTNAME: "node", ZONE: "zone"}


@dataclass(frozen=True)
class Term:
    """A term, resolved for the pod that carries it."""

    written: PodTerm
    selector: Selector | None  # None selects no pod
    namespaces: tuple[str, ...]
    namespace_selector: Selector | None

    @classmethod
    def of(cls, term: PodTerm, carrier: Shape) -> "Term":
        selector = selector_of(term, carrier.labels)
        if term.namespace_selector:
            return cls(term, selector, term.namespaces, namespace_selector=term.namespace_selector.requirements)
        return cls(term, selector, term.namespaces or (carrier.namespace,), namespace_selector=None)

    @property
    def key(self) -> str:
        return self.written.topology_key

    def matches(self, snapshot: Snapshot, shape: Shape) -> bool:
        if self.selector is None or not selects(self.selector, shape.labels):
            return False
        if shape.namespace in self.namespaces:
            return True
        if self.namespace_selector is None:
            return False
        return selects(self.namespace_selector, snapshot.namespace_labels(shape.namespace))

    def tags(self, snapshot: Snapshot) -> list[Tag]:
        """Under which every matching shape is filed."""
        if labels := anchors(self.selector or ()):
            return [("label", key, value) for key, value in labels]
        namespaces = self.namespaces if self.namespace_selector is None else snapshot.pods
        return [("namespace", name) for name in namespaces]

    @property
    def reads_namespace_labels(self) -> bool:
        return any(requirement.key != NAMESPACE_NAME for requirement in self.namespace_selector or ())

    @property
    def pods(self) -> Code:
        return Code("no pod" if self.selector is None else show_selector(self.selector))

    @property
    def domain(self) -> Fact:
        return _DOMAIN_NAMES.get(self.key) or Code(self.key)


@dataclass
class _Neighbours:
    """Pods that keep this one out of a topology domain."""

    running: list[Placed] = field(default_factory=list)
    nominated: list[Placed] = field(default_factory=list)

    def nodes_closed(self, state: SchedulerState, key: str) -> NodeSet:
        """A running pod closes its whole domain. A nominated one counts only on its own node."""
        nominated_nodes = union(1 << at for _, at in self.nominated)
        return _domains_of(self.running, state, key) | (nominated_nodes & state.having(key))

    @property
    def all(self) -> list[Placed]:
        return self.running + self.nominated


def check(pod: Pod, state: SchedulerState) -> Iterator[Blocker | Unchecked]:
    affinity = [Term.of(term, pod.shape) for term in pod.spec.required_affinity]
    nominated = state.nominated_pods_ahead_of(pod)
    # Other pods whose anti-affinity may be about this one.
    tags: list[Tag] = [("avoids",), *(("avoids", key, value) for key, value in pod.labels.items())]
    avoiding = _Neighbours(list(state.find(tags, _has_anti_affinity)), nominated)
    avoiding_shapes = {other.shape for other, _ in avoiding.all}

    yield from _check_affinity(pod, state, affinity)
    yield from _check_anti_affinity(pod, state, nominated)
    yield from _check_existing_pods(pod, state, avoiding, avoiding_shapes)

    if not state.snapshot.knows(kinds.NAMESPACE):
        terms = list(affinity)
        for shape in (pod.shape, *avoiding_shapes):
            terms += _anti_affinity_terms(shape)
        if any(term.reads_namespace_labels for term in terms):
            text = say("affinity rules that select namespaces by label, since namespaces are not in view")
            yield Unchecked(text, (Cause.POD_AFFINITY, Cause.POD_ANTI_AFFINITY))


def _has_anti_affinity(shape: Shape) -> bool:
    return bool(shape.needs.spec.required_anti_affinity)


@lru_cache(maxsize=1024)
def _anti_affinity_terms(shape: Shape) -> list[Term]:
    return [Term.of(term, shape) for term in shape.needs.spec.required_anti_affinity]


def _domains_of(pods: Iterable[Placed], state: SchedulerState, key: str) -> NodeSet:
    occupied = {at for _, at in pods}
    return union(state.domain_of(at, key) for at in occupied)


def _check_affinity(pod: Pod, state: SchedulerState, terms: Sequence[Term]) -> Iterator[Blocker]:
    if not terms:
        return

    def matches_all(shape: Shape) -> bool:  # one pod must match every term, as upstream has it
        return all(term.matches(state.snapshot, shape) for term in terms)

    companions = list(state.find(terms[0].tags(state.snapshot), matches_all))
    beside = [_domains_of(companions, state, term.key) for term in terms]
    # The first of a group of pods that want each other may go anywhere, or none could ever start.
    is_first_of_group = not any(beside) and matches_all(pod.shape)
    for term, allowed in zip(terms, beside, strict=True):
        if is_first_of_group:
            allowed = state.having(term.key)
        if nodes := state.all_nodes & ~allowed:
            yield AffinityUnmet(nodes, Cause.POD_AFFINITY, term=term, companions=companions, term_count=len(terms))


def _check_anti_affinity(pod: Pod, state: SchedulerState, nominated: list[Placed]) -> Iterator[Blocker]:
    for term in _anti_affinity_terms(pod.shape):
        matches = partial(term.matches, state.snapshot)
        neighbours = _Neighbours(
            running=list(state.find(term.tags(state.snapshot), matches)),
            nominated=[(other, at) for other, at in nominated if matches(other.shape)],
        )
        if nodes := neighbours.nodes_closed(state, term.key):
            yield AntiAffinityUnmet(nodes, Cause.POD_ANTI_AFFINITY, key=term.key, others=neighbours.all, term=term)


def _check_existing_pods(pod: Pod, state: SchedulerState, others: _Neighbours, shapes: set[Shape]) -> Iterator[Blocker]:
    """`shapes` are those of the other pods. Replicas share one, so each rule is matched once."""
    keys_of: dict[Shape, set[str]] = {}
    for shape in shapes:
        keys_of[shape] = {term.key for term in _anti_affinity_terms(shape) if term.matches(state.snapshot, pod.shape)}
    for key in sorted(set().union(*keys_of.values())):
        neighbours = _Neighbours(
            running=[(other, at) for other, at in others.running if key in keys_of[other.shape]],
            nominated=[(other, at) for other, at in others.nominated if key in keys_of[other.shape]],
        )
        if nodes := neighbours.nodes_closed(state, key):
            yield ExistingPodsAntiAffinity(nodes, Cause.POD_ANTI_AFFINITY, key=key, others=neighbours.all)


def _as_preference(
    term: Term, section: Literal["pod_affinity", "pod_anti_affinity"], *, text: Phrase, cost: Phrase
) -> FixStep:
    def change(spec: PodSpec) -> PodSpec:
        affinity = spec.affinity or Affinity()
        rules: PodAffinity = getattr(affinity, section)
        required = tuple(other for other in rules.required if other != term.written)
        preferred = (*rules.preferred, {"weight": 100, "podAffinityTerm": as_data(term.written)})
        return replace(spec, affinity=replace(affinity, **{section: PodAffinity(required, preferred)}))

    return edit("relax", text, change, risk=Risk.RELAX, cost=cost)


def _pods_on_nodes(pods: list[Placed], context: BlockerContext, key: str) -> Fact:
    """Those in the domains where the pod could otherwise run, if there are any."""
    state = context.state
    nearby = [(pod, at) for pod, at in pods if state.domain_of(at, key) & context.candidates] or pods
    phrases = (say("{pod} on {node}", pod=ref(pod), node=state.nodes[at].name) for pod, at in nearby)
    return listing(phrases, total=len(nearby))


@dataclass(eq=False)
class AffinityUnmet(Blocker):
    term: Term
    companions: list[Placed]
    term_count: int

    weight = Weight.AFFINITY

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
            yield say("Such pods: {pods}.", pods=_pods_on_nodes(self.companions, context, self.term.key))
        else:
            yield from self._why_none_runs(context.pending)

    def _why_none_runs(self, pending: PendingPods) -> Iterator[Phrase]:
        snapshot, selector = pending.snapshot, self.term.selector or ()
        labelled = [shape for shape in snapshot.shapes(self.term.tags(snapshot)) if selects(selector, shape.labels)]
        covered = [shape for shape in labelled if self.term.matches(snapshot, shape)]
        own = set(pending.replicas)
        waiting = []
        for shape in covered:
            waiting += [pod for pod in snapshot.members[shape] if pod.pending and not pod.node and pod not in own]
        if waiting:
            yield say("It waits on {pods}, Pending too.", pods=refs(waiting))
        elif labelled and not covered:
            yield say("Pods with those labels exist, but in a namespace that the rule does not cover.")

    def fix_steps(self, pending: PendingPods, trial: Trial, at: int) -> Iterator[FixStep]:
        yield _as_preference(
            self.term,
            "pod_affinity",
            text=say("make the affinity to {pods} a preference", pods=self.term.pods),
            cost=say("It may then run far from those pods, or without them."),
        )


@dataclass(eq=False)
class _KeptAway(Blocker):
    key: str
    others: list[Placed]

    weight = Weight.ANTI_AFFINITY
    new_node_helps = True

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        yield say("Kept away by {pods}.", pods=_pods_on_nodes(self.others, context, self.key))

    def fix_steps(self, pending: PendingPods, trial: Trial, at: int) -> Iterator[FixStep]:
        domain = trial.state.domain_of(at, self.key)
        return move([pod for pod, its_node in self.others if domain >> its_node & 1], pending)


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

    def fix_steps(self, pending: PendingPods, trial: Trial, at: int) -> Iterator[FixStep]:
        yield _as_preference(
            self.term,
            "pod_anti_affinity",
            text=say("make the anti-affinity to {pods} a preference", pods=self.term.pods),
            cost=say("Two of them may then share a {domain}, and fail together.", domain=self.term.domain),
        )
        yield from super().fix_steps(pending, trial, at)
