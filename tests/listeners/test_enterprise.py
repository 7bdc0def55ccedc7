"""Who is answered in an Enterprise organisation, by each way in. The handlers and the directory are the real ones.

The organisation E1 has the workspaces T1 and T2. CSHOP is in both, and CVENDOR is shared with other organisations.
"""

from typing import NamedTuple

import pytest

from bot.slack.directory import SlackDirectory
from tests.support.objects import thing
from tests.support.programs import eventually
from tests.support.slack import text_of

IN_ONE_WORKSPACE = {"enterprise_id": "E1"}
IN_ALL_WORKSPACES = {"enterprise_id": "E1", "is_enterprise_install": True, "team_id": None}
each_install = pytest.mark.parametrize("install", [IN_ONE_WORKSPACE, IN_ALL_WORKSPACES], ids=["workspace", "org-wide"])
ROUTES = [
    {"channel": channel, "namespaces": [namespace]}
    for channel, namespace in (("CSHOP", "shop"), ("CVENDOR", "partner"), ("DVENDOR", "direct"), ("#data", "data"))
]
INSTALLED_IN = {"enterprise": {"id": "E1"}}  # a press has this, whoever presses


class Person(NamedTuple):
    user: str
    team: str
    enterprise: str | None


COLLEAGUE = Person("UCOLLEAGUE", "T2", "E1")
OUTSIDERS = {
    "of another Enterprise": Person("UOUT", "TOTHER", "EOTHER"),
    "of a plain workspace": Person("UOUT", "TOTHER", None),
    "of no known workspace": Person("UOUT", "", None),
}
each_outsider = pytest.mark.parametrize("outsider", OUTSIDERS.values(), ids=OUTSIDERS)


class Stage:
    """Each way in returns all that the bot said."""

    def __init__(self, t, slack, answering):
        self.t, self.slack, self._answering = t, slack, answering

    def _press(self, who, label="Details", **place):
        alert = self.t.posts(channel="CSHOP")[0].payload
        return self.slack.press(alert, label, user=who.user, team=who.team, **INSTALLED_IN, **place)

    def write(self, who, channel, envelope, **fields):
        self.slack.says("what is stuck?", channel, user=who.user, envelope=envelope, **fields)
        eventually(lambda: self._answering.taken)
        self._answering.stop()  # which waits for the answer, if there is to be one
        return text_of([self.slack.messages, self.slack.ephemeral])

    def command(self, who, channel="CELSEWHERE", **fields):
        return self.slack.ask("", channel, user_id=who.user, team_id=who.team, enterprise_id=who.enterprise, **fields)

    def button(self, who, channel="CSHOP", label="Details", **container):
        pressed = self._press(who, label, channel={"id": channel}, container={"type": "message", **container})
        return text_of(self.slack.response(pressed))

    def button_in_a_private_answer(self, who):
        return self.button(who, "CELSEWHERE", is_ephemeral=True)

    def button_in_a_direct_message(self, who):
        return self.button(who, "DASKER")

    def home(self, who):
        return text_of(self.slack.open_home(who.user, team_id=who.team, enterprise_id=who.enterprise))

    def button_in_home(self, who):
        self._press(who, view={"type": "home"})
        return eventually(lambda: "Looking" not in (said := text_of(list(self.slack.modals.values()))) and said)

    def button_in_a_dialog(self, who):
        self._press(who, view={"type": "modal", "id": "V1"})
        return text_of(eventually(lambda: self.slack.modals.get("V1")))

    def mention(self, who):
        return self.write(who, "CSHOP", {"enterprise_id": "E1", "is_ext_shared_channel": False}, team=who.team)

    def direct_message(self, who):
        return self.write(who, "DASKER", {"enterprise_id": "E1", "is_ext_shared_channel": False}, team=who.team)

    def through_slack_connect(self, who, channel="CVENDOR"):
        """The envelope is the app's own, and only the message tells of its writer."""
        envelope = {"enterprise_id": "E1", "is_ext_shared_channel": True}
        return self.write(who, channel, envelope, team=who.team and "T1", user_team=who.enterprise or who.team)


