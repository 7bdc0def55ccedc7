"""What a node says of itself, and who should have made it ready."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from bot.components import known
from bot.components.health import Health, health_of, health_on, healthiest
from bot.components.programs import Program, named, sees_all_programs
from bot.diagnosis.traces import drivers, webhooks
from bot.diagnosis.traces.trace import Trace, of_component, of_platform, read_log
from bot.fixes.patches import NarrowDaemonSet
from bot.model.findings import RootCause, RootKind
from bot.model.meta import condition
from bot.model.nodes import Node, Serverless
from bot.model.proposals import Command, Idea, JsonObject, Proposal
from bot.model.quantity import PODS
from bot.model.redaction import quote
from bot.model.selectors import NodeTerm, Requirement
from bot.model.snapshot import Snapshot
from bot.model.spec import REQUIRED
from bot.model.taints import Taint
from bot.model.text import Code, Fact, Phrase, listing, say
from bot.scheduling.changes import as_data
from bot.scheduling.node_sets import positions
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.state import SchedulerState

NETWORK_PLUGIN = "network plugin"
NO_NETWORK = re.compile(r"network ?(?:plugin)? ?(?:is )?not ?ready|cni (?:plugin|config) ", re.I)
NO_ADDRESS = re.compile(
    r"assign an IP|no IP addresses|no available IP|range is full|(?:IP|address|pool|subnet).{0,20} exhausted", re.I
)
POD_ADDRESSES = "pod addresses"
# By what a node's condition says: what to do instead of replacing it.
_REPAIRS = {
    r"container runtime (?:is down|status check|not ready)|PLEG": "restart the container runtime on {names}",
    r"CSINode is not yet initialized": "see that the kubelet on {names} may create its CSINode",
    r"without a route|failed to create a route": "find out why the cloud controller manager makes no route to {names}",
}


def _complaint(node: Node) -> str:
    ready = condition(node.status.conditions, "Ready")
    if ready and ready.status != "True":
        return ready.message
    network = condition(node.status.conditions, "NetworkUnavailable")
    return network.message if network and network.status == "True" else ""


def own_words(node: Node) -> Iterator[Phrase]:
    if complaint := _complaint(node):
        yield say("{node} reports: {message}", node=node.name, message=quote(complaint))


def repair(node: Node, names: Fact) -> Proposal:
    for pattern, words in _REPAIRS.items():
        if re.search(pattern, _complaint(node), re.I):
            return Proposal(say(words, names=names), "platform", needs_quote=True)
    return Proposal(say("repair or replace {names}", names=names), "platform")


def repairs(nodes: Sequence[Node]) -> list[Proposal]:
    """One for each way in which these nodes have failed."""
    alike: dict[str, list[Node]] = {}
    for node in nodes:
        alike.setdefault(repair(node, node.name).text.template, []).append(node)
    return [repair(group[0], listing(node.name for node in group)) for group in alike.values()]


def not_ready(symptom: Fact, node: Node, snapshot: Snapshot) -> Trace | None:
    if not NO_NETWORK.search(_complaint(node)):
        return None
    return network_plugin(symptom, node, snapshot, _complaint(node)) or no_network(symptom, node, snapshot)


def network_plugin(symptom: Fact, node: Node, snapshot: Snapshot, message: str) -> Trace | None:
    for plugin in _suspects(node, snapshot, message):
        if not plugin.pods_for(node.name) and (circle := webhooks.refusing(symptom, plugin, snapshot)):
            return circle
        if trace := of_component(symptom, "the network plugin", health_on(plugin, node), subject=NETWORK_PLUGIN):
            return trace
    return None


def _suspects(node: Node, snapshot: Snapshot, message: str) -> list[Program]:
    """Clusters keep plugins that are turned off, or are for other nodes. One that is not here is seldom at fault."""
    plugins = []
    for plugin in known.network_plugins(snapshot):
        if not known.is_chained(plugin) or known.is_named_in(plugin, message):
            plugins.append(plugin)
    here = [plugin for plugin in plugins if plugin.runs_on(node.name)]
    if any(not known.is_chained(plugin) for plugin in here):
        return here
    if not NO_NETWORK.search(message):
        plugins = [plugin for plugin in plugins if known.is_named_in(plugin, message)]
    meant = [plugin for plugin in plugins if plugin.spec.selects_node(node.labels)]
    in_use = [plugin for plugin in plugins if plugin.pods and node.operating_system != "windows"]
    return [*here, *(meant or in_use)[:1]]


def no_network(symptom: Fact, node: Node, snapshot: Snapshot) -> Trace:
    """For a node that says that it has no network, where no plugin is seen to be unwell."""
    installers = named(snapshot, known.NETWORK_OPERATORS)
    for installer in installers:
        title = "the network plugin's operator"
        if trace := of_component(symptom, title, health_of(installer), subject=NETWORK_PLUGIN):
            return trace
    is_built_in = "k3s" in node.status.node_info.kubelet_version
    may_have_one = installers or is_built_in or any(other.ready for other in snapshot.nodes)
    if advice := read_network_log(node, snapshot):
        headline = say("the network plugin runs on {node}, but has not set it up", node=node.name)
    elif sees_all_programs(snapshot) and not may_have_one:
        headline, advice = say("no network plugin is installed"), Proposal(say("install a CNI plugin"), "platform")
    else:
        headline = say("the network plugin is not ready on {node}", node=node.name)
        advice = Proposal(say("repair the network plugin (CNI) on {node}", node=node.name), "platform")
    return of_platform(symptom, headline, advice, subject=NETWORK_PLUGIN)


def read_network_log(node: Node, snapshot: Snapshot) -> Proposal | None:
    for plugin in known.network_plugins(snapshot):
        if (health := health_on(plugin, node)).fault is None:
            return read_log("the network plugin", health)
    return None


def few_addresses(symptom: Fact, node: Node, snapshot: Snapshot) -> Trace | None:
    """A node that is mostly empty has not used up its own share. Its plugin's log tells whether the subnet has."""
    held, most = len(snapshot.by_node.get(node.name, ())), node.allocatable.get(PODS, 0)
    healths = (health_on(plugin, node) for plugin in known.network_plugins(snapshot))
    health = next((each for each in healths if each.fault is None), None)
    if health is None or held * 2 >= most:
        return None
    words = "{symptom}: the network plugin{which} gives it no IP address, though the node has {held} of {most} pods."
    summary = say(words, symptom=symptom, which=health.aside, held=held, most=most)
    text = say("read the plugin's log; if the subnet has addresses left, restart the plugin's pod")
    proposals = (
        Proposal(text, "platform", commands=(health.logs,)),
        Proposal(say("free or add addresses in the pod network"), "platform"),
    )
    root_cause = RootCause(RootKind.COMPONENT, say("the pod network gives out no addresses"), subject=POD_ADDRESSES)
    return Trace(summary, proposals, root_cause=root_cause)


