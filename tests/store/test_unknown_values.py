"""After a downgrade, the database holds values that only a later release knows."""

import pytest

from bot.incidents.incident import Stage


def replacing(table, column, old, new):
    return f"UPDATE {table} SET {column} = replace({column}, '{old}', '{new}')"


# Each puts the word "novel" into the database.
LATER_WRITES = {
    "a cause in the facts": replacing("incidents", "facts", '"cause":"cpu"', '"cause":"novel"'),
    "a cause that was told": replacing("incidents", "told", '"cpu"', '"cpu","novel"'),
    "a cause in the log": "UPDATE incident_log SET cause = 'novel'",
    "a transition in the log": "UPDATE incident_log SET change = 'novel'",
    "a fact in a phrase": replacing("incidents", "facts", '"type":"amount"', '"type":"novel"'),
    "an actor": replacing("incidents", "facts", '"actor":"platform"', '"actor":"novel"'),
    "a field": replacing("incidents", "facts", '"standing":', '"novel":[1],"standing":'),
    "an outcome": "UPDATE incidents SET outcome = 'novel'",
    "a stage": "UPDATE incidents SET stage = 'novel'",
    "a kind of message": "UPDATE outbox SET kind = 'novel', wanted = wanted + 1 WHERE kind = 'reply'",
    "a transition in a reply": replacing("outbox", "subject", "tenfold", "novel") + ", wanted = wanted + 1",
}


@pytest.fixture
def t(timeline):
    """shop/old has resolved, shop/web is open, and each has a reply in its thread."""
    t = timeline(digest_at="11:00")
    t.stick("old")
    t.stick("web")
    t.run("6m", every="2m")
    old_pods = t.stick("old", range(10))
    t.stick("web", range(10))
    t.run("1m")
    t.remove(*old_pods)
    t.run("4m", every="2m")
    return t


def rows_of_resolved_incident(t):
    return [
        t.sql("SELECT * FROM incidents WHERE name = 'old'"),
        t.sql(
            "SELECT log.* FROM incident_log log JOIN incidents i ON i.id = incident_id WHERE name = 'old' ORDER BY 1"
        ),
        t.sql("SELECT id, kind, subject FROM outbox WHERE parent_id IS NOT NULL ORDER BY id"),
    ]


@pytest.mark.parametrize("statement", LATER_WRITES.values(), ids=LATER_WRITES)
def test_nothing_stops_and_nothing_is_destroyed(t, statement):
    t.sql(statement)
    written = rows_of_resolved_incident(t)
    assert "novel" in str(written)
    t.restart()
    t.stick("new")
    t.stick("web", [10])
    t.run("1h", every="10m")

    assert len(t.posts("shop/new is down")) == 1
    [alert] = t.posts("shop/web")
    assert "11 Pending" in alert.text
    assert len(t.replies()) == 2
    assert "2 still stuck, 3 new, 1 ended" in t.posts("digest")[0].text
    assert "3 incidents" in t.ask("history")
    assert "The pod asks for" in t.ask("old-v1-0")
    assert rows_of_resolved_incident(t) == written


def test_an_unknown_cause_is_read_as_unknown(t):
    t.sql(LATER_WRITES["a cause in the facts"])
    t.sql(LATER_WRITES["a cause in the log"])
    assert "cause not known" in t.ask("history old")
    assert "min: cause not known" in t.ask("digest")


def test_the_rest_of_a_sentence_outlives_an_unknown_fact(t):
    t.sql(LATER_WRITES["a fact in a phrase"])
    assert "The pod asks for …, more than any node has" in t.ask("old-v1-0")


def test_an_unknown_stage_is_told_by_the_incident_s_times(t):
    t.stick("young")
    t.tick()
    t.sql(LATER_WRITES["a stage"])
    with t.bot.database.reading() as records:
        stages = {incident.name: incident.stage for incident in map(records.incidents.get, (1, 2, 3))}
    assert stages == {"old": Stage.RESOLVED, "web": Stage.OPEN, "young": Stage.WATCHING}


@pytest.mark.parametrize("write", ["a kind of message", "a transition in a reply"])
def test_an_unknown_message_waits_for_the_release_that_knows_it(t, write):
    t.sql(LATER_WRITES[write])
    t.run("10m", every="5m")
    assert t.sql("SELECT failures FROM outbox WHERE wanted > delivered") == [(0,), (0,)]


def test_a_reply_waits_for_an_unknown_parent_and_holds_up_nothing(t):
    t.sql("UPDATE outbox SET ts = '', delivered = 0")
    t.sql("UPDATE outbox SET kind = 'novel' WHERE kind = 'alert'")
    t.chat.all.clear()
    t.stick("new")
    t.run("6m", every="2m")
    assert (len(t.posts("shop/new")), t.replies()) == (1, [])


def test_an_incident_whose_only_message_is_of_an_unknown_kind_gets_an_alert(t):
    t.sql("UPDATE outbox SET kind = 'novel' WHERE kind = 'alert'")
    t.run("30m", every="10m")
    _, fresh = t.posts("shop/web")
    t.stick("web", [10])
    t.run("2m")
    assert "11 Pending" in fresh.text
    assert len(t.posts("shop/old")) == 1


def test_news_is_not_lost_in_an_unsent_message_of_an_unknown_kind(t):
    t.sql("UPDATE outbox SET kind = 'novel', ts = '', delivered = 0 WHERE kind = 'reply'")
    t.stick("web", range(100))
    t.run("1m")
    assert "100 stuck pods" in t.replies()[-1].title


def test_an_unknown_outcome_is_not_called_a_removal(t):
    t.sql(LATER_WRITES["an outcome"])
    assert t.ask("history old").count("; it ended") == 1
