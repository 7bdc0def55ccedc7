"""What one revision of a workload changed against another, in words that follow "This rollout"."""

from collections.abc import Iterator

from bot.model.causes import Cause
from bot.model.pods import Pod
from bot.model.quantity import MEMORY, PODS, parse, resource_name
from bot.model.selectors import equalities, show_selector
from bot.model.spec import Container, PodSpec
from bot.model.taints import DEFAULT_TOLERATIONS
from bot.model.templates import ContainerWithSources, SpecWithSources
from bot.model.text import Amount, Code, Fact, listing, say

_OTHER_FIELDS = {
    "priority_class_name": "the priority class",
    "runtime_class_name": "the runtime class",
    "scheduler_name": "the scheduler",
    "resource_claims": "its claims on devices",
    "volumes": "the volumes",
}


def harder_to_place(old: Pod, new: Pod) -> list[Fact]:
    placement = _placement_changes(old.spec, new.spec, is_pinned=bool(new.tied_to_node))
    return [*raised_requests(old, new), *placement, *_new_needs(old, new)]


def harder_to_admit(old: Pod, new: Pod) -> list[Fact]:
    """To a quota, which may cover only one priority class."""
    changes = [*raised_requests(old, new), *_raised_limits(old, new)]
    if new.spec.priority_class_name not in ("", old.spec.priority_class_name):
        changes.append(say("set the priority class {name}", name=Code(new.spec.priority_class_name)))
    return changes


def harder_to_start(old: SpecWithSources, new: SpecWithSources, cause: Cause, container: str = "") -> list[Fact]:
    """Those that can bear on the cause. With `container`, none that is another container's alone."""
    changes = list(_new_sources(old, new))
    if cause == Cause.VOLUME_MOUNT:
        return changes
    changes[:0] = changed_images(old, new, container)
    if cause == Cause.IMAGE_PULL:
        return changes
    return [*changes, *_changed_settings(old, new, container)]


def all_changes(old: SpecWithSources, new: SpecWithSources) -> list[Fact]:
    """For someone who asks what changed. It covers the fields that are read, which are not all."""
    changes: list[Fact] = []
    earlier = {each.name: each for each in old.all_containers}
    for each in new.all_containers:
        if before := earlier.pop(each.name, None):
            changes += _changed_in_container(before, each, is_only=len(new.all_containers) == 1)
        else:
            changes.append(say("added the container {name}", name=Code(each.name)))
    changes += [say("removed the container {name}", name=Code(name)) for name in earlier]
    changes += [*_new_sources(old, new), *_changed_settings(old, new, with_limit=False), *_placement_changes(old, new)]
    for field, name in _OTHER_FIELDS.items():
        if getattr(old, field) != getattr(new, field):
            changes.append(say("changed {name}", name=name))
    return changes


def _changed_in_container(old: Container, new: Container, *, is_only: bool) -> Iterator[Fact]:
    whose = "" if is_only else say(" of {name}", name=Code(new.name))
    if old.image != new.image:
        yield say("changed the image{whose} from {old} to {new}", whose=whose, old=Code(old.image), new=Code(new.image))
    for kind in ("request", "limit"):
        before, after = (getattr(each.resources, f"{kind}s") for each in (old, new))
        for resource in sorted({*before, *after}):
            amounts = [parse(resource, each.get(resource, 0)) for each in (before, after)]
            if amounts[0] != amounts[1]:
                was, now = (Amount(resource, amount) if amount else "none" for amount in amounts)
                words = "changed the {name} {kind}{whose} from {old} to {new}"
                yield say(words, name=resource_name(resource), kind=kind, whose=whose, old=was, new=now)


def _changed_settings(
    old: SpecWithSources, new: SpecWithSources, container: str = "", *, with_limit: bool = True
) -> Iterator[Fact]:
    earlier = {each.name: each for each in old.containers + old.init_containers}
    for each in new.containers + new.init_containers:
        if each.name in earlier and container in ("", each.name):
            yield from _new_settings(earlier[each.name], each)
            if with_limit:
                yield from _lowered_limit(earlier[each.name], each)
    if old.security_context != new.security_context:
        yield "changed the pod's security context"


