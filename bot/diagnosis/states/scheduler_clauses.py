"""What each clause of a scheduler's message means for this pod, and what to do, where no replay can say more."""

import re
from collections.abc import Callable
from typing import NamedTuple

from bot.model import kinds
from bot.model.causes import Cause
from bot.model.findings import Finding
from bot.model.pods import Pod
from bot.model.proposals import Actor, Command, Proposal, kubectl
from bot.model.redaction import quote
from bot.model.selectors import equalities, show_selector
from bot.model.snapshot import Snapshot
from bot.model.storage import Claim
from bot.model.text import Amount, Code, Count, Fact, Phrase, joined, listing, say
from bot.signals.scheduler_message import Reason, resource_lacking


def _any_claim(claim: Claim, snapshot: Snapshot) -> bool:
    return True


def _is_bound(claim: Claim, snapshot: Snapshot) -> bool:
    return claim.bound


def _is_unbound(claim: Claim, snapshot: Snapshot) -> bool:
    return not claim.bound


def _needs_free_volume(claim: Claim, snapshot: Snapshot) -> bool:
    storage_class = snapshot.get(kinds.STORAGE_CLASS, claim.class_name)
    is_made_anywhere = storage_class and storage_class.provisions and not storage_class.allowed_topologies
    return not claim.bound and not is_made_anywhere


def _needs_reported_room(claim: Claim, snapshot: Snapshot) -> bool:
    storage_class = snapshot.get(kinds.STORAGE_CLASS, claim.class_name)
    if storage_class is None:
        return not claim.bound
    driver = snapshot.get(kinds.CSI_DRIVER, storage_class.driver)
    return not claim.bound and storage_class.provisions and (driver is None or driver.spec.storage_capacity)


def _is_for_one_pod(claim: Claim, snapshot: Snapshot) -> bool:
    return "ReadWriteOncePod" in claim.spec.access_modes


class _Clause(NamedTuple):
    """The words may hold any fact that `_facts` gives."""

    meaning: str
    step: str
    actor: Actor = "team"
    look: str = ""  # kubectl's arguments, to see what the scheduler saw
    pattern: str = ""  # of the clauses of its cause that it is for
    concerns: Callable[[Claim, Snapshot], bool] = _any_claim
    needs_quote: bool = False  # the clause says more than our words do


LACKS_FEATURE = "required features"
_NOT_OF_NODES = (Cause.PVC, Cause.DEVICE_CLAIM, Cause.GATED, Cause.GANG, Cause.SCHEDULER_ERROR, Cause.UNKNOWN)
_CLAIMS = "describe pvc"  # the claims' names follow
_VOLUMES = "describe pv"  # and here those of their volumes
_QUOTAS = "describe quota"
_NODES = "get nodes"
_LABELS = "get nodes --show-labels"
_SHORTAGE = _Clause(
    "it asks for {amount}, and less is free there",
    "compare that with what the nodes have left; then add a node that has it, or ask for less",
    look="describe nodes",
)
_UNKNOWN = _Clause(
    "its reason is one that this tool does not know",
    "ask whoever runs {scheduler} which plugin or extender says this, and what it wants",
    "platform",
    needs_quote=True,
)

