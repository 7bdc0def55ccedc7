"""A change that creates or edits an object which admission reads, such as a ServiceAccount or a LimitRange."""

from dataclasses import dataclass

from bot.model.kinds import AnyKind
from bot.model.meta import Object
from bot.scheduling.changes import ClusterChange
from bot.scheduling.overlay import Overlay


@dataclass(frozen=True, eq=False)
class PutObject(ClusterChange):
    kind: AnyKind
    item: Object
    yaml: str = ""  # for the command that reads `-f -`

    def edit_cluster(self, state: Overlay) -> None:
        state.snapshot = state.snapshot.with_objects(self.kind, [self.item])
