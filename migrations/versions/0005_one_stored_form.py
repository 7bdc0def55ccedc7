"""Brings the rows of every earlier release to one form, under the names that the code uses.

The first release (schema 0001) knew one root cause, failed nodes. It wrote that as `shared` in an explanation, and
marked the platform's messages about it with the change `nodes-failed`. Schemas up to 0004 kept such rows.
"""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

Json = dict[str, Any]

BATCH = 500
MESSAGE_KINDS = {"fold": "alert-group", "blind": "cluster-unreachable", "sight": "cluster-reachable"}
IS_THREAD = "kind IN ('alert', 'alert-group')"
IS_MARKED = """subject LIKE '%"change":"nodes-failed"%'"""
FAILED_NODES = {"kind": "nodes-not-ready", "headline": {"type": "phrase", "template": "nodes are not ready"}}
NEXT_FOUND = "*"  # as `team_keeps`
WAITING, SERVING, DEGRADED, DOWN = range(4)
SERVING_KINDS = ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Rollout")


def upgrade() -> None:
    # This comes first. Every writer starts by locking its cluster's row, so the renaming waits for those that are at
    # work. A replica of an older release that still runs then fails on that row, and cannot write the old form again.
    op.alter_column("clusters", "blind_since", new_column_name="unreachable_since")
    op.alter_column("replicas", "sighted", new_column_name="reaches_cluster")
    op.add_column("mutes", sa.Column("root_cause", sa.Text))
    _rename_values()
    _name_outage_messages()
    _convert_incidents()
    _remove_marks()
    _redraw_buttons()


def _run(statement: str, **values: Any) -> sa.CursorResult[Any]:
    return op.get_bind().execute(sa.text(statement), values)


def _batches(query: str, **values: Any) -> Iterator[list[sa.Row[Any]]]:
    """The query selects `id`, and ends in a condition."""
    after = 0
    while rows := list(_run(f"{query} AND id > :after ORDER BY id LIMIT {BATCH}", after=after, **values)):
        yield rows
        after = rows[-1].id


def _rows(query: str, **values: Any) -> Iterator[sa.Row[Any]]:
    for batch in _batches(query, **values):
        yield from batch


def _encode(document: Json) -> str:
    return json.dumps(document, ensure_ascii=False, separators=(",", ":"))


def _rename_values() -> None:
    for old, new in MESSAGE_KINDS.items():
        _run("UPDATE outbox SET kind = :new WHERE kind = :old", old=old, new=new)
        _run(f"UPDATE outbox SET key = '{new}' || substr(key, {len(old) + 1}) WHERE key LIKE '{old}:%'")
    _run("UPDATE incident_log SET change = 'root-cause-found' WHERE change = 'nodes-failed'")


class Candidate(NamedTuple):
    """A marked message. The greatest is the best to stand for the outage."""

    holds_up_any: bool
    has_pinged: bool
    id: int
    has_other_causes: bool


def _name_outage_messages() -> None:
    """A root cause has one message, which lists nothing else. The first release kept to neither rule.

    So at most one marked message of a cluster gets the root cause. The others go on as plain alerts and groups.
    """
    best: dict[str, Candidate] = {}
    for message in _rows(f"SELECT id, cluster, channel, subject FROM outbox WHERE {IS_THREAD} AND {IS_MARKED}"):
        if "root_cause" not in json.loads(message.subject):
            candidate = _candidate(message)
            best[message.cluster] = max(candidate, best.get(message.cluster, candidate))
    for candidate in best.values():
        if not candidate.has_other_causes:
            _name_outage_message(candidate.id)


def _candidate(message: sa.Row[Any]) -> Candidate:
    holds_up_any = has_other_causes = False
    query = """SELECT id, channel, facts FROM incidents JOIN outbox_incidents ON incident_id = id
        WHERE message_id = :message AND stage = 'open'"""
    for incident in _rows(query, message=message.id):
        if _is_unnamed_outage(_root_cause(json.loads(incident.facts))):
            holds_up_any = True
        elif incident.channel == message.channel:
            has_other_causes = True
    has_pinged = "mention" in json.loads(message.subject)
    return Candidate(holds_up_any, has_pinged, id=message.id, has_other_causes=has_other_causes)


