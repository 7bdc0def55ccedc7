import pytest

from tests.support.objects import T0

ROUTES = [{"channel": "CSHOP", "namespaces": ["shop"]}]


@pytest.fixture
def t(timeline):
    """shop/web was stuck from hour 0 to 2, and has been again since hour 5. It is hour 6."""
    made = timeline(routes=ROUTES, reopen_within="0s", remind_every="off")
    pods = made.stick("web")
    made.run("2h", every="30m")
    made.start(*pods)
    made.run("3h", every="30m")
    made.stick("web", [1])
    made.run("1h", every="30m")
    return made


def test_each_incident_has_its_date_its_length_and_its_thread(t):
    answer = t.ask("history web", "CSHOP")
    assert f"<!date^{int(T0.timestamp())}^{{date_short_pretty}} at {{time}}|2026-03-02 10:00 UTC>, for 2 h;" in answer
    assert "15:00 UTC>, stuck for 1 h so far" in answer
    assert [f"/CSHOP/p{post.ts}|Thread>" in answer for post in t.posts()] == [True, True]


def test_no_link_leads_to_a_channel_that_is_not_the_asker_s(t):
    answer = t.ask("history web")
    assert "2 incidents" in answer
    assert "Thread" not in answer


@pytest.mark.parametrize(
    ("option", "heading", "total"),
    [
        ("", "2 incidents on record", "3 h"),
        ("--since 5h", "2 incidents in the last 5 h", "2 h"),
        ("--since 2h", "1 incident in the last 2 h", "1 h"),
    ],
)
def test_only_the_time_within_the_period_counts(t, option, heading, total):
    answer = t.ask(f"history web {option}", "CSHOP")
    assert heading in answer
    assert f"Stuck in all: shop/web for {total}." in answer


def test_it_does_not_vouch_for_the_time_before_its_records(t):
    assert "My records go back only 6 h." in t.ask("history web --since 7d", "CSHOP")
    assert "go back only" not in t.ask("history web --since 5h", "CSHOP")
