"""`what-if` has a queue of its own, wherever it is asked. The stand-in for Slack talks to the real handlers."""

import threading
from contextlib import closing

import pytest

from bot.commands import what_ifs
from bot.listeners import heavy_queue
from bot.services.turns import Turns
from bot.views.document import Action, Actions, Page
from bot.views.messages.help import STOPPING, TAKES_A_WHILE, TOO_BUSY
from tests.support.programs import eventually
from tests.support.slack import text_of
from tests.support.timeline import Timeline, rendered
from tests.support.what_if import serving

QUESTION, ANSWER = "what-if lose w1", "If w1 was lost"


class Simulations:
    """Each is held until it is let go."""

    def __init__(self):
        self._forecast = what_ifs.forecast
        self.may_end = threading.Event()
        self.count = 0
        self.faults = []

    def forecast(self, *arguments, **options):
        self.count += 1
        assert self.may_end.wait(60)
        if self.faults:
            raise self.faults.pop()
        return self._forecast(*arguments, **options)


@pytest.fixture
def simulations(monkeypatch):
    held = Simulations()
    monkeypatch.setattr(what_ifs, "forecast", held.forecast)
    monkeypatch.setattr(heavy_queue, "_NOTICE_AFTER_SECONDS", 0)
    yield held
    held.may_end.set()


@pytest.fixture
def t(tmp_path):
    with closing(Timeline(f"sqlite:///{tmp_path}/test.db")) as t:
        t.directory.members["UASKER"] = t.directory.members["UCLICKER"] = ["CALERTS"]
        yield t


@pytest.fixture(autouse=True)
def answering(t, listen):
    return listen(t)


def hears(slack, identifier, words):
    return eventually(lambda: words in text_of(slack.responses.get(identifier, {})), pause=0.002)


def button(t, action):
    return rendered(Page("Old answer", [Actions([("Press", action, QUESTION)])]), t.bot.cluster.context(None))


def by_command(t, slack):
    identifier = slack.command(QUESTION)
    return lambda: slack.responses.get(identifier)


def by_mention(t, slack):
    thread = slack.says(QUESTION, "CALERTS")
    return lambda: slack.replies(thread)[-1:]


def by_mention_elsewhere(t, slack):
    slack.says(QUESTION, "CELSEWHERE")
    return lambda: slack.ephemeral[-1:]


def by_direct_message(t, slack):
    slack.says(QUESTION, "DASKER")
    return lambda: slack.posts(channel="DASKER")[-1:]


def by_share(t, slack):
    identifier = slack.press(button(t, Action.SHARE), "Press", channel={"id": "CALERTS"})
    return lambda: slack.responses.get(identifier)


def in_a_modal(t, slack):
    slack.press(button(t, Action.ASK_DETAILS), "Press", view={"type": "home"})
    return lambda: list(slack.modals.values())


@pytest.mark.parametrize("ask", [by_command, by_mention, by_mention_elsewhere, by_direct_message, by_share, in_a_modal])
def test_the_asker_is_told_that_it_takes_a_while_and_then_gets_the_answer(t, slack, simulations, ask):
    latest = ask(t, slack)
    eventually(lambda: TAKES_A_WHILE in text_of(latest()))
    simulations.may_end.set()
    eventually(lambda: ANSWER in text_of(latest()))


def test_of_a_share_the_channel_reads_only_the_answer(t, slack, simulations):
    latest = by_share(t, slack)
    assert eventually(latest)["response_type"] == "ephemeral"
    simulations.may_end.set()
    eventually(lambda: ANSWER in text_of(latest()))
    assert latest()["response_type"] == "in_channel"


def test_an_answer_that_comes_soon_comes_alone(slack, monkeypatch):
    monkeypatch.setattr(heavy_queue, "_NOTICE_AFTER_SECONDS", 600)
    thread = slack.says(QUESTION, "CALERTS")
    [reply] = eventually(lambda: slack.replies(thread))
    assert ANSWER in text_of(reply)


def test_a_full_queue_says_so_and_holds_up_no_cheap_question(slack, simulations):
    waiting = [slack.command(QUESTION) for _ in range(heavy_queue.MOST_QUESTIONS)]
    assert all(hears(slack, each, TAKES_A_WHILE) for each in waiting)
    assert TOO_BUSY in slack.ask(QUESTION)
    assert "capacity" in slack.ask("help")
    assert "2 nodes" in slack.ask("nodes")

    simulations.may_end.set()
    assert all(hears(slack, each, ANSWER) for each in waiting)
    assert simulations.count == 1
    assert hears(slack, slack.command(QUESTION), ANSWER)


def test_a_simulation_that_fails_costs_no_other(slack, simulations, contained_bugs):
    simulations.faults.append(ZeroDivisionError())
    first = slack.command(QUESTION)
    eventually(lambda: simulations.count)
    second = slack.command(QUESTION)
    simulations.may_end.set()
    assert hears(slack, first, "could not be shown, through a bug")
    assert type(contained_bugs.pop()) is ZeroDivisionError
    assert hears(slack, second, ANSWER)


def test_a_notice_that_cannot_be_sent_does_not_cost_the_answer(t, slack, simulations):
    slack.faults["chat.postMessage"] = [500]
    latest = by_mention(t, slack)
    eventually(lambda: not slack.faults["chat.postMessage"])
    simulations.may_end.set()
    eventually(lambda: ANSWER in text_of(latest()))


def test_a_question_whose_turn_does_not_come_is_given_up(slack, simulations, monkeypatch):
    first = slack.command(QUESTION)
    eventually(lambda: simulations.count)
    monkeypatch.setattr(heavy_queue, "_LONGEST_WAIT_SECONDS", 0)
    assert hears(slack, slack.command("what-if lose w2"), TOO_BUSY)
    simulations.may_end.set()
    assert hears(slack, first, ANSWER)


def test_stopping_waits_for_no_simulation_and_tells_those_who_wait(slack, simulations, answering):
    waiting = [slack.command(QUESTION) for _ in range(2)]
    assert all(hears(slack, each, TAKES_A_WHILE) for each in waiting)
    answering.stop()
    assert all(STOPPING in text_of(slack.responses[each]) for each in waiting)


def test_a_scan_does_not_wait_for_a_simulation(t, slack, simulations):
    turns = t.services.fleet.turns = Turns(longest_pause=600)
    asked = slack.command(QUESTION)
    eventually(lambda: simulations.count)
    scanned = threading.Event()

    def scan():
        with turns.scanning():
            turns.give_way()
        scanned.set()

    threading.Thread(target=scan, daemon=True).start()
    assert scanned.wait(30)
    simulations.may_end.set()
    assert hears(slack, asked, ANSWER)


def test_a_simulation_gives_way_for_each_pod(t, monkeypatch):
    t.put(*serving("web", "1", ["w1"] * 3))
    pauses = []
    monkeypatch.setattr(t.services.fleet.turns, "give_way", lambda: pauses.append(None))
    t.ask(QUESTION)
    assert len(pauses) >= 3
