"""PodTopologySpread: matching pods may be only so unevenly spread over zones, hosts or other domains."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from bot.model.causes import Cause
from bot.model.pods import Pod, Shape, Tag, anchors, selector_of
from bot.model.selectors import selects
from bot.model.spec import PodSpec, Spread
from bot.model.text import Code, Count, Fact, Phrase, listing, say
from bot.scheduling.blocker import Blocker, BlockerContext, FixStep, Risk, Weight, edit
from bot.scheduling.changes import Trial
from bot.scheduling.filters.node_affinity import matching_nodes
from bot.scheduling.filters.taint_toleration import tolerated_nodes
from bot.scheduling.labels import describe_label
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.state import NodeSet, SchedulerState, union


def check(pod: Pod, state: SchedulerState) -> Iterator[Blocker]:
    rules = pod.spec.required_spread
    have_every_key = state.all_nodes
    for rule in rules:
        have_every_key &= state.having(rule.topology_key)
    for rule in rules:
        if nodes := state.all_nodes & ~state.having(rule.topology_key):
            yield KeyMissing(nodes, Cause.TOPOLOGY_SPREAD, rule)
        eligible = have_every_key  # the nodes whose domains and pods enter the sums
        if rule.node_affinity_policy != "Ignore":
            eligible &= matching_nodes(pod.spec, state)
        if rule.node_taints_policy == "Honor":
            eligible &= tolerated_nodes(pod.spec, state)
        yield from _check_skew(pod, state, rule, eligible)


def _check_skew(pod: Pod, state: SchedulerState, rule: Spread, eligible: NodeSet) -> Iterator[Blocker]:
    selector = selector_of(rule, pod.labels)
    if not selector:  # upstream counts no pods for an empty selector, so no skew can arise
        return

    def matches(shape: Shape) -> bool:
        return shape.namespace == pod.namespace and selects(selector, shape.labels)

    tags: list[Tag] = [("label", *label) for label in anchors(selector)] or [("namespace", pod.namespace)]
    counts: Counter[str] = Counter()
    for other, at in state.find(tags, matches):
        if not other.deleted and eligible >> at & 1:
            counts[state.nodes[at].labels[rule.topology_key]] += 1

    # How far above the emptiest domain another may be, and still take this pod.
    allowed_lead = rule.max_skew - 1 if matches(pod.shape) else rule.max_skew
    most = _global_minimum(counts, state, rule, eligible) + allowed_lead
    domains = state.domains(rule.topology_key)
    nodes = union(domains[value] for value, count in counts.items() if count > most)

    # A nominated pod counts only while its own node is being judged.
    nominated = Counter(at for other, at in state.nominated_pods_ahead_of(pod) if matches(other.shape))
    for at, more in nominated.items():
        if eligible >> at & 1:
            value = state.nodes[at].labels[rule.topology_key]
            with_them = counts + Counter({value: more})
            if with_them[value] > _global_minimum(with_them, state, rule, eligible) + allowed_lead:
                nodes |= 1 << at
    if nodes:
        yield Skewed(nodes, Cause.TOPOLOGY_SPREAD, rule, counts=counts, eligible=eligible)


def _global_minimum(counts: Counter[str], state: SchedulerState, rule: Spread, eligible: NodeSet) -> int:
    """The fewest matching pods in any eligible domain. It is zero while there are fewer domains than minDomains."""
    domains = state.domains(rule.topology_key)
    in_empty_domains = eligible & ~union(domains[value] for value in counts)
    if in_empty_domains or len(counts) < (rule.min_domains or 1):
        return 0
    return min(counts.values())


@dataclass(eq=False)
class _SpreadBlocker(Blocker):
    rule: Spread

    @property
    def _key(self) -> Code:
        return Code(self.rule.topology_key)

    def fix_steps(self, pending: PendingPods, trial: Trial, at: int) -> Iterator[FixStep]:
        text = say("make the spread over {key} a preference (ScheduleAnyway)", key=self._key)
        cost = say("Replicas may then bunch together, and fail together.")
        yield edit("relax", text, self._soften, risk=Risk.RELAX, cost=cost)

    def _soften(self, spec: PodSpec) -> PodSpec:
        """The API allows one soft rule for a key, and no minDomains on it."""
        rules = spec.topology_spread_constraints
        has_soft_rule = any(other.topology_key == self.rule.topology_key and other != self.rule for other in rules)
        softened = []
        for rule in rules:
            if rule != self.rule:
                softened.append(rule)
            elif not has_soft_rule:
                softened.append(replace(rule, when_unsatisfiable="ScheduleAnyway", min_domains=None))
        return replace(spec, topology_spread_constraints=tuple(softened))


class KeyMissing(_SpreadBlocker):
    weight = Weight.NO_TOPOLOGY_KEY

    def label(self) -> Fact:
        return say("no {key} label to spread by", key=self._key)

    def summary(self, context: BlockerContext) -> Phrase:
        return say("The pod must spread over the label {key}, which no node that could run it has.", key=self._key)

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        yield describe_label(context.state, self.rule.topology_key)


@dataclass(eq=False)
class Skewed(_SpreadBlocker):
    counts: Counter[str]  # matching pods, by domain
    eligible: NodeSet

    weight = Weight.SPREAD
    new_node_helps = True

    def label(self) -> Fact:
        return say("would skew the spread over {key}", key=self._key)

    def summary(self, context: BlockerContext) -> Phrase:
        words = "The pods must spread over {key} to within {skew}, and wherever one could run has its share already."
        return say(words, key=self._key, skew=Count(self.rule.max_skew, "pod"))

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        by_value = context.state.domains(self.rule.topology_key)
        domains = [value for value, nodes in by_value.items() if nodes & self.eligible]
        domains.sort(key=lambda value: (self.counts[value], value))
        counts = (say("{count} in {domain}", count=self.counts[value], domain=value) for value in domains)
        yield say("Matching pods now: {counts}.", counts=listing(counts, 5, total=len(domains)))
        wanted = self.rule.min_domains or 1
        if len(domains) < wanted:
            words = "The rule wants at least {wanted} (minDomains), and there are {found}."
            yield say(words, wanted=Count(wanted, "domain"), found=len(domains))