@pytest.fixture
def stage(sqlite_timeline, slack, chat, listen):
    def make(install, *people, **settings):
        slack.identity = install
        slack.channels |= {"vendor": "CVENDOR"}
        slack.shared = {"CVENDOR"}
        slack.workspaces = {"T1": ["CALERTS", "CSHOP", "CVENDOR"], "T2": ["CSHOP"]}
        slack.members = {who.user: ["CSHOP", "CVENDOR"] for who in (COLLEAGUE, *people)}
        slack.organisations = {who.user: who.enterprise for who in (COLLEAGUE, *people)}
        t = sqlite_timeline(directory=SlackDirectory(chat), routes=ROUTES, **settings)
        for namespace, name in (("shop", "checkout"), ("partner", "bridge"), ("vault", "secret")):
            t.put(thing("Namespace", namespace))
            t.stick(name, namespace=namespace)
        t.run("6m", every="3m")
        answering = listen(t)
        later, answering.taken = answering.later, []
        answering.later = lambda work: answering.taken.append(later(work))
        return Stage(t, slack, answering)

    return make


def named_in(text):
    return {name for name in ("checkout", "bridge", "secret") if name in text}


@each_install
@pytest.mark.parametrize(
    "way_in",
    [
        Stage.command,
        Stage.button,
        Stage.button_in_a_private_answer,
        Stage.button_in_a_direct_message,
        Stage.home,
        Stage.button_in_home,
        Stage.button_in_a_dialog,
        Stage.mention,
        Stage.direct_message,
        Stage.through_slack_connect,
    ],
)
def test_a_colleague_gets_their_own_view_without_users_read(stage, install, way_in):
    named = named_in(way_in(stage(install), COLLEAGUE._replace(team="T3")))
    assert named
    assert "secret" not in named


@each_install
def test_a_colleague_s_press_in_slack_connect_is_told_by_users_read(stage, slack, install):
    s, colleague = stage(install), COLLEAGUE._replace(team="T3")
    assert "cannot tell whether you are one" in s.button(colleague, "CVENDOR")
    slack.scopes.add("users:read")
    assert "belongs to another channel" in s.button(colleague, "CVENDOR")


def test_an_org_wide_install_knows_the_people_of_its_workspaces(stage):
    assert "belongs to another channel" in stage(IN_ALL_WORKSPACES).button(COLLEAGUE, "CVENDOR")


@pytest.mark.parametrize("install", [IN_ONE_WORKSPACE, IN_ALL_WORKSPACES, {}], ids=["workspace", "org-wide", "plain"])
@pytest.mark.parametrize("scopes", [set(), {"users:read"}], ids=["without users:read", "with it"])
@each_outsider
def test_an_outsider_gets_nothing_and_changes_nothing(stage, slack, install, scopes, outsider):
    slack.scopes |= scopes
    s = stage(install, outsider, answer_anywhere=True)
    for said in (
        s.button(outsider, "CVENDOR"),
        s.button(outsider, "CVENDOR", "Mute 1 h"),
        s.button(outsider, "CUNREADABLE"),
        s.button(outsider, "DVENDOR"),
        s.button(outsider, "DFORWARDED", type="message_attachment"),
        s.command(outsider),
        s.home(outsider),
    ):
        assert "I answer only members" in said
        assert not named_in(said)
    assert s.through_slack_connect(outsider) == ""
    assert s.t.sql("SELECT * FROM mutes") == []


@each_install
def test_where_slack_does_not_say_who_reads_a_channel_its_envelope_proves_nothing(stage, install):
    assert (
        stage(install).write(OUTSIDERS["of a plain workspace"], "CVENDOR", {"enterprise_id": "E1"}, team="TOTHER") == ""
    )


@each_install
@each_outsider
def test_an_outsider_s_direct_message_gets_no_reply(stage, install, outsider):
    assert stage(install, outsider, answer_anywhere=True).through_slack_connect(outsider, "DOUT") == ""


@pytest.mark.parametrize(
    ("install", "team", "is_the_routed_one"),
    [(IN_ONE_WORKSPACE, "T1", True), (IN_ONE_WORKSPACE, "T2", False), (IN_ALL_WORKSPACES, "T1", False)],
)
def test_a_namesake_in_another_workspace_does_not_get_a_channel_s_view(stage, install, team, is_the_routed_one):
    s = stage(install)
    s.t.put(thing("Namespace", "data"))
    s.t.stick("etl", namespace="data")
    assert ("data/etl" in s.command(COLLEAGUE._replace(team=team), channel_name="data")) == is_the_routed_one
