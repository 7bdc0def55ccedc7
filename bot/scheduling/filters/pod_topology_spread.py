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
from bot.scheduling.filters.node_affinity import label_values, matching_nodes
from bot.scheduling.filters.taint_toleration import untolerated
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.state import NodeSet, SchedulerState, union


def check(pod: Pod, state: SchedulerState) -> Iterator[Blocker]:
    rules = pod.spec.required_spread
    labelled = state.all_nodes
    for rule in rules:
        labelled &= state.having(rule.topology_key)
    for rule in rules:
        if nodes := state.all_nodes & ~state.having(rule.topology_key):
            yield KeyMissing(nodes, Cause.TOPOLOGY_SPREAD, rule)
        counted = labelled  # the nodes whose domains and pods enter the sums
        if rule.node_affinity_policy != "Ignore":
            counted &= matching_nodes(pod.spec, state)
        if rule.node_taints_policy == "Honor":
            counted &= ~union(untolerated(pod, state).values())
        yield from _skewed(pod, state, rule, counted)


def _skewed(pod: Pod, state: SchedulerState, rule: Spread, counted: NodeSet) -> Iterator[Blocker]:
    key, selector = rule.topology_key, selector_of(rule, pod.labels)
    if not selector:  # upstream counts no pods for an empty selector, so no skew can arise
        return

    def matches(shape: Shape) -> bool:
        return shape.namespace == pod.namespace and selects(selector, shape.labels)

    tags: list[Tag] = [("label", *pair) for pair in anchors(selector)] or [("namespace", pod.namespace)]
    counts = Counter(
        state.nodes[at].labels[key]
        for other, at in state.find(tags, matches)
        if not other.deleted and counted >> at & 1
    )
    allowance = rule.max_skew - selects(selector, pod.labels)
    domains = state.domains(key)

    def least(counts: Counter[str]) -> int:
        some_empty = counted & ~union(domains[value] for value in counts)
        return 0 if some_empty or len(counts) < (rule.min_domains or 1) else min(counts.values())

    floor = least(counts)
    nodes = union(domains[value] for value, count in counts.items() if count - floor > allowance)
    # A nominated pod counts only while its own node is being judged.
    for at, more in Counter(
        at for other, at in state.nominated_pods_ahead_of(pod) if matches(other.shape) and counted >> at & 1
    ).items():
        value = state.nodes[at].labels[key]
        with_them = counts + Counter({value: more})
        nodes |= (with_them[value] - least(with_them) > allowance) << at
    if nodes:
        yield Skewed(nodes, Cause.TOPOLOGY_SPREAD, rule, counts, counted)


@dataclass(eq=False)
class _SpreadBlocker(Blocker):
    rule: Spread

    def fix_steps(self, pending: PendingPods, trial: Trial, at: int) -> Iterator[FixStep]:
        rule = self.rule

        def soften(spec: PodSpec) -> PodSpec:
            rules = spec.topology_spread_constraints
            # The API allows one soft rule for a key, and no minDomains on it.
            has_soft = any(each.topology_key == rule.topology_key and each != rule for each in rules)
            soft = replace(rule, when_unsatisfiable="ScheduleAnyway", min_domains=None)
            return replace(
                spec,
                topology_spread_constraints=tuple(
                    soft if each == rule else each for each in rules if each != rule or not has_soft
                ),
            )

        text = say("make the spread over {key} a preference (ScheduleAnyway)", key=Code(rule.topology_key))
        yield edit("relax", text, soften, Risk.RELAX, say("Replicas may then bunch together, and fail together."))


class KeyMissing(_SpreadBlocker):
    weight = Weight.NO_TOPOLOGY_KEY

    def label(self) -> Fact:
        return say("no {key} label to spread by", key=Code(self.rule.topology_key))

    def summary(self, context: BlockerContext) -> Phrase:
        return say(
            "The pod must spread over the label {key}, which no node that could run it has.",
            key=Code(self.rule.topology_key),
        )

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        yield label_values(context.pending, self.rule.topology_key)


@dataclass(eq=False)
class Skewed(_SpreadBlocker):
    counts: Counter[str]
    counted: NodeSet

    weight = Weight.SPREAD
    new_node_helps = True

    def label(self) -> Fact:
        return say("would skew the spread over {key}", key=Code(self.rule.topology_key))

    def summary(self, context: BlockerContext) -> Phrase:
        return say(
            "The pods must spread over {key} to within {skew}, and wherever one could run has its share already.",
            key=Code(self.rule.topology_key),
            skew=Count(self.rule.max_skew, "pod"),
        )

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        domains = [
            value for value, nodes in context.state.domains(self.rule.topology_key).items() if nodes & self.counted
        ]
        domains.sort(key=lambda value: (self.counts[value], value))
        yield say(
            "Matching pods now: {counts}.",
            counts=listing(
                (say("{count} in {domain}", count=self.counts[each], domain=each) for each in domains), 5, len(domains)
            ),
        )
        if len(domains) < (self.rule.min_domains or 1):
            yield say(
                "The rule wants at least {wanted} (minDomains), and there are {found}.",
                wanted=Count(self.rule.min_domains or 1, "domain"),
                found=len(domains),
            )
