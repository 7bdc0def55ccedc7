"""In an alert's thread, a question that names nothing else is about that alert's workloads."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from bot.commands import slash
from bot.commands.questions import Capacity, Explain, capacity_command
from bot.commands.requests import Acknowledge, AddMute, AskPlatform, History, Request, Unmute
from bot.commands.targets import Target
from bot.commands.what_ifs import Resize, Scale
from bot.model.errors import StoreError, UsageError
from bot.model.findings import RootCause
from bot.model.workloads import Workload
from bot.services.fleet import Fleet, FleetMember
from bot.services.interactions.cluster_answers import ClusterAnswers
from bot.views.document import Button
from bot.views.finding import target_of
from bot.views.messages import next_questions

_WithTarget = Explain | History | AddMute | Unmute | Acknowledge | AskPlatform | Scale | Resize
_CLUSTER_NOT_SEEN = (
    "This alert's cluster is not in view, or is no longer routed here. To ask about another, ask outside this thread."
)


class AlertThread(NamedTuple):
    cluster: ClusterAnswers
    workloads: Sequence[Workload]  # that the reader may see; never empty
    root_cause: RootCause | None = None  # of a message that tells the platform of one

    @property
    def subject(self) -> str:
        return target_of(self.workloads[0]) if len(self.workloads) == 1 else ""

    @property
    def next_questions(self) -> list[Button]:
        if self.subject:
            return next_questions.about(self.workloads[0])
        return list(next_questions.IN_GENERAL)

    def about_it(self, request: Request) -> Request | None:
        """The request as it is meant here, in the alert's cluster. None if it names something else."""
        if isinstance(request, Explain) and request.is_brief:  # which would be the alert over again
            return self._with_target(replace(request, topic="why"))
        if isinstance(request, _WithTarget):
            return self._with_target(request)
        if request == Capacity() and self.subject:
            stuck = self.cluster.cluster.current().stuck_workloads.get(self.workloads[0])
            return slash.parse(capacity_command(stuck)).request
        return request

    def _with_target(self, request: _WithTarget) -> Request | None:
        target = request.target
        if named := [workload for workload in self.workloads if target.names(*workload)]:
            return replace(request, target=Target(target_of(named[0]))) if len(named) == 1 else request
        if target != Target():
            return None
        if isinstance(request, AddMute | Unmute):  # it said "all"
            return request
        if not self.subject:
            if isinstance(request, Scale | Resize):
                raise UsageError("This alert is about several workloads. Name one.")
            return replace(request, among=frozenset(self.workloads))
        return replace(request, target=Target(self.subject))


def alert_thread(fleet: Fleet, answers: Sequence[ClusterAnswers], channel_id: str, ts: str) -> AlertThread | None:
    """None for any other thread, and while the database is away. `answers` are of the clusters that may be seen."""
    may_be_seen = {each.cluster.name: each for each in answers}
    for name, member in fleet.members.items():
        workloads, root_cause = _subject_of_post(member, channel_id, ts)
        if workloads and name not in may_be_seen:  # another cluster may have a workload of the same name
            raise UsageError(_CLUSTER_NOT_SEEN)
        if workloads:
            own = list(filter(may_be_seen[name].requester.context.audience.owns, workloads))
            return AlertThread(may_be_seen[name], own, root_cause) if own else None
    return None


def _subject_of_post(member: FleetMember, channel_id: str, ts: str) -> tuple[list[Workload], RootCause | None]:
    """What it still concerns comes first."""
    if not member.database.is_prompt(member.cluster.clock()):
        return [], None
    try:
        with member.database.reading() as records:
            message = records.outbox.posted_as(channel_id, ts)
            if message is None:
                return [], None
            incidents = sorted(records.outbox.subjects(message), key=message.concerns, reverse=True)
            return list(dict.fromkeys(incident.workload for incident in incidents)), message.subject.root_cause
    except StoreError:
        return [], None
