"""Every field that schema 0004 could hold in its JSON comes through the migrations, and is read."""

import json
from contextlib import closing

import msgspec
import pytest
from sqlalchemy import select

from bot.store.database import Database
from bot.store.engine import open_engine
from bot.store.tables import metadata
from tests.support.objects import T0
from tests.support.released import RELEASED, restore, run_sql

TIME = "2026-03-02T10:00:00Z"
PHRASE = {"type": "phrase", "template": "words"}
EVERY_FACT = {
    "text": "w1 é \x00",
    "number": 3,
    "amount": {"type": "amount", "resource": "cpu", "value": 500, "named": True},
    "ref": {"type": "ref", "kind": "Pod", "namespace": "shop", "name": "web", "is_aside": True},
    "code": {"type": "code", "text": "pool=gpu"},
    "count": {"type": "count", "number": 2, "one": "node is", "many": "nodes are"},
    "span": {"type": "span", "seconds": 1.5},
    "since": {"type": "since", "moment": TIME},
    "at": {"type": "at", "moment": TIME},
    "person": {"type": "person", "id": "U1"},
    "link": {"type": "link", "url": "https://example.com", "label": "runbook"},
    "strong": {"type": "strong", "fact": "web"},
    "listing": {"type": "listing", "items": ["a", PHRASE], "more": 1, "separator": "; "},
}
ADVICE = {
    "text": PHRASE,
    "actor": "platform",
    "verified": True,
    "room": {"placed": 1, "wanted": 2, "at_least": True},
    "costs": [PHRASE],
    "notes": [PHRASE],
    "needs_quote": True,
    "commands": [{"argv": ["kubectl", "uncordon", "w1"], "namespace": "shop"}],
    "where": PHRASE,
    "yaml": "spec: {}",
    "replicas_running": 2,
    "complete": True,
}
ROOT_CAUSE = {
    "kind": "pool-lost",
    "headline": PHRASE,
    "subject": "spot",
    "at": TIME,
    "detail": PHRASE,
    "need": [EVERY_FACT["amount"]],
    "advice": ADVICE,
}
EXPLANATION = {
    "cause": "cpu",
    "summary": PHRASE | {"facts": EVERY_FACT},
    "pods": 2,
    "evidence": [PHRASE],
    "advice": [ADVICE],
    "scaling_since": TIME,
    "uncertain": True,
    "root_cause": ROOT_CAUSE,
    "awaits_scheduler": True,
}
DOCUMENTS = {
    "incidents.facts": {
        "standing": {"ready": 1, "desired": 4, "pending": 2, "uncreated": 1},
        "explanations": [EXPLANATION],
        "uids": ["a"],
        "earlier": EXPLANATION,
        "queued_until": TIME,
        "overdue": True,
        "found_root_cause": ROOT_CAUSE,
        "team_keeps": "pool:spot",
        "state_since": TIME,
        "held": {"cpu": 1.5},
        "worst": 3,
        "revision": "abc",
        "most_desired": 4,
        "ending": "deleted",
    },
    "incidents.told": {
        "causes": ["cpu"],
        "pods": 2,
        "serving": True,
        "none_ready_at": TIME,
        "quietly": True,
        "asked_by": "U1",
        "platform_acknowledged_by": "U2",
    },
    "outbox.subject": {
        "mention": "S1",
        "change": "tenfold",
        "start": TIME,
        "end": TIME,
        "channel": "#a",
        "error": "x",
        "root_cause": ROOT_CAUSE,
        "user": "U1",
        "impact": 2,
    },
    "gone_nodes.node": {"name": "w1", "at": TIME, "labels": {"a": "b"}, "allocatable": {"cpu": "4"}, "created": TIME},
}
RENAMED = {"standing": "replicas", "found_root_cause": "root_cause"}


@pytest.mark.parametrize(("place", "document"), DOCUMENTS.items(), ids=DOCUMENTS)
def test_released_json_is_read_whole(tmp_path, place, document):
    url = f"sqlite:///{tmp_path}/old.db"
    table, column = place.split(".")
    restore(RELEASED / "0004.sql", url)
    run_sql(url, f"UPDATE {table} SET {column} = ?", (json.dumps(document),))
    with closing(Database(open_engine(url), "default")) as database:
        database.open(T0)
        with database.engine.connect() as connection:
            read = connection.scalar(select(metadata.tables[table].c[column]))
    assert json.loads(msgspec.json.encode(read)) == {RENAMED.get(name, name): value for name, value in document.items()}
