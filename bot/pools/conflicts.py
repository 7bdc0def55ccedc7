"""What a pod demands of a node's labels and taints, and where a pool cannot give that."""

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import islice, product
from typing import NamedTuple

from bot.model import kinds
from bot.model.hardware import INSTANCE_TYPE
from bot.model.nodes import HOSTNAME, ZONE
from bot.model.pods import Pod
from bot.model.requirements import ANYTHING, LabelValues, Requirements
from bot.model.selectors import Requirement, equalities
from bot.model.taints import Taint, tolerated
from bot.model.text import Code, Fact, Phrase, listing, say
from bot.pools.pool import Pool
from bot.scheduling.filters.volume_binding import location_terms
from bot.scheduling.replay import Replay

_MOST_ALTERNATIVES = 64
# For labels that tell a machine's kind, the values of those that may have a GPU.
_MAY_HAVE_GPU = {
    re.compile(r".+/instance-(category|family)"): re.compile(r"g|p"),
    re.compile(r"karpenter\.azure\.com/sku-family"): re.compile(r"N"),
    re.compile(re.escape(INSTANCE_TYPE)): re.compile(r"g|p|Standard_N|(?!Standard_)[^.]*$"),  # or of another cloud
}

# Karpenter on AWS derives these labels from a type's name, such as `c6gn.xlarge`.
_AWS_TYPE_NAME = re.compile(r"(?P<family>(?P<category>[a-z]+)(-\d+tb)?(?P<generation>\d+)[^.]*)\.(?P<size>[^.]+)")
_FROM_TYPE_NAME = re.compile(r"(?:karpenter\.k8s\.aws|eks\.amazonaws\.com)/instance-(category|family|generation|size)")


class Demand(NamedTuple):
    requirement: Requirement
    origin: Phrase | None = None  # what makes it, if not the pod's own selector; it can be a sentence's subject


Alternative = Sequence[Demand]


class Mismatch(Enum):
    VALUE = auto()  # the pool gives its nodes the label, with other values
    NO_LABEL = auto()
    NO_SUBNET = auto()


class LabelConflict(NamedTuple):
    key: str
    wanted: LabelValues
    offered: LabelValues
    mismatch: Mismatch
    origin: Phrase | None

    @property
    def is_about_zone(self) -> bool:
        return self.key.endswith("/zone")

    def clause(self, pool: Pool) -> Phrase:
        wanted: Fact = say("a node with {label}", label=Code(self.wanted.show(self.key)))
        if self.is_about_zone and self.wanted.only:
            wanted = say("a node in {zones}", zones=_listed(self.wanted, " or "))
        elif self.is_about_zone and self.wanted.excluded:
            wanted = say("a node outside {zones}", zones=listing(sorted(self.wanted.excluded), 6))
        if self.wanted.only == frozenset():
            words = "{who} keeps off nodes with the label {key}, which all those of {pool} have"
        elif self.mismatch == Mismatch.NO_SUBNET:
            words = "{who} needs {wanted}, and {node_class} has subnets only in {values}"
        elif self.mismatch == Mismatch.NO_LABEL:
            words = "{who} needs {wanted}, and {pool} does not give its nodes that label"
        elif self.is_about_zone and self.offered.only:
            words = "{who} needs {wanted}, and {pool} has only {values}"
        else:
            words = "{who} needs {wanted}, and {pool} makes only nodes with {offered}"
        return say(
            words,
            who=self.origin or "the pod",
            wanted=wanted,
            key=Code(self.key),
            pool=pool.title,
            node_class=say("{it}, which {pool} uses,", it=pool.node_class or "", pool=pool.name),
            values=listing(sorted(self.offered.only or ()), 6),
            offered=Code(self.offered.show(self.key)),
        )


class TaintConflict(NamedTuple):
    taint: Taint

    def clause(self, pool: Pool) -> Phrase:
        words = "{pool} has the taint {taint}, which the pod does not tolerate"
        return say(words, pool=pool.title, taint=Code(str(self.taint)))


