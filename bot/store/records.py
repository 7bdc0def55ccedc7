"""One cluster's rows, within one transaction. Changes to the objects that it returns are saved at commit."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cached_property

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from bot.incidents.mutes import Mute
from bot.model.controllers import qualified_kind
from bot.model.events import Disruption
from bot.model.gone_nodes import GoneNode
from bot.model.meta import Owner
from bot.model.workloads import Workload
from bot.store.incidents import Incidents
from bot.store.outbox import Outbox
from bot.store.replicas import BotReplicas
from bot.store.rows import Rows, is_about
from bot.store.tables import (
    ClusterState,
    channel_names,
    clusters,
    disruptions,
    gone_nodes,
    incidents,
    mutes,
    outbox,
    outbox_incidents,
    seen_events,
)


class Records(Rows):
    def __init__(self, session: Session, cluster: str, state: ClusterState | None = None) -> None:
        super().__init__(session, cluster)
        self.incidents = Incidents(session, cluster)
        self.outbox = Outbox(session, cluster)
        self.replicas = BotReplicas(session, cluster)
        self._state = state

    @cached_property
    def state(self) -> ClusterState:
        return self._state or self.session.get_one(ClusterState, self.cluster)

    def states_of(self, names: Iterable[str]) -> Sequence[ClusterState]:
        """For what is true of the whole bot, whichever of its clusters has it on record."""
        return self.session.scalars(select(ClusterState).where(clusters.c.cluster.in_(list(names)))).all()

    def mutes(self, now: datetime) -> Sequence[Mute]:
        return self.session.scalars(
            select(Mute).where(self.ours(mutes), mutes.c.until > now).order_by(mutes.c.until, mutes.c.id)
        ).all()

    def change_kind(self, workload: Workload, kind: str) -> None:
        """Resolved incidents change too, since one that was reopened shares its message with those before it."""
        self.session.flush()
        for table in (incidents, mutes):
            self.session.execute(update(table).where(self.ours(table), is_about(table, workload)).values(kind=kind))
        self.session.expire_all()  # objects that were read before still hold the old kind

    def channel_ids(self, *other_clusters: str) -> dict[str, str]:
        """What Slack last told us of the channels that are configured by name."""
        query = select(channel_names).where(channel_names.c.cluster.in_([self.cluster, *other_clusters]))
        rows = self.session.execute(query.order_by(channel_names.c.seen_at))
        return {row.name: row.channel_id for row in rows}

    def learn_channel(self, name: str, channel_id: str, now: datetime) -> None:
        self.put(channel_names, {"name": name}, channel_id=channel_id, seen_at=now)

    def disruptions(self, since: datetime) -> list[Disruption]:
        rows = self.session.execute(
            select(disruptions).where(self.ours(disruptions), disruptions.c.at >= since).order_by(disruptions.c.at)
        )
        found = []
        for row in rows:
            owner = Owner(row.owner_kind, row.owner_name, controller=True) if row.owner_kind else None
            preemptor = (row.preemptor_namespace, row.preemptor_name) if row.preemptor_name else None
            disruption = Disruption(
                namespace=row.namespace,
                name=row.name,
                uid=row.uid,
                reason=row.reason,
                at=row.at,
                node=row.node,
                owner=owner,
                preemptor=preemptor,
                labels=row.labels,
            )
            found.append(disruption)
        return found

    def save_disruptions(self, found: Iterable[Disruption]) -> None:
        for disruption in found:
            owner = disruption.owner or Owner("", "")
            preemptor_namespace, preemptor_name = disruption.preemptor or ("", "")
            self.put(
                disruptions,
                {"namespace": disruption.namespace, "name": disruption.name, "uid": disruption.uid},
                reason=disruption.reason,
                at=disruption.at,
                node=disruption.node,
                owner_kind=qualified_kind(owner),
                owner_name=owner.name,
                preemptor_namespace=preemptor_namespace,
                preemptor_name=preemptor_name,
                labels=disruption.labels,
            )

    def gone_nodes(self, since: datetime) -> Sequence[GoneNode]:
        query = select(gone_nodes.c.node).where(self.ours(gone_nodes), gone_nodes.c.at >= since)
        return self.session.scalars(query.order_by(gone_nodes.c.at)).all()

    def save_gone_nodes(self, found: Iterable[GoneNode]) -> None:
        for gone in found:
            self.put(gone_nodes, {"name": gone.name}, node=gone, at=gone.at)

    def forget_gone_nodes(self, before: datetime) -> None:
        self.delete_where(gone_nodes, gone_nodes.c.at < before)

    def prune(self, before: datetime) -> None:
        """An open incident, and the messages about it, stay however old they are."""
        has_incident = select(outbox_incidents).where(outbox_incidents.c.message_id == outbox.c.id).exists()
        self.delete_where(incidents, incidents.c.resolved_at < before)
        self.delete_where(outbox, outbox.c.created_at < before, ~has_incident)
        self.delete_where(channel_names, channel_names.c.seen_at < before)
        self.delete_where(mutes, mutes.c.until < before)
        self.delete_where(disruptions, disruptions.c.at < before)
        self.delete_where(seen_events, seen_events.c.at < before)
