import pytest

from bot.chat import ChatChannel, ChatError, ChatUser
from bot.slack.directory import SlackDirectory


@pytest.fixture
def directory(chat):
    return SlackDirectory(chat)


def test_in_one_workspace_only_its_own_people_are_members(slack, directory):
    assert [directory.is_member(ChatUser("U1", team), "CSHOP") for team in ("T1", "TOTHER", "")] == [True, False, False]
    assert [method for method, _ in slack.calls] == ["auth.test"]


@pytest.mark.parametrize("identity", [{"team_id": None}, {"team_id": None, "enterprise_id": "E1"}])
def test_a_missing_id_equals_no_other(slack, directory, identity):
    slack.identity = identity
    slack.scopes.add("users:read")
    assert not directory.is_member(ChatUser("U1"), "")


def test_another_enterprise_s_id_outweighs_the_place(slack, directory):
    slack.identity = {"enterprise_id": "E1"}
    assert not directory.is_member(ChatUser("U1", "EOTHER", "E1"), "CSHOP")


def test_an_org_wide_install_reads_someone_s_channels_in_each_workspace(slack, directory):
    slack.identity = {"enterprise_id": "E1", "is_enterprise_install": True}
    slack.workspaces = {"T1": [], "T2": ["CALERTS", "CSHOP"], "T3": ["CSHOP"]}
    slack.members = {"U1": ["CALERTS", "CSHOP"]}
    slack.faults["users.conversations"] = ["user_not_found"]
    assert directory.channels_of("U1") == [ChatChannel("CALERTS"), ChatChannel("CSHOP")]
    slack.faults["users.conversations"] = [None, 429]
    with pytest.raises(ChatError, match="ratelimited"):
        directory.channels_of("U1", fresh=True)


def test_every_page_of_someone_s_channels_is_read_and_kept_briefly(slack, directory):
    slack.page_size = 1
    slack.members = {"U1": ["CALERTS", "CSHOP"]}
    both = [ChatChannel("CALERTS", "alerts"), ChatChannel("CSHOP", "shop")]
    assert directory.channels_of("U1") == both
    slack.members = {}
    assert directory.channels_of("U1") == both
    assert directory.channels_of("U1", fresh=True) == []


def test_a_failure_never_gives_an_older_answer(slack, directory):
    slack.members = {"U1": ["CSHOP"]}
    directory.channels_of("U1")
    slack.scopes.remove("channels:read")
    for fresh in (True, False):
        with pytest.raises(ChatError, match="missing_scope"):
            directory.channels_of("U1", fresh=fresh)