def _name_outage_message(message_id: int) -> None:
    query = "SELECT id, subject FROM outbox WHERE (id = :message OR (parent_id = :message AND kind = 'reply'))"
    for message in _rows(query, message=message_id):
        _save_subject(message.id, json.loads(message.subject) | {"root_cause": FAILED_NODES})
    # A workload that stuck after the message's date would now be owed a ping, though the platform has been told of it.
    last_stuck = """(SELECT max(since) FROM incidents JOIN outbox_incidents ON incident_id = incidents.id
        WHERE message_id = :message AND stage = 'open')"""
    _run(
        f"UPDATE outbox SET created_at = {last_stuck} WHERE id = :message AND created_at < {last_stuck}",
        message=message_id,
    )


def _save_subject(message_id: int, subject: Json) -> None:
    _run("UPDATE outbox SET subject = :subject WHERE id = :id", id=message_id, subject=_encode(subject))


def _convert_incidents() -> None:
    save = sa.text("UPDATE incidents SET facts = :facts, told = :told WHERE id = :id")
    for batch in _batches("SELECT id, kind, stage, acknowledged_by, facts, told FROM incidents WHERE 1 = 1"):
        op.get_bind().execute(save, [_converted(incident) for incident in batch])


def _converted(incident: sa.Row[Any]) -> Json:
    facts, told = json.loads(incident.facts), json.loads(incident.told)
    is_of_first_release = "worst" not in facts
    root_cause = _root_cause(facts)
    if incident.stage == "open" and _stays_where_told(incident.id, root_cause, is_of_first_release):
        root_cause = None
        facts["team_keeps"] = NEXT_FOUND
        told.pop("quietly", None)  # without a root cause, its team would be owed a ping

    facts["replicas"] = facts.pop("standing")
    facts.pop("found_root_cause", None)
    if root_cause:
        facts["root_cause"] = root_cause
    for explanation in [*facts["explanations"], facts.get("earlier", {})]:
        if outage := _shared_outage(explanation):
            explanation["root_cause"] = outage
        explanation.pop("shared", None)  # for any other cause it was only a shorter form of the summary
    if is_of_first_release:
        facts["worst"] = _impact(incident.kind, facts)
        if root_cause and incident.acknowledged_by:  # there was one acknowledgement for team and platform
            told.setdefault("platform_acknowledged_by", incident.acknowledged_by)
    return {"id": incident.id, "facts": _encode(facts), "told": _encode(told)}


def _shared_outage(explanation: Json) -> Json | None:
    if "shared" in explanation and explanation["cause"] == "node-not-ready":
        return FAILED_NODES | {"headline": explanation["shared"]}
    return None


def _root_cause(facts: Json) -> Json | None:
    return _shared_outage(facts["explanations"][0]) or facts.get("found_root_cause")


def _is_unnamed_outage(root_cause: Json | None) -> bool:
    """The first release did not record which zone or pool had failed."""
    return root_cause is not None and root_cause["kind"] == FAILED_NODES["kind"] and "subject" not in root_cause


def _stays_where_told(incident_id: int, root_cause: Json | None, is_of_first_release: bool) -> bool:
    """Whether a root cause on this open incident would only bring a second message about what has been told."""
    if root_cause is None:  # the next scan may find one that the first release did not know, such as a full pool
        return is_of_first_release
    if not _is_unnamed_outage(root_cause):
        return False
    query = f"""SELECT subject FROM outbox JOIN outbox_incidents ON message_id = id
        WHERE incident_id = :incident AND {IS_THREAD}"""
    subjects = [json.loads(text) for text in _run(query, incident=incident_id).scalars()]
    if any(_is_unnamed_outage(subject.get("root_cause")) for subject in subjects):
        return False
    return any(is_of_first_release or subject.get("change") == "nodes-failed" for subject in subjects)


def _impact(kind: str, facts: Json) -> int:
    cause, replicas = facts["explanations"][0]["cause"], facts["replicas"]
    if cause in ("gated", "gang") and kind.partition(".")[0] not in SERVING_KINDS:
        return WAITING
    if not replicas["ready"]:
        return DOWN
    if replicas["ready"] < replicas["desired"]:
        return DEGRADED
    return SERVING


def _remove_marks() -> None:
    for message in _rows(f"SELECT id, subject FROM outbox WHERE {IS_THREAD} AND {IS_MARKED}"):
        subject = json.loads(message.subject)
        del subject["change"]
        _save_subject(message.id, subject)


def _redraw_buttons() -> None:
    """The buttons of the first release name no cluster. A routine edit replaces them, and pings nobody."""
    of_open = "SELECT message_id FROM outbox_incidents JOIN incidents ON id = incident_id WHERE stage = 'open'"
    _run(f"UPDATE outbox SET wanted = wanted + 1 WHERE {IS_THREAD} AND ts != '' AND id IN ({of_open})")
