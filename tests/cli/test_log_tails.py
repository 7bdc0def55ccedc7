"""The end of a failing container's log. `tests/node` reads one from a real kubelet."""

from types import SimpleNamespace

import pytest

from bot.cli.log_tails import log_tails
from bot.commands.questions import Explain
from bot.model.errors import ClusterError
from bot.views.document import Preformatted
from tests.support.objects import RENDER_CONTEXT, node, stuck_workloads_of, words
from tests.support.starting import CRASH_LOOP, ended, running_since, unready


def tails_of(pod, read):
    answer = Explain(details=True).answer(stuck_workloads_of([node("w1"), pod]), RENDER_CONTEXT)
    return list(log_tails(answer, SimpleNamespace(api=SimpleNamespace(last_lines=read))))


def test_a_log_stays_text():
    *_, shown = tails_of(unready("cart", last=ended(1), restarts=3), lambda log, count: "one\n\x1b[2Jtwo\n")
    assert isinstance(shown, Preformatted)
    assert (shown.text.startswith("one\n"), shown.text.endswith("[2Jtwo"), "\x1b" in shown.text) == (True, True, False)


def test_of_a_container_that_runs_again_it_is_the_run_that_failed():
    again = unready("cart", running_since(9), ended(1), restarts=3)
    *_, shown = tails_of(again, lambda log, count: f"previous={log.is_previous}")
    assert shown.text == "previous=True"


def test_without_the_right_the_answer_says_so():
    def forbidden(log, count):
        raise ClusterError("pods/log is forbidden", 403)

    *_, note = tails_of(unready("cart", last=ended(1), restarts=3), forbidden)
    assert words(note.line) == "The log of `app` in shop/cart could not be read: pods/log is forbidden"


@pytest.mark.parametrize("state", [CRASH_LOOP, ended(1)], ids=["backing off", "just ended"])
def test_of_one_that_does_not_run_it_is_the_latest_since_the_one_before_may_be_gone(state):
    *_, shown = tails_of(unready("cart", state, ended(1), restarts=3), lambda log, count: f"previous={log.is_previous}")
    assert shown.text == "previous=False"