# Of a cause's rows, the first whose pattern matches decides. The last has none.
CLAUSES: dict[Cause, tuple[_Clause, ...]] = {
    Cause.PVC: (
        _Clause(
            "no free PersistentVolume there suits {claims}",
            "create a PersistentVolume for it on a node that the pod can use, or free one that is Released",
            "platform",
            "get pv",
            pattern="available persistent volumes",
            concerns=_needs_free_volume,
        ),
        _Clause(
            "too little storage, or none, is reported for {claims}",
            "check that the driver publishes a CSIStorageCapacity for that class; if it does, add room",
            "platform",
            "get csistoragecapacities -A -o custom-columns=CLASS:.storageClassName,FREE:.capacity,AT:.nodeTopology",
            pattern="free storage",
            concerns=_needs_reported_room,
        ),
        _Clause(
            "another pod uses {claims}, which is ReadWriteOncePod",
            "wait for that pod to end, or give this one a claim of its own",
            look=_CLAIMS,
            pattern="ReadWriteOncePod",
            concerns=_is_for_one_pod,
        ),
        _Clause(
            "another pod there mounts a disk that this one names in its own spec",
            "stop that pod first, or give each pod a disk of its own",
            pattern="available disk|DiskConflict",
        ),
        _Clause(
            "the PersistentVolume of {claims} does not exist",
            "restore the volume, or recreate the claim and accept the loss of its data",
            "platform",
            _CLAIMS,
            pattern="non-existent",
        ),
        _Clause(
            "{claims} is being deleted",
            "let the deletion finish, then create the claim again",
            look=_CLAIMS,
            pattern="being deleted",
        ),
        _Clause(
            "{claims}, for its ephemeral volume, has not been created",
            "check that the namespace's quota has room for that claim",
            look=_QUOTAS,
            pattern="ephemeral volume controller",
        ),
        _Clause(
            "{claims} has the name that its ephemeral volume needs, but was not made for this pod",
            "rename the pod's volume, or delete that claim if nothing needs its data",
            look=_CLAIMS,
            pattern="not created for pod",
        ),
        _Clause(
            "{claims} has no volume yet",
            "see in the claim's events what its provisioner waits for",
            look=_CLAIMS,
            pattern="unbound|not bound|binding volumes",
            concerns=_is_unbound,
        ),
        _Clause("{claims} is not ready", "mend what the scheduler says of the claim", look=_CLAIMS, needs_quote=True),
    ),
    Cause.VOLUME_ZONE: (
        _Clause(
            "the volume of {claims} is tied to another zone or node",
            "see where that volume is, and bring up a node there that the pod can use",
            "platform",
            _VOLUMES,
            concerns=_is_bound,
        ),
    ),
    Cause.VOLUME_LIMIT: (
        _Clause(
            "the driver of {claims} is not installed there",
            "start that driver's node plugin on those nodes",
            "platform",
            "get csinodes",
            pattern="not installed",
        ),
        _Clause(
            "they can attach no more volumes, and it needs {claims}",
            "add a node, or move a pod that has volumes off one",
            "platform",
            "get volumeattachments",
        ),
    ),
    Cause.DEVICE_CLAIM: (
        _Clause(
            "a device claim is not met",
            "check that a driver publishes the devices that it claims, and that other claims leave some free",
            "platform",
            "get resourceslices,resourceclaims -A",
            needs_quote=True,
        ),
    ),
    Cause.CPU: (_SHORTAGE,),
    Cause.MEMORY: (_SHORTAGE,),
    Cause.EPHEMERAL_STORAGE: (_SHORTAGE,),
    Cause.EXTENDED_RESOURCE: (
        _SHORTAGE._replace(
            step="see whether nodes offer that at all, or all is taken; then add some", actor="platform"
        ),
    ),
    Cause.POD_LIMIT: (_Clause("they hold as many pods as they may", "add a node", "platform"),),
    Cause.TAINT: (
        _Clause(
            "they have a taint that it does not tolerate",
            "see what the taint is for, and tolerate it only if those nodes are meant for this pod",
            look="get nodes -o custom-columns=NAME:.metadata.name,TAINTS:.spec.taints",
            needs_quote=True,
        ),
    ),
    Cause.NODE_NOT_READY: (_Clause("they are not ready", "repair or replace those nodes", "platform", _NODES),),
    Cause.NODE_PRESSURE: (
        _Clause("they are under pressure", "free what they lack", "platform", "describe nodes", needs_quote=True),
    ),
    Cause.CORDONED: (
        _Clause("they are cordoned", "uncordon one that is not being drained, or add a node", "platform", _NODES),
    ),
    Cause.NODE_AFFINITY: (
        _Clause(
            "it uses a feature that their kubelets do not declare",
            "upgrade the nodes or turn on the feature gate; or do without the feature",
            "platform",
            pattern=LACKS_FEATURE,
        ),
        _Clause(
            "they do not match its node selector or affinity{selector}",
            "compare that with the nodes' labels, and correct it or add such a node",
            look=_LABELS,
        ),
    ),
    Cause.POD_AFFINITY: (
        _Clause(
            "the pods that it must run beside are not there",
            "start the pods that its podAffinity selects, or correct that rule's labels and namespaces",
        ),
    ),
    Cause.POD_ANTI_AFFINITY: (
        _Clause(
            "the anti-affinity of a pod there keeps it away",
            "add a node that has no such pod, or ask that pod's owner to narrow the rule",
            "platform",
            pattern="existing pods",
        ),
        _Clause(
            "they have pods that it must keep away from",
            "add a node that has no such pod, or make its podAntiAffinity a preference",
        ),
    ),
    Cause.TOPOLOGY_SPREAD: (
        _Clause(
            "they lack the label that it spreads by{spread}",
            "correct the topologyKey, or have the nodes labelled",
            look=_LABELS,
            pattern="missing required label",
        ),
        _Clause(
            "it would make its spread{spread} too uneven",
            "add room where it has the fewest pods, or set whenUnsatisfiable to ScheduleAnyway",
        ),
    ),
    Cause.HOST_PORT: (
        _Clause("a host port that it needs{ports} is taken", "pick another hostPort or none, or add a node"),
    ),
    Cause.GATED: (_Clause("a scheduling gate holds it", "ask whatever set the gate why it has not lifted it"),),
    Cause.GANG: (
        _Clause(
            "it waits for its group or queue ({clause})",
            "if this lasts, check that all of its group's pods exist, and that its queue and the nodes have room",
        ),
    ),
    Cause.SCHEDULER_ERROR: (
        _Clause(
            "it met an error",
            "if it does so again, read the log of {scheduler}, and mend the plugin or extender that fails",
            "platform",
            needs_quote=True,
        ),
    ),
}


