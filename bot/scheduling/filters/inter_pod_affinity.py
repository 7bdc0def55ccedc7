"""InterPodAffinity: the pods that this one must run beside or away from, and those that must be away from it."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Literal, NamedTuple

from msgspec.structs import replace

from bot.model import kinds
from bot.model.causes import Cause
from bot.model.controllers import Controller
from bot.model.nodes import HOSTNAME, ZONE
from bot.model.pods import Needs, Pod, ResolvedTerm, Shape, Tag, ref, refs
from bot.model.proposals import Idea, Proposal
from bot.model.selectors import LabelSelector, Requirement, selects, show_selector
from bot.model.slips import meant_by
from bot.model.snapshot import NAMESPACE_NAME, Snapshot
from bot.model.spec import Affinity, PodAffinity, PodSpec, PodTerm
from bot.model.text import Code, Fact, Phrase, listing, say
from bot.model.workloads import Workload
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
_NAME_KEYS = {"app", "app.kubernetes.io/name", "k8s-app"}  # each says which program a pod runs
_NO_NEEDS = Needs.of(PodSpec())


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
            yield AffinityUnmet(nodes, Cause.POD_AFFINITY, term=term, companions=census.pods, query=query)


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


def _with_terms(spec: PodSpec, change: Callable[[PodTerm], PodTerm]) -> PodSpec:
    """One pod has to match all the terms of an affinity, so they are corrected together."""
    affinity = spec.affinity or Affinity()
    rules = replace(affinity.pod_affinity or PodAffinity(), required=tuple(map(change, spec.required_affinity)))
    return replace(spec, affinity=replace(affinity, pod_affinity=rules))


def _in_other_namespace(query: SelectedBy, context: BlockerContext) -> Proposal | None:
    """If such pods run in just one, or in one for which the rule's is a slip. Staging is no stand-in for production."""
    anywhere = SelectedBy(tuple(replace(term, namespace_selector=()) for term in query.terms))
    found = context.state.count(anywhere, HOSTNAME, context.state.all_nodes).pods
    samples = {pod.namespace: pod for pod in found if pod.labels != context.pod.labels}
    meant = [near for name in query.terms[0].namespaces if (near := meant_by(name, samples))] or list(samples)
    if len(meant) != 1:
        return None
    words = "look for {pods} in the namespace of {sample}, in the pod affinity"
    text = say(words, pods=Code(show_selector(query.terms[0].selector or ())), sample=ref(samples[meant[0]]))
    change = partial(_with_terms, change=lambda term: replace(term, namespaces=tuple(meant)))
    return edit(Idea.CORRECT, text, change, say("Right if those are the pods that it is meant to run beside."))


def _with_label_meant(query: SelectedBy, context: BlockerContext) -> Proposal | None:
    """For the first label that no pod in the rule's namespaces has, if just one that they do have is nearly it."""
    snapshot = context.pending.snapshot
    any_labels = SelectedBy((replace(query.terms[0], selector=()),))
    shapes = [shape for shape in snapshot.shapes(any_labels.tags(snapshot)) if any_labels.matches(snapshot, shape)]
    labels = {pair for shape in shapes for pair in shape.labels.items()}
    for rule in (rule for term in query.terms for rule in term.selector or ()):
        if rule.operator != "In" or len(rule.values) != 1 or (old := (rule.key, rule.values[0])) in labels:
            continue
        keys = sorted(key for key, value in labels if value == old[1])
        near_key = meant_by(rule.key, keys) or next((key for key in keys if {key, rule.key} <= _NAME_KEYS), None)
        near_value = meant_by(old[1], (value for key, value in labels if key == rule.key))
        if not near_key and not near_value:
            return None
        new = (rule.key, near_value) if near_value else (near_key or rule.key, old[1])
        text = say("run beside {new} instead of {old}", new=Code("=".join(new)), old=Code("=".join(old)))
        change = partial(_with_terms, change=partial(_with_label, old=old, new=new))
        return edit(Idea.CORRECT, text, change, say("Right if that was a slip."))
    return None


def _with_label(term: PodTerm, old: tuple[str, str], new: tuple[str, str]) -> PodTerm:
    if term.label_selector is None:
        return term
    labels = dict(new if pair == old else pair for pair in term.label_selector.match_labels.items())
    wrong, right = (Requirement(key, "In", (value,)) for key, value in (old, new))
    rules = tuple(right if rule == wrong else rule for rule in term.label_selector.match_expressions)
    return replace(term, label_selector=LabelSelector(labels, rules))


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
    query: SelectedBy  # by all of its terms

    weight = Weight.AFFINITY
    may_be_slip = True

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
        elif len(self.query.terms) == 1:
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

    def absent_partners(self, pending: PendingPods) -> list[Controller]:
        """The workloads that would make the pods that it needs, where none of those has a node."""
        snapshot, partners = pending.snapshot, []
        if self.companions:
            return []
        for controller in snapshot.controllers((kinds.DEPLOYMENT, kinds.STATEFUL_SET)):
            if controller.template and Workload.of_controller(controller) != pending.workload:
                shape = Shape(controller.namespace, controller.template.metadata.labels, _NO_NEEDS)
                if self.query.matches(snapshot, shape):
                    partners.append(controller)
        return partners

    def _corrections(self, context: BlockerContext) -> Iterator[Proposal]:
        """Where nothing that the rule selects exists, or is meant to."""
        snapshot, term = context.pending.snapshot, self.term
        is_selected = any(self.query.matches(snapshot, shape) for shape in snapshot.shapes(self.query.tags(snapshot)))
        if is_selected or term.written.label_selector is None or self.absent_partners(context.pending):
            return
        if correction := _in_other_namespace(self.query, context) or _with_label_meant(self.query, context):
            yield correction

    def fix_steps(self, context: BlockerContext) -> Iterator[Proposal]:
        yield from self._corrections(context)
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
