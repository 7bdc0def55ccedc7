"""Which channel hears of a workload, what each channel may see, and what is ignored.

A namespace's annotation and labels decide its route. So while a namespace cannot be read, nothing of it is routed to a
team or shown to one: a route that matches its name may well be another team's.

Work that has no pod yet goes by the labels that its pods would have. Where those cannot be known, only a route that
takes its whole namespace takes it.
"""

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import timedelta
from functools import cache, cached_property, partial
from itertools import chain
from typing import NamedTuple

from bot.config.annotations import TeamSettings, team_settings
from bot.config.settings import Route, Settings
from bot.diagnosis.states.queued import metadata_of_queued
from bot.diagnosis.stuck_workloads import StuckWorkload
from bot.incidents.route_table import RouteTable, matches_any
from bot.model import kinds
from bot.model.audience import EVERYONE, Audience
from bot.model.controllers import Controller
from bot.model.impact import Impact
from bot.model.kinds import Availability
from bot.model.meta import NO_ANNOTATIONS, Meta, Owner
from bot.model.pods import Pod, Shape
from bot.model.selectors import Requirement, selects
from bot.model.snapshot import Snapshot
from bot.model.workloads import Workload, top_owner, workload_of


class Destination(NamedTuple):
    channel: str
    stuck_after: timedelta
    mention: str
    mention_when: Impact  # the least that pings
    mention_in_outages: bool


class RoutedWork(NamedTuple):
    """Where the alerts of a namespace go, and why. With a `workload`, that one's labels send it elsewhere."""

    namespace: str
    workload: Workload | None
    destination: Destination
    route: Route | None  # as in the settings; a channel that an annotation names has the first route that leads to it
    annotated: TeamSettings  # as far as they apply
    is_ignored: bool


def _has_every_key(selector: Iterable[Requirement], labels: Mapping[str, str]) -> bool:
    return all(requirement.key in labels for requirement in selector)


def _metadata_of_pods(pods: Iterable[Pod]) -> list[Meta]:
    shapes = dict.fromkeys(pod.shape for pod in pods)
    return [Meta(labels=shape.labels, annotations=shape.annotations) for shape in shapes]


def _makes_no_pods(controller: Controller) -> bool:
    """As an old ReplicaSet or a CronJob's past run, whose template may be from before the workload had its labels."""
    return controller.behavior.has_parent and controller.metadata.owner is not None and not controller.desired


