"""Labels that nodes have lost. The scheduler checks a rule only as it places a pod, so a placed pod is a witness."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from bot.model import kinds
from bot.model.nodes import HOSTNAME, POOL_LABELS, REGION, RETIRED_LABELS, ZONE, Node
from bot.model.pods import Pod
from bot.model.proposals import Command, Idea, Proposal
from bot.model.selectors import Requirement, Selector, equalities
from bot.model.spec import PodSpec
from bot.model.text import Code, Phrase, listing, say
from bot.scheduling.changes import Relabel, with_spec
from bot.scheduling.filters.volume_binding import location_terms
from bot.scheduling.node_sets import NodeSet, union
from bot.scheduling.pending_pods import PendingPods

# A cloud, an autoscaler or a node's agent states facts under these. Written by hand, one would be false or not last.
_MANAGED = (
    "kubernetes.io",
    "karpenter.sh",
    "k8s.aws",
    "amazonaws.com",
    "google.com",
    "gke.io",
    "azure.com",
    "nvidia.com",
)
_LEFT_TO_PEOPLE = ("node-role.kubernetes.io", "node-restriction.kubernetes.io")


class LostLabel(NamedTuple):
    at: int
    key: str
    value: str | None  # None if nothing shows what it was
    now: str | None
    is_guess: bool = False  # the rule accepts other values too

    @property
    def pair(self) -> str:
        return self.key if self.value is None else f"{self.key}={self.value}"

    @property
    def is_managed(self) -> bool:
        """A node's place is set once, as it joins. So it may be filled in by hand, but not overruled."""
        if self.key in (HOSTNAME, ZONE, REGION):
            return self.now is not None
        prefix = self.key.rpartition("/")[0]
        return self.key in POOL_LABELS or (prefix.endswith(_MANAGED) and not prefix.endswith(_LEFT_TO_PEOPLE))


def lost_labels(pending: PendingPods) -> list[LostLabel]:
    """Those that the stuck pod needs, on nodes that are in service."""
    return pending.once((LostLabel, pending.pod), lambda: list(dict.fromkeys(_find(pending))))


def _find(pending: PendingPods) -> Iterator[LostLabel]:
    state, stuck = pending.index, pending.pod
    choices = list(_rules_of(stuck, pending))
    if not choices or stuck.tied_to_node:
        return
    for at, witnesses in sorted(_witnesses(pending).items()):
        node = state.nodes[at]
        if node.spec.unschedulable or node.down:
            continue
        needed = {rule.key: rule for terms in choices for rule in _unmet(terms, node)}
        if not needed or not all(_asks_for_label(rule) for rule in needed.values()):
            continue  # a label that was added to keep such pods away is no loss
        shown = [rule for pod in witnesses for terms in _rules_of(pod, pending) for rule in _unmet(terms, node)]
        for key, rule in needed.items():
            rules = [each for each in shown if each.key == key and _asks_for_label(each)]
            if rules and key not in RETIRED_LABELS:
                lost = _recalled(at, rules, pending)
                if lost.value is None or rule.accepts(lost.value):
                    yield lost


def _asks_for_label(rule: Requirement) -> bool:
    return not rule.accepts(None)


def _witnesses(pending: PendingPods) -> dict[int, list[Pod]]:
    """By node. The stuck pod is one for the node on which its volume was made."""
    state = pending.index
    witnesses: dict[int, list[Pod]] = {}
    for pod in pending.workload_pods:
        if (at := state.where(pod)) is not None and not pod.spec.has_other_scheduler:
            witnesses.setdefault(at, []).append(pod)
    for claim in pending.snapshot.claims_of(pending.pod):
        volume = pending.snapshot.get(kinds.VOLUME, claim.spec.volume_name)
        rules = [rule for term in location_terms(volume) for rule in term] if volume else []
        hosts = [name for rule in rules if rule.key == HOSTNAME and rule.operator == "In" for name in rule.values]
        for name in (claim.metadata.annotations.selected_node, *hosts):
            at = state.position(name)
            if at is not None and not any(rule.key in state.nodes[at].labels for rule in rules):  # else it has moved
                only_claims = PodSpec(volumes=pending.pod.spec.volumes)
                witnesses.setdefault(at, []).append(with_spec(pending.pod, only_claims))
    return witnesses


def _rules_of(pod: Pod, pending: PendingPods) -> Iterator[list[Selector]]:
    """What it needs of a node's labels. One selector of each list has to hold."""
    spec = pod.spec
    keys = [rule.topology_key for rule in spec.required_spread] + [term.topology_key for term in spec.required_affinity]
    for rule in (*(Requirement(key, "Exists") for key in keys), *equalities(spec.node_selector)):
        yield [(rule,)]
    if spec.node_terms:
        yield [term.match_expressions for term in spec.node_terms]
    for claim in pending.snapshot.claims_of(pod):
        if (
            (volume := pending.snapshot.get(kinds.VOLUME, claim.spec.volume_name))
            and volume.affinity
            and not volume.migration
        ):
            yield location_terms(volume)


