"""Which channel hears of a workload, what each channel may see, and what is ignored."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

from bot.config import Route, Settings, channel_name
from bot.diagnosis.survey import Stuck
from bot.model.audience import EVERYONE, Audience
from bot.model.controllers import CONTROLLER_KINDS
from bot.model.meta import Annotations, Owner
from bot.model.selectors import selects
from bot.model.snapshot import Snapshot
from bot.model.workloads import Workload, top_owner, workload_of


class Destination(NamedTuple):
    channel: str
    stuck_after: timedelta


def _globbed(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


class Router:
    def __init__(self, settings: Settings, snapshot: Snapshot) -> None:
        self._settings, self._snapshot = settings, snapshot

    def destination(self, stuck: Stuck) -> Destination:
        route = self._route(stuck.workload.namespace, self._pods_metadata(stuck)[0][0])
        own = route.stuck_after if route else None
        return Destination(
            route.channel if route else self._settings.channel, self._settings.stuck_after if own is None else own
        )

    def mention(self, channel: str, stuck: Stuck | None = None) -> str:
        """Whom to ping in a channel: the workload's own route says, if it leads there."""
        own = self._route(stuck.workload.namespace, self._pods_metadata(stuck)[0][0]) if stuck else None
        if own and own.channel == channel:
            return own.mention
        if channel == self._settings.channel:
            return self._settings.mention
        return next((route.mention for route in self._settings.routes if route.channel == channel), "")

    def ignores(self, stuck: Stuck) -> bool:
        name = stuck.workload.namespace
        namespace = self._snapshot.namespace(name)
        if _globbed(name, self._settings.ignore_namespaces) or (namespace and namespace.metadata.annotations.opted_out):
            return True
        inherited = self._snapshot.namespace_labels(name)
        return all(
            annotations.opted_out
            or any(selects(each, {**inherited, **labels}) for each in self._settings.ignore_selectors)
            for labels, annotations in self._pods_metadata(stuck)
        )

    def audience(self, *names: str) -> Audience | None:
        """For a channel known by any of these names; None if it is not one of ours."""
        if self._settings.channel in names:
            return EVERYONE
        return next((self._audiences[name] for name in names if name in self._audiences), None)

    @property
    def channels(self) -> list[str]:
        return list(dict.fromkeys([self._settings.channel, *self._audiences]))

    def _pods_metadata(self, stuck: Stuck) -> list[tuple[Mapping[str, str], Annotations]]:
        """Of each kind of stuck pod, or of the template where none was created."""
        if shapes := dict.fromkeys(pod.shape for pod in stuck.pods):
            return [(shape.labels, shape.annotations) for shape in shapes]
        controller = self._snapshot.controller(stuck.workload.kind, stuck.workload.namespace, stuck.workload.name)
        template = controller.template if controller else None
        return [(template.metadata.labels, template.metadata.annotations) if template else ({}, Annotations())]

    def _route(self, namespace: str, pod_labels: Mapping[str, str]) -> Route | None:
        """The namespace's annotation, else the first route that matches."""
        routes = self._settings.routes
        if channel := self._annotated(namespace):
            return next((route for route in routes if route.channel == channel), None) or Route.model_construct(
                channel=channel
            )
        labels = {**self._snapshot.namespace_labels(namespace), **pod_labels}
        return next(
            (
                route
                for route in routes
                if _globbed(namespace, route.namespaces or "*") and selects(route.labels, labels)
            ),
            None,
        )

    def _annotated(self, name: str) -> str:
        namespace = self._snapshot.namespace(name)
        try:
            return channel_name(namespace.metadata.annotations.channel) if namespace else ""
        except ValueError:  # absent, or no channel's name: the alert then takes the ordinary route, and is not lost
            return ""

    @cached_property
    def _audiences(self) -> dict[str, Audience]:
        """By channel. A pod's labels route its workload alone: they never open the rest of its namespace."""
        namespaces: dict[str, set[str]] = {route.channel: set() for route in self._settings.routes}
        workloads: dict[str, set[Workload]] = {}
        for name in sorted(self._snapshot.namespace_names):
            if route := self._route(name, {}):
                namespaces.setdefault(route.channel, set()).add(name)
        for workload, labels in self._labelled_workloads():
            if route := self._route(workload.namespace, labels):
                workloads.setdefault(route.channel, set()).add(workload)
        return {
            channel: Audience(frozenset(own), frozenset(workloads.get(channel, ())))
            for channel, own in namespaces.items()
        }

    def _labelled_workloads(self) -> Iterator[tuple[Workload, Mapping[str, str]]]:
        """Those whose pods, or pods to be, carry a label that some route reads."""
        snapshot, keys = self._snapshot, {each.key for route in self._settings.routes for each in route.labels}
        for shape, pods in snapshot.members.items() if keys else ():
            if not keys.isdisjoint(shape.labels):
                shared = workload_of(snapshot, shape, self._settings.group_labels)
                for each in [shared] if shared else [Workload(pod.namespace, "Pod", pod.name) for pod in pods]:
                    yield each, shape.labels
        for maker in snapshot.controllers(*CONTROLLER_KINDS) if keys else ():
            if maker.template and not keys.isdisjoint(labels := maker.template.metadata.labels):
                yield top_owner(snapshot, maker.namespace, Owner(maker.kind, maker.name)), labels
