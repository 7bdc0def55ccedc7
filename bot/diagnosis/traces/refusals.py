"""Traces a refusal to create pods: to what a webhook added to them, or to the webhook that does not answer."""

import re

from bot.components import known
from bot.diagnosis.traces.trace import Trace
from bot.diagnosis.traces.webhooks import trace_webhook
from bot.model.controllers import Controller
from bot.model.findings import Finding
from bot.model.managers import manager_of
from bot.model.pods import Needs
from bot.model.proposals import Proposal
from bot.model.quantity import CPU, GI, MEMORY, parse
from bot.model.snapshot import Snapshot
from bot.model.spec import PodSpec
from bot.model.text import Amount, Code, Fact, listing, say
from bot.model.workloads import Workload
from bot.signals.refusal import AdmissionError, RefusalReason
from bot.simulation.admission import admit

_TOO_LONG = re.compile(r'Invalid value: "([^"]+)": must be no more than (\d+) ')
_LARGEST_SIDECAR = {CPU: 2_000, MEMORY: GI}  # Istio's default limits


def trace_refusal(
    plain: Finding, error: AdmissionError, maker: Controller, workload: Workload, snapshot: Snapshot
) -> Trace | None:
    """`plain` is what the message alone says, and `maker` the controller whose pod was refused."""
    if error.reason == RefusalReason.WEBHOOK_DOWN:
        return trace_webhook(error, workload, snapshot)
    if error.reason == RefusalReason.NO_SERVICE_ACCOUNT and "pre-" in maker.metadata.annotations.helm_hook:
        summary = say("{why} This is a Helm hook, which runs before the chart's objects are made.", why=plain.summary)
        return Trace(
            summary, (Proposal(say("make the service account a hook too, with a lower weight, or correct its name")),)
        )
    if too_long := _name_too_long(error, maker):
        return too_long
    if maker.template is None:
        return None
    spec = maker.template.spec
    if error.reason == RefusalReason.QUOTA_EXCEEDED:
        admitted, _ = admit(spec, maker.namespace, snapshot)
        may_be_stale = maker.behavior.is_workload  # its template can be edited after the refusal
        return None if spec.runtime_class_name else _added_to_request(plain, error, admitted, may_be_stale=may_be_stale)
    return _injected_container(plain, error, spec)


def _name_too_long(error: AdmissionError, maker: Controller) -> Trace | None:
    """A controller makes labels and a host name from its own name, so the field at fault is in no template."""
    found = _TOO_LONG.search(error.message)
    if found is None or not found[1].startswith(f"{maker.name}-"):
        return None
    most = len(maker.name) - (len(found[1]) - int(found[2]))
    words = "The pods cannot be created: a label is made from the {kind}'s name, which has {length} characters."
    manager = manager_of(maker)
    where: Fact = say(", by way of {manager}", manager=manager.title) if manager else ""
    step = Proposal(say("make it again with a name of at most {most}{where}", most=most, where=where))
    return Trace(say(words, kind=maker.kind, length=len(maker.name)), (step,))


def _injected_container(plain: Finding, error: AdmissionError, written: PodSpec) -> Trace | None:
    own = {container.name for container in written.all_containers}
    own |= {f"containers[{position}]" for position in range(len(written.containers))}
    own |= {f"initContainers[{position}]" for position in range(len(written.init_containers))}
    injected = [name for name in error.containers if name not in own]
    if not injected:
        return None
    names = listing(map(Code, injected))
    summary = say("{why} That concerns {names}, which a webhook injects.", why=plain.summary, names=names)
    if error.reason == RefusalReason.QUOTA_NEEDS_FIELDS:
        text = say("give defaults in a LimitRange, or set them for {names} in the injector", names=names)
    elif way := next(filter(None, map(known.WITHOUT_PRIVILEGES.get, injected)), None):
        text = say(way)
    else:
        text = say("change {names} in the injector, or relax the namespace's rules", names=names)
    advice = [Proposal(text, "platform")]
    if written_ones := [name for name in error.containers if name in own]:
        advice.append(Proposal(say("mend {names} in the template too", names=listing(map(Code, written_ones)))))
    return Trace(summary, tuple(advice))


def _added_to_request(plain: Finding, error: AdmissionError, admitted: PodSpec, *, may_be_stale: bool) -> Trace | None:
    """The refusal says what the pod came to. Where a figure is unstated, an unseen LimitRange may have set it."""
    needs = Needs.of(admitted)
    for line in error.exceeded:
        side, _, resource = line.name.rpartition(".")
        stated = (
            each.resources.limits if side == "limits" else each.resources.requests for each in admitted.all_containers
        )
        if resource not in (CPU, MEMORY) or not all(resource in figures for figures in stated):
            continue
        written = (needs.limits if side == "limits" else needs.requests).get(resource, 0)
        try:
            added = parse(resource, line.asked) - written
        except ValueError:
            return None
        if added > 0 and not (may_be_stale and added > _LARGEST_SIDECAR[resource]):
            words = "{why} Its template asks for {written}; a webhook adds {added}, as for a sidecar."
            summary = say(words, why=plain.summary, written=Amount(resource, written), added=Amount(resource, added))
            allow = say("raise the quota {quota} to allow for the sidecar", quota=Code(error.quota))
            less = say("ask for less, in the template or for the sidecar")
            return Trace(summary, (Proposal(allow, "platform"), Proposal(less)), is_whole=False)
    return None
