"""Whether a storage driver is there, and well: its plugin on a node, and its provisioner."""

from collections.abc import Iterable

from bot.components import known
from bot.components.health import Health, health_of, health_on
from bot.components.programs import Program, sees_all_programs
from bot.diagnosis.traces.claim_edits import EditClaim
from bot.diagnosis.traces.trace import Trace, of_component, of_platform
from bot.model import kinds
from bot.model.nodes import Node
from bot.model.proposals import Proposal
from bot.model.snapshot import Snapshot
from bot.model.text import Code, Fact, Phrase, say
from bot.scheduling.state import SchedulerState


def title(driver: str) -> Phrase:
    return say("the storage driver {name}", name=Code(driver))


def best_on(plugins: Iterable[Program], node: Node) -> Health | None:
    """Of DaemonSets that share a job, the one that runs on this node, or else on most others."""

    def likeliest(plugin: Program) -> tuple[bool, int]:
        return plugin.runs_on(node.name), len(plugin.pods)

    plugin = max(plugins, key=likeliest, default=None)
    return health_on(plugin, node) if plugin else None


def lacks_driver(driver: str, node: Node, state: SchedulerState) -> bool:
    return state.snapshot.knows(kinds.CSI_NODE) and not state.with_driver(driver) & state.named(node.name)


def node_plugin(symptom: Fact, driver: str, node: Node, state: SchedulerState) -> Trace | None:
    if health := best_on(known.node_plugins(state.snapshot, driver), node):
        return of_component(symptom, title(driver), health, subject=driver)
    if not lacks_driver(driver, node, state):
        return None
    if absent := not_installed(symptom, driver, state):
        return absent
    headline = say("{title} is not in the CSINode of {node}", title=title(driver), node=node.name)
    advice = Proposal(say("start the driver's node plugin on {node}", node=node.name), "platform")
    return of_platform(symptom, headline, advice, subject=driver)


def provisioner(symptom: Fact, name: str, state: SchedulerState, job: str = "provisioner") -> Trace | None:
    if renamed := _under_other_name(symptom, name, state):
        return renamed
    if program := known.provisioner(state.snapshot, name, job):
        who = say("the {job} {name}", job=job, name=Code(name))
        if trace := of_component(symptom, who, health_of(program), subject=name):
            return trace
    return not_installed(symptom, name, state)


def _is_unregistered(driver: str, state: SchedulerState) -> bool:
    """A cloud may run a driver's controller out of sight, but every node that it serves lists it."""
    is_known = bool(state.nodes) and state.snapshot.knows(kinds.CSI_NODE)
    return known.is_csi(driver) and is_known and not state.with_driver(driver)


def _under_other_name(symptom: Fact, driver: str, state: SchedulerState) -> Trace | None:
    if not _is_unregistered(driver, state):
        return None
    snapshot = state.snapshot
    registered = {name for csi_node in snapshot.list(kinds.CSI_NODE) for name in csi_node.drivers}
    other = next(iter(known.namesakes(driver, sorted(registered))), None)
    if other is None:
        return None
    words = "{symptom}: no node has registered {driver}, but they have {other}."
    summary = say(words, symptom=symptom, driver=Code(driver), other=Code(other))
    for storage_class in snapshot.list(kinds.STORAGE_CLASS):
        if storage_class.provisioner == other:
            text = say("recreate the claim with the class {name}", name=Code(storage_class.name))
            return Trace(summary, (Proposal(text, changes=(EditClaim({"storageClassName": storage_class.name}),)),))
    return Trace(summary, (Proposal(say("make the StorageClass again, for {other}", other=Code(other)), "platform"),))


def provisioner_title(name: str) -> Phrase:
    return say("the provisioner {name}", name=Code(name))


def provisioner_health(name: str, snapshot: Snapshot, job: str = "provisioner") -> Health | None:
    program = known.provisioner(snapshot, name, job)
    return health_of(program) if program else None


def is_absent(driver: str, state: SchedulerState) -> bool:
    if not _is_unregistered(driver, state):
        return False
    return not known.node_plugins(state.snapshot, driver) and not known.provisioner(state.snapshot, driver)


def not_installed(symptom: Fact, driver: str, state: SchedulerState) -> Trace | None:
    if not is_absent(driver, state):
        return None
    if sees_all_programs(state.snapshot):
        words, what_to_do = "{title} is not installed (no node has registered it)", "install {name}"
    else:
        words, what_to_do = "no node has registered {title}", "install or repair {name}"
    advice = Proposal(say(what_to_do, name=Code(driver)), "platform")
    return of_platform(symptom, say(words, title=title(driver)), advice, subject=driver)