def startup_taint(symptom: Fact, taint: Taint, node: Node, snapshot: Snapshot) -> Trace | None:
    owner = known.TAINT_OWNERS.get(taint.key)
    central: Health | None = None
    if owner:
        title: Fact = owner.title
        agents = [each for each in named(snapshot, owner.on_each_node) if each.is_daemon] if owner.on_each_node else []
        central = healthiest(named(snapshot, owner.central))
    elif taint.key.endswith(known.CSI_TAINT):
        driver = taint.key.removesuffix(known.CSI_TAINT)
        title, agents = drivers.title(driver), known.node_plugins(snapshot, driver)
    else:
        return None

    here = drivers.best_on(agents, node)
    for health in filter(None, (here, central)):
        if trace := of_component(symptom, title, health, subject=taint.key):
            return trace
    if running := here or central:
        headline = say("{title}{which} runs, yet has not lifted its taint", title=title, which=running.aside)
        trace = of_platform(symptom, headline, read_log(title, running), subject=taint.key)
        if here and owner and owner.is_only_a_signal:
            untaint = Command(("kubectl", "taint", "node", node.name, f"{taint.key}-"))
            text = say("remove the taint from each node on which {title} is ready", title=title)
            return trace._replace(proposals=(Proposal(text, "platform", commands=(untaint,)), *trace.proposals))
        return trace
    if not sees_all_programs(snapshot):
        return None
    headline = say("{title} should lift that taint, and has no pod in the cluster", title=title)
    words = "install {title}, or check it where the cloud runs it"
    return of_platform(symptom, headline, Proposal(say(words, title=title), "platform"), subject=taint.key)


def takes_no_daemons(pending: PendingPods, node: Node, kind: Serverless) -> Trace:
    summary = say(
        "This daemon pod is for {node}, a {kind} node, which runs no daemons.", node=node.name, kind=kind.title
    )
    exclusion = Requirement(kind.key, "NotIn", (kind.value,))
    advice = Proposal(say("add {rule} to the DaemonSet's node affinity", rule=Code(str(exclusion))))
    if pending.template is None:
        return Trace(summary, (advice,))
    affinity = pending.template.spec.node_affinity
    terms = affinity.node_selector_terms if affinity else (NodeTerm(),)
    narrowed = [replace(term, match_expressions=(*term.match_expressions, exclusion)) for term in terms]
    spec = {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": as_data(narrowed)}}}}
    return Trace(summary, (narrowing(advice, spec, exclusion, pending.index),))


def narrowing(proposal: Proposal, spec_patch: JsonObject, rule: Requirement, state: SchedulerState) -> Proposal:
    """With the patch to a DaemonSet's pod spec that keeps it to the nodes that meet the rule."""
    nodes = {state.nodes[at].name for at in positions(state.match_requirement(rule))}
    change = NarrowDaemonSet({"spec": {"template": {"spec": spec_patch}}}, nodes)
    return proposal._replace(idea=Idea.CORRECT, changes=(change,))
