"""Words a pod set that a flavor's nodes do not hold, and what would make room for it."""

from collections.abc import Iterator
from math import ceil

from msgspec.structs import replace

from bot.model.kueue import GROUP
from bot.model.pods import refs
from bot.model.proposals import Command, OtherTolerates, Proposal
from bot.model.selectors import equalities
from bot.model.slips import meant_by
from bot.model.taints import Taint
from bot.model.text import Amount, Code, Count, Fact, Phrase, listing, say
from bot.queues.kueue.room import FlavorNodes, NoRoom, Obstacle
from bot.scheduling.node_sets import positions
from bot.scheduling.state import SchedulerState

_MOST_MOVED = 2


def needs(lack: NoRoom) -> Phrase:
    """`room for 3 pods in one rack of h100`."""
    question, level = lack.question, lack.question.topology.required
    where = "in one {level} of {flavor}" if level else "on the nodes of {flavor}"
    place = say(where, level=Code(level), flavor=Code(question.flavor.name))
    return say("room for {pods} {place}", pods=Count(question.wanted, "pod"), place=place)


def summary(lack: NoRoom, state: SchedulerState) -> Phrase:
    return say("It needs {needs}, and {why}.", needs=needs(lack), why=_why(lack, state))


def _why(lack: NoRoom, state: SchedulerState) -> Phrase:
    names = state.names(lack.nodes)
    match lack.obstacle:
        case Obstacle.OUT_OF_SERVICE:
            how = "out of service" if lack.nodes & (state.down | ~state.cordoned) else "cordoned"
            are = "is" if lack.nodes.bit_count() == 1 else "are"
            return say("that takes {names}, which {are} {how}", names=names, are=are, how=how)
        case Obstacle.TAINT:
            taints = listing(Code(str(taint)) for taint in lack.taints)
            return say("it does not tolerate the taint {taints} of {names}", taints=taints, names=names)
        case Obstacle.SELECTOR:
            return say("its node selector or affinity leaves out {names}", names=names)
        case Obstacle.LEVEL:
            level = Code(_missing_level(lack, state))
            return say("the label {level} is missing from {names}", level=level, names=names)
        case Obstacle.PODS:
            words = "only {fit} beside {others}, which will not end"
            return say(words, fit=Count(lack.fit, "fits", "fit"), others=listing(lack.occupants))
    if not lack.nodes:
        labels = listing(Code(str(rule)) for rule in equalities(lack.question.flavor.spec.node_labels))
        return say("no node has that flavor's labels, {labels}", labels=labels)
    if too_much := _too_much(lack, state):
        largest = state.nodes[lack.largest]
        return say(
            "one pod asks for {asked}, where {node} has {size} in all",
            asked=Amount(too_much, lack.requests[too_much], named=True),
            node=largest.name,
            size=Amount(too_much, largest.allocatable.get(too_much, 0)),
        )
    slices = lack.question.topology
    if slices.slice_level:
        words = "only {fit} in slices of {size}, each in one {level}"
        return say(words, fit=Count(lack.fit, "fits", "fit"), size=slices.slice_size, level=Code(slices.slice_level))
    return say(
        "even when empty, the largest holds {fit}" if lack.question.topology.required else "even empty they hold {fit}",
        fit=lack.fit,
    )


def _too_much(lack: NoRoom, state: SchedulerState) -> str | None:
    """The resource of which one pod asks for the most, for the size of a node that holds none."""
    if lack.per_node or not lack.nodes:
        return None
    sizes = state.nodes[lack.largest].allocatable
    return min(lack.requests, key=lambda resource: sizes.get(resource, 0) / lack.requests[resource])


def _missing_level(lack: NoRoom, state: SchedulerState) -> str:
    levels = lack.question.topology.levels
    return next(level for level in levels if lack.nodes & ~state.having(level))


def ways_to_room(lack: NoRoom, nodes: FlavorNodes) -> Iterator[Proposal]:
    """Each keeps all of its pods."""
    ways = list(_ways(lack, nodes))
    if lack.obstacle is Obstacle.TOO_FEW_NODES or lack.fit_without >= lack.question.wanted:
        yield from ways
        return
    words = "Even then there is room for only {fit} of its {pods}."
    even_then = say(words, fit=lack.fit_without, pods=Count(lack.question.wanted, "pod"))
    yield from (way.with_cost(even_then) for way in ways)


