"""The labels of a disrupted pod, by which it is routed once it is gone."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("disruptions", sa.Column("labels", sa.JSON(), nullable=True))
