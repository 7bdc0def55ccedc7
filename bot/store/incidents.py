"""Queries on incidents, their log, and the pods that they reported."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct
from sqlalchemy import ColumnElement, false, func, insert, select, type_coerce

from bot.incidents.incident import Incident, IncidentSummary, LoggedCount
from bot.model.findings import RootCause
from bot.model.pods import Pod
from bot.model.workloads import Workload
from bot.store.rows import MOST_LISTED, Rows, in_batches, is_about
from bot.store.tables import incident_log, incidents, reported_pods
from bot.store.types import JsonStruct

MOST_IN_HISTORY = 500


class Outline(NamedTuple):
    id: int
    workload: Workload
    root_cause: RootCause | None


class _FactsInOutline(Struct, frozen=True):
    """In a storm, an answer reads thousands, and the explanations are most of each."""

    root_cause: RootCause | None = None


class Headline(NamedTuple):
    """Enough of an incident to tell whether it is asked about, and who may see it."""

    id: int
    workload: Workload
    channel: str
    reported_pod: bool  # of the name that was asked for
    since: datetime
    clear_since: datetime | None


class Incidents(Rows):
    def _newest_first(self, *conditions: ColumnElement[bool], most: int | None = None) -> Sequence[Incident]:
        query = select(Incident).where(self.ours(incidents), *conditions)
        return self.session.scalars(query.order_by(incidents.c.id.desc()).limit(most)).all()

    def _newest(self, *conditions: ColumnElement[bool]) -> Incident | None:
        found = self._newest_first(*conditions, most=1)
        return found[0] if found else None

    def get(self, identifier: int) -> Incident | None:
        return self._newest(incidents.c.id == identifier)

    def active(self) -> Sequence[Incident]:
        return self._newest_first(incidents.c.resolved_at.is_(None))

    def active_ids(self) -> dict[Workload, int]:
        """The newest first."""
        columns = incidents.c
        query = select(columns.id, columns.namespace, columns.kind, columns.name)
        query = query.where(self.ours(incidents), columns.resolved_at.is_(None)).order_by(columns.id.desc())
        return {Workload(*workload): identifier for identifier, *workload in self.session.execute(query).all()}

    def outlines(self, workloads: Sequence[Workload]) -> list[Outline]:
        """Of their active incidents."""
        columns = incidents.c
        facts = type_coerce(columns.facts, JsonStruct(_FactsInOutline))
        query = select(columns.id, columns.namespace, columns.kind, columns.name, facts)
        query = query.where(self.ours(incidents), columns.resolved_at.is_(None))
        if len(workloads) <= MOST_LISTED:
            query = query.where(columns.name.in_([workload.name for workload in workloads]))
        wanted = set(workloads)
        found = []
        for identifier, namespace, kind, name, stored in self.session.execute(query).all():
            if (workload := Workload(namespace, kind, name)) in wanted:
                found.append(Outline(identifier, workload, stored.root_cause))
        return found

    def last_resolved(self, workload: Workload, since: datetime) -> Incident | None:
        return self._newest(is_about(incidents, workload), incidents.c.resolved_at >= since, incidents.c.announced)

    def announced_since(self, channel: str, since: datetime) -> Sequence[Incident]:
        return self._newest_first(incidents.c.channel == channel, incidents.c.announced, incidents.c.opened_at > since)

    def open_since(self, start: datetime) -> list[IncidentSummary]:
        """The incidents that were open at any time from `start` on, the oldest first."""
        columns = incidents.c
        query = select(
            *(columns.id, columns.namespace, columns.kind, columns.name, columns.channel, columns.facts),
            *(columns.since, columns.opened_at, columns.clear_since, columns.resolved_at, columns.outcome),
        )
        query = query.where(self.ours(incidents), _open_since(start)).order_by(columns.id)
        found = []
        for identifier, namespace, kind, name, channel, facts, *course in self.session.execute(query).all():
            workload = Workload(namespace, kind, name)
            impact = facts.impact_on(workload)
            found.append(IncidentSummary(identifier, workload, channel, facts, impact, *course))
        return found

    def log_since(self, start: datetime) -> list[LoggedCount]:
        log = incident_log.c
        query = select(log.incident_id, log.at, log.cause, log.pods).join(incidents)
        query = query.where(self.ours(incidents), _open_since(start)).order_by(log.id)
        return [LoggedCount(*row) for row in self.session.execute(query).all()]

    def history(
        self, name: str, namespaces: Iterable[str] | None, channels: Iterable[str], *, start: datetime | None = None
    ) -> Sequence[Headline]:
        """With a name, only the incidents of a namespace, a workload or a reported pod that is called so."""
        columns = incidents.c
        of_pod = self._reported(name) if name else false()
        query = select(
            *(columns.id, columns.namespace, columns.kind, columns.name, columns.channel, of_pod),
            *(columns.since, columns.clear_since),
        )
        query = query.where(self.ours(incidents), columns.opened_at.is_not(None))
        if start:
            query = query.where(columns.clear_since.is_(None) | (columns.clear_since > start))
        if name:
            query = query.where((columns.namespace == name) | (func.lower(columns.name) == name) | of_pod)
        if namespaces is not None:
            query = query.where(columns.namespace.in_(namespaces) | columns.channel.in_(list(channels)))
        rows = self.session.execute(query.order_by(columns.id.desc()).limit(MOST_IN_HISTORY)).all()
        return [Headline(row[0], Workload(*row[1:4]), row[4], bool(row[5]), *row[6:]) for row in rows]

    def with_ids(self, identifiers: Sequence[int]) -> Sequence[Incident]:
        found: list[Incident] = []
        for batch in in_batches(sorted(identifiers, reverse=True)):
            found += self._newest_first(incidents.c.id.in_(batch))
        return found

    def _reported(self, pod_name: str) -> ColumnElement[bool]:
        return incidents.c.id.in_(
            select(reported_pods.c.incident_id).where(self.ours(reported_pods), reported_pods.c.name == pod_name)
        )

    def report_pods(self, incident: Incident, pods: Iterable[Pod]) -> None:
        query = select(reported_pods.c.uid).where(reported_pods.c.incident_id == incident.id)
        known_uids = set(self.session.scalars(query))
        rows = []
        for pod in pods:
            if pod.uid not in known_uids:
                known_uids.add(pod.uid)
                rows.append({"incident_id": incident.id, "cluster": self.cluster, "uid": pod.uid, "name": pod.name})
        if rows:
            self.session.execute(insert(reported_pods), rows)


def _open_since(start: datetime) -> ColumnElement[bool]:
    return incidents.c.opened_at.is_not(None) & (incidents.c.resolved_at.is_(None) | (incidents.c.resolved_at >= start))