class Router:
    """`channel_ids` gives the IDs of channels that are configured by name, where Slack has told them."""

    def __init__(self, settings: Settings, snapshot: Snapshot, channel_ids: Mapping[str, str]) -> None:
        self._settings = settings
        self._snapshot = snapshot
        self.channel_ids = channel_ids
        self.default_channel = settings.channel
        self._table = snapshot.derive(RouteTable, [settings.routes], partial(RouteTable, settings.routes))

    def spelling(self, channel: str) -> str:
        """How a channel is written now, where it is given both by name and by ID."""
        return self._channels_by_id.get(self._id(channel), channel)

    @cached_property
    def _channels_by_id(self) -> dict[str, str]:
        return {self._id(channel): channel for channel in self.channels}

    def _id(self, channel: str) -> str:
        return self.channel_ids.get(channel, channel)

    @property
    def knows_routes(self) -> bool:
        """In namespaced mode, namespaces are never read, and the settings alone decide."""
        return bool(self._settings.namespaces) or self._snapshot.knows(kinds.NAMESPACE)

    def _knows_route_of(self, namespace: str) -> bool:
        if self._snapshot.availability(kinds.NAMESPACE) == Availability.STALE:  # it may be newer than the last read
            return self._snapshot.get(kinds.NAMESPACE, namespace) is not None
        return self.knows_routes

    def channel_for(self, stuck: StuckWorkload, *, so_far: str) -> str:
        """While its route is unknown, an alert stays where it is, and a new one goes to the default channel."""
        if self._knows_route_of(stuck.workload.namespace):
            return self.destination(stuck).channel
        return so_far or self.default_channel

    def destination(self, stuck: StuckWorkload) -> Destination:
        """By as much as is in view. That will do for timing an alert, but `channel_for` says where it may go."""
        return self._in_namespace(self._route_of(stuck), stuck.workload.namespace)

    def destination_in(self, channel: str, namespace: str, stuck: StuckWorkload | None) -> Destination:
        """For any channel that hears of a workload. The workload's own route decides, if it leads there."""
        return self._in_namespace(self._route_in(channel, stuck), namespace)

    def platform_destination(self, stuck: StuckWorkload | None) -> Destination:
        """For what the platform must mend. No annotation bears on it."""
        return self._by_route(self._route_in(self.default_channel, stuck))

    def _route_in(self, channel: str, stuck: StuckWorkload | None) -> Route | None:
        route = self._route_of(stuck) if stuck else None
        if route is not None and route.channel == channel:
            return route
        return None if channel == self.default_channel else self._route_to(channel)

    def _in_namespace(self, route: Route | None, namespace: str) -> Destination:
        """Each annotation wins over the route's setting of that name."""
        destination = self._by_route(route)
        own = self._annotated_for(destination.channel, namespace)
        if own.mention is not None:
            destination = destination._replace(mention=own.mention)
        if own.mention_when is not None:
            destination = destination._replace(mention_when=own.mention_when)
        if own.mention_in_outages is not None:
            destination = destination._replace(mention_in_outages=own.mention_in_outages)
        return destination

    def _annotated_for(self, channel: str, namespace: str) -> TeamSettings:
        """They hold in the namespace's own channel. A workload that its labels send to another is another team's."""
        own = self._annotated.get(namespace)
        if own is None:
            return TeamSettings()
        route = self._route_of_pod(namespace, {})
        if channel != (route.channel if route else self.default_channel):
            return TeamSettings()
        return own.in_default_channel() if channel == self.default_channel else own

    def _by_route(self, route: Route | None) -> Destination:
        """What a route leaves unsaid is as in the settings, except that the platform is pinged only in its channel."""
        settings = self._settings
        route = route or Route.model_construct(channel=self.default_channel)
        mention = route.mention
        if route.channel == self.default_channel:
            mention = mention or settings.mention
        return Destination(
            route.channel,
            stuck_after=settings.stuck_after if route.stuck_after is None else route.stuck_after,
            mention=mention,
            mention_when=settings.mention_when if route.mention_when is None else route.mention_when,
            mention_in_outages=route.mention_in_outages,
        )

    def ignores(self, stuck: StuckWorkload) -> bool:
        """A workload is ignored only if all of its stuck pods are."""
        name = stuck.workload.namespace
        if self._ignores_namespace(name):
            return True
        if known := self._pods_metadata(stuck):
            return all(self._ignores_pod(name, each, knows_labels=self._knows_route_of(name)) for each in known)
        return self._ignores_pod(name, Meta(), knows_labels=False)

    def _ignores_namespace(self, name: str) -> bool:
        namespace = self._snapshot.get(kinds.NAMESPACE, name)
        opted_out = namespace is not None and namespace.metadata.annotations.opted_out
        return opted_out or matches_any(name, self._settings.ignore_namespaces)

    def _ignores_pod(self, namespace: str, metadata: Meta, *, knows_labels: bool) -> bool:
        if metadata.annotations.opted_out:
            return True
        labels = {**self._snapshot.namespace_labels(namespace), **metadata.labels}
        matching = [selector for selector in self._settings.ignore_selectors if selects(selector, labels)]
        if knows_labels:
            return bool(matching)
        return any(_has_every_key(selector, labels) for selector in matching)  # a label may be absent, or only unread

    def audience(self, channel: str) -> Audience | None:
        """What a channel may see. None if it is not one of ours."""
        if channel == self.default_channel:
            return EVERYONE
        if channel not in self._audiences:
            return None
        return replace(self._audiences[channel], owns_labels=partial(self._routes_pod_to, channel))

    def _routes_pod_to(self, channel: str, namespace: str, pod_labels: Mapping[str, str]) -> bool:
        route = self._route_of_pod(namespace, pod_labels)
        return route is not None and route.channel == channel and self._knows_route_of(namespace)

    @property
    def channels(self) -> list[str]:
        return list(dict.fromkeys([self.default_channel, *self._routed_channels]))

    def digest_wishes(self, channel: str) -> set[bool]:
        """Whether each namespace whose alerts go to the channel wants a digest there."""
        channel = self.spelling(channel)
        if channel not in self._routed_channels:
            return set()
        if channel == self.default_channel or not self.knows_routes:
            return {True}
        namespaces = self._audiences[channel].reach.namespaces or ()
        return {self._annotated_for(channel, name).digest is not False for name in namespaces}

    def placements(self) -> Iterator[RoutedWork]:
        """Of each namespace whose route is known, and of each workload that has another route than its namespace."""
        own_routes = {}
        for name in sorted(filter(self._knows_route_of, self._snapshot.namespace_names)):
            own_routes[name] = self._route_of_pod(name, {})
            yield self._placement(name, None, own_routes[name])
        placed = set()
        for workload, labels in sorted(self._labelled, key=lambda each: each[0]):
            route = self._route_of_pod(workload.namespace, labels)
            if route != own_routes.get(workload.namespace, route) and workload not in placed:
                placed.add(workload)
                yield self._placement(workload.namespace, workload, route)

    def _placement(self, namespace: str, workload: Workload | None, route: Route | None) -> RoutedWork:
        destination = self._in_namespace(route, namespace)
        return RoutedWork(
            namespace,
            workload,
            destination,
            route=self._settings.routes[self._routes.index(route)] if route in self._routes else None,
            annotated=self._annotated_for(destination.channel, namespace),
            is_ignored=self._ignores_namespace(namespace),
        )

    @cached_property
    def _routed_channels(self) -> list[str]:
        configured = [route.channel for route in self._routes]
        return list(dict.fromkeys([*configured, *self._annotated_channels.values()]))

    def _pods_metadata(self, stuck: StuckWorkload) -> list[Meta]:
        """One for each shape of stuck pod, or else that of the pods that it would have. Empty if that is not known."""
        if stuck.pods:
            return _metadata_of_pods(stuck.pods)
        if stuck.queued and stuck.queued.pod_metadata:
            return [stuck.queued.pod_metadata]
        controller = self._snapshot.controller(*stuck.workload)
        if stuck.missing and stuck.missing.refused:  # it is in view even if its owner, such as a JobSet, is not
            _, controller = stuck.missing.refused
        if controller and controller.template:
            return [controller.template.metadata]
        return _metadata_of_pods(stuck.workload_pods.pods_of(stuck.workload))

    def _route_of(self, stuck: StuckWorkload) -> Route | None:
        namespace = stuck.workload.namespace
        if known := self._pods_metadata(stuck):
            return self._route_of_pod(namespace, known[0].labels)
        return self._route_of_namespace(namespace)

    def _route_of_pod(self, namespace: str, pod_labels: Mapping[str, str]) -> Route | None:
        """The namespace's annotation decides, and without one the first route that matches."""
        if channel := self._annotated_channels.get(namespace):
            return self._route_to(channel)
        labels = {**self._snapshot.namespace_labels(namespace), **pod_labels}
        position = self._table.first_match(namespace, labels)
        return None if position is None else self._routes[position]

    def _route_of_namespace(self, namespace: str) -> Route | None:
        """The route that takes the namespace as a whole.

        There is none if the match hangs on a label that the namespace lacks, since any pod may have that label:
        `team!=vault` must not open the namespace in which that team's pods run. Nor is there one while it holds
        work whose own labels that route refuses.
        """
        route = self._route_of_pod(namespace, {})
        if route is None or not route.labels or namespace in self._annotated_channels:
            return route
        labels = self._snapshot.namespace_labels(namespace)
        if _has_every_key(route.labels, labels) and namespace not in self._shared_namespaces:
            return route
        return None

    @cached_property
    def _shared_namespaces(self) -> set[str]:
        """Those that a route takes by their labels, though some work in them has other values for these."""
        route_of = cache(lambda namespace: self._route_of_pod(namespace, {}))
        shared = set()
        for (namespace, _, _), pod_labels in self._labelled:
            route = route_of(namespace)
            if route and not selects(route.labels, {**self._snapshot.namespace_labels(namespace), **pod_labels}):
                shared.add(namespace)
        return shared

    @cached_property
    def _labelled(self) -> list[tuple[Workload, Mapping[str, str]]]:
        return list(self._labelled_workloads(all_of=()))

    def _route_to(self, channel: str) -> Route:
        """A channel that only an annotation names has a route with no settings of its own."""
        return self._first_routes.get(channel) or Route.model_construct(channel=channel)

    @cached_property
    def _first_routes(self) -> dict[str, Route]:
        """By channel."""
        return {route.channel: route for route in reversed(self._routes)}

    @cached_property
    def _spellings(self) -> dict[str, str]:
        """By ID, the first of the ways in which the settings write a channel."""
        spellings = {self._id(self.default_channel): self.default_channel}
        for route in self._settings.routes:
            spellings.setdefault(self._id(route.channel), route.channel)
        return spellings

    @cached_property
    def _routes(self) -> list[Route]:
        """The configured routes, with one spelling for each channel."""
        routes = []
        for route in self._settings.routes:
            channel = self._spellings[self._id(route.channel)]
            routes.append(route if channel == route.channel else route.model_copy(update={"channel": channel}))
        return routes

    @cached_property
    def _annotated_channels(self) -> dict[str, str]:
        """By namespace, the channel that its annotation names."""
        channels = {}
        spellings = dict(self._spellings)
        for name, own in self._annotated.items():
            if own.channel:
                channels[name] = spellings.setdefault(self._id(own.channel), own.channel)
        return channels

    @cached_property
    def _annotated(self) -> dict[str, TeamSettings]:
        """By namespace, in the order of their names."""
        found = {}
        for name in sorted(self._snapshot.namespace_names):
            namespace = self._snapshot.get(kinds.NAMESPACE, name)
            if namespace and namespace.metadata.annotations != NO_ANNOTATIONS:
                found[name] = team_settings(namespace.metadata.annotations)
        return found

    @cached_property
    def _audiences(self) -> dict[str, Audience]:
        """By channel. A pod's labels route its workload alone: they never open the rest of its namespace."""
        namespaces: dict[str, set[str]] = {channel: set() for channel in self._routed_channels}
        for name in self._snapshot.namespace_names:
            if self._knows_route_of(name) and (route := self._route_of_namespace(name)):
                namespaces[route.channel].add(name)

        workloads: dict[str, set[Workload]] = {}
        shared = self._shared_namespaces
        for workload, labels in self._labelled_workloads(all_of=shared) if shared else self._labelled:
            if self._knows_route_of(workload.namespace) and (route := self._route_of_pod(workload.namespace, labels)):
                workloads.setdefault(route.channel, set()).add(workload)

        audiences = {}
        for channel in namespaces:
            audiences[channel] = Audience(frozenset(namespaces[channel]), frozenset(workloads.get(channel, ())))
        return audiences

    def _labelled_workloads(self, *, all_of: Container[str]) -> Iterator[tuple[Workload, Mapping[str, str]]]:
        """The workloads that a route may take by the labels that their pods have or lack, or would.

        With them come all others of the namespaces `all_of`.
        """
        keys, matches_absence = self._table.label_keys, self._table.matches_absence
        if not keys:
            return
        with_pods: set[Workload] = set()
        for shape in self._snapshot.members:
            if matches_absence or shape.namespace in all_of or not keys.isdisjoint(shape.labels):
                for workload in self._workloads_of(shape):
                    with_pods.add(workload)
                    yield workload, shape.labels

        for workload, metadata in chain(metadata_of_queued(self._snapshot), self._templates()):
            has_key = not keys.isdisjoint(metadata.labels)
            is_wanted = matches_absence or workload.namespace in all_of
            if has_key or (is_wanted and workload not in with_pods):  # a webhook may add what a template lacks
                yield workload, metadata.labels

    def _templates(self) -> Iterator[tuple[Workload, Meta]]:
        for controller in self._snapshot.controllers():
            if not _makes_no_pods(controller) and (template := controller.template):
                owner = Owner(controller.kind, controller.name)
                yield top_owner(self._snapshot, controller.namespace, owner), template.metadata

    def _workloads_of(self, shape: Shape) -> list[Workload]:
        """Pods of one shape share a workload, unless each of them stands alone."""
        if workload := workload_of(self._snapshot, shape, self._settings.group_labels):
            return [workload]
        return [Workload.of_bare_pod(pod.namespace, pod.name) for pod in self._snapshot.members[shape]]
