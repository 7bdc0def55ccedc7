"""What the API server did with a workload's pod in a dry run, in words."""

from collections.abc import Iterator

from bot.model.pods import Pod
from bot.model.quantity import parse
from bot.model.redaction import quote
from bot.model.spec import PodSpec
from bot.model.taints import DEFAULT_TOLERATIONS
from bot.model.text import Amount, Code, Fact, Phrase, listing, say
from bot.simulation.daemon_pods import with_daemon_tolerations
from bot.simulation.desired import without_merged_label_keys
from bot.simulation.manifests import ManifestWorkload

_MOST_NAMED = 12
_NAMED_FIELDS = {
    "priority_class_name": "the PriorityClass",
    "runtime_class_name": "the RuntimeClass",
    "scheduler_name": "the scheduler",
}


def server_s_notes(workload: ManifestWorkload) -> Iterator[Phrase]:
    answer, written = workload.answer, workload.desired.written
    if answer is None:
        return
    if answer.pod and written and (added := list(_added(answer.pod, written))):
        yield say("Admission adds {what}, and that is counted.", what=listing(added, _MOST_NAMED))
    if answer.rules_may_change:
        yield say(
            "Admission policies cannot be read with these rights. If the manifest changes one or its parameters, "
            "this answer does not hold: apply those first, and ask again."
        )
    for warning in answer.warnings:
        yield say("The API server warns: {warning}", warning=quote(warning))


def not_asked(workload: ManifestWorkload) -> Iterator[Phrase]:
    answer, written = workload.answer, workload.desired.written
    if answer and answer.why_unknown:
        yield say("what webhooks and policies do, since {why}", why=answer.why_unknown)
    if answer and answer.pod and written:
        gates = [Code(gate.name) for gate in answer.pod.spec.scheduling_gates if gate not in written.scheduling_gates]
        if gates:
            yield say("when the scheduling gate {names}, which admission adds, is lifted", names=listing(gates))


def _added(pod: Pod, written: PodSpec) -> Iterator[Fact]:
    """Of what bears on where it runs, and without what every pod gets."""
    spec = without_merged_label_keys(pod.spec)
    yield from _added_to_containers(spec, written)
    for resource, figure in spec.overhead.items():
        yield say("an overhead of {amount}", amount=Amount(resource, parse(resource, figure), named=True))
    for key, value in spec.node_selector.items():
        if written.node_selector.get(key) != value:
            yield say("the selector {pair}", pair=Code(f"{key}={value}"))
    usual = with_daemon_tolerations(written).tolerations + DEFAULT_TOLERATIONS
    for toleration in spec.tolerations:
        if toleration not in usual:
            yield say("a toleration of {key}", key=Code(toleration.key) if toleration.key else "every taint")
    if spec.node_affinity != written.node_affinity and not pod.tied_to_node:
        yield "a node affinity"
    if _rules_about_pods(spec) > _rules_about_pods(written):
        yield "a pod affinity or spread rule"
    for field, title in _NAMED_FIELDS.items():
        if (name := getattr(spec, field)) not in (getattr(written, field), getattr(PodSpec(), field)):
            yield say("{title} {name}", title=title, name=Code(name))


def _added_to_containers(spec: PodSpec, written: PodSpec) -> Iterator[Fact]:
    for container in spec.all_containers:
        own = written.container(container.name)
        if own is None:
            yield say("the container {name}", name=Code(container.name))
            continue
        stated = own.resources.limits | own.resources.requests
        for resource in container.resources.requests:
            if container.request(resource) != parse(resource, stated.get(resource, 0)):
                amount = Amount(resource, container.request(resource), named=True)
                yield say("a request of {amount} for {name}", amount=amount, name=Code(container.name))


def _rules_about_pods(spec: PodSpec) -> int:
    return len(spec.required_affinity) + len(spec.required_anti_affinity) + len(spec.required_spread)
