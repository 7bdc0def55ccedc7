import subprocess
import sys
from datetime import time, timedelta

import pytest

from bot.config import load_settings
from bot.model.errors import SettingError


@pytest.mark.parametrize(
    ("name", "value", "hint"),
    [
        ("WHY_PENDING_STUCK_AFTER", "5", "like 90s"),
        ("WHY_PENDING_SCAN_INTERVAL", "0s", "longer than zero"),
        ("WHY_PENDING_DIGEST_AT", "25:00", "like 09:00"),
        ("WHY_PENDING_TIMEZONE", "Mars/Olympus", "like Europe/Berlin"),
        ("WHY_PENDING_LISTEN", "8080", "like 127.0.0.1:8080"),
        ("WHY_PENDING_CHANNEL", "two words", "its ID"),
        ("WHY_PENDING_MENTION", "@oncall", "ID of a user group"),
        ("WHY_PENDING_DATABASE_URL", "mysql://u:hunter2@h/d", "postgresql://"),
        ("WHY_PENDING_ROUTES", "nonsense", "file"),
        ("WHY_PENDING_NAMESPACES", "shop-*", "globs do not work"),
        ("WHY_PENDING_TIME_ZONE", "UTC", "did you mean WHY_PENDING_TIMEZONE"),
        ("SLACK_BOT_TOKEN", "xapp-hunter2", "xoxb-"),
    ],
)
def test_a_wrong_setting_is_named_with_its_hint(monkeypatch, name, value, hint):
    monkeypatch.setenv(name, value)
    with pytest.raises(SettingError) as raised:
        load_settings()
    message = str(raised.value)
    assert message.startswith(name)
    assert hint in message
    assert "hunter2" not in message
    assert "\n" not in message


FILE = "digest_at: 10:30\nstuck_after: 1m\nroutes:\n- {channel: '#Shop', namespaces: [no, 'shop-*'], stuck_after: 2m}\n"


@pytest.mark.parametrize(
    "content",
    [
        FILE,
        FILE.encode("utf-16"),
        FILE.encode("utf-8-sig"),
        FILE.replace("\n", "\r\n"),
        FILE.replace("stuck_after", "stuckAfter"),
        FILE.replace("digest_at", "WHY_PENDING_DIGEST_AT") + "mention:\n",
    ],
)
def test_spellings_of_the_file(settings_from, content):
    settings = settings_from(content)
    [route] = settings.routes
    assert (settings.digest_at, settings.stuck_after) == (time(10, 30), timedelta(minutes=1))
    assert (route.channel, route.namespaces, route.stuck_after) == ("#shop", ("no", "shop-*"), timedelta(minutes=2))


def test_the_environment_wins(settings_from, monkeypatch):
    monkeypatch.setenv("WHY_PENDING_DIGEST_AT", "off")
    monkeypatch.setenv("SLACK_BOT_TOKEN", "xoxb-1\n")
    settings = settings_from(FILE + "slack_bot_token: xoxb-2\n")
    assert (settings.digest_at, settings.slack_bot_token.get_secret_value()) == (None, "xoxb-1")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("stuck_aftr: 5m", "did you mean stuck_after"),
        ("channel: #alerts", "quote it"),
        ("routes:\n- channel: C123\n", r"routes\[0\] in .* needs namespaces, labels or clusters"),
        ("routes:\n- {channel: C123, namespace: a}\n", "did you mean namespaces"),
        ("clusters: [{name: eu}, {name: EU, context: a}]", "two are named eu"),
        ("clusters: [{name: eu}, {name: us}]", "eu and us are the same; give each its own kubeconfig or context"),
        ("clusters: [{name: eu, kubconfig: a}]", "did you mean kubeconfig"),
        ("clusters: [{context: a}]", r"clusters\[0\].name"),
        ("clusters: {eu: {context: a}}", "must be a list, as in `- name: prod-eu`"),
        ("clusters: [eu, us]", r"clusters\[0\]"),
        ("clusters: [{name: eu, kubectl_context: '--token=a'}]", "kubectl_context"),
        ("runbooks: {cpus: 'https://x'}", "not a cause"),
        ("stuck_after: 1m\nstuck_after: 2m", "set twice"),
        ("routes:\n- {channel: C123, namespaces: shop pay}\n", "separate several with commas"),
        ("routes:\n- {channel: C123, labels: {team: 'ml-*'}}\n", "no label can match"),
        ("ignore_selectors: [{team: {in: ml}}]", "no label can match"),
        ("ignore_selectors: [{matchLabels: [ml]}]", "ignore_selectors in .* is wrong"),
        ("- a", "settings by name"),
        ("a: [", r"not valid YAML: .* \(line \d\)"),
        ("stuck_after: 1m\n---\nstuck_after: 2m", "more than one document"),
        (b"channel: \xff", "it is not text"),
        ("routes: " + "[" * 300 + "]" * 300, "is refused: it nests deeper"),
    ],
)
def test_mistakes_in_the_file(settings_from, content, cause):
    with pytest.raises(SettingError, match=cause):
        settings_from(content)


def test_routes_share_settings_through_a_merge_key(settings_from):
    first, second = settings_from(
        "routes:\n- &shop {channel: C123, namespaces: [shop], mention: here}\n- {<<: *shop, namespaces: [null]}"
    ).routes
    assert second == first.model_copy(update={"namespaces": ("null",)})


def nested_aliases(levels):
    """A value that expands to nine to the power of `levels`."""
    value = "x"
    for level in range(levels):
        value = f"[&a{level} {value}" + f", *a{level}" * 8 + "]"
    return value


def test_nested_aliases_are_refused_before_validation_walks_them(settings_from):
    with pytest.raises(SettingError, match="is refused: its YAML aliases expand to more than 100,000 values"):
        settings_from(f"group_labels: {nested_aliases(6)}")


@pytest.mark.parametrize("name", ["stuck_after", "timezone", "listen", "mention", "ignore_selectors", "routes"])
def test_a_large_value_within_the_limits_gets_a_short_refusal(settings_from, name):
    with pytest.raises(SettingError, match=f"^{name}.* is wrong") as raised:
        settings_from(f"{name}: {nested_aliases(5)}")
    assert len(str(raised.value)) < 500


def test_without_a_file_pyyaml_is_not_imported():
    program = "import sys, bot.config; bot.config.load_settings(); print('yaml' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"


@pytest.mark.parametrize(
    "labels",
    [
        "'team in (ml, ai)'",
        "{team: [ml, ai]}",
        "{matchExpressions: [{key: team, operator: In, values: [ml, ai]}]}",
    ],
)
def test_spellings_of_a_selector(settings_from, labels):
    [route] = settings_from(f"routes: [{{channel: C123, labels: {labels}}}]").routes
    assert list(map(str, route.labels)) == ["team in (ml, ai)"]


def test_the_variables_of_a_service_with_our_name_are_no_mistake(monkeypatch):
    for name in ("SERVICE_HOST", "SERVICE_PORT", "SERVICE_PORT_HTTP", "PORT", "PORT_8080_TCP_ADDR"):
        monkeypatch.setenv(f"WHY_PENDING_{name}", "1")
    assert load_settings().cluster_name == "default"