def clause_finding(reason: Reason, pod: Pod, snapshot: Snapshot) -> Finding:
    rows = CLAUSES.get(reason.cause, (_UNKNOWN,))
    clause = next(row for row in rows if re.search(row.pattern, reason.text, re.I))
    claims = _claims_meant(clause, reason, pod, snapshot)
    facts = _facts(reason, pod) | {"claims": _described(claims, pod, snapshot)}
    meaning = _filled(clause.meaning, facts)
    if reason.nodes:
        summary = say("The scheduler rules out {count}: {meaning}.", count=Count(reason.nodes, "node"), meaning=meaning)
    elif reason.cause in _NOT_OF_NODES:
        summary = say("The scheduler refuses the pod: {meaning}.", meaning=meaning)
    else:
        summary = say("The scheduler rules out nodes: {meaning}.", meaning=meaning)
    needs_quote = clause.needs_quote and bool(reason.text)
    look = _commands(clause.look, claims, pod, snapshot)
    step = Proposal(_filled(clause.step, facts), clause.actor, commands=look, needs_quote=needs_quote)
    evidence = (say("The deciding words: {message}", message=quote(reason.text)),) if needs_quote else ()
    return Finding(reason.cause, summary, evidence, (step,))


def _filled(words: str, facts: dict[str, Fact]) -> Phrase:
    """Phrases are stored, so each keeps only the facts that it shows."""
    return say(words, **{name: fact for name, fact in facts.items() if f"{{{name}}}" in words})


def _facts(reason: Reason, pod: Pod) -> dict[str, Fact]:
    spec, resource = pod.spec, resource_lacking(reason.text) or ""
    amount: Fact = Code(resource)
    for name, asked in pod.requests.items():
        if name.lower() == resource.lower():
            amount = Amount(name, asked, named=True)
    selectors = [equalities(spec.node_selector), *(term.match_expressions for term in spec.node_terms)]
    ports = [port.host_port for container in spec.long_running for port in container.ports if port.host_port]
    return {
        "clause": quote(reason.text),
        "amount": amount,
        "scheduler": Code(spec.scheduler_name) if spec.has_other_scheduler else "kube-scheduler",
        "selector": _in_brackets([show_selector(selector) for selector in selectors if selector]),
        "spread": _in_brackets([rule.topology_key for rule in spec.required_spread]),
        "ports": _in_brackets([str(port) for port in ports]),
    }


def _in_brackets(texts: list[str]) -> Fact:
    return say(" ({texts})", texts=listing(map(Code, dict.fromkeys(texts)))) if texts else ""


def _claims_meant(clause: _Clause, reason: Reason, pod: Pod, snapshot: Snapshot) -> list[str]:
    """Those that the clause names, or else all that it could be about."""
    if named := re.findall(r'(?:persistentvolumeclaim|pvc) "([^"]+)"', reason.text, re.I):
        return named[:1]
    possible = []
    for name in pod.claim_names:
        claim = snapshot.get(kinds.VOLUME_CLAIM, name, pod.namespace)
        if claim is None or clause.concerns(claim, snapshot):
            possible.append(name)
    return possible or pod.claim_names


def _described(names: list[str], pod: Pod, snapshot: Snapshot) -> Fact:
    if not names:
        return "a volume claim"
    if len(names) > 2:
        return say("one of the claims {names}", names=listing(map(Code, names)))
    each = [_with_request(name, snapshot.get(kinds.VOLUME_CLAIM, name, pod.namespace), snapshot) for name in names]
    return say("the claim {claims}", claims=joined(each, " or "))


def _with_request(name: str, claim: Claim | None, snapshot: Snapshot) -> Fact:
    if claim is None:
        return Code(name)
    details: list[Fact] = [Amount("storage", claim.size)]
    if claim.class_name:
        details.append(say("class {name}", name=Code(claim.class_name)))
    storage_class = snapshot.get(kinds.STORAGE_CLASS, claim.class_name)
    if storage_class and storage_class.provisions:
        details.append(say("driver {name}", name=Code(storage_class.driver)))
    return say("{name} ({details})", name=Code(name), details=joined(details, ", "))


def _commands(look: str, claims: list[str], pod: Pod, snapshot: Snapshot) -> tuple[Command, ...]:
    arguments = look.split()
    if look == _CLAIMS:
        return (kubectl(pod.namespace, *arguments, *claims),)
    if look == _QUOTAS:
        return (kubectl(pod.namespace, *arguments),)
    if look == _VOLUMES:
        arguments += [claim.spec.volume_name for claim in snapshot.claims_of(pod) if claim.bound]
    return (Command(("kubectl", *arguments)),) if look else ()
