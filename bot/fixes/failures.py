"""What a workload's pods, and the events of those that are gone, show to fail: an image, a Secret or a ConfigMap."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from bot.fixes.served import made_during_outage
from bot.model import kinds
from bot.model.causes import Cause
from bot.model.controllers import revision_of
from bot.model.pods import Pod
from bot.model.quantity import MEMORY, exact
from bot.model.revisions import Revision
from bot.model.snapshot import Snapshot
from bot.model.templates import CONFIG_MAP, ConfigSource, ContainerWithSources, SpecWithSources
from bot.model.text import Code, Phrase, say
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.replay import Replay
from bot.signals.kubelet import StartupFailure, startup_failure
from bot.simulation.quota import QuotaUsage
from bot.simulation.refusals import is_refused
from bot.simulation.replicas import shape_of
from bot.simulation.starting import config_map_exists, is_about, is_no_such_image

_LONGEST_PREFIX, _RANDOM_SUFFIX = 58, 5  # the two parts of a name that the API server generates
_CRASH_LOOP = 3  # restarts


class SeenFailure(NamedTuple):
    """It holds against any template that has the same source, or the same image in the same setting."""

    words: Phrase
    source: ConfigSource | None = None
    image: str = ""
    credentials: SpecWithSources | None = None  # one that pulls as this does
    crashed: tuple[SpecWithSources, ContainerWithSources] | None = None  # one that runs the container as this does
    memory_limit: str = ""  # at most
    revision: str = ""  # the hash of the one in which it was seen

    @property
    def is_missing(self) -> bool:
        """Whether something does not exist, so that no pod can start with it on any node."""
        return not (self.credentials or self.crashed or self.memory_limit)

    def is_in(self, spec: SpecWithSources) -> bool:
        if self.source:
            kind, name, key, _ = self.source
            return any((each.kind, each.name) == (kind, name) and key in ("", each.key) for each in spec.sources)
        if self.credentials and _credentials(self.credentials) != _credentials(spec):
            return False
        same_image = [each for each in spec.containers + spec.init_containers if each.image == self.image]
        if self.memory_limit:
            limits = [each.resources.limits.get(MEMORY) for each in same_image]
            return any(limit and exact(limit) <= exact(self.memory_limit) for limit in limits)
        if self.crashed:
            its_spec, container = self.crashed
            runs_alike = any(_how_it_runs(each) == _how_it_runs(container) for each in same_image)
            return runs_alike and its_spec.sources == spec.sources
        return bool(same_image)


class Failures:
    def __init__(self, pending: PendingPods) -> None:
        self._pending = pending
        is_tracked = pending.workload.behavior.rolls_replicas and not pending.from_manifest
        self._revisions = pending.history.of(pending.workload) if is_tracked else []

    def all_in(self, spec: SpecWithSources) -> list[SeenFailure]:
        found = [failure for failure in self._distinct if failure.is_in(spec)]
        namespace, snapshot = self._pending.workload.namespace, self._pending.snapshot
        for kind, name, *_ in spec.sources:
            if kind == CONFIG_MAP and config_map_exists(name, namespace, snapshot) is False:
                source = ConfigSource(kind, name)
                found.append(SeenFailure(say("{source}, which does not exist", source=source.title), source=source))
        return found

    def blames_template(self, pod: Pod) -> bool:
        return pod in self._by_pod

    @cached_property
    def of_present_template(self) -> SeenFailure | None:
        """None once a pod of it is ready."""
        if not self._revisions or self._is_ready(self._revisions[0]):
            return None
        return next(iter(self.all_in(self._revisions[0].spec)), None)

    @cached_property
    def _distinct(self) -> list[SeenFailure]:
        return [*{id(failure): failure for failure in self._by_pod.values()}.values(), *self._never_ready()]

    def _never_ready(self) -> Iterator[SeenFailure]:
        """If nothing kept a revision's pods from a node and none became ready, what it brought does not start."""
        between, serving = self._since_last_served()
        if serving is None:
            return
        explained = {revision_of(pod.labels) for pod in self._pending.workload_pods if pod.pending}
        explained |= {failure.revision for failure in self._by_pod.values()}
        for revision in between:
            if revision.hash in explained or self._is_ready(revision):
                continue
            container = _first_with_news(serving.spec, revision.spec)
            if container and self._has_room(revision):
                words = "the image {image} as in revision {number}, of which no pod became ready"
                what = say(words, image=Code(container.image), number=str(revision.number))
                yield SeenFailure(
                    what, image=container.image, crashed=(revision.spec, container), revision=revision.hash
                )

    def _since_last_served(self) -> tuple[list[Revision], Revision | None]:
        """A Deployment stops its oldest ready pods first, so while those serve, a later revision would keep its own."""
        controller, earlier = self._pending.controller, self._revisions[1:]
        if controller is None or not controller.behavior.uses_replica_sets:
            return [], None
        if serving := next((revision for revision in reversed(earlier) if self._is_ready(revision)), None):
            return earlier[: earlier.index(serving)], serving
        too_late = made_during_outage(controller, self._revisions)
        return too_late, next((revision for revision in earlier if revision not in too_late), None)

    def _is_ready(self, revision: Revision) -> bool:
        pods = self._pending.workload_pods
        return bool(revision.ready) or any(pod.ready and revision_of(pod.labels) == revision.hash for pod in pods)

    def _has_room(self, revision: Revision) -> bool:
        pending, snapshot = self._pending, self._pending.snapshot
        pod = Pod(pending.pod.name, shape_of(pending.workload, revision.template, revision.hash, snapshot))
        if is_refused(pod.shape, snapshot) or QuotaUsage(snapshot).refusal(pod):
            return False
        return bool(Replay(pod, pending.index).fits)

    @cached_property
    def _by_pod(self) -> dict[Pod, SeenFailure]:
        found = {}
        blamed: dict[tuple[str, StartupFailure], SeenFailure | None] = {}
        for pod, revisions in self._troubled_pods():
            reported = _reported(pod, self._pending.snapshot)
            for revision in revisions:
                if (revision.hash, reported) not in blamed:
                    blamed[revision.hash, reported] = _blame(reported, revision)
                if failure := blamed[revision.hash, reported]:
                    if pod.node or not self._has_passed(failure, pod):
                        found[pod] = failure
                    break
        return found

    def _has_passed(self, failure: SeenFailure, gone: Pod) -> bool:
        """Whether a pod that was made since has become ready with the same thing, as after an image was pushed."""
        last_seen = self._pending.snapshot.events_of_pod(gone)[0].last
        alike = {revision.hash for revision in self._revisions if failure.is_in(revision.spec)}
        for pod in self._pending.workload_pods:
            if pod.ready and pod.created and pod.created > last_seen and revision_of(pod.labels) in alike:
                return True
        return False

    def _troubled_pods(self) -> Iterator[tuple[Pod, list[Revision]]]:
        """Each with the revisions that may have made it. A pod that is gone is known by its events."""
        if not self._revisions:
            return
        pending, workload = self._pending, self._pending.workload
        for pod in pending.workload_pods:
            if pod.node and pod.status and not pod.ready and not pod.has_ended:
                yield pod, [revision for revision in self._revisions if revision.hash == revision_of(pod.labels)]
        makers = {workload.name: self._revisions}
        if workload.behavior.uses_replica_sets:
            makers = {f"{workload.name}-{revision.hash}": [revision] for revision in self._revisions}
        gone = pending.once("pods that are gone", lambda: _gone_pods(pending.snapshot))
        for maker, revisions in makers.items():
            for name, uid in gone.get((workload.namespace, f"{maker}-"[:_LONGEST_PREFIX]), ()):
                yield Pod(name, pending.pod.shape, uid=uid), revisions


