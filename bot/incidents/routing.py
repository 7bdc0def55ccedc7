"""Which channel hears of a workload, what each channel may see, and what is ignored."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import timedelta
from fnmatch import fnmatchcase
from functools import cached_property, reduce
from typing import NamedTuple

from bot.config import Route, Settings, channel_name
from bot.diagnosis.stuck_workloads import StuckWorkload
from bot.model import kinds
from bot.model.audience import EVERYONE, Audience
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
    """`channel_ids` gives the IDs of channels that are configured by name, where Slack has told them."""

    def __init__(self, settings: Settings, snapshot: Snapshot, channel_ids: Mapping[str, str]) -> None:
        self._settings, self._snapshot, self.channel_ids = settings, snapshot, channel_ids

    def spelling(self, channel: str) -> str:
        """How a channel is written now, where it is given both by name and by ID."""
        return next((each for each in self.channels if self._id(each) == self._id(channel)), channel)

    def _id(self, channel: str) -> str:
        return self.channel_ids.get(channel, channel)

    def destination(self, stuck: StuckWorkload) -> Destination:
        route = self._route(stuck.workload.namespace, self._pods_metadata(stuck)[0][0])
        own = route.stuck_after if route else None
        return Destination(
            route.channel if route else self._settings.channel, self._settings.stuck_after if own is None else own
        )

    def mention(self, channel: str, stuck: StuckWorkload | None = None) -> str:
        """Whom to ping in a channel: the workload's own route says, if it leads there."""
        own = self._route(stuck.workload.namespace, self._pods_metadata(stuck)[0][0]) if stuck else None
        if own and own.channel == channel and (own.mention or channel != self._settings.channel):
            return own.mention
        if channel == self._settings.channel:
            return self._settings.mention
        return next((route.mention for route in self._routes if route.channel == channel), "")

    def ignores(self, stuck: StuckWorkload) -> bool:
        name = stuck.workload.namespace
        namespace = self._snapshot.get(kinds.NAMESPACE, name)
        if _globbed(name, self._settings.ignore_namespaces) or (namespace and namespace.metadata.annotations.opted_out):
            return True
        inherited = self._snapshot.namespace_labels(name)
        return all(
            annotations.opted_out
            or any(selects(each, {**inherited, **labels}) for each in self._settings.ignore_selectors)
            for labels, annotations in self._pods_metadata(stuck)
        )

    def audience(self, *names: str) -> Audience | None:
        """For a channel known by all of these names; None if it is not one of ours."""
        if self._settings.channel in names:
            return EVERYONE
        found = [self._audiences[name] for name in names if name in self._audiences]
        return reduce(Audience.joined, found) if found else None

    @property
    def channels(self) -> list[str]:
        return list(dict.fromkeys([self._settings.channel, *self._audiences]))

    def _pods_metadata(self, stuck: StuckWorkload) -> list[tuple[Mapping[str, str], Annotations]]:
        """Of each kind of stuck pod, or of the template where none was created."""
        if shapes := dict.fromkeys(pod.shape for pod in stuck.pods):
            return [(shape.labels, shape.annotations) for shape in shapes]
        controller = self._snapshot.controller(*stuck.workload)
        template = controller.template if controller else None
        return [(template.metadata.labels, template.metadata.annotations) if template else ({}, Annotations())]

    def _route(self, namespace: str, pod_labels: Mapping[str, str] | None) -> Route | None:
        """The namespace's annotation, else the first route that matches.

        Without pod labels, the route of the namespace itself. It has none if that hangs on a label that it lacks, since
        any pod may have it: `team!=vault` must not open the namespace in which that team's pods run.
        """
        if channel := self._annotated.get(namespace):
            known = (route for route in self._routes if route.channel == channel)
            return next(known, None) or Route.model_construct(channel=channel)
        labels = {**self._snapshot.namespace_labels(namespace), **(pod_labels or {})}
        for route in self._routes:
            if _globbed(namespace, route.namespaces or "*") and selects(route.labels, labels):
                return route if pod_labels is not None or all(each.key in labels for each in route.labels) else None
        return None

    @cached_property
    def _spellings(self) -> dict[str, str]:
        """By ID, the first of the ways in which the settings write a channel."""
        written = (self._settings.channel, *(route.channel for route in self._settings.routes))
        return {self._id(each): each for each in reversed(written)}

    @cached_property
    def _routes(self) -> list[Route]:
        return [
            route.model_copy(update={"channel": self._spellings[self._id(route.channel)]})
            for route in self._settings.routes
        ]

    @cached_property
    def _annotated(self) -> dict[str, str]:
        """Channels, by namespace."""
        found, spellings = {}, dict(self._spellings)
        for name in sorted(self._snapshot.namespace_names):
            namespace = self._snapshot.get(kinds.NAMESPACE, name)
            if namespace and namespace.metadata.annotations.channel:
                with suppress(ValueError):  # no channel's name: the alert takes the ordinary route, and is not lost
                    channel = channel_name(namespace.metadata.annotations.channel)
                    found[name] = spellings.setdefault(self._id(channel), channel)
        return found

    @cached_property
    def _audiences(self) -> dict[str, Audience]:
        """By channel. A pod's labels route its workload alone: they never open the rest of its namespace."""
        namespaces: dict[str, set[str]] = {route.channel: set() for route in self._routes}
        workloads: dict[str, set[Workload]] = {}
        for name in sorted(self._snapshot.namespace_names):
            if route := self._route(name, None):
                namespaces.setdefault(route.channel, set()).add(name)
        for workload, labels in self._labelled_workloads():
            if route := self._route(workload.namespace, labels):
                workloads.setdefault(route.channel, set()).add(workload)
        return {
            channel: Audience(frozenset(own), frozenset(workloads.get(channel, ())))
            for channel, own in namespaces.items()
        }

    def _labelled_workloads(self) -> Iterator[tuple[Workload, Mapping[str, str]]]:
        """Those that a route may take by the labels that their pods, or pods to be, have or lack."""
        snapshot, rules = self._snapshot, [each for route in self._routes for each in route.labels]
        keys, by_lack = {each.key for each in rules}, any(each.accepts(None) for each in rules)
        with_pods: set[Workload] = set()
        for shape, pods in snapshot.members.items() if keys else ():
            if by_lack or not keys.isdisjoint(shape.labels):
                shared = workload_of(snapshot, shape, self._settings.group_labels)
                for each in [shared] if shared else [Workload.of_bare_pod(pod.namespace, pod.name) for pod in pods]:
                    with_pods.add(each)
                    yield each, shape.labels
        for maker in snapshot.controllers() if keys else ():
            labels = maker.template.metadata.labels if maker.template else None
            if labels is not None and (by_lack or not keys.isdisjoint(labels)):
                workload = top_owner(snapshot, maker.namespace, Owner(maker.kind, maker.name))
                if workload not in with_pods or not keys.isdisjoint(labels):  # a webhook may add what a template lacks
                    yield workload, labels
