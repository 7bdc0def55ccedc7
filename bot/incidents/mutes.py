"""Mutes. One is in force until its time passes; nothing has to end it."""

from dataclasses import dataclass, field
from datetime import datetime

from bot.incidents.incident import Incident
from bot.model.findings import RootCause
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
    root_cause: RootCause | None = None  # it covers only what that holds up
    id: int = field(init=False)

    @property
    def scope(self) -> Workload:
        return Workload(self.namespace, self.kind, self.name)

    @property
    def root_key(self) -> str:
        return self.root_cause.key if self.root_cause else ""

    @property
    def subject(self) -> tuple[Workload, str, str]:
        """Equal for mutes of which the later replaces the earlier."""
        return self.scope, self.channel, self.root_key

    def covers(self, incident: Incident) -> bool:
        if self.root_cause:
            return self.root_key == incident.facts.root_key
        if self.channel and self.channel != incident.channel:
            return False
        if self.kind:
            return self.scope == incident.workload
        return not self.namespace or self.namespace == incident.namespace
