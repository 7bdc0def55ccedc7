"""A repeated `what-if` is simulated once, for readers who may see the same, and an old answer says how old it is."""

import gc
import weakref
from datetime import timedelta

import pytest

from bot.commands import what_ifs
from bot.commands.sizes import parse_replicas, parse_sizes
from bot.commands.targets import Target
from bot.commands.what_ifs import Resize, Scale
from bot.diagnosis import recent
from bot.model import kinds
from bot.model.kinds import Availability
from bot.services.interactions.commands import Origin
from bot.services.interactions.forecasts import RecentForecasts
from bot.views.document import RenderContext
from tests.support.objects import budget, node, pod, words
from tests.support.slack import text_of
from tests.support.timeline import rendered
from tests.support.what_if import in_namespace, serving

QUESTION = "what-if lose w1"
ROUTES = [
    {"channel": "CMAIL", "labels": "app=mail"},
    {"channel": "CWEB", "labels": "app=web"},
    {"channel": "CVAULT", "namespaces": ["vault"]},
]


@pytest.fixture
def t(sqlite_timeline):
    t = sqlite_timeline(routes=ROUTES)
    t.cluster.set_availability(kinds.DISRUPTION_BUDGET, Availability.CURRENT)
    t.put(*serving("web", "5", ["w1"]), *serving("mail", "5", ["w1"]))
    t.put(*in_namespace("vault", serving("secret", "5", ["w1"])))
    return t


@pytest.fixture
def simulations(t, monkeypatch):
    """The time at which each began. Each takes ten seconds."""
    began = []
    forecast = what_ifs.forecast

    def slowly(*arguments, **options):
        began.append(t.now)
        t.now += timedelta(seconds=10)
        return forecast(*arguments, **options)

    monkeypatch.setattr(what_ifs, "forecast", slowly)
    return began


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr(recent, "FEWEST_NODES", 0)


def test_while_nothing_changes_the_answer_is_the_same_and_is_made_once(t, simulations):
    first = t.answer(QUESTION)
    assert t.answer(QUESTION, user="UOTHER") == first
    assert "ago" not in text_of(first)
    assert len(simulations) == 1


def test_share_needs_no_second_simulation_and_leaves_no_trace_in_later_answers(t, simulations):
    first = t.answer(QUESTION)
    shared, _ = t.click(first, "Share to channel")
    assert "Shared by" in shared
    assert t.answer(QUESTION) == first
    assert len(simulations) == 1


def test_each_audience_gets_its_own(t, large):
    names = ("shop/web", "shop/mail", "vault/secret")
    answers = {channel: t.ask(QUESTION, channel) for channel in ("CALERTS", "CWEB", "CMAIL", "CVAULT")}
    seen = {channel: [name for name in names if name in answer] for channel, answer in answers.items()}
    assert seen == {"CALERTS": list(names), "CWEB": ["shop/web"], "CMAIL": ["shop/mail"], "CVAULT": ["vault/secret"]}


@pytest.mark.parametrize(("other", "title"), [("what-if drain w1", "was drained"), ("what-if lose w2", "If w2")])
def test_another_question_gets_another_answer(t, other, title):
    t.ask(QUESTION)
    assert title in t.ask(other)


def test_a_small_cluster_is_simulated_again_after_any_change(t, simulations):
    t.ask(QUESTION)
    t.put(pod("shell", on="w1"))
    assert "1 pod would be lost" in t.ask(QUESTION)


def test_a_question_that_waited_behind_its_like_gets_that_answer_with_its_age(t, simulations):
    waiting = t.services.interactions.command(QUESTION, Origin("UOTHER", "CALERTS"))
    t.ask(QUESTION)
    t.put(node("w3"))
    t.now += timedelta(minutes=2)
    reply = waiting.finish()
    assert "as it was 2 min ago" in text_of(rendered(reply.page, reply.context))
    assert len(simulations) == 1


def test_on_a_large_cluster_it_outlives_a_change_of_pods_and_tells_its_age(t, simulations, large):
    t.ask(QUESTION)
    t.put(pod("shell", on="w1"))
    t.now += timedelta(seconds=20)
    assert "Simulated on the cluster as it was 30 s ago." in t.ask(QUESTION)
    assert len(simulations) == 1


@pytest.mark.parametrize(
    ("change", "seconds"),
    [(node("w3"), 0), (budget("web", maxUnavailable=1), 0), (pod("shell"), 60), (pod("shell"), -3600)],
    ids=["a node is added", "a budget is set", "a minute passes", "the clock goes back"],
)
def test_when_a_large_cluster_is_simulated_again(t, simulations, large, change, seconds):
    t.ask(QUESTION)
    t.put(change)
    t.now += timedelta(seconds=seconds)
    t.ask(QUESTION)
    assert len(simulations) == 2


def test_an_answer_from_a_view_that_was_out_of_date_is_not_given_again(t, simulations, large):
    t.set_availability(Availability.STALE)
    t.ask(QUESTION)
    t.set_availability(Availability.CURRENT)
    t.ask(QUESTION)
    assert len(simulations) == 2


def test_a_kept_answer_keeps_no_snapshot_alive(t):
    t.ask(QUESTION, "CWEB")
    snapshot = weakref.ref(t.cluster.publish())
    t.put(pod("shell"))
    t.ask("nodes")
    gc.collect()
    assert snapshot() is None


@pytest.mark.parametrize(
    "question",
    [Scale(Target("web"), parse_replicas("2")), Resize(Target("web"), parse_sizes(["cpu=60"]))],
    ids=["scale", "resize"],
)
def test_one_workload_s_answer_never_outlives_a_change_of_pods(t, large, question):
    t.put(node("roomy", "64"))
    forecasts = RecentForecasts(t.bot.cluster)
    first = forecasts.answer(question, RenderContext(t.now))
    assert forecasts.answer(question, RenderContext(t.now)) is first
    t.put(pod("hog", "64", on="roomy"), pod("other-hog", "64", on="w2"))
    second = forecasts.answer(question, RenderContext(t.now))
    assert [words(each.page.title)[:2] for each in (first, second)] == ["Ye", "No"]
