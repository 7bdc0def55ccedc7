"""The nodes that one pool was given, and how to ask for them."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from bot.fixes.node_templates import zone_of
from bot.fixes.node_traits import Traits
from bot.fixes.pools import raise_limits
from bot.model.nodes import ZONE
from bot.model.proposals import Idea, Proposal
from bot.model.quantity import CPU, MEMORY, add_to
from bot.model.text import Amount, Code, Count, Fact, Phrase, joined, listing, say
from bot.pools.pool import NODES, Pool
from bot.pools.stand_ins import STAND_IN
from bot.scheduling.changes import AddNodes
from bot.scheduling.node_sets import NodeSet
from bot.scheduling.node_template import NodeTemplate
from bot.scheduling.state import SchedulerState

DISK_ON_SPOT = say("It has a disk, and spot nodes can be taken away at any time.")


class Addition(NamedTuple):
    autoscaled: Pool | None
    peers: NodeSet  # the nodes that the pool had
    added: NodeSet
    counts: Mapping[NodeTemplate, int]
    traits: Mapping[NodeTemplate, Traits]
    puts_disk_on_spot: bool

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    @property
    def changes(self) -> tuple[AddNodes, ...]:
        for_disk = self.puts_disk_on_spot
        return tuple(AddNodes(template, count, puts_disk_on_spot=for_disk) for template, count in self.counts.items())

    def words(self) -> tuple[Fact | None, Fact | None]:
        """What kind of nodes, and where: `like w1` and `in a`. Several kinds are all told in the second."""
        names_zones = any(traits.zone for traits in self.traits.values())
        is_made_up = any(template.model.name == STAND_IN for template in self.counts)
        has_several_sizes = is_made_up and len({tuple(each.model.capacity.items()) for each in self.counts}) > 1
        likenesses: dict[Hashable, Fact | None] = {}
        counts: Counter[tuple[str, Hashable]] = Counter()
        for template, count in self.counts.items():
            model, traits = template.model, self.traits[template]
            names_model = traits.is_special or has_several_sizes or not (self.autoscaled or model.pool)
            size = frozenset(model.allocatable.items())
            kind = traits.labels, (size, template.node("").spec.taints) if names_model else None
            likenesses.setdefault(kind, _likeness(template, traits, names_model=names_model))
            counts[zone_of(template) if names_zones else "", kind] += count

        common = likenesses.popitem()[1] if len(likenesses) == 1 else None
        shares = []
        for (zone, key), count in sorted(counts.items(), key=lambda share: share[0][0]):
            where = say("in {zone}", zone=zone or "no zone") if names_zones else None
            if len(counts) == 1:
                return common, where
            shares.append(joined([say("{count}", count=count), likenesses.get(key), where], " "))
        return common, say(
            "({shares})", shares=joined(shares, "; ") if has_several_sizes else listing(shares, len(shares))
        )

    def step(self, index: SchedulerState, *, at_least: bool) -> Proposal:
        amount: Fact = "a node" if self.total == 1 else Count(self.total, "node")
        like, where = self.words()
        if self.autoscaled:
            return _grow_step(self.autoscaled, self.changes, joined([amount, like, where], " "))
        pool = next(iter(self.counts)).model.pool
        to_pool = say("to the pool {pool}", pool=pool.name) if pool else None
        nodes = joined([amount, like, to_pool, where], " ")
        return Proposal(
            say("add at least {nodes}" if at_least else "add {nodes}", nodes=nodes),
            "platform",
            Idea.ADD_NODES,
            changes=self.changes,
            costs=(DISK_ON_SPOT,) if self.puts_disk_on_spot else (),
            doubt=_zone_outage(self.counts, index),
        )


def capacity_of(additions: Iterable[AddNodes]) -> dict[str, int]:
    total: dict[str, int] = {}
    for addition in additions:
        add_to(total, {**addition.template.model.capacity, NODES: 1}, addition.count)
    return total


def _likeness(template: NodeTemplate, traits: Traits, *, names_model: bool) -> Fact | None:
    model = template.model
    parts = []
    if names_model and model.name == STAND_IN:
        sizes = [Amount(resource, model.capacity.get(resource, 0), named=True) for resource in (CPU, MEMORY)]
        parts.append(say("with {sizes}", sizes=listing(sizes)))
    elif names_model:
        parts.append(say("like {node}", node=model.name))
    if traits.labels:
        parts.append(say("with {labels}", labels=listing(map(Code, traits.labels), len(traits.labels))))
    return joined(parts, " ") if parts else None


def _grow_step(pool: Pool, additions: tuple[AddNodes, ...], nodes: Fact) -> Proposal:
    """Nobody adds nodes to such a pool by hand. At most its limit has to be raised."""
    step = raise_limits(pool, capacity_of(additions))
    if step is None:
        step = Proposal(say("let {pool} grow by about {nodes}", pool=pool.title, nodes=nodes), idea=Idea.LET_GROW)
    step = step.with_cost(say("That counts on the cloud to have the machines in stock."))
    return step._replace(changes=(*step.changes, *(replace(each, is_promised=False) for each in additions)))


def _zone_outage(templates: Iterable[NodeTemplate], state: SchedulerState) -> Phrase | None:
    for zone in map(zone_of, templates):
        nodes = state.domains(ZONE).get(zone, 0)
        if nodes and not nodes & ~state.down:
            return say("No node in {zone} is ready, so new ones there may fail too.", zone=zone)
    return None
