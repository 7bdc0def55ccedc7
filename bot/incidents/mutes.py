"""Mutes. One is in force until its time passes; nothing has to end it."""

from dataclasses import dataclass, field
from datetime import datetime

from bot.model.workloads import Workload


@dataclass(eq=False)
class Mute:
    namespace: str  # empty for all
    kind: str  # empty for a whole namespace
    name: str
    channel: str  # a team channel's mute covers only what is routed to it; empty for the default channel's
    until: datetime
    by: str
    reason: str = ""
    id: int = field(init=False)

    @property
    def scope(self) -> Workload:
        return Workload(self.namespace, self.kind, self.name)

    def covers(self, workload: Workload, channel: str) -> bool:
        if self.channel and self.channel != channel:
            return False
        if self.kind:
            return self.scope == workload
        return not self.namespace or self.namespace == workload.namespace
