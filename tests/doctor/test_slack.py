import pytest

from bot.config import load_settings
from bot.doctor.slack import check_slack
from tests.support.objects import node
from tests.support.slack import APP_TOKEN, BOT_TOKEN

ROTATING = [
    ("SLACK_BOT_TOKEN", "xoxe.xoxb-1-hunter2"),
    ("SLACK_BOT_TOKEN", "xoxe-1-hunter2"),
    ("SLACK_APP_TOKEN", "xoxe.xapp-1-hunter2"),
]


@pytest.fixture(autouse=True)
def _set_up(slack, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SLACK_BOT_TOKEN", BOT_TOKEN)
    monkeypatch.setenv("SLACK_APP_TOKEN", APP_TOKEN)
    monkeypatch.setenv("SLACK_API_URL", f"{slack.url}/api")
    monkeypatch.setenv("WHY_PENDING_CHANNEL", "CALERTS")


@pytest.mark.parametrize("command", ["serve", "doctor"])
@pytest.mark.parametrize(("variable", "token"), ROTATING)
def test_a_rotating_token_is_refused_with_the_reason(cli, slack, monkeypatch, command, variable, token):
    monkeypatch.setenv(variable, token)
    ran = cli(command)
    assert (ran.code, slack.calls) == (2, [])
    assert f"{variable} will expire" in ran.out + ran.err
    assert "hunter2" not in ran.out + ran.err


@pytest.mark.parametrize(("variable", "token"), ROTATING)
def test_a_command_that_needs_no_slack_does_not_mind_one(cli, monkeypatch, variable, token):
    monkeypatch.setenv(variable, token)
    assert cli("capacity", "-f", [node("w1")]).code == 0


@pytest.mark.parametrize(
    ("identity", "scopes", "verdict"),
    [({}, set(), None), ({"enterprise_id": "E1"}, set(), "warn"), ({"enterprise_id": "E1"}, {"users:read"}, "ok")],
)
def test_users_read_is_asked_for_only_in_an_enterprise_and_never_required(slack, identity, scopes, verdict):
    slack.identity = identity
    slack.scopes |= scopes
    verdicts = {result.subject: result.verdict for result in check_slack(load_settings(), ["CALERTS"])}
    assert verdicts.get("Slack Connect buttons for colleagues of other workspaces") == verdict
    assert "FAIL" not in verdicts.values()


def test_an_org_wide_install_need_not_name_a_workspace(slack):
    slack.identity = {"enterprise_id": "E1", "is_enterprise_install": True, "team": None, "team_id": None}
    assert next(check_slack(load_settings(), [])).detail == "organisation E1"
