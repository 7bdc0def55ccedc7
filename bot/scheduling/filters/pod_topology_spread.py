"""PodTopologySpread: matching pods may be only so unevenly spread over zones, hosts or other domains."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from bot.model.causes import Cause
from bot.model.nodes import HOSTNAME, RETIRED_LABELS
from bot.model.pods import Pod, ResolvedTerm, selector_of
from bot.model.proposals import Idea, Proposal
from bot.model.selectors import Requirement
from bot.model.slips import meant_by
from bot.model.spec import PodSpec, Spread
from bot.model.taints import tolerated
from bot.model.text import Code, Count, Fact, Phrase, listing, say
from bot.scheduling.blocker import Blocker, BlockerContext, Weight, edit
from bot.scheduling.census import Census, SelectedBy
from bot.scheduling.filters.node_affinity import matching_nodes
from bot.scheduling.filters.taint_toleration import tolerated_nodes
from bot.scheduling.labels import describe_label
from bot.scheduling.node_sets import NodeSet
from bot.scheduling.state import SchedulerState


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


class _SpreadPeers(SelectedBy, frozen=True):
    counts_terminating = False


def _check_skew(pod: Pod, state: SchedulerState, rule: Spread, eligible: NodeSet) -> Iterator[Blocker]:
    selector = selector_of(rule, pod.labels)
    if not selector:  # upstream counts no pods for an empty selector, so no skew can arise
        return
    query = _SpreadPeers((ResolvedTerm(rule.topology_key, selector, (pod.namespace,)),))
    peers = state.census(query, rule.topology_key, eligible)

    # How far above the emptiest domain another may be, and still take this pod.
    allowed_lead = rule.max_skew - 1 if query.matches(state.snapshot, pod.shape) else rule.max_skew
    nodes = peers.above(_global_minimum(peers, rule) + allowed_lead)

    # A nominated pod counts only while its own node is being judged.
    nominated: dict[int, list[Pod]] = {}
    for other, at in state.nominated_pods_ahead_of(pod):
        if eligible >> at & 1 and query.matches(state.snapshot, other.shape):
            nominated.setdefault(at, []).append(other)
    for at, others in nominated.items():
        with_them = peers.copy()
        for other in others:
            with_them.add(state, other, at)
        nodes |= with_them.above(_global_minimum(with_them, rule) + allowed_lead) & 1 << at
    if nodes:
        yield Skewed(nodes, Cause.TOPOLOGY_SPREAD, rule, counts=peers.counts, eligible=eligible)


def _global_minimum(peers: Census, rule: Spread) -> int:
    """The fewest matching pods in any eligible domain. It is zero while there are fewer domains than minDomains."""
    in_empty_domains = peers.among & ~peers.occupied
    if in_empty_domains or len(peers.counts) < (rule.min_domains or 1):
        return 0
    return peers.fewest


@dataclass(eq=False)
class _SpreadBlocker(Blocker):
    rule: Spread

    @property
    def _key(self) -> Code:
        return Code(self.rule.topology_key)

    def fix_steps(self, context: BlockerContext) -> Iterator[Proposal]:
        text = say("make the spread over {key} a preference (ScheduleAnyway)", key=self._key)
        cost = say("Replicas may then bunch together, and fail together.")
        yield edit(Idea.RELAX, text, self._soften, cost)

    def _with_rule(self, new: Spread, spec: PodSpec) -> PodSpec:
        rules = tuple(new if rule == self.rule else rule for rule in spec.topology_spread_constraints)
        return replace(spec, topology_spread_constraints=rules)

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
    may_be_slip = True

    def label(self) -> Fact:
        return say("no {key} label to spread by", key=self._key)

    def summary(self, context: BlockerContext) -> Phrase:
        return say("The pod must spread over the label {key}, which no node that could run it has.", key=self._key)

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        yield describe_label(context.state, self.rule.topology_key)

    def fix_steps(self, context: BlockerContext) -> Iterator[Proposal]:
        key, labels = self.rule.topology_key, context.state.nodes[context.at].labels
        meant = RETIRED_LABELS.get(key) or meant_by(key, labels)
        is_taken = any(rule.topology_key == meant for rule in context.pod.spec.required_spread)
        if meant and meant in labels and not is_taken and not context.state.having(key):
            text = say("spread over {new} instead of {old}", new=Code(meant), old=self._key)
            yield edit(Idea.CORRECT, text, partial(self._with_rule, replace(self.rule, topology_key=meant)))
        yield from super().fix_steps(context)


@dataclass(eq=False)
class Skewed(_SpreadBlocker):
    counts: Mapping[Hashable, int]  # matching pods, by domain
    eligible: NodeSet

    weight = Weight.SPREAD
    new_node_helps = True
    may_be_slip = True

    def needed_of_new_node(self, state: SchedulerState) -> Requirement | None:
        key = self.rule.topology_key
        return None if key == HOSTNAME else self.outside_blocked_domains(state, key)

    def label(self) -> Fact:
        return say("would skew the spread over {key}", key=self._key)

    def summary(self, context: BlockerContext) -> Phrase:
        if 0 < (found := len(self._domains(context))) < (wanted := self.rule.min_domains or 1):
            words = "The pods must spread over at least {wanted} values of {key} (minDomains), and there are {found}."
            return say(words, wanted=wanted, key=self._key, found=found)
        words = "The pods must spread over {key} to within {skew}, and wherever one could run has its share already."
        return say(words, key=self._key, skew=Count(self.rule.max_skew, "pod"))

    def _closed_domains(self, context: BlockerContext) -> list[str]:
        """Those that count although a lasting taint keeps the pod off all their nodes."""
        state, tolerations = context.state, context.pod.spec.tolerations
        closed = 0
        for taint, nodes in state.taints.items():
            if not taint.is_transient and not tolerated(taint, tolerations):
                closed |= nodes
        if not closed & self.eligible:
            return []
        domains = state.domains(self.rule.topology_key).items()
        return [value for value, nodes in domains if nodes & self.eligible and not nodes & self.eligible & ~closed]

    def fix_steps(self, context: BlockerContext) -> Iterator[Proposal]:
        has_the_field = not context.state.nodes[context.at].is_older_than(26)
        if has_the_field and self._closed_domains(context):
            text = say("set {policy} on the spread over {key}", policy=Code("nodeTaintsPolicy: Honor"), key=self._key)
            cost = say("Nodes that are cordoned or down then stop counting too.")
            honoring = replace(self.rule, node_taints_policy="Honor")
            yield edit(Idea.HONOR_TAINTS, text, partial(self._with_rule, honoring), cost)
        if 0 < (found := len(self._domains(context))) < (self.rule.min_domains or 1):
            yield self._lower_min_domains(found, context)
        yield from super().fix_steps(context)

    def _domains(self, context: BlockerContext) -> list[str]:
        return [
            value for value, nodes in context.state.domains(self.rule.topology_key).items() if nodes & self.eligible
        ]

    def _lower_min_domains(self, found: int, context: BlockerContext) -> Proposal:
        """It is a slip if the rollout brought it, and no node is likely to come and meet it."""
        pending, key = context.pending, self.rule.topology_key
        earlier = [rule.min_domains for pod in pending.old_pods[-1:] for rule in pod.spec.required_spread]
        is_new = bool(pending.old_pods) and self.rule.min_domains not in earlier
        is_slip = is_new and key != HOSTNAME and not pending.snapshot.has_autoscaled_pools
        text = say(
            "lower {field} to {found} in the spread over {key}", field=Code("minDomains"), found=found, key=self._key
        )
        cost = say("The pods then spread evenly over {found} only.", found=Count(found, "domain"))
        change = partial(self._with_rule, replace(self.rule, min_domains=found))
        return edit(Idea.CORRECT if is_slip else Idea.FEWER_DOMAINS, text, change, cost)

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        if closed := self._closed_domains(context):
            yield say("The spread also counts {domains}, where a taint keeps the pod off.", domains=listing(closed))
        domains = sorted(self._domains(context), key=lambda value: (self.counts.get(value, 0), value))
        counts = (say("{count} in {domain}", count=self.counts.get(value, 0), domain=value) for value in domains)
        yield say("Matching pods now: {counts}.", counts=listing(counts, 5, total=len(domains)))
        wanted = self.rule.min_domains or 1
        if len(domains) < wanted:
            words = "The rule wants at least {wanted} (minDomains), and there are {found}."
            yield say(words, wanted=Count(wanted, "domain"), found=len(domains))