class NoDevice(NamedTuple):
    resource: str

    def clause(self, pool: Pool) -> Phrase:
        return say("{pool} makes no node with {resource}", pool=pool.title, resource=Code(self.resource))


class TooFewValues(NamedTuple):
    key: str
    least: int

    def clause(self, pool: Pool) -> Phrase:
        words = "{pool} demands a choice of at least {least} values of {key}, and the pod leaves it fewer"
        return say(words, pool=pool.title, least=self.least, key=Code(self.key))


Conflict = LabelConflict | TaintConflict | NoDevice | TooFewValues


def _listed(values: LabelValues, separator: str) -> str:
    return separator.join(sorted(values.only or ())[:6])


class Demands:
    """A node must meet all of any one alternative."""

    def __init__(self, replay: Replay) -> None:
        self.pod = replay.pod
        self._state = replay.state
        always = [Demand(rule) for rule in equalities(self.pod.spec.node_selector)]
        for blocker in replay.blockers:
            if needed := blocker.needed_of_new_node(replay.state):
                always.append(Demand(needed, say("its rule about other pods")))
        choices = [self._terms(), *self._volumes()]
        self.alternatives: list[Alternative] = []
        for chosen in islice(product(*choices), _MOST_ALTERNATIVES):
            self.alternatives.append([*always, *(demand for term in chosen for demand in term)])

    def _terms(self) -> list[Alternative]:
        affinity = self.pod.spec.node_affinity
        if affinity is None:
            return [()]
        terms: list[Alternative] = []
        for term in affinity.node_selector_terms:
            by_name = [Requirement(HOSTNAME, rule.operator, rule.values) for rule in term.match_fields]
            terms.append([Demand(rule) for rule in (*term.match_expressions, *by_name)])
        return terms

    def _volumes(self) -> Iterator[list[Alternative]]:
        snapshot = self._state.snapshot
        for claim in snapshot.claims_of(self.pod):
            origin = say("the volume of {name}", name=Code(claim.name))
            storage_class = snapshot.get(kinds.STORAGE_CLASS, claim.class_name)
            if volume := snapshot.get(kinds.VOLUME, claim.spec.volume_name):
                terms = location_terms(volume)
            elif storage_class and not claim.spec.volume_name:
                terms = [term.match_label_expressions for term in storage_class.allowed_topologies]
            else:
                continue
            # Azure gives a disk that is in no zone an empty one.
            yield [[Demand(rule, origin) for rule in term if rule.values != ("",)] for term in terms] or [()]

    @property
    def rule_out_new_nodes(self) -> bool:
        """Whether it can go only on nodes that it names, as with a local volume."""
        return all(any(map(self._names_nodes, alternative)) for alternative in self.alternatives)

    def _names_nodes(self, demand: Demand) -> bool:
        rule = demand.requirement
        return rule.operator == "In" and (rule.key == HOSTNAME or all(map(self._state.named, rule.values)))

    def narrowing(self, pool: Pool) -> list[Requirement]:
        """The pod's own rules that leave it fewer zones or machine types than the pool has."""
        rules = []
        for rule, origin in self.alternatives[0] if len(self.alternatives) == 1 else ():
            key = pool.aliases.get(rule.key, rule.key)
            is_about_stock = key == ZONE or "/instance-" in key or "/sku-" in key
            if origin is None and is_about_stock and rule.operator == "In":
                offered = pool.values_of(key).only
                if offered is None or offered - set(rule.values):
                    rules.append(rule)
        return rules if pool.node_pool else []

    def selects(self, pool: Pool) -> bool:
        """Whether it asks for this pool in particular: by a label that is the pool's own, or for its devices."""
        return any(taint.key in self.pod.requests for taint in pool.taints) or self.selects_by_label(pool)

    def selects_by_label(self, pool: Pool) -> bool:
        for alternative in self.alternatives:
            for rule, _ in alternative:
                offered = pool.requirements.get(rule.key)
                is_common = "kubernetes.io/" in rule.key or rule.key.endswith(("/zone", "/capacity-type"))
                if offered and not is_common and rule.operator == "In" and any(map(offered.has, rule.values)):
                    return True
        return False


