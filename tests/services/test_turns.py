import threading

import pytest

from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.services import turns as turns_module
from bot.services.turns import Turns
from tests.support.objects import T0, builder_of, node, replica
from tests.support.programs import eventually


def scan_in_background(turns):
    """Returns an event that is set once the scan has taken its step."""
    done = threading.Event()

    def scan():
        with turns.scanning():
            turns.give_way()
        done.set()

    threading.Thread(target=scan, daemon=True).start()
    return done


def test_a_scan_waits_until_the_answer_is_made():
    turns = Turns(longest_pause=600)
    with turns.answering():
        done = scan_in_background(turns)
        assert not done.wait(0.1)
        turns.give_way()  # the answer's own diagnosis never waits
    assert done.wait(60)


def test_a_slow_answer_does_not_hold_a_scan_up_for_good():
    turns = Turns(longest_pause=0.01)
    with turns.answering():
        assert scan_in_background(turns).wait(60)


def test_a_scan_that_has_given_way_enough_waits_no_more():
    turns = Turns(longest_pause=600, most_per_scan=0)
    with turns.answering():
        assert scan_in_background(turns).wait(60)


def test_another_thread_can_diagnose_while_a_diagnosis_is_paused():
    snapshot = builder_of([node("w1", cpu="4"), replica("web", 0, "5"), replica("api", 0, "5")]).publish()
    meanwhile = []

    def pause():
        if threading.current_thread() is scanning and not meanwhile:
            command = threading.Thread(target=lambda: meanwhile.append(other.lead.cause), daemon=True)
            command.start()
            command.join(60)

    scanning = threading.current_thread()
    one, other = StuckWorkloads(snapshot, T0, pause=pause).worst_first(T0.replace(year=T0.year + 1))
    cause = one.diagnoses[0].finding.cause
    assert meanwhile == [cause]


def test_scans_run_one_at_a_time_and_a_long_one_lets_another_in():
    turns = Turns(longest_step=600)
    with turns.scanning():
        done = scan_in_background(turns)
        assert not done.wait(0.2)
        eventually(lambda: turns.give_way() or done.is_set())


def test_a_scan_that_hangs_holds_up_no_other():
    turns = Turns(longest_step=0.01)
    with turns.scanning():
        assert scan_in_background(turns).wait(60)
        turns.give_way()


@pytest.fixture
def heavy_step(monkeypatch):
    """Starts heavy work whose turn is over at once, and returns an event that is set when it has taken its step."""
    monkeypatch.setattr(turns_module, "_HEAVY_TURN_SECONDS", 0)

    def start(turns):
        done = threading.Event()

        def work():
            with turns.in_background():
                turns.give_way()
            done.set()

        threading.Thread(target=work, daemon=True).start()
        return done

    return start


@pytest.mark.parametrize("other_work", [Turns.answering, Turns.scanning])
def test_heavy_work_waits_for_answers_and_for_scans(heavy_step, other_work):
    turns = Turns(longest_pause=600)
    with other_work(turns):
        done = heavy_step(turns)
        assert not done.wait(0.1)
    assert done.wait(60)


def test_a_scan_that_never_ends_does_not_hold_heavy_work_up_for_good(heavy_step):
    turns = Turns(longest_pause=0.01)
    with turns.scanning():
        assert heavy_step(turns).wait(60)