def _first_with_news(old: SpecWithSources, new: SpecWithSources) -> ContainerWithSources | None:
    """The first container with a new image. Failing that any, if the pod reads something new."""
    images = {container.image for container in old.all_containers}
    for container in new.containers + new.init_containers:
        if container.image not in images:
            return container
    return new.containers[0] if new.containers and not set(new.sources) <= set(old.sources) else None


def _gone_pods(snapshot: Snapshot) -> dict[tuple[str, str], set[tuple[str, str]]]:
    """Their names and UIDs, by namespace and by what their controller put before a random suffix or an ordinal."""
    gone: dict[tuple[str, str], set[tuple[str, str]]] = {}
    for (kind, namespace, name), events in snapshot.events.items():
        if kind is not kinds.POD:
            continue
        pod = snapshot.pod(namespace, name)
        for event in events.values():
            if pod is None or event.uid not in ("", pod.uid):
                for prefix in (name[:-_RANDOM_SUFFIX], name.rstrip("0123456789")):
                    gone.setdefault((namespace, prefix), set()).add((name, event.uid))
    return gone


def _reported(pod: Pod, snapshot: Snapshot) -> StartupFailure:
    if pod.pending:
        return startup_failure(pod, snapshot)
    for container in pod.status.container_statuses if pod.status else ():
        ended = container.last_state.terminated if container.last_state else None
        if container.restart_count >= _CRASH_LOOP:
            why = ended.reason if ended else ""
            return StartupFailure(Cause.CONTAINER_CONFIG, container.name, message=why, crashes=True)
    return StartupFailure(Cause.STARTING)


def _blame(reported: StartupFailure, revision: Revision) -> SeenFailure | None:
    """None where the trouble may be the node's, or is not about this template."""
    spec = revision.spec
    if reported.missing:
        source = reported.missing[0]
        return SeenFailure(
            say("{source}, which was not found", source=source.title_with_key), source=source, revision=revision.hash
        )
    for container in spec.containers + spec.init_containers:
        if not is_about(reported, container):
            continue
        image = Code(container.image)
        if reported.cause == Cause.IMAGE_PULL:
            words = say("the image {image}, which could not be pulled", image=image)
            is_missing = is_no_such_image(reported)
            return SeenFailure(
                words, image=container.image, credentials=None if is_missing else spec, revision=revision.hash
            )
        limit = container.resources.limits.get(MEMORY)
        if reported.is_out_of_memory and limit:
            words = say("the image {image} with a limit at which it ran out of memory", image=image)
            return SeenFailure(words, image=container.image, memory_limit=str(limit), revision=revision.hash)
        if reported.cause == Cause.CONTAINER_CONFIG:
            words = say("the container {name}, which failed as it is", name=Code(container.name))
            return SeenFailure(words, image=container.image, crashed=(spec, container), revision=revision.hash)
    return None


def _credentials(spec: SpecWithSources) -> object:
    return spec.image_pull_secrets, spec.service_account_name


def _how_it_runs(container: ContainerWithSources) -> object:
    return container.name, container.checksum, container.hooks_checksum, container.security_context
