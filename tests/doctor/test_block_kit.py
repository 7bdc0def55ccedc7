import pytest

from bot.doctor.block_kit import check_block_kit

ANSWERS = {
    "all is taken": (set(), [], ["ok", "ok", "ok"]),
    "no charts": ({"data_visualization"}, [], ["ok", "warn", "ok"]),
    "no sections": ({"section"}, [], ["FAIL", "FAIL", "FAIL"]),
    "no such method": (set(), ["unknown_method"], ["note"]),
    "an outage": (set(), [500], ["note"]),
    "a rate limit on the way": (set(), [None, "plain 429"], ["ok", "note"]),
}


@pytest.mark.parametrize(("refused", "faults", "verdicts"), ANSWERS.values(), ids=ANSWERS)
def test_slack_s_answer_gives_the_verdict(slack, chat, refused, faults, verdicts):
    slack.refused_blocks, slack.faults["blocks.validate"] = refused, list(faults)
    assert [result.verdict for result in check_block_kit(chat)] == verdicts
    assert {method for method, _ in slack.calls} == {"blocks.validate"}


def test_a_refusal_gives_slack_s_reason_and_the_place(slack, chat):
    slack.refused_blocks = {"section"}
    assert "unsupported type: section, at /0/type" in next(check_block_kit(chat)).detail


def test_the_samples_are_an_alert_a_digest_and_a_home_tab(slack, chat):
    list(check_block_kit(chat))
    alert, digest, home = (arguments for _, arguments in slack.calls)
    assert "Acknowledge" in alert["blocks"]
    assert "digest" in digest["blocks"]
    assert "ml/trainer" in home["view"]
