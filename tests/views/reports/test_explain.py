from tests.support.objects import node, pod


def test_details_quote_the_scheduler_without_secrets(cli):
    stuck = pod("api", "9", said="the extender at https://a.example/?token=hunter2 failed")
    details = cli("explain", "--details", "-f", [node("w1"), stuck]).out
    assert "The scheduler's words: `the extender at https://a.example/?token=[hidden] failed`" in details
    assert "hunter2" not in details


def test_details_shorten_a_long_message_in_the_middle(cli):
    stuck = pod("api", "9", said=f"start {'a' * 5000} end")
    details = cli("explain", "--details", "-f", [node("w1"), stuck]).out
    [line] = [line for line in details.splitlines() if line.startswith("The scheduler's words")]
    assert len(line) < 700
    assert line.endswith(" end`")
