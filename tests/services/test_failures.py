"""A bug in one part of a message costs no other."""

import pytest
from rich.console import Console

from bot.incidents.routing import Router
from bot.model import kinds
from bot.model.kinds import Availability
from bot.model.text import Phrase, say
from bot.services.alerting import digest as digests
from bot.services.interactions import home
from bot.services.interactions.cluster_answers import ClusterAnswers
from bot.views import brief
from bot.views.document import Chart, Page, RenderContext, Status, text
from bot.views.messages import alert_group, digest, wording
from bot.views.render import block_kit, terminal
from bot.views.reports import capacity
from tests.support.objects import T0, thing
from tests.support.queues import cluster_queue, flavor, local_queue, workload
from tests.support.slack import text_of

LINE = "could not be shown, through a bug in why-pending."
CLUSTERS = [{"name": "east", "context": "east"}, {"name": "west", "context": "west"}]


@pytest.fixture
def sabotage(monkeypatch, contained_bugs):
    """Makes a function raise, for the arguments that `when` accepts."""

    def patch(owner, name, when=lambda *_: True):
        original = getattr(owner, name)

        def broken(*arguments, **options):
            if when(*arguments):
                raise KeyError("vault/secret")
            return original(*arguments, **options)

        monkeypatch.setattr(owner, name, broken)

    yield patch
    assert {repr(error) for error in contained_bugs} <= {"KeyError('vault/secret')"}
    contained_bugs.clear()


@pytest.fixture
def two(sqlite_timeline):
    story = sqlite_timeline(clusters=CLUSTERS, routes=[{"channel": "CSHOP", "namespaces": ["shop"]}], digest_at="13:00")
    story.directory.members = {"UASKER": ["CALERTS"]}
    story.of["east"].stick("web")
    story.of["west"].stick("api")
    story.run("6m", every="3m")
    return story


def daily(story, channel="CALERTS"):
    story.run("1d", every="12h")
    [post] = story.posts("digest", channel)
    return post.text


def test_a_queue_s_fault_can_be_the_main_event(sqlite_timeline):
    story = sqlite_timeline()
    for kind in kinds.OF_QUEUES:
        story.cluster.set_availability(kind, Availability.CURRENT)
    story.put(thing("Namespace", "shop"), flavor(), local_queue(), cluster_queue(stopPolicy="Hold"), workload("run", 1))
    story.run("6m", every="3m")
    assert "To prevent a repeat for shop/run:* alert when a queue stops admitting work" in story.ask("digest")


@pytest.mark.parametrize(
    ("owner", "name", "what"),
    [
        (digest, "prevention", "The main event"),
        (digest, "_totals", "Some figures"),
        (digest, "_present_problem", "The trouble of shop/web"),
        (digests, "weak_spot", "A weak spot"),
        (digests, "pool_loads", "The headroom"),
        (digests.disruptions, "by_reason", "The disruptions"),
    ],
)
def test_a_section_of_the_digest_costs_no_other(two, sabotage, owner, name, what):
    sabotage(owner, name)
    said = daily(two)
    assert [words for words in (f"{what} {LINE}", "shop/web", "shop/api") if words not in said] == []
    assert "secret" not in said


def test_a_cluster_costs_no_other_its_digest(two, sabotage):
    sabotage(digests, "_review", lambda _, reader: reader.context.cluster == "east")
    said = daily(two)
    assert (f"What was stuck in east {LINE}" in said, "shop/api" in said) == (True, True)


def test_a_digest_of_which_nothing_is_left_claims_nothing(two, sabotage):
    sabotage(Router, "audience")
    said = daily(two, "CSHOP")
    assert (f"A cluster {LINE}" in said, "Nothing" in said) == (True, False)


@pytest.mark.parametrize(("owner", "name"), [(brief, "brief_parts"), (Router, "audience")])
def test_an_alert_still_names_its_workload_and_pings(sqlite_timeline, sabotage, owner, name):
    sabotage(owner, name)
    story = sqlite_timeline(mention="SPLATFORM")
    story.stick("web")
    story.run("6m", every="3m")
    [post] = story.posts()
    assert post.title == "Stuck: shop/web <!subteam^SPLATFORM>"
    assert (f"The rest of this message {LINE}" in post.text, "secret" in post.text) == (True, False)


@pytest.mark.parametrize(
    ("owner", "name", "kept"), [(wording, "_cause_of", "2 workloads: "), (alert_group, "hit_of", "Stuck: ")]
)
def test_an_incident_costs_no_other_its_place_in_a_group(sqlite_timeline, sabotage, owner, name, kept):
    sabotage(owner, name, lambda incident: incident.name == "bad")
    story = sqlite_timeline(stuck_after="0s")
    for app in ("web", "bad", "api"):
        story.stick(app)
    story.tick()
    [post] = story.posts()
    assert [words for words in (kept, "shop/web", "shop/bad", "shop/api", LINE) if words not in post.text] == []


@pytest.mark.parametrize("read", [lambda story: story.ask(""), lambda story: text_of(story.home("UASKER"))])
@pytest.mark.parametrize(
    ("owner", "name", "when", "what"),
    [
        (ClusterAnswers, "answer", lambda cluster, _: cluster.cluster.name == "east", "The answer"),
        (ClusterAnswers, "want_metrics", lambda cluster, _: cluster.cluster.name == "east", "Measured use"),
        (brief, "status_line", lambda hit: hit.workload.name == "web", "What holds up shop/web in east"),
    ],
)
def test_a_cluster_costs_no_other_its_answer(two, sabotage, read, owner, name, when, what):
    sabotage(owner, name, when)
    said = read(two)
    assert [words for words in (f"{what} {LINE}", "shop/api") if words not in said] == []
    assert "Nothing is stuck" not in said


def test_a_cluster_s_page_costs_no_other(two, sabotage):
    sabotage(capacity, "page", lambda *arguments: any(getattr(each, "cluster", "") == "east" for each in arguments))
    said = two.ask("capacity")
    assert (said.count(LINE), f"The answer in east {LINE}" in said, "CPU" in said) == (1, True, True)


def test_a_cluster_whose_routes_fail_shows_a_team_nothing_of_itself(two, sabotage):
    sabotage(Router, "audience", lambda router, _: router._settings.cluster_name == "east")
    said = two.ask("", "CSHOP")
    assert ("shop/api" in said, "shop/web" in said, "east" in said) == (True, False, True)


def test_headroom_costs_home_nothing_else(two, sabotage):
    sabotage(home, "pool_rooms")
    said = text_of(two.home("UASKER"))
    assert (f"The headroom in east {LINE}" in said, "shop/web" in said) == (True, True)


@pytest.mark.parametrize(
    "render",
    [
        lambda page, context: text_of(block_kit.render(page, context)),
        lambda page, context: terminal.render(page, context, Console()).plain,
    ],
)
def test_a_line_or_a_part_that_cannot_be_rendered_says_so(contained_bugs, render):
    parts = [text("first", Phrase("{missing}", {}), say("last")), Status(None, []), Chart("t", ["a"], {"s": [1]})]
    said = render(Page("title", parts), RenderContext(T0))
    assert f"first\n⚠️ This line {LINE}\nlast\n⚠️ This part {LINE}\n" in said + "\n"
    assert [type(error) for error in contained_bugs] == [KeyError, ValueError]
    contained_bugs.clear()
