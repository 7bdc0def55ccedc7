"""What is known while a sentence is read, and what comes of reading it."""

import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from bot.commands.grammar import CLUSTER_OPTION
from bot.commands.targets import is_kind, visible_namespaces, workloads_in
from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.model.audience import Audience
from bot.model.errors import UsageError
from bot.model.findings import RootCause
from bot.model.nodes import ZONE
from bot.model.workloads import Workload
from bot.pools.short_names import short_names


@dataclass(frozen=True)
class Names:
    """What some words name, of all that the asker may see."""

    namespaces: Set[str] = frozenset()  # all of them, whatever the words
    workloads: Mapping[str, Sequence[Workload]] = field(default_factory=dict)  # a pod's name gives its workload
    places: Mapping[str, str] = field(default_factory=dict)  # nodes, pools and zones, as `what-if` takes them
    stuck: Sequence[Workload] = ()  # all of them
    pools: Set[str] = frozenset()  # all of them
    every_workload: Callable[[], Iterable[Workload]] = tuple  # which is slow on a large cluster

    @classmethod
    def among(cls, words: Set[str], stuck_workloads: StuckWorkloads, audience: Audience) -> "Names":
        namespaces = visible_namespaces(stuck_workloads, audience)
        namesakes = workloads_in(stuck_workloads, namespaces, lambda name: name.lower() in words)
        named = {(each.name.lower(), each) for each in namesakes}
        for namespace in namespaces:
            pods = stuck_workloads.snapshot.pods.get(namespace, {})
            named |= {(name, stuck_workloads.workload_pods.workload_of(pods[name])) for name in words if name in pods}
        workloads: dict[str, list[Workload]] = {}
        for word, workload in sorted(named):
            if audience.owns(workload):
                workloads.setdefault(word, []).append(workload)
        stuck = sorted(filter(audience.owns, stuck_workloads.workloads))
        return cls(
            namespaces,
            workloads,
            _places_among(words, stuck_workloads),
            stuck,
            pools={node.pool.name for node in stuck_workloads.index.nodes if node.pool},
            every_workload=lambda: filter(audience.owns, workloads_in(stuck_workloads, namespaces)),
        )

    @classmethod
    def of_clusters(cls, clusters: Sequence["Names"]) -> "Names":
        namespaces: set[str] = set()
        workloads: dict[str, list[Workload]] = {}
        places: dict[str, str] = {}
        stuck: list[Workload] = []
        for names in clusters:
            namespaces |= names.namespaces
            for word, named in names.workloads.items():
                workloads.setdefault(word, []).extend(named)
            places = {**names.places, **places}
            stuck += names.stuck
        return cls(
            namespaces,
            workloads,
            places,
            list(dict.fromkeys(stuck)),
            pools={pool for names in clusters for pool in names.pools},
            every_workload=lambda: {workload for names in clusters for workload in names.every_workload()},
        )

    def knows(self, word: str) -> bool:
        return word in self.namespaces or word in self.workloads

    def is_target(self, words: Sequence[str]) -> bool:
        """Whether the words name something as they stand, as `stuck` does where a pod is called so."""
        if len(words) not in (1, 2):
            return False
        *qualifiers, name = words
        return self.knows(name) and all(is_kind(word) or word in self.namespaces for word in qualifiers)


def _places_among(words: Set[str], stuck_workloads: StuckWorkloads) -> dict[str, str]:
    short = short_names(stuck_workloads.snapshot).of
    places: dict[str, str] = {}
    for node in stuck_workloads.index.nodes:
        pool, zone = node.pool.name if node.pool else "", node.labels.get(ZONE, "")
        for key, full_name in (("", node.name), ("pool=", pool), ("zone=", zone)):
            for name in (full_name, short.get(full_name, "")):
                if name and name.lower() in words:
                    places.setdefault(name.lower(), key + name)
    return places


@dataclass(frozen=True)
class Vocabulary:
    """What the asker may see, and what they are looking at."""

    clusters: Sequence[str] = ()
    names_among: Callable[[Set[str]], Names] = lambda _: Names()
    thread: Sequence[Workload] = ()  # those of the alert in whose thread they write
    root_cause: RootCause | None = None  # if that alert is the platform's about one
    now: datetime = field(default_factory=lambda: datetime.now(UTC))  # in the time zone of the settings

    @property
    def subject(self) -> Workload | None:
        return self.thread[0] if len(self.thread) == 1 else None

    def cluster_named(self, word: str) -> str:
        return next((name for name in self.clusters if name.lower() == word.lower()), "")


class Offer(NamedTuple):
    label: str
    command: str


class Rephrased(NamedTuple):
    words: list[str]
    cluster: str = ""
    was_prose: bool = False
    remarks: Sequence[str] = ()  # on what was passed over, or taken for granted
    means_everything: bool = False  # even in an alert's thread
    also: Sequence[Offer] = ()  # what else was asked for in the same breath

    @property
    def text(self) -> str:
        """That asks the same from anywhere."""
        command, *rest = self.words
        return shlex.join([command, *([CLUSTER_OPTION, self.cluster] if self.cluster else ()), *rest])


class NotFollowed(UsageError):
    """There is no one command for the words. Without `offers`, the usual next questions are offered."""

    def __init__(self, reason: str = "I did not follow that.", offers: Sequence[Offer] = ()) -> None:
        super().__init__(reason)
        self.offers = offers
