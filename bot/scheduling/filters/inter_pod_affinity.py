"""InterPodAffinity: the pods that this one must run beside or away from, and those that must be away from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache, partial

from msgspec.structs import replace

from bot.model import kinds
from bot.model.causes import Cause
from bot.model.nodes import HOSTNAME, ZONE
from bot.model.pods import Pod, Shape, Tag, anchors, selector_of
from bot.model.selectors import Selector, selects, show_selector
from bot.model.snapshot import Snapshot
from bot.model.spec import Affinity, PodAffinity, PodSpec, PodTerm
from bot.model.text import Code, Fact, Phrase, listing, say
from bot.scheduling.blocker import Blocker, BlockerContext, FixStep, Risk, Unchecked, Weight, edit, move, ref, refs
from bot.scheduling.changes import Trial, as_data
from bot.scheduling.filters.node_affinity import label_values
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.state import NodeSet, Placed, SchedulerState, union

_CAUSES = (Cause.POD_AFFINITY, Cause.POD_ANTI_AFFINITY)


@dataclass(frozen=True)
class Term:
    """A term, resolved for the pod that carries it."""

    written: PodTerm
    selector: Selector | None
    namespaces: tuple[str, ...]
    namespace_selector: Selector | None

    @classmethod
    def of(cls, term: PodTerm, owner: Shape) -> "Term":
        by_label = term.namespace_selector.requirements if term.namespace_selector else None
        names = term.namespaces or (() if by_label is not None else (owner.namespace,))
        return cls(term, selector_of(term, owner.labels), names, by_label)

    @property
    def key(self) -> str:
        return self.written.topology_key

    def matches(self, shape: Shape, snapshot: Snapshot) -> bool:
        if self.selector is None or not selects(self.selector, shape.labels):
            return False
        by_label = self.namespace_selector
        return shape.namespace in self.namespaces or (
            by_label is not None and selects(by_label, snapshot.namespace_labels(shape.namespace))
        )

    def tags(self, snapshot: Snapshot) -> list[Tag]:
        names = self.namespaces if self.namespace_selector is None else snapshot.pods
        return [("label", *pair) for pair in anchors(self.selector or ())] or [("namespace", name) for name in names]

    @property
    def reads_namespace_labels(self) -> bool:
        return any(each.key != "kubernetes.io/metadata.name" for each in self.namespace_selector or ())

    @property
    def pods(self) -> Code:
        return Code("no pod" if self.selector is None else show_selector(self.selector))

    @property
    def domain(self) -> Fact:
        return {HOSTNAME: "node", ZONE: "zone"}.get(self.key) or Code(self.key)


@lru_cache(maxsize=1024)
def _repelling(shape: Shape) -> list[Term]:
    return [Term.of(term, shape) for term in shape.needs.spec.required_anti_affinity]


def check(pod: Pod, state: SchedulerState) -> Iterator[Blocker | Unchecked]:
    snapshot, rivals = state.snapshot, state.nominated_pods_ahead_of(pod)
    attracting = [Term.of(term, pod.shape) for term in pod.spec.required_affinity]
    yield from _attraction(pod, state, attracting)
    for term in _repelling(pod.shape):
        found = list(state.find(term.tags(snapshot), partial(term.matches, snapshot=snapshot)))
        promised = [each for each in rivals if term.matches(each[0].shape, snapshot)]
        if nodes := _around(state, term.key, found, promised):
            yield AntiAffinityUnmet(nodes, Cause.POD_ANTI_AFFINITY, term, found + promised)

    tags: list[Tag] = [("avoids",), *(("avoids", *pair) for pair in pod.labels.items())]
    theirs = [*state.find(tags, lambda shape: bool(shape.needs.spec.required_anti_affinity)), *rivals]
    shunning: dict[str, tuple[list[Placed], list[Placed]]] = {}
    keys_of = {
        shape: {term.key for term in _repelling(shape) if term.matches(pod.shape, snapshot)}
        for shape in {other.shape for other, _ in theirs}
    }
    for each in theirs:
        for key in keys_of[each[0].shape]:
            shunning.setdefault(key, ([], []))[each in rivals].append(each)
    for key, (found, promised) in sorted(shunning.items()):
        if nodes := _around(state, key, found, promised):
            yield ExistingPodsAntiAffinity(nodes, Cause.POD_ANTI_AFFINITY, key, found + promised)

    terms = [*attracting, *_repelling(pod.shape), *(term for shape in keys_of for term in _repelling(shape))]
    if not snapshot.knows(kinds.NAMESPACE) and any(term.reads_namespace_labels for term in terms):
        yield Unchecked(
            say("affinity rules that select namespaces by label, since namespaces are not in view"), _CAUSES
        )


def _around(state: SchedulerState, key: str, placed: list[Placed], promised: list[Placed]) -> NodeSet:
    """The domains of these pods. A nominated pod counts only on its own node."""
    domains = union(state.domain_of(at, key) for at in {at for _, at in placed})
    return domains | union(1 << at for _, at in promised) & state.having(key)


def _attraction(pod: Pod, state: SchedulerState, terms: list[Term]) -> Iterator[Blocker]:
    if not terms:
        return

    def matches_all(shape: Shape) -> bool:  # one pod must match every term, as upstream has it
        return all(term.matches(shape, state.snapshot) for term in terms)

    found = list(state.find(terms[0].tags(state.snapshot), matches_all))
    beside = [_around(state, term.key, found, []) for term in terms]
    # The first of a group of pods that want each other may go anywhere, or none could ever start.
    pioneer = not any(beside) and matches_all(pod.shape)
    for term, nodes in zip(terms, beside, strict=True):
        if elsewhere := state.all_nodes & ~(state.having(term.key) if pioneer else nodes):
            yield AffinityUnmet(elsewhere, Cause.POD_AFFINITY, term, found, len(terms))


def _prefer(term: Term, field: str, text: Phrase, cost: Phrase) -> FixStep:
    def change(spec: PodSpec) -> PodSpec:
        affinity = spec.affinity or Affinity()
        rules: PodAffinity = getattr(affinity, field)
        wish = {"weight": 100, "podAffinityTerm": as_data(term.written)}
        softened = PodAffinity(tuple(each for each in rules.required if each != term.written), (*rules.preferred, wish))
        return replace(spec, affinity=replace(affinity, **{field: softened}))

    return edit("relax", text, change, Risk.RELAX, cost)


def _on_nodes(placed: list[Placed], context: BlockerContext, key: str) -> Fact:
    state = context.state
    near = [(pod, at) for pod, at in placed if state.domain_of(at, key) & context.candidates] or placed
    return listing((say("{pod} on {node}", pod=ref(pod), node=state.nodes[at].name) for pod, at in near), 3, len(near))


@dataclass(eq=False)
class AffinityUnmet(Blocker):
    term: Term
    companions: list[Placed]
    terms: int

    weight = Weight.AFFINITY

    def label(self) -> Fact:
        return say("not beside {pods}", pods=self.term.pods)

    def summary(self, context: BlockerContext) -> Phrase:
        if not context.state.having(self.term.key):
            ending = "no node has that label"
        elif self.companions:
            ending = "no node that it can use is near one"
        else:
            ending = "none is running" if self.terms == 1 else "no running pod matches all of its affinity terms"
        return say(
            "The pod must share a {domain} with a pod labelled {pods}, and {ending}.",
            domain=self.term.domain,
            pods=self.term.pods,
            ending=ending,
        )

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        state, selector = context.state, self.term.selector or ()
        if not state.having(self.term.key):
            yield label_values(context.pending, self.term.key)
        elif self.companions:
            yield say("Such pods: {pods}.", pods=_on_nodes(self.companions, context, self.term.key))
        else:
            shapes = [
                each for each in state.snapshot.shapes(self.term.tags(state.snapshot)) if selects(selector, each.labels)
            ]
            inside = [each for each in shapes if self.term.matches(each, state.snapshot)]
            if waiting := [
                pod
                for shape in inside
                for pod in state.snapshot.members[shape]
                if pod.pending and not pod.node and pod not in context.pending.replicas
            ]:
                yield say("It waits on {pods}, Pending too.", pods=refs(waiting))
            elif shapes and not inside:
                yield say("Pods with those labels exist, but in a namespace that the rule does not cover.")

    def fix_steps(self, pending: PendingPods, trial: Trial, at: int) -> Iterator[FixStep]:
        text = say("make the affinity to {pods} a preference", pods=self.term.pods)
        yield _prefer(self.term, "pod_affinity", text, say("It may then run far from those pods, or without them."))


@dataclass(eq=False)
class ExistingPodsAntiAffinity(Blocker):
    key: str
    others: list[Placed]

    weight = Weight.ANTI_AFFINITY
    new_node_helps = True

    def label(self) -> Fact:
        return "a pod there keeps it away"

    def summary(self, context: BlockerContext) -> Phrase:
        return say("Wherever it could run, another pod's anti-affinity rule keeps it away.")

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        yield say("Kept away by {pods}.", pods=_on_nodes(self.others, context, self.key))

    def fix_steps(self, pending: PendingPods, trial: Trial, at: int) -> Iterator[FixStep]:
        return _move_from_domain(self.others, self.key, pending, trial, at)


@dataclass(eq=False)
class AntiAffinityUnmet(Blocker):
    term: Term
    others: list[Placed]

    weight = Weight.ANTI_AFFINITY
    new_node_helps = True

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

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        yield say("Kept away by {pods}.", pods=_on_nodes(self.others, context, self.term.key))

    def fix_steps(self, pending: PendingPods, trial: Trial, at: int) -> Iterator[FixStep]:
        text = say("make the anti-affinity to {pods} a preference", pods=self.term.pods)
        yield _prefer(
            self.term,
            "pod_anti_affinity",
            text,
            say("Two of them may then share a {domain}, and fail together.", domain=self.term.domain),
        )
        yield from _move_from_domain(self.others, self.term.key, pending, trial, at)


def _move_from_domain(others: list[Placed], key: str, pending: PendingPods, trial: Trial, at: int) -> Iterator[FixStep]:
    domain = trial.state.domain_of(at, key)
    return move([pod for pod, where in others if domain >> where & 1], pending)
