"""What every set of queries shares: a session, confined to one cluster."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Table, and_, delete, insert
from sqlalchemy.orm import Session

from bot.model.workloads import Workload


def is_about(table: Table, workload: Workload) -> ColumnElement[bool]:
    return and_(table.c.namespace == workload.namespace, table.c.kind == workload.kind, table.c.name == workload.name)


MOST_LISTED = 100  # values in one IN clause; beyond these, it is quicker to read every row
_MOST_IN_BATCH = 200


def in_batches(identifiers: Sequence[int]) -> Iterator[Sequence[int]]:
    for start in range(0, len(identifiers), _MOST_IN_BATCH):
        yield identifiers[start : start + _MOST_IN_BATCH]


class Rows:
    def __init__(self, session: Session, cluster: str) -> None:
        self.session = session
        self.cluster = cluster

    def ours(self, table: Table) -> ColumnElement[bool]:
        return table.c.cluster == self.cluster

    def add(self, *rows: Any) -> None:
        """Their IDs are set on return."""
        for row in rows:
            row.cluster = self.cluster
        self.session.add_all(rows)
        self.session.flush()

    def remove(self, row: object) -> None:
        self.session.delete(row)

    def delete_where(self, table: Table, *conditions: ColumnElement[bool]) -> None:
        self.session.execute(delete(table).where(self.ours(table), *conditions))

    def put(self, table: Table, key: Mapping[str, str], **values: object) -> None:
        """Writes a row, in place of any that has this key."""
        self.session.execute(delete(table).filter_by(cluster=self.cluster, **key))
        self.session.execute(insert(table).values(cluster=self.cluster, **key, **values))
