"""The chart's check of `settings`, with the bot itself as the judge."""

import pytest
import yaml

from bot.config.settings import ClusterEntry, Route, Settings
from bot.model.causes import Cause
from bot.model.errors import SettingError
from tests.support.chart import DEPLOY, NEEDED, rendered, run_helm


def routed(**fields):
    return {"routes": [{"channel": "CSHOP", "namespaces": ["shop"]} | fields]}


def refusal(helm, settings, **values):
    done = run_helm(helm, "template", values=NEEDED | values | {"settings": settings})
    assert done.returncode == 1
    return done.stderr


def test_the_chart_knows_the_names():
    names = yaml.safe_load((DEPLOY / "chart/known-settings.yaml").read_text())["names"]
    assert names == {
        "settings": list(Settings.model_fields),
        "routes": list(Route.model_fields),
        "clusters": list(ClusterEntry.model_fields),
        "runbooks": ["default", *Cause],
        "labels": ["matchLabels", "matchExpressions"],
    }


SLIPS = {
    "settings.stuck_afer is not a setting; did you mean stuck_after?": {"stuck_afer": "2m"},
    "settings.stuckafter is not a setting": {"stuckafter": "2m"},
    "settings.routes[0].namespace is not a setting": routed(namespace="shop"),
    "routes[1].namespace is not": {"routes": [{"channel": "C1"}, {"namespace": "a"}]},
    "did you mean context?": {"clusters": [{"name": "a", "contxt": "b"}]},
    "did you mean image-pull?": {"runbooks": {"image_pull": "https://wiki.example/pull"}},
    "labels.matchLabel is not a setting": routed(labels={"matchLabel": {"team": "ml"}}),
    "labels.matchExpression is not a setting": routed(labels={"matchExpression": [{"key": "a", "operator": "Exists"}]}),
    "settings.routes must be a list": {"routes": {"channel": "CSHOP", "namespaces": ["shop"]}},
    "settings.routes[0] needs a channel": routed(channel=None),
    "settings.clusters[0] needs a name": {"clusters": ["prod-eu"]},
    "settings.stuck_after cannot be 300; write it like 90s": {"stuck_after": 300},
    'routes[0].stuckAfter cannot be "5 min"': routed(stuckAfter="5 min"),
    'remind_every cannot be "daily"': {"remind_every": "daily"},
    'digest_at cannot be "9am"': {"digest_at": "9am"},
    'mention cannot be "@sre"': {"mention": "@sre"},
    'mention_when cannot be "degarded"': {"mention_when": "degarded"},
    'log_level cannot be "warn"': {"log_level": "warn"},
}


@pytest.mark.parametrize(("message", "settings"), SLIPS.items(), ids=SLIPS)
def test_a_slip_is_refused_by_both(helm, settings_from, message, settings):
    assert message in refusal(helm, settings)
    with pytest.raises(SettingError):
        settings_from(yaml.safe_dump(settings))


@pytest.mark.parametrize(
    "settings",
    [
        None,
        {"stuckAfter": "1H30m", "resolve-after": 0, "WHY_PENDING_RETENTION": "1.5w", "waiting_after": ""},
        {"remind_every": False, "digest_at": "9:30:00", "mention": "@here", "log_level": "DEBUG", "routes": None},
        {"remind_every": "4h", "digest_at": "off", "mention": "S0123ABCD", "mention_when": "Always", "routes": []},
        {"runbooks": {"default": "https://wiki.example/{cause}", "image-pull": "https://wiki.example/pull"}},
        {"runbooks": "https://wiki.example/{cause}", "channel": "CALERTS", "namespaces": ["shop"]},
        routed(labels={"team": ["ml", "research"], "tier": "web"}, clusters="prod-*", stuck_after=None),
        routed(labels={"matchLabels": {"team": "ml"}, "matchExpressions": [{"key": "a", "operator": "Exists"}]}),
        routed(labels="team in (ml, research)", clusters=["prod-eu"]),
        {"clusters": [{"Name": "prod-eu", "prometheus_labels": {"cluster": "eu"}}]},
    ],
    ids=str,
)
def test_what_the_bot_takes_is_rendered(helm, settings_from, settings):
    assert settings_from(rendered(helm, settings=settings)["ConfigMap"]["data"]["settings.yaml"]).channel == "CALERTS"


@pytest.mark.parametrize("name", ["stuck_after", "stuckAfter", "stuck-after", "WHY_PENDING_STUCK_AFTER"])
def test_a_setting_may_be_spelt_as_the_bot_allows(helm, name):
    assert f"{name}: 2m" in rendered(helm, settings={name: "2m"})["ConfigMap"]["data"]["settings.yaml"]


@pytest.mark.parametrize(("name", "value"), [("listen", "*:9090"), ("channel", "COTHER"), ("namespaces", ["billing"])])
def test_a_setting_that_the_chart_would_override_is_refused(helm, name, value):
    assert f"settings.{name} would be ignored" in refusal(helm, {name: value}, namespaces=["shop"])
