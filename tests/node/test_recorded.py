"""Replays what the real node reported. `make test-node RECORD=1` records it again."""

import gzip
import json
from dataclasses import replace

import pytest

from tests.node.answers import aged
from tests.node.situations import SITUATIONS, cases

# One workload's failed pull looks the same whether the name or the registry is at fault.
_ONLY_THE_MESSAGE_TELLS = ("registry-out-of-order", "registry-rate-limit")


def recorded(situation):
    dump = json.loads(gzip.decompress(situation.recording.read_bytes()))
    return (aged(dump, situation.after) if situation.after else dump)["items"]


def in_unknown_words(value):
    if isinstance(value, dict):
        return {
            key: "es ist etwas passiert" if key == "message" else in_unknown_words(part) for key, part in value.items()
        }
    return list(map(in_unknown_words, value)) if isinstance(value, list) else value


@pytest.mark.parametrize(("situation", "expected"), cases())
def test_the_answer(cli, situation, expected):
    expected.check(cli("explain", "-f", recorded(situation), "-n", situation.name, "-o", "json").json)


@pytest.mark.parametrize(("situation", "expected"), cases())
def test_with_every_message_unknown_the_stage_the_owner_and_a_step_remain(cli, situation, expected):
    answer = cli("explain", "-f", in_unknown_words(recorded(situation)), "-n", situation.name, "-o", "json").json
    actor = "team" if situation.name in _ONLY_THE_MESSAGE_TELLS else expected.actor
    replace(expected, actor=actor, says=(), never=("does not know", "mend what they name")).check(answer)
    assert all(entry["fixes"] for entry in answer["pods"] + answer["uncreated"])


def test_a_failing_init_container_s_log_is_not_asked_for_by_previous(cli):
    """On a real node that fails for as long as the container's state is `terminated`."""
    [situation] = [each for each in SITUATIONS if each.name == "init-container-fails"]
    [pod] = cli("explain", "-f", situation.recording, "-o", "json").json["pods"]
    assert pod["fixes"][0]["commands"] == [["kubectl", "-n", situation.name, "logs", pod["name"], "-c", "migrate"]]


def test_each_recording_is_of_a_situation():
    recordings = {each.recording for each in SITUATIONS}
    assert set(SITUATIONS[0].recording.parent.iterdir()) == recordings
