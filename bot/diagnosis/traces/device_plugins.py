"""Why no node offers an extended resource: the plugin that should advertise it is unwell, or finds no device."""

from bot.components import known
from bot.components.health import health_on
from bot.components.programs import Program
from bot.diagnosis.traces.trace import Trace, of_component
from bot.model.nodes import Node
from bot.model.proposals import Proposal
from bot.model.snapshot import Snapshot
from bot.model.text import Code, Phrase, listing, say
from bot.scheduling.blocker import BlockerContext
from bot.scheduling.filters.node_resources.explain import near_resource, other_forms

_TITLE = "the device plugin"


def trace_device_plugin(resource: str, context: BlockerContext) -> Trace | None:
    """A plugin runs on nodes without the device too, so it is blamed only where a node seems to have one."""
    state, snapshot = context.state, context.state.snapshot
    if "/" not in resource or resource in state.resources or near_resource(state, resource):
        return None
    likely = [node for node in snapshot.nodes if _seems_to_have(node, resource)]
    if not likely:
        return None
    plugin = known.device_plugin(snapshot, resource) or _vendor_s_daemon(resource, likely, snapshot)
    node = max(likely, key=lambda node: (bool(plugin and plugin.runs_on(node.name)), resource in node.allocatable))
    symptom = say("The pod asks for {resource}, and no node offers any", resource=Code(resource))
    health = health_on(plugin, node) if plugin else None
    is_suspect = resource in node.allocatable or not _of_same_vendor(node, resource)  # else it may be another's node
    if health and health.fault:
        return of_component(symptom, _TITLE, health, subject=resource) if is_suspect else None
    if other_forms(context, resource):  # the plugin works, and the blocker says what it offers
        return None

    need = known.DEVICE_NEEDS.get(resource)
    costs = (say(need),) if need else ()
    if health:
        words = "{symptom}, though {title}{which} runs on {node}{offers}."
        offers = _offers(node, resource)
        summary = say(words, symptom=symptom, title=_TITLE, which=health.aside, node=node.name, offers=offers)
        text = say("read its log, to see why it finds no device")
        return Trace(summary, (Proposal(text, "platform", costs=costs, commands=(health.logs,)),), is_whole=False)
    if resource in node.allocatable:
        words = "{symptom}: {node} lists it with 0, so its device plugin has stopped, or finds no usable device."
        text = say("check that the plugin runs on {node}, and read its log", node=node.name)
        advice = Proposal(text, "platform", costs=costs)
        return Trace(say(words, symptom=symptom, node=node.name), (advice,), is_whole=False)
    return None


def _of_same_vendor(node: Node, resource: str) -> list[str]:
    domain = resource.partition("/")[0]
    return sorted(name for name, amount in node.allocatable.items() if amount and name.startswith(f"{domain}/"))


def _offers(node: Node, resource: str) -> Phrase | str:
    if resource in node.allocatable:
        return ", which lists it with 0"
    others = _of_same_vendor(node, resource)
    return say(", which offers {others}", others=listing(map(Code, others))) if others else ""


def _seems_to_have(node: Node, resource: str) -> bool:
    """It once offered the device, offers others of its vendor, or is named or labelled for it."""
    if resource in node.allocatable or _of_same_vendor(node, resource):
        return True
    device = resource.partition("/")[2]
    labels = [f"{key}={value}" for key, value in node.labels.items() if value not in ("false", "no", "none", "0")]
    names = [node.name, *labels, *(taint.key for taint in node.spec.taints)]
    return any(device in name.lower() for name in names)


def _vendor_s_daemon(resource: str, nodes: list[Node], snapshot: Snapshot) -> Program | None:
    """For a plugin that is not called one. Its name is too little, so a node of its own must show its work."""
    device = resource.partition("/")[2]
    found = []
    for daemon in known.daemons_of_vendor(snapshot, resource):
        its_nodes = [node for node in nodes if daemon.runs_on(node.name)]
        advertises_others = any(_of_same_vendor(node, resource) for node in its_nodes)
        has_registered = daemon.has_word(device) and any(resource in node.allocatable for node in its_nodes)
        if advertises_others or has_registered:
            found.append(daemon)
    return found[0] if len(found) == 1 else None
