"""For a stuck rollout: what it changed against the pods that still serve, and whether those are in its way."""

from collections.abc import Iterator

from bot.fixes.pod_template import pod_from_newer_template
from bot.fixes.rollout import fits_without
from bot.model.pods import Pod
from bot.model.quantity import CPU, PODS
from bot.model.selectors import equalities, show_selector
from bot.model.spec import PodSpec
from bot.model.text import Amount, Code, Fact, Phrase, listing, say
from bot.scheduling.blocker import refs
from bot.scheduling.pending_pods import PendingPods


def of_unscheduled(pending: PendingPods) -> Iterator[Phrase]:
    if not pending.old_pods:
        return
    old, new = pending.old_pods[-1], pending.pod
    yield from _sentence([*_raised_requests(old, new), *_placement_changes(old, new), *_new_needs(old, new)])
    if fits_without(pending, pending.old_pods):
        yield say("The old pods are themselves in the way: it would fit without {pods}.", pods=refs(pending.old_pods))


def of_refused(serving: PendingPods) -> Iterator[Phrase]:
    """Where no new pod could be made, the template stands in for one, and is compared with the pods that serve."""
    if new := pod_from_newer_template(serving):
        yield from _sentence(list(_raised_requests(serving.pod, new)))


def changed_images(pending: PendingPods) -> Iterator[Phrase]:
    if not pending.old_pods:
        return
    old_images = {container.name: container.image for container in pending.old_pods[-1].spec.all_containers}
    for container in pending.pod.spec.all_containers:
        old_image = old_images.get(container.name, container.image)
        if old_image != container.image:
            yield say("This rollout changed the image from {old}.", old=Code(old_image))


def _sentence(changes: list[Fact]) -> Iterator[Phrase]:
    if changes:
        yield say("This rollout {changes}.", changes=listing(changes, 4))


def _raised_requests(old: Pod, new: Pod) -> Iterator[Fact]:
    for resource, amount in new.requests.items():
        before = old.requests.get(resource, 0)
        if resource != PODS and amount > before:
            yield say(
                "raised {name} from {old} to {new}",
                name="CPU" if resource == CPU else resource,
                old=Amount(resource, before),
                new=Amount(resource, amount),
            )


def _placement_changes(old: Pod, new: Pod) -> Iterator[Fact]:
    before, after = old.spec, new.spec
    selected = {key: value for key, value in after.node_selector.items() if before.node_selector.get(key) != value}
    if selected:
        yield say("set the node selector {selector}", selector=Code(show_selector(equalities(selected))))
    dropped = [toleration for toleration in before.tolerations if toleration not in after.tolerations]
    if dropped:
        taints = listing(Code(toleration.key or "every taint") for toleration in dropped)
        yield say("dropped the toleration of {keys}", keys=taints)
    # A daemon pod's affinity is the pin to its own node.
    if not new.tied_to_node and after.node_affinity and after.node_affinity != before.node_affinity:
        yield "changed the node affinity"
    old_keys = _topology_keys(before)
    for rule, keys in _topology_keys(after).items():
        if keys - old_keys[rule]:
            yield say("added {rule}", rule=rule)


def _topology_keys(spec: PodSpec) -> dict[str, set[str]]:
    """Rules are compared by their keys only, since selectors differ between revisions by their hash."""
    return {
        "a pod affinity rule": {term.topology_key for term in spec.required_affinity},
        "a pod anti-affinity rule": {term.topology_key for term in spec.required_anti_affinity},
        "a spread rule": {rule.topology_key for rule in spec.required_spread},
    }


def _new_needs(old: Pod, new: Pod) -> Iterator[Fact]:
    ports = [port.host_port for port in new.shape.needs.host_ports if port not in old.shape.needs.host_ports]
    if ports:
        yield say("added the host port {ports}", ports=listing(ports))
    if new.shape.owner == old.shape.owner:  # a StatefulSet's pods each have claims of their own
        return
    claims = [name for name in new.claim_names if name not in old.claim_names and not name.startswith(new.name)]
    if claims:
        yield say("added the claim {names}", names=listing(map(Code, claims)))