def _unmet(terms: list[Selector], node: Node) -> list[Requirement]:
    """Of the term that the node misses by least."""
    return min(([rule for rule in term if not rule.accepts(node.labels.get(rule.key))] for term in terms), key=len)


def _recalled(at: int, rules: list[Requirement], pending: PendingPods) -> LostLabel:
    """The value comes from the rules, from the node's other labels and pods, or else as a guess. No zone is guessed."""
    node, key = pending.index.nodes[at], rules[0].key
    now = node.labels.get(key)
    known = [rule.values[0] for rule in rules if rule.operator == "In" and len(rule.values) == 1]
    if key == HOSTNAME:
        known.append(node.name)
    if key in (ZONE, REGION):  # a driver repeats it under a key of its own, and newer releases on each pod
        ending = "/" + key.rpartition("/")[2]
        known += [value for other, value in node.labels.items() if "topology" in other and other.endswith(ending)]
        known += [value for other, value in node.labels.items() if RETIRED_LABELS.get(other) == key]
    for pod in pending.index.pods_on(at):
        known += [pod.spec.node_selector[key]] if key in pod.spec.node_selector else []
        known += [pod.labels[key]] if key in (ZONE, REGION) and key in pod.labels else []
    spec = pending.pod.spec
    is_place = key in (ZONE, REGION) or any(rule.topology_key == key for rule in spec.required_spread)
    is_place |= any(term.topology_key == key for term in spec.required_affinity)
    guesses = [] if is_place else [*rules[0].values, *sorted(pending.index.domains(key)), "true"]
    for value in (*known, *guesses):
        if all(rule.accepts(value) for rule in rules):
            return LostLabel(at, key, value, now, is_guess=value not in known)
    return LostLabel(at, key, None, now)


def nodes_of(lost: list[LostLabel]) -> NodeSet:
    return union(1 << label.at for label in lost)


def describe(lost: list[LostLabel], pending: PendingPods) -> Phrase:
    labels = listing(map(Code, dict.fromkeys(label.pair for label in lost)))
    words = "The label {labels} has gone from {names} since the workload's pods were placed there."
    return say(words, labels=labels, names=pending.index.names(nodes_of(lost)))


def put_back(pending: PendingPods) -> Proposal | None:
    """For those that can be written by hand."""
    state = pending.index
    lost = [label for label in lost_labels(pending) if label.value is not None and not label.is_managed]
    if not lost:
        return None
    by_pair: dict[str, list[LostLabel]] = {}
    for label in lost:
        by_pair.setdefault(label.pair, []).append(label)
    commands = []
    for pair, alike in by_pair.items():
        overwrite = ["--overwrite"] if any(label.now is not None for label in alike) else []
        names = [state.nodes[label.at].name for label in alike]
        commands.append(Command(("kubectl", "label", "node", *names, pair, *overwrite)))
    costs = [say("Ask first why it went. If a tool or a pool's definition sets these labels, put it there too.")]
    if any(label.is_guess for label in lost):
        costs.append(say("The value is a guess: the rule accepts others too."))
    labels = listing(map(Code, by_pair))
    return Proposal(
        say("put the label {labels} back on {names}", labels=labels, names=state.names(nodes_of(lost))),
        "platform",
        Idea.RELABEL,
        changes=(Relabel({(label.at, label.key): label.value or "" for label in lost}, state.nodes),),
        costs=tuple(costs),
        commands=tuple(commands),
        doubt=say("Other pods that select it would take some of the room.") if _draws_others(lost, pending) else None,
    )


def _draws_others(lost: list[LostLabel], pending: PendingPods) -> bool:
    """No simulation makes their daemon pods, or counts them as rivals for nodes that they cannot use today."""
    snapshot, own = pending.snapshot, set(pending.workload_pods or pending.pods)
    specs = [pod.spec for pods in snapshot.pending.values() for pod in pods if not pod.node and pod not in own]
    specs += [daemons.template.spec for daemons in snapshot.list(kinds.DAEMON_SET) if daemons.template]
    for spec in specs:
        rules = [
            *equalities(spec.node_selector),
            *(rule for term in spec.node_terms for rule in term.match_expressions),
        ]
        for rule, label in product(rules, lost):
            if rule.key == label.key and rule.accepts(label.value) and not rule.accepts(label.now):
                return True
    return False


def in_words(pending: PendingPods) -> Iterator[Proposal]:
    """For the rest."""
    lost = lost_labels(pending)
    managed = [label for label in lost if label.is_managed]
    unknown = [label for label in lost if label.value is None and not label.is_managed]
    for words, labels in (
        ("find out why the cloud or agent that sets {key} has changed it on {names}", managed),
        ("put the label {key} back on {names}, with the value that it had", unknown),
    ):
        if labels:
            yield Proposal(say(words, key=Code(labels[0].key), names=pending.index.names(nodes_of(labels))), "platform")
