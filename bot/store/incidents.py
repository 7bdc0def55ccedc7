"""Queries on incidents, their log, and the pods that they reported."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, func, insert, select

from bot.incidents.incident import Incident, LogEntry
from bot.model.pods import Pod
from bot.model.workloads import Workload
from bot.store.rows import Rows
from bot.store.tables import incident_log, incidents, reported_pods

_c = incidents.c
MOST_IN_HISTORY = 500


class Incidents(Rows):
    def _newest(self, *conditions: ColumnElement[bool], most: int | None = None) -> Sequence[Incident]:
        return self.session.scalars(
            select(Incident).where(self.ours(incidents), *conditions).order_by(_c.id.desc()).limit(most)
        ).all()

    def get(self, identifier: int) -> Incident | None:
        return next(iter(self._newest(_c.id == identifier)), None)

    def active(self) -> Sequence[Incident]:
        return self._newest(_c.resolved_at.is_(None))

    def last_resolved(self, workload: Workload, since: datetime) -> Incident | None:
        same = (_c.namespace == workload.namespace, _c.kind == workload.kind, _c.name == workload.name)
        return next(iter(self._newest(*same, _c.resolved_at >= since, _c.announced, most=1)), None)

    def announced_since(self, channel: str, since: datetime) -> Sequence[Incident]:
        return self._newest(_c.channel == channel, _c.announced, _c.opened_at > since)

    def open_since(self, start: datetime) -> Sequence[Incident]:
        """Those that were open at any time from `start` on."""
        return self._newest(_open_since(start))

    def log_since(self, start: datetime) -> Sequence[LogEntry]:
        query = select(LogEntry).join(incidents).where(self.ours(incidents), _open_since(start))
        return self.session.scalars(query.order_by(incident_log.c.id)).all()

    def history(self, name: str, namespaces: Iterable[str] | None, channel: str) -> Sequence[Incident]:
        """With a name, those of a namespace, a workload or a reported pod that is called so."""
        conditions: list[ColumnElement[bool]] = [_c.opened_at.is_not(None)]
        if name:
            conditions.append((_c.namespace == name) | (func.lower(_c.name) == name) | self._reported(name))
        if namespaces is not None:
            conditions.append(_c.namespace.in_(namespaces) | (_c.channel == channel))
        return self._newest(*conditions, most=MOST_IN_HISTORY)

    def reporting(self, pod_name: str) -> Sequence[Incident]:
        return self._newest(self._reported(pod_name), most=MOST_IN_HISTORY)

    def _reported(self, pod_name: str) -> ColumnElement[bool]:
        return _c.id.in_(
            select(reported_pods.c.incident_id).where(self.ours(reported_pods), reported_pods.c.name == pod_name)
        )

    def report_pods(self, incident: Incident, pods: Iterable[Pod]) -> None:
        known = set(self.session.scalars(select(reported_pods.c.uid).where(reported_pods.c.incident_id == incident.id)))
        new = {pod.uid: pod.name for pod in pods if pod.uid not in known}
        if new:
            rows = [
                {"incident_id": incident.id, "cluster": self.cluster, "uid": uid, "name": name}
                for uid, name in new.items()
            ]
            self.session.execute(insert(reported_pods), rows)


def _open_since(start: datetime) -> ColumnElement[bool]:
    return _c.opened_at.is_not(None) & (_c.resolved_at.is_(None) | (_c.resolved_at >= start))
