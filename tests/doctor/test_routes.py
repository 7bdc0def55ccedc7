import json

import pytest

from tests.cluster.test_api import server  # noqa: F401
from tests.services.alerting.test_team_settings import annotated
from tests.support.objects import pod

ROUTES = [
    {"channel": "CSHOP", "namespaces": ["shop*"]},
    {"channel": "CTYPO", "namespaces": ["shpo"]},
    {"channel": "CSHADOWED", "namespaces": ["shop"]},
    {"channel": "CML", "labels": {"team": "ml"}},
    {"channel": "CNOBODY", "labels": {"team": "nobody"}},
]


@pytest.fixture
def paths(server, tmp_path, monkeypatch):  # noqa: F811
    (tmp_path / "settings.yaml").write_text(json.dumps({"channel": "CALERTS", "routes": ROUTES}))
    monkeypatch.setenv("WHY_PENDING_CONFIG", str(tmp_path / "settings.yaml"))
    monkeypatch.chdir(tmp_path)
    server.paths |= {
        "/version": {"gitVersion": "v1.34.3"},
        "/api/v1/namespaces": [annotated("shop", mention_when="sometimes"), annotated("labs", digest="off")],
        "/api/v1/pods": [pod("train", namespace="labs", labels={"team": "ml"})],
    }
    return server.paths


def warned_of(cli):
    out = cli("doctor").out
    return [route["channel"] for route in ROUTES if f"warn  route to {route['channel']}:" in out]


def test_a_route_that_matches_nothing_is_named(paths, cli):
    assert warned_of(cli) == ["CTYPO", "CSHADOWED", "CNOBODY"]


@pytest.mark.parametrize(("forbidden", "expected"), [("namespaces", []), ("pods", ["CTYPO", "CSHADOWED"])])
def test_what_cannot_be_read_is_not_taken_for_empty(paths, cli, forbidden, expected):
    paths[f"/api/v1/{forbidden}"] = 403
    assert warned_of(cli) == expected


def test_an_ignored_annotation_is_named(paths, cli):
    out = " ".join(cli("doctor").out.split())
    assert "namespace shop: why-pending/mention-when is ignored: 'sometimes' is not one of" in out
    assert "namespace labs: why-pending/digest is ignored: the default channel always gets its digest" in out