class Match(NamedTuple):
    """How a pod's best alternative fares with a pool."""

    conflicts: tuple[Conflict, ...]
    requirements: Requirements  # the pool's, narrowed by the pod's


def match(demands: Demands, pool: Pool, settled: Requirements | None = None) -> Match:
    """`settled` are the labels that a node which is on its way has already."""
    pod = demands.pod
    taints = [TaintConflict(taint) for taint in pool.taints if not tolerated(taint, pod.spec.tolerations)]
    matches = (_match_labels(alternative, pool, settled or {}) for alternative in demands.alternatives)
    best = min(matches, key=lambda match: len(match.conflicts))
    devices = [] if best.conflicts else _missing_devices(pod, pool, best.requirements)
    return best._replace(conflicts=(*best.conflicts, *taints, *devices))


def _match_labels(alternative: Alternative, pool: Pool, settled: Requirements) -> Match:
    wanted_by_key: dict[str, LabelValues] = {}
    origins: dict[str, Phrase | None] = {}
    for rule, origin in alternative:
        key = pool.aliases.get(rule.key, rule.key)
        wanted_by_key[key] = wanted_by_key.get(key, ANYTHING) & LabelValues.of(rule)
        origins[key] = origins.get(key) or origin

    for key, values, origin in _implied_by_type(wanted_by_key.get(INSTANCE_TYPE, ANYTHING), pool):
        wanted_by_key[key] = wanted_by_key.get(key, ANYTHING) & values
        origins.setdefault(key, origin)

    conflicts: list[Conflict] = []
    narrowed = {**pool.requirements, **settled}
    for key, wanted in wanted_by_key.items():
        offered = settled.get(key) or pool.values_of(key)
        narrowed[key] = wanted & offered
        if narrowed[key].is_impossible:
            mismatch = Mismatch.VALUE if key in pool.requirements or offered.only != frozenset() else Mismatch.NO_LABEL
            conflicts.append(LabelConflict(key, wanted, offered, mismatch, origins[key]))
        elif not settled and 0 < len(narrowed[key].only or ()) < pool.min_values.get(key, 0):
            conflicts.append(TooFewValues(key, pool.min_values[key]))
        if key == ZONE and pool.subnet_zones:
            subnets = LabelValues.one_of(pool.subnet_zones)
            if ((wanted if narrowed[key].is_impossible else narrowed[key]) & subnets).is_impossible:
                conflicts.append(LabelConflict(key, wanted, subnets, Mismatch.NO_SUBNET, origins[key]))
    return Match(tuple(conflicts), narrowed)


def _implied_by_type(types: LabelValues, pool: Pool) -> Iterator[tuple[str, LabelValues, Phrase]]:
    """For a pool that restricts the categories, say: those of the machine types that the pod selects."""
    names = [name for value in types.only or () if (name := _AWS_TYPE_NAME.fullmatch(value))]
    if not names or len(names) != len(types.only or ()):
        return
    origin = say("its choice of {types}", types=_listed(types, " or "))
    for key in pool.requirements:
        if part := _FROM_TYPE_NAME.fullmatch(key):
            yield key, LabelValues.one_of(name[part[1]] for name in names), origin


def _missing_devices(pod: Pod, pool: Pool, requirements: Requirements) -> list[NoDevice]:
    """A node group's next node is like its last. Karpenter's may be of any type that its requirements leave."""
    devices = [resource for resource, amount in pod.requests.items() if amount and "/" in resource]
    if pool.node_pool:
        return [NoDevice(name) for name in devices if name.endswith("/gpu") and _rule_out_gpus(requirements)]
    if not pool.is_described:
        return []
    types = pool.machine_types.values()
    return [NoDevice(name) for name in devices if not any(machine.capacity.get(name) for machine in types)]


def _rule_out_gpus(requirements: Requirements) -> bool:
    for key, values in requirements.items():
        if key.endswith("-gpu-count") and values.only == frozenset():
            return True
        for key_pattern, with_gpu in _MAY_HAVE_GPU.items():
            if values.only and key_pattern.fullmatch(key) and not any(map(with_gpu.match, values.only)):
                return True
    return False
