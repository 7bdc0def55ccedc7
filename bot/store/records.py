"""One cluster's rows, within one transaction. Changes to the objects that it returns are saved at commit."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cached_property

from sqlalchemy import delete, insert, select
from sqlalchemy.orm import Session

from bot.incidents.mutes import Mute
from bot.model.controllers import qualified_kind
from bot.model.events import Disruption
from bot.model.meta import Owner
from bot.store.incidents import Incidents
from bot.store.outbox import Outbox
from bot.store.rows import Rows
from bot.store.tables import ClusterState, channel_names, disruptions, incidents, mutes, outbox, outbox_incidents


class Records(Rows):
    def __init__(self, session: Session, cluster: str, state: ClusterState | None = None) -> None:
        super().__init__(session, cluster)
        self.incidents, self.outbox, self._state = Incidents(session, cluster), Outbox(session, cluster), state

    @cached_property
    def state(self) -> ClusterState:
        return self._state or self.session.get_one(ClusterState, self.cluster)

    def mutes(self, now: datetime) -> Sequence[Mute]:
        return self.session.scalars(
            select(Mute).where(self.ours(mutes), mutes.c.until > now).order_by(mutes.c.until, mutes.c.id)
        ).all()

    def channel_ids(self) -> dict[str, str]:
        """What Slack has told us of the channels that are configured by name."""
        return {
            row.name: row.channel_id
            for row in self.session.execute(select(channel_names).where(self.ours(channel_names)))
        }

    def learn_channel(self, name: str, channel_id: str, now: datetime) -> None:
        key = {"cluster": self.cluster, "name": name}
        self.session.execute(delete(channel_names).filter_by(**key))
        self.session.execute(insert(channel_names).values(**key, channel_id=channel_id, seen_at=now))

    def disruptions(self, since: datetime) -> list[Disruption]:
        rows = self.session.execute(
            select(disruptions).where(self.ours(disruptions), disruptions.c.at >= since).order_by(disruptions.c.at)
        )
        return [
            Disruption(
                row.namespace,
                row.name,
                row.uid,
                row.reason,
                row.at,
                row.node,
                Owner(row.owner_kind, row.owner_name, True) if row.owner_kind else None,
                (row.preemptor_namespace, row.preemptor_name) if row.preemptor_name else None,
            )
            for row in rows
        ]

    def save_disruptions(self, found: Iterable[Disruption]) -> None:
        for each in found:
            key = {"cluster": self.cluster, "namespace": each.namespace, "name": each.name, "uid": each.uid}
            owner, preemptor = each.owner or Owner("", ""), each.preemptor or ("", "")
            self.session.execute(delete(disruptions).filter_by(**key))
            self.session.execute(
                insert(disruptions).values(
                    **key,
                    reason=each.reason,
                    at=each.at,
                    node=each.node,
                    owner_kind=qualified_kind(owner),
                    owner_name=owner.name,
                    preemptor_namespace=preemptor[0],
                    preemptor_name=preemptor[1],
                )
            )

    def prune(self, before: datetime) -> None:
        """An open incident, and the messages about it, stay however old they are."""
        about_something = select(outbox_incidents).where(outbox_incidents.c.message_id == outbox.c.id).exists()
        for table, old in (
            (incidents, incidents.c.resolved_at < before),
            (outbox, (outbox.c.created_at < before) & ~about_something),
            (channel_names, channel_names.c.seen_at < before),
            (mutes, mutes.c.until < before),
            (disruptions, disruptions.c.at < before),
        ):
            self.session.execute(delete(table).where(self.ours(table), old))
