"""What every set of queries shares: a session, confined to one cluster."""

from typing import Any

from sqlalchemy import ColumnElement, Table
from sqlalchemy.orm import Session


class Rows:
    def __init__(self, session: Session, cluster: str) -> None:
        self.session, self.cluster = session, cluster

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
