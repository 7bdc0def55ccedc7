"""The fields in which a workload's template differs from an earlier one, each with the patch that would put it back."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from bot.fixes.merge_patch import REPLACE
from bot.model.proposals import JsonObject
from bot.model.quantity import Quantity, exact, resource_name
from bot.model.spec import REQUIRED, Container
from bot.model.templates import SECRET, ConfigSource, ContainerWithSources, SpecWithSources, VolumeWithSources
from bot.model.text import Code, Phrase, listing, say
from bot.scheduling.changes import as_data


class Bearing(Enum):
    """What a field bears on."""

    SIZE = auto()  # it asks for more than it did
    NODES = auto()  # which nodes the pod may use
    PLACEMENT = auto()  # the other reasons why a node may not take it
    IMAGE = auto()
    CONFIG = auto()
    SETTINGS = auto()  # how a container's program is run
    OTHER = auto()

    @property
    def is_about_starting(self) -> bool:
        return self in (Bearing.IMAGE, Bearing.CONFIG, Bearing.SETTINGS)


class ChangedField(NamedTuple):
    """One field, as it was and as it is.

    For example:

        ChangedField(Bearing.NODES, None, say("the node selector disk=ssd"), patch={"nodeSelector": {"disk": None}})
    """

    bearing: Bearing
    old: Phrase | None  # None where the template has no such field
    new: Phrase | None
    patch: JsonObject | None = None  # to the new spec; None where too little of the field is read to write one
    container: str = ""


def differences(old: SpecWithSources, new: SpecWithSources) -> list[ChangedField]:
    found = [*_resources(old, new), *_node_rules(old, new), *_pod_rules(old, new), *_names(old, new)]
    found += _containers("containers", old.containers, new.containers)
    found += _containers("initContainers", old.init_containers, new.init_containers)
    found += _volumes(old.volumes, new.volumes)
    if old.image_pull_secrets != new.image_pull_secrets:
        before, after = ([ConfigSource(SECRET, each.name) for each in spec.image_pull_secrets] for spec in (old, new))
        found.append(_config(before, after, {"imagePullSecrets": _whole_list(old.image_pull_secrets)}))
    if old.resources != new.resources:
        found.append(_unnamed(Bearing.OTHER, "pod-level resources", old.resources, new.resources))
    if old.resource_claims != new.resource_claims:
        found.append(_unnamed(Bearing.OTHER, "device claims", old.resource_claims, new.resource_claims))
    if old.security_context != new.security_context:
        contexts = old.security_context, new.security_context
        found.append(_unnamed(Bearing.SETTINGS, "security context of the pod", *contexts))
    if old.host_network != new.host_network:
        found.append(_unnamed(Bearing.OTHER, "use of the host's network", old.host_network, new.host_network))
    return found


def _unnamed(
    bearing: Bearing, subject: str, old: object, new: object, *, patch: JsonObject | None = None
) -> ChangedField:
    """For a field whose value is too long for a sentence."""
    before = say("the earlier {subject}", subject=subject) if old else None
    return ChangedField(bearing, before, say("the new {subject}", subject=subject) if new else None, patch)


def _named(bearing: Bearing, subject: str, old: str, new: str, *, patch: JsonObject | None = None) -> ChangedField:
    before, after = (say("the {subject} {value}", subject=subject, value=Code(value)) for value in (old, new))
    return ChangedField(bearing, before if old else None, after if new else None, patch)


def _whole_list(members: Sequence[object]) -> list[JsonObject] | None:
    return [*as_data(members), REPLACE] if members else None


def _resources(old: SpecWithSources, new: SpecWithSources) -> Iterator[ChangedField]:
    for field, before, after in (
        ("containers", old.containers, new.containers),
        ("initContainers", old.init_containers, new.init_containers),
    ):
        earlier = {container.name: container for container in before}
        for container in after:
            if container.name in earlier:
                yield from _figures(field, earlier[container.name], container, is_alone=len(new.all_containers) == 1)


def _figures(field: str, old: Container, new: Container, *, is_alone: bool) -> Iterator[ChangedField]:
    """A request and its limit go back together, since neither may cross the other."""
    sides = {
        "request": (old.resources.requests, new.resources.requests),
        "limit": (old.resources.limits, new.resources.limits),
    }
    for resource in sorted({name for pair in sides.values() for amounts in pair for name in amounts}):
        changed = {}
        for side, (before, after) in sides.items():
            if exact(before.get(resource, 0)) != exact(after.get(resource, 0)):
                changed[side] = before.get(resource), after.get(resource)
        if not changed:
            continue
        owner = None if is_alone else new.name
        old_words = _amounts(resource, {side: was for side, (was, _) in changed.items()}, owner)
        new_words = _amounts(resource, {side: now for side, (_, now) in changed.items()}, owner)
        # Where a figure was removed, a limit or a default stands in, and that may be more.
        may_be_more = any(now is None or exact(now) > exact(was or 0) for was, now in changed.values())
        figures = {f"{side}s": {resource: was} for side, (was, _) in changed.items()}
        patch = {field: [{"name": new.name, "resources": figures}]}
        yield ChangedField(Bearing.SIZE if may_be_more else Bearing.OTHER, old_words, new_words, patch)


def _amounts(resource: str, by_side: dict[str, Quantity | None], container: str | None) -> Phrase | None:
    stated = [say("{side} of {amount}", side=side, amount=str(amount)) for side, amount in by_side.items() if amount]
    if not stated:
        return None
    words = say("the {name} {figures}", name=resource_name(resource), figures=listing(stated))
    return say("{words} for {container}", words=words, container=Code(container)) if container else words


def _node_rules(old: SpecWithSources, new: SpecWithSources) -> Iterator[ChangedField]:
    if old.node_selector != new.node_selector:
        selectors = old.node_selector, new.node_selector
        keys = [key for key in selectors[0] | selectors[1] if selectors[0].get(key) != selectors[1].get(key)]
        pairs = ({key: selector[key] for key in keys if key in selector} for selector in selectors)
        before, after = (", ".join(f"{key}={value}" for key, value in each.items()) for each in pairs)
        patch = {"nodeSelector": {key: old.node_selector.get(key) for key in keys}}
        yield _named(Bearing.NODES, "node selector", before, after, patch=patch)
    if old.node_affinity != new.node_affinity:
        affinity = {"affinity": {"nodeAffinity": {REQUIRED: as_data(old.node_affinity)}}}
        yield _unnamed(Bearing.NODES, "node affinity", old.node_affinity, new.node_affinity, patch=affinity)
    dropped = tuple(toleration for toleration in old.tolerations if toleration not in new.tolerations)
    added = tuple(toleration for toleration in new.tolerations if toleration not in old.tolerations)
    if dropped:
        taints = ", ".join(toleration.key or "every taint" for toleration in dropped)
        yield _named(
            Bearing.NODES, "toleration of", taints, "", patch={"tolerations": as_data(new.tolerations + dropped)}
        )
    # One that has only been reworded is no second change.
    if others := [each.key or "every taint" for each in added if all(each.key != gone.key for gone in dropped)]:
        yield _named(Bearing.OTHER, "toleration of", "", ", ".join(others))


def _pod_rules(old: SpecWithSources, new: SpecWithSources) -> Iterator[ChangedField]:
    for field, subject, before, after in (
        ("podAffinity", "pod affinity", old.required_affinity, new.required_affinity),
        ("podAntiAffinity", "pod anti-affinity", old.required_anti_affinity, new.required_anti_affinity),
    ):
        if before != after:
            patch = {"affinity": {field: {REQUIRED: as_data(before) or None}}}
            yield _unnamed(Bearing.PLACEMENT, subject, before, after, patch=patch)
    old_spread, new_spread = old.topology_spread_constraints, new.topology_spread_constraints
    if old_spread != new_spread:
        spread = {"topologySpreadConstraints": _whole_list(old_spread)}
        yield _unnamed(Bearing.PLACEMENT, "spread rules", old_spread, new_spread, patch=spread)


def _names(old: SpecWithSources, new: SpecWithSources) -> Iterator[ChangedField]:
    for bearing, field, subject, before, after in (
        (Bearing.PLACEMENT, "priorityClassName", "priority class", old.priority_class_name, new.priority_class_name),
        (Bearing.NODES, "runtimeClassName", "runtime class", old.runtime_class_name, new.runtime_class_name),
        (Bearing.OTHER, "serviceAccountName", "service account", old.service_account_name, new.service_account_name),
        (Bearing.OTHER, "schedulerName", "scheduler", old.scheduler_name, new.scheduler_name),
    ):
        if before != after:
            fields = [field, "serviceAccount"] if field == "serviceAccountName" and not before else [field]  # its alias
            yield _named(bearing, subject, before, after, patch=dict.fromkeys(fields, before or None))


def _containers(
    field: str, old: Sequence[ContainerWithSources], new: Sequence[ContainerWithSources]
) -> Iterator[ChangedField]:
    before, after = ({container.name: container for container in each} for each in (old, new))
    for name in before | after:
        if name not in before:
            yield _named(Bearing.OTHER, "container", "", name)
        elif name not in after:
            yield _named(Bearing.OTHER, "container", name, "")
        else:
            for difference in _in_container(before[name], after[name]):
                patch = {field: [{"name": name, **difference.patch}]} if difference.patch else None
                yield difference._replace(patch=patch, container=name)


def _in_container(old: ContainerWithSources, new: ContainerWithSources) -> Iterator[ChangedField]:
    if old.image != new.image:
        before, after = old.image.rpartition("/")[2], new.image.rpartition("/")[2]
        if before == after:  # only the registry or the path differs
            before, after = old.image, new.image
        yield _named(Bearing.IMAGE, "image", before, after, patch={"image": old.image})
    if (old.checksum, old.security_context) != (new.checksum, new.security_context):
        words = "the {which} command, variables or security context of {name}"
        earlier, later = (say(words, which=which, name=Code(new.name)) for which in ("earlier", "new"))
        yield ChangedField(Bearing.SETTINGS, earlier, later)
    if old.hooks_checksum != new.hooks_checksum:
        words = "the {which} startup probe or hooks of {name}"
        earlier, later = (say(words, which=which, name=Code(new.name)) for which in ("earlier", "new"))
        yield ChangedField(
            Bearing.SETTINGS, earlier if old.hooks_checksum else None, later if new.hooks_checksum else None
        )
    yield from _host_ports(old, new)
    if old.env_from != new.env_from:
        before_all, after_all = ([source for source in each.sources if not source.key] for each in (old, new))
        yield _config(before_all, after_all, patch={"envFrom": as_data(old.env_from) or None})
    yield from _variables(old, new)


def _host_ports(old: Container, new: Container) -> Iterator[ChangedField]:
    earlier = {port.container_port: port.host_port for port in old.ports}
    numbers = [port.container_port for port in new.ports]
    for port in new.ports:
        before = earlier.get(port.container_port, 0)
        if before != port.host_port:
            patch = {"ports": [{"containerPort": port.container_port, "hostPort": before or None}]}
            is_unique = numbers.count(port.container_port) == 1  # a patch cannot tell TCP from UDP
            texts = str(before or ""), str(port.host_port or "")
            yield _named(Bearing.PLACEMENT, "host port", *texts, patch=patch if is_unique else None)


def _variables(old: ContainerWithSources, new: ContainerWithSources) -> Iterator[ChangedField]:
    """One that was added may have had a plain value before, which is not read. So only a reference is put back."""
    before, after = ({variable.name: variable for variable in each.env} for each in (old, new))
    for name in before | after:
        was, now = before.get(name), after.get(name)
        if was == now:
            continue
        patch = None
        if was and now:
            patch = {"env": [{"name": name, "valueFrom": _undoing(as_data(was.value_from), as_data(now.value_from))}]}
        yield _config(was.sources if was else [], now.sources if now else [], patch=patch)


def _volumes(old: Sequence[VolumeWithSources], new: Sequence[VolumeWithSources]) -> Iterator[ChangedField]:
    """Mounts are not read, so a volume is never added or removed, nor changed to another type."""
    before, after = ({volume.name: volume for volume in each} for each in (old, new))
    for name in before | after:
        was, now = before.get(name), after.get(name)
        if was == now:
            continue
        old_sources, new_sources = was.sources if was else [], now.sources if now else []
        if not old_sources and not new_sources:
            yield _unnamed(Bearing.OTHER, f"volume {name}", was, now)
            continue
        patch = None
        if was and now and ((was.secret and now.secret) or (was.config_map and now.config_map)):
            patch = {"volumes": [{"name": name, **_undoing(as_data(was), as_data(now))}]}
        yield _config(old_sources, new_sources, patch=patch)


def _undoing(old: JsonObject, new: JsonObject) -> JsonObject:
    patch: JsonObject = {field: None for field in new if field not in old}
    for field, value in old.items():
        if value != new.get(field):
            patch[field] = _undoing(value, new[field]) if isinstance(value, dict) and field in new else value
    return patch


def _config(old: list[ConfigSource], new: list[ConfigSource], patch: JsonObject | None) -> ChangedField:
    before = [source for source in old if source not in new]
    after = [source for source in new if source not in old]
    if not before and not after:  # only their order or a prefix has changed
        before, after = old, new
    is_needed = len(after) > len(before)  # a release that reads one more will not work without it
    return ChangedField(Bearing.CONFIG, _titles(before), _titles(after), None if is_needed else patch)


def _titles(sources: list[ConfigSource]) -> Phrase | None:
    if not sources:
        return None
    return say("the reference to {sources}", sources=listing(source.title_with_key for source in sources))