def way_beside_others(lack: NoRoom, nodes: FlavorNodes) -> Proposal:
    """One that leaves other work where it is. More nodes help only where nothing keeps it off those that there are."""
    if lack.obstacle in (Obstacle.PODS, Obstacle.TOO_FEW_NODES):
        return _more_nodes(lack, nodes.state)
    return next(ways_to_room(lack, nodes))


def _ways(lack: NoRoom, nodes: FlavorNodes) -> Iterator[Proposal]:
    state = nodes.state
    names = state.names(lack.nodes)
    match lack.obstacle:
        case Obstacle.OUT_OF_SERVICE:
            yield _back_in_service(lack, state)
        case Obstacle.TAINT:
            yield tolerate(*lack.taints)
        case Obstacle.SELECTOR:
            yield Proposal(say("submit it again with a selector that {names} can meet", names=names))
        case Obstacle.LEVEL:
            level = _missing_level(lack, state)
            if not state.having(level) and (near := meant_by(level, state.label_keys)):
                yield Proposal(say("submit it again, asking for the topology {near}", near=Code(near)))
            yield Proposal(say("give {names} the label {level}", names=names, level=Code(level)), "platform")
        case Obstacle.PODS | Obstacle.TOO_FEW_NODES:
            yield from _move_others(lack)
            yield from _across_domains(lack, nodes)
            yield _more_nodes(lack, state)


def tolerate(*taints: Taint) -> Proposal:
    text = say("submit it again with a toleration for {keys}", keys=listing(Code(taint.key) for taint in taints))
    cost = say("The taint is there to keep out work that is not fit for those nodes.")
    return Proposal(text, changes=tuple(map(OtherTolerates, taints)), costs=(cost,))


def _back_in_service(lack: NoRoom, state: SchedulerState) -> Proposal:
    names = state.names(lack.nodes)
    if lack.nodes & state.down or lack.nodes & ~state.cordoned:
        return Proposal(say("repair or replace {names}", names=names), "platform")
    command = Command(("kubectl", "uncordon", *(state.nodes[at].name for at in positions(lack.nodes))))
    cost = say("Ask first: someone cordoned it for a reason.")
    return Proposal(say("uncordon {names}", names=names), "platform", costs=(cost,), commands=(command,))


def _move_others(lack: NoRoom) -> Iterator[Proposal]:
    if not 0 < len(lack.pods) <= _MOST_MOVED or lack.fit_without < lack.question.wanted:
        return
    level = lack.question.topology.required
    place: Fact = Code(level) if level else "flavor"
    cost = say("That restarts it, and it must come back in another {place}.", place=place)
    nodes = listing(dict.fromkeys(pod.node for pod in lack.pods))
    yield Proposal(say("move {pods} off {nodes}", pods=refs(lack.pods), nodes=nodes), "platform", costs=(cost,))


def _across_domains(lack: NoRoom, nodes: FlavorNodes) -> Iterator[Proposal]:
    if not (level := lack.question.topology.required):
        return
    request = replace(lack.question.topology, required="", preferred=level)
    if nodes.in_the_end(lack.question._replace(topology=request)) is None:
        text = say(
            "submit it again with {preferred} in place of {required}",
            preferred=Code(f"{GROUP}/podset-preferred-topology"),
            required=Code("podset-required-topology"),
        )
        yield Proposal(text, costs=(say("Its pods are then in more than one {level}.", level=Code(level)),))


def _more_nodes(lack: NoRoom, state: SchedulerState) -> Proposal:
    flavor, level = lack.question.flavor, lack.question.topology.required
    costs = (say("No autoscaler will, since it has no pod to see."),) if flavor.spec.topology_name else ()
    if not lack.per_node:
        too_much = _too_much(lack, state)
        size: Fact = (
            say(" with {asked}", asked=Amount(too_much, lack.requests[too_much], named=True)) if too_much else ""
        )
        text = say("add nodes{size} to {flavor}", size=size, flavor=Code(flavor.name))
        return Proposal(text, "platform", costs=costs)
    like = state.nodes[lack.largest]
    count = ceil((lack.question.wanted - lack.fit) / lack.per_node)
    where: Fact = say(" to {domain}", domain=Code(f"{level}={like.labels.get(level)}")) if level else ""
    text = say("add {nodes} like {like}{where}", nodes=Count(count, "node"), like=like.name, where=where)
    return Proposal(text, "platform", costs=costs)
