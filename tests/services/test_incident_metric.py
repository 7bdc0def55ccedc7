from datetime import timedelta

import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from bot.model.errors import StoreError
from bot.model.impact import IMPACT_LABELS, Impact
from bot.model.kinds import Availability
from bot.services import incident_metric
from tests.support.objects import node

ROUTES = [{"channel": "CSHOP", "namespaces": ["shop"]}]
# Its first fix is a larger node.
WEB = {"namespace": "shop", "workload": "Deployment/web", "cause": "cpu", "impact": "down", "actor": "platform"}


def scraped(services, name):
    families = text_string_to_metric_families(generate_latest(services.metrics.registry).decode())
    return [sample for family in families for sample in family.samples if sample.name == name]


def series(services):
    return [sample.labels for sample in scraped(services, "why_pending_incident") if sample.value == 1]


@pytest.fixture
def t(timeline):
    """shop/web has an open incident."""
    made = timeline(routes=ROUTES)
    made.stick("web")
    made.run("6m")
    return made


def test_every_impact_has_a_label():
    assert set(IMPACT_LABELS) == set(Impact)


def test_it_lasts_from_the_alert_until_that_is_resolved(timeline):
    t = timeline()
    pods = t.stick("web")
    t.run("1m")
    assert series(t.services) == []
    t.run("5m")
    assert series(t.services) == [WEB]
    t.start(*pods)
    t.tick()
    assert series(t.services) == [WEB]
    t.run("6m")
    assert series(t.services) == []


def test_a_slip_is_the_team_s_to_mend(timeline):
    t = timeline()
    t.put(node("w3", labels={"pool": "general"}))
    t.stick("web", cpu="1", nodeSelector={"pool": "genral"})
    t.run("6m")
    assert series(t.services) == [WEB | {"cause": "node-affinity", "actor": "team"}]


def test_each_of_several_clusters_is_named(timeline):
    t = timeline(clusters=[{"name": "eu"}, {"name": "us", "context": "us"}])
    t.of["us"].stick("web")
    t.run("6m")
    assert series(t.services) == [WEB | {"cluster": "us"}]


def test_a_mute_hides_it_until_it_lapses_though_no_scan_runs(t):
    t.ask("mute web 1h", "CSHOP")
    t.set_availability(Availability.STALE)
    t.tick()
    assert series(t.services) == []
    t.run("61m", every="20m")
    assert series(t.services) == [WEB]


def test_only_the_platform_can_mute_what_it_must_mend(timeline):
    t = timeline(routes=ROUTES)
    spot = node("spot-1", labels={"pool": "spot"})
    t.put(spot)
    t.tick()
    t.remove(spot)
    t.stick("web", cpu="1", nodeSelector={"pool": "spot"})
    t.run("6m")
    t.ask("mute web 1h", "CSHOP")
    t.tick()
    assert [labels["actor"] for labels in series(t.services)] == ["platform"]
    t.ask("mute web 1h")
    t.tick()
    assert series(t.services) == []


def test_the_worst_and_oldest_are_kept_and_the_rest_counted(timeline, monkeypatch):
    monkeypatch.setattr(incident_metric, "MOST_SERIES", 1)
    t = timeline()
    t.start(t.stick("limping", range(2))[0])
    for name in ("web", "api"):
        t.run("6m")
        t.stick(name)
    t.run("6m")
    assert series(t.services) == [WEB]
    left_out = {each.labels["impact"]: each.value for each in scraped(t.services, "why_pending_incidents_left_out")}
    assert left_out == {"down": 1, "degraded": 1, "stalled": 0, "waiting": 0}


def test_it_passes_from_one_replica_to_the_next_with_the_lease(t):
    follower = t.replica()
    t.tick(follower)
    assert (series(t.services), series(follower)) == ([WEB], [])
    t.now += timedelta(seconds=20)
    follower.first.keep_lease()
    t.bot.keep_lease()
    assert (series(t.services), series(follower)) == ([], [WEB])


def test_after_a_restart_it_is_back_before_the_cluster_is_in_view(t):
    t.restart()
    t.set_availability(Availability.LOADING)
    t.now += timedelta(seconds=20)
    t.bot.keep_lease()
    assert series(t.services) == [WEB]


def test_it_holds_while_the_database_is_away(t, monkeypatch):
    def away(_engine):
        raise StoreError("the database is away")

    monkeypatch.setattr(t.bot.database, "_session", away)
    t.now += timedelta(minutes=10)
    for job in (t.bot.keep_lease, t.bot.incident_metric.refresh):
        with pytest.raises(StoreError):
            job()
    assert series(t.services) == [WEB]
