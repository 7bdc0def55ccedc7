import threading

import pytest

from bot.model.errors import ExpectedError, SettingError
from bot.slack import access, connection
from bot.slack.start_check import StartCheck
from tests.support.programs import eventually
from tests.support.slack import APP_TOKEN


def test_the_check_of_the_socket_leaves_none_open(slack, chat):
    access.check_socket(chat, APP_TOKEN)
    assert eventually(lambda: slack.sockets == [])


@pytest.mark.parametrize("fault", ["no handshake", "no hello", "no pong", "too_many_websockets", "link_disabled"])
def test_a_socket_that_does_not_work_fails_the_check(slack, chat, monkeypatch, fault):
    monkeypatch.setattr(connection, "QUIET_SECONDS", 0.1)
    slack.socket_faults = [fault]
    with pytest.raises(ExpectedError, match="no socket can be opened"):
        access.check_socket(chat, APP_TOKEN)


def test_an_org_wide_token_needs_a_channel_s_id(slack, chat):
    slack.faults["conversations.list"] = ["team_not_found"]
    with pytest.raises(SettingError, match="give the channel's ID"):
        access.check_channel(chat, "#alerts", access.check_bot_token(chat))
    slack.identity = {"is_enterprise_install": True}
    identity = access.check_bot_token(chat)
    with pytest.raises(SettingError, match="give the channel's ID"):
        access.check_channel(chat, "#alerts", identity)
    assert access.check_channel(chat, "CALERTS", identity)


@pytest.mark.parametrize("method", ["auth.test", "apps.connections.open", "conversations.info"])
def test_a_wrong_channel_is_found_whichever_call_fails_at_first(slack, chat, method):
    slack.faults[method] = [500]
    stop = threading.Event()
    check = StartCheck(chat, app_token=APP_TOKEN, channel="CNOWHERE", stop=stop)

    def run():
        check.start()
        eventually(stop.is_set)
        check.raise_if_refused()

    with pytest.raises(SettingError, match="WHY_PENDING_CHANNEL is wrong"):
        run()


def test_a_call_that_hangs_does_not_delay_a_stop(chat, monkeypatch):
    stop, answered = threading.Event(), threading.Event()
    returned = []

    def hang():
        stop.set()
        returned.append(answered.wait(60))
        raise TimeoutError

    monkeypatch.setattr(chat.client, "auth_test", hang)
    StartCheck(chat, app_token="", channel="CALERTS", stop=stop).start()
    assert returned == []
    answered.set()


@pytest.mark.parametrize("method", ["auth.test", "apps.connections.open", "conversations.info"])
@pytest.mark.parametrize("code", ["team_added_to_org", "org_login_required"])
def test_a_move_into_an_enterprise_is_waited_out(slack, chat, method, code):
    slack.faults[method] = [code]
    check = StartCheck(chat, app_token=APP_TOKEN, channel="CALERTS", stop=threading.Event())
    check.start()
    eventually(lambda: [name for name, _ in slack.calls].count(method) == 2)
    assert slack.faults[method] == []


def test_an_address_that_is_not_allowed_is_not_blamed_on_a_token(slack, chat):
    slack.faults = {"auth.test": ["accesslimited"], "apps.connections.open": ["accesslimited"]}
    with pytest.raises(SettingError, match=r"^Slack refuses calls from this network"):
        access.check_bot_token(chat)
    with pytest.raises(SettingError, match=r"^Slack refuses calls from this network"):
        access.check_app_token(chat, APP_TOKEN)


def test_a_token_that_slack_says_will_expire_is_refused(slack, chat):
    slack.identity = {"expires_in": 43200}
    with pytest.raises(SettingError, match="SLACK_BOT_TOKEN will expire"):
        access.check_bot_token(chat)
