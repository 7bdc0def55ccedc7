import pytest

from tests.support.objects import pod

ROUTES = [
    {"channel": "CSHOP", "namespaces": ["shop*"], "mention": "SSHOP", "stuck_after": "1m"},
    {"channel": "#ml", "labels": {"team": "ml"}},
]


@pytest.fixture
def t(timeline):
    """A timeline with two teams' routes, whose nodes are full of another namespace's pods."""
    made = timeline(routes=ROUTES, mention="SPLATFORM", digest_at="12:00")
    made.put(
        *(pod(f"secret-{name}", "4", on=name, namespace="vault", owner="ReplicaSet/secret") for name in ("w1", "w2"))
    )
    made.tick()
    return made
