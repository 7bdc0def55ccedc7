"""For a template that an operator writes: a LimitRange that gives its containers the figures that a quota wants."""

from collections.abc import Iterator, Mapping

import msgspec

from bot.fixes.figures import GUESSES, NewFigures, unstated_figures
from bot.model import kinds
from bot.model.managers import ManagedBy
from bot.model.policies import LimitRange
from bot.model.proposals import Idea, JsonObject, Proposal, kubectl
from bot.model.quantity import MEMORY, parse, spell
from bot.model.text import Code, listing, say
from bot.scheduling.pending_pods import PendingPods
from bot.simulation.objects import PutObject


def namespace_defaults(pending: PendingPods, operator: ManagedBy) -> Iterator[Proposal]:
    """The custom resource may have no field for those figures, as for a container that the operator adds."""
    spec, namespace = pending.pod.spec, pending.pod.namespace
    lacking = list(unstated_figures(spec, pending))
    if not lacking:
        return
    rule = _rule(lacking)
    name = "-".join(["default", *rule["defaultRequest"]])
    if pending.snapshot.get(kinds.LIMIT_RANGE, name, namespace):
        name += "-limits"
    metadata = {"name": name, "namespace": namespace}
    data = {"apiVersion": "v1", "kind": "LimitRange", "metadata": metadata, "spec": {"limits": [rule]}}
    change = PutObject(kinds.LIMIT_RANGE, msgspec.convert(data, LimitRange), msgspec.yaml.encode(data).decode())

    names = listing(map(Code, dict.fromkeys(each.container for each in lacking)))
    costs = [say("They hold for any container in the namespace that states none.")]
    if any(each.is_guess for each in lacking):
        costs.insert(0, say("The figures are a guess."))
    is_capped = MEMORY in rule.get("default", {})
    if is_capped:
        costs.append(say("One that uses more memory is killed."))
    if exceeding := _exceeding(rule.get("default", {}), pending):
        text = "Pods with {names} would be refused from then on, for a request above the default limit."
        costs.append(say(text, names=listing(map(Code, exceeding))))
    guessed = [each.container for each in lacking if each.is_guess and each.resource == MEMORY]
    is_application = is_capped and spec.containers[0].name in guessed  # helpers seldom need more than is guessed
    yield Proposal(
        say("create a LimitRange with defaults for {names}", names=names),
        "platform",
        Idea.COMPLY,
        changes=(change,),
        costs=tuple(costs),
        commands=(kubectl(namespace, "create", "-f", "-"),),
        doubt=say("It may need much more memory.") if is_application else None,
    )
    words = "set the figures for {names} in {owner} or in its operator's settings, if either has a field for that"
    yield Proposal(say(words, names=names, owner=operator.title))


def _exceeding(limits: Mapping[str, str], pending: PendingPods) -> list[str]:
    """The namespace's containers that state no limit, and ask for more than these."""
    names = set()
    for shape in pending.snapshot.shapes([("namespace", pending.pod.namespace)]):
        for container in shape.needs.spec.all_containers:
            defaulted = limits.keys() - container.resources.limits.keys()
            if any(container.request(resource) > parse(resource, limits[resource]) for resource in defaulted):
                names.add(container.name)
    return sorted(names)


def _rule(lacking: list[NewFigures]) -> JsonObject:
    """One default has to serve all of them, and a limit below a container's request would have it refused."""
    requests, limits = {}, {}
    for resource in sorted({each.resource for each in lacking}):
        figures = [each for each in lacking if each.resource == resource]
        requests[resource] = spell(resource, min(each.request for each in figures))
        if any(each.limit for each in figures):
            most = max(each.limit or each.request for each in figures)
            limits[resource] = spell(resource, max(most, GUESSES.get(resource, 1)))
    rule: JsonObject = {"type": "Container", "defaultRequest": requests}
    return rule | {"default": limits} if limits else rule
