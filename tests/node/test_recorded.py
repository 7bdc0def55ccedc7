"""Replays what the real node reported. `make test-node RECORD=1` records it again."""

import gzip
import json

import pytest

from tests.node.answers import aged
from tests.node.situations import SITUATIONS, cases


@pytest.mark.parametrize(("situation", "expected"), cases())
def test_the_answer(cli, situation, expected):
    dump = json.loads(gzip.decompress(situation.recording.read_bytes()))
    if situation.after:
        dump = aged(dump, situation.after)
    expected.check(cli("explain", "-f", dump["items"], "-n", situation.name, "-o", "json").json)


def test_a_failing_init_container_s_log_is_not_asked_for_by_previous(cli):
    """On a real node that fails for as long as the container's state is `terminated`."""
    [situation] = [each for each in SITUATIONS if each.name == "init-container-fails"]
    [pod] = cli("explain", "-f", situation.recording, "-o", "json").json["pods"]
    assert pod["fixes"][0]["commands"] == [["kubectl", "-n", situation.name, "logs", pod["name"], "-c", "migrate"]]


def test_each_recording_is_of_a_situation():
    recordings = {each.recording for each in SITUATIONS}
    assert set(SITUATIONS[0].recording.parent.iterdir()) == recordings
