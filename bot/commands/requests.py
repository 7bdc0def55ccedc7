"""What a command asks for. The requests that the cluster alone can answer are in `questions`."""

from collections.abc import Set
from dataclasses import dataclass
from datetime import timedelta

from bot.commands.questions import Question
from bot.commands.targets import Target
from bot.model.workloads import Workload


@dataclass(frozen=True)
class Help:
    pass


@dataclass(frozen=True)
class ShowDigest:
    pass


@dataclass(frozen=True)
class History:
    target: Target
    among: Set[Workload] | None = None  # in the thread of an alert about several
    since: timedelta | None = None


@dataclass(frozen=True)
class ListMutes:
    pass


@dataclass(frozen=True)
class AddMute:
    target: Target  # an empty target stands for everything
    duration: timedelta
    reason: str = ""
    is_of_root_cause: bool = False  # the one that holds the target up


@dataclass(frozen=True)
class Unmute:
    target: Target


@dataclass(frozen=True)
class Acknowledge:
    target: Target
    among: Set[Workload] | None = None


@dataclass(frozen=True)
class AskPlatform:
    target: Target
    among: Set[Workload] | None = None


@dataclass(frozen=True)
class ShowRoutes:
    namespace: str = ""


AlertRequest = Acknowledge | AskPlatform
MuteRequest = ListMutes | AddMute | Unmute
ForEachCluster = Question | MuteRequest | History | ShowRoutes  # to which each cluster has an answer of its own
Request = ForEachCluster | AlertRequest | ShowDigest | Help
