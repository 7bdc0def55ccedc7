"""Queries on incidents, their log, and the pods that they reported."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct
from sqlalchemy import ColumnElement, Text, func, insert, select, type_coerce

from bot.incidents.incident import Incident, LogEntry
from bot.model.findings import RootCause
from bot.model.pods import Pod
from bot.model.workloads import Workload
from bot.store.rows import Rows, is_about
from bot.store.tables import incident_log, incidents, reported_pods
from bot.store.unknown_values import read_struct

MOST_IN_HISTORY = 500


class Outline(NamedTuple):
    id: int
    workload: Workload
    root_cause: RootCause | None


class _RootCauseOnly(Struct):
    found_root_cause: RootCause | None = None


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

    def outlines(self) -> list[Outline]:
        """Of the active ones. An answer waits for these, so the rest of their facts is not decoded."""
        columns = incidents.c
        query = select(columns.id, columns.namespace, columns.kind, columns.name, type_coerce(columns.facts, Text))
        found = []
        for identifier, namespace, kind, name, facts in self.session.execute(
            query.where(self.ours(incidents), columns.resolved_at.is_(None))
        ):
            root_cause = read_struct(_RootCauseOnly, facts).found_root_cause
            found.append(Outline(identifier, Workload(namespace, kind, name), root_cause))
        return found

    def last_resolved(self, workload: Workload, since: datetime) -> Incident | None:
        return self._newest(is_about(incidents, workload), incidents.c.resolved_at >= since, incidents.c.announced)

    def announced_since(self, channel: str, since: datetime) -> Sequence[Incident]:
        return self._newest_first(incidents.c.channel == channel, incidents.c.announced, incidents.c.opened_at > since)

    def open_since(self, start: datetime) -> Sequence[Incident]:
        """The incidents that were open at any time from `start` on."""
        return self._newest_first(_open_since(start))

    def log_since(self, start: datetime) -> Sequence[LogEntry]:
        query = select(LogEntry).join(incidents).where(self.ours(incidents), _open_since(start))
        return self.session.scalars(query.order_by(incident_log.c.id)).all()

    def history(self, name: str, namespaces: Iterable[str] | None, channel: str) -> Sequence[Incident]:
        """With a name, only the incidents of a namespace, a workload or a reported pod that is called so."""
        conditions: list[ColumnElement[bool]] = [incidents.c.opened_at.is_not(None)]
        if name:
            conditions.append(
                (incidents.c.namespace == name) | (func.lower(incidents.c.name) == name) | self._reported(name)
            )
        if namespaces is not None:
            conditions.append(incidents.c.namespace.in_(namespaces) | (incidents.c.channel == channel))
        return self._newest_first(*conditions, most=MOST_IN_HISTORY)

    def reporting(self, pod_name: str) -> Sequence[Incident]:
        return self._newest_first(self._reported(pod_name), most=MOST_IN_HISTORY)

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