def changed_images(old: PodSpec, new: PodSpec, only: str = "") -> Iterator[Fact]:
    old_images = {container.name: container.image for container in old.all_containers}
    for container in new.all_containers:
        if only not in ("", container.name):
            continue
        if container.name not in old_images:
            kind = "init container" if container in new.init_containers else "container"
            yield say("added the {kind} {name}", kind=kind, name=Code(container.name))
        elif container.image != old_images[container.name]:
            yield say("changed the image from {old}", old=Code(old_images[container.name]))


def _new_sources(old: SpecWithSources, new: SpecWithSources) -> Iterator[Fact]:
    known = old.sources
    for source in new.sources:
        if source in known:
            continue
        if source.key:
            yield say("began to read {key} from {source}", key=Code(source.key), source=source.title)
        else:
            yield say("began to use {source}", source=source.title)


def _new_settings(old: ContainerWithSources, new: ContainerWithSources) -> Iterator[Fact]:
    name = Code(new.name)
    if old.checksum != new.checksum:
        yield say("changed the command or variables of {name}", name=name)
    if old.security_context != new.security_context:
        yield say("changed the security context of {name}", name=name)
    if old.hooks_checksum != new.hooks_checksum:
        yield say("changed the startup probe or hooks of {name}", name=name)


def _lowered_limit(old: Container, new: Container) -> Iterator[Fact]:
    before, after = (parse(MEMORY, each.resources.limits.get(MEMORY, 0)) for each in (old, new))
    if after and (not before or after < before):
        yield say("limited the memory of {name} to {limit}", name=Code(new.name), limit=Amount(MEMORY, after))


def _raised_limits(old: Pod, new: Pod) -> Iterator[Fact]:
    for resource, amount in new.shape.needs.limits.items():
        before = old.shape.needs.limits.get(resource, 0)
        if amount > before and new.requests.get(resource, 0) <= old.requests.get(resource, 0):
            words = "raised the {name} limit from {old} to {new}"
            yield say(words, name=resource_name(resource), old=Amount(resource, before), new=Amount(resource, amount))


def raised_requests(old: Pod, new: Pod) -> Iterator[Fact]:
    for resource, amount in new.requests.items():
        before = old.requests.get(resource, 0)
        if resource != PODS and amount > before:
            yield say(
                "raised {name} from {old} to {new}",
                name=resource_name(resource),
                old=Amount(resource, before),
                new=Amount(resource, amount),
            )


def _placement_changes(before: PodSpec, after: PodSpec, *, is_pinned: bool = False) -> Iterator[Fact]:
    selected = {key: value for key, value in after.node_selector.items() if before.node_selector.get(key) != value}
    if selected:
        yield say("set the node selector {selector}", selector=Code(show_selector(equalities(selected))))
    dropped = [
        toleration for toleration in before.tolerations if toleration not in after.tolerations + DEFAULT_TOLERATIONS
    ]
    if dropped:
        taints = listing(Code(toleration.key or "every taint") for toleration in dropped)
        yield say("dropped the toleration of {keys}", keys=taints)
    # A daemon pod's affinity is the pin to its own node.
    if not is_pinned and after.node_affinity and after.node_affinity != before.node_affinity:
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
        yield say("added the host port {ports}", ports=listing(map(str, ports)))
    if new.spec.runtime_class_name != old.spec.runtime_class_name:
        yield "changed the runtime class"
    if new.spec.priority_class_name != old.spec.priority_class_name and new.spec.priority < old.spec.priority:
        yield "lowered the priority"
    for use in new.spec.resource_claims:
        if use not in old.spec.resource_claims:
            name = use.resource_claim_name or use.resource_claim_template_name
            yield say("began to claim devices with {name}", name=Code(name))
    if new.shape.owner == old.shape.owner:  # a StatefulSet's pods each have claims of their own
        return
    claims = [name for name in new.claim_names if name not in old.claim_names and not name.startswith(new.name)]
    if claims:
        yield say("added the claim {names}", names=listing(map(Code, claims)))
