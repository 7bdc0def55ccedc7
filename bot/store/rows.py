"""What every set of queries shares: a session, confined to one cluster."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Table, and_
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
