"""`routes`: where alerts go and why, within what the asker may see."""

import pytest

from bot.model.audience import EVERYONE
from bot.model.kinds import Availability
from bot.services.interactions.routes import routes_page
from bot.services.requester import Requester
from tests.services.alerting.test_team_settings import annotated
from tests.support.objects import pod
from tests.support.slack import text_of
from tests.support.timeline import rendered

ROUTES = [
    {"channel": "CML", "labels": {"team": "ml"}, "mention": "SML", "mention_when": "down"},
    {"channel": "CSHOP", "namespaces": ["shop*", "vault"], "mention": "SSHOP", "mention_in_outages": True},
    {"channel": "#idle", "namespaces": ["gone"]},
]


@pytest.fixture
def t(sqlite_timeline):
    made = sqlite_timeline(routes=ROUTES, mention="SPLATFORM", digest_at="09:00", ignore_namespaces=["ci"])
    made.put(
        *map(annotated, ("shop", "ops", "ci")),
        annotated("shop-2", mention="<!channel>`", digest="off"),
        annotated("vault", channel="CVAULT", mention="SVAULT", digest="off"),
        pod("train", on="w1", labels={"team": "ml"}),
    )
    return made


def routes(t, channel="", namespace=""):
    cluster = t.bot.cluster
    audience = cluster.current().router.audience(channel) if channel else EVERYONE
    requester = Requester("U1", {channel: audience} if channel else {}, cluster.context(audience))
    return text_of(rendered(routes_page(cluster, requester, namespace), requester.context))


@pytest.mark.parametrize(
    "line",
    [
        "*<#CALERTS>* · default channel: ops (no route) · pings `@SPLATFORM` when degraded or down",
        "*<#CML>*: shop/train (route `team=ml`) · pings `@SML` when down",
        "shop and shop-2 (route `shop*,vault`) · pings `@SSHOP` when degraded or down, in outages too",
        "keeps its digest for the namespaces that have not turned it off",
        "*<#CVAULT>* · no digest: vault (annotation) · pings `@SVAULT` when degraded or down (annotation)",
        "Nothing is routed to",
        "Ignored, so never posted: ci.",
        "shop-2: `why-pending/mention` is ignored: `'&lt;!channel&gt;ˋ' cannot be mentioned",
    ],
)
def test_the_platform_sees_all(t, line):
    assert line in routes(t)


@pytest.mark.parametrize(
    ("channel", "own", "foreign"),
    [
        ("CSHOP", ["shop-2", "another channel, by their labels: shop/train"], ["vault", "ML", "ops", "ALERTS", "idle"]),
        ("CML", ["shop/train (route, by labels)"], ["SHOP", "shop-2", "vault", "ignored"]),
        ("CVAULT", ["no digest"], ["shop", "PLATFORM"]),
    ],
)
def test_a_team_sees_only_its_own(t, channel, own, foreign):
    answer = routes(t, channel)
    assert [word for word in own + foreign if word in answer] == own


def test_one_namespace(t):
    answer = routes(t, namespace="vault")
    assert ("CVAULT" in answer, "CSHOP" in answer) == (True, False)
    assert routes(t, "CSHOP", "vault") == routes(t, "CSHOP", "absent").replace("absent", "vault")


def test_it_pings_nobody(t):
    t.put(annotated("loud", channel="CLOUD", mention="here"))
    assert "<!" not in routes(t)


def test_unknown_routes_are_not_guessed(t):
    t.set_availability(Availability.FORBIDDEN)
    assert "not known" in routes(t)
    assert "CSHOP" not in routes(t)


def test_forty_teams_fit_in_one_message(t):
    for number in range(40):
        own = {"channel": f"C0123456{number:03}", "mention": f"S0123456{number:03}"}
        t.put(*(annotated(f"payments-team-{number}-{stage}", **own) for stage in ("prod", "staging", "dev")))
    answer = routes(t)
    assert "C0123456039" in answer
    assert "Shortened" not in answer
