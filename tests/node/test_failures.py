"""Stages each situation on a real node, checks its answer, and carries out that answer's first commands."""

import gzip
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor, wait
from typing import NamedTuple

import pytest

from tests.node.answers import aged, first_fix
from tests.node.situations import cases
from tests.node.stage import IMAGE, NEIGHBOUR, Stage
from tests.support.guest.images import busybox_image
from tests.support.guest.node import RealNode
from tests.support.process import COMMAND, environment

pytestmark = pytest.mark.guest

AT_ONCE = 4  # with more, the guest is starved and makes errors of its own
ONLY_LOOKING = {"logs", "describe", "get"}


class Outcome(NamedTuple):
    answer: dict
    letdowns: dict  # by workload: how its first commands fell short, if they did


def explain(stage, *options, dump=None):
    """From the cluster itself, unless there is a dump."""
    source, given = ["--kubeconfig", stage.node.cluster.kubeconfig], None
    if dump:
        source, given = ["-f", "-"], json.dumps(dump)
    command = [*COMMAND, "explain", "-n", stage.namespace, *options, *source]
    done = subprocess.run(command, input=given, env=environment(), capture_output=True, text=True, check=False)
    assert done.returncode in (0, 1), done.stderr
    return done.stdout


def carry_out(stage, expected, fix):
    """Commands that change something must make the workload run. Those that look must show the reason."""
    printed = "".join(stage.node.cluster.run(command, stdin=fix["yaml"]).stdout for command in fix["commands"])
    if any(ONLY_LOOKING.isdisjoint(command) for command in fix["commands"]):
        return None if stage.becomes_whole(expected.workload) else f"it does not run after {fix['commands']}"
    if fix["commands"] and expected.shows not in printed:
        return f"{fix['commands']} did not show {expected.shows!r}, but:\n{printed}"
    if expected.shows and "logs" in fix["commands"][0] and expected.shows not in (details := explain(stage, "-d")):
        return f"the details lack the log's {expected.shows!r}:\n{details}"
    return None


def play(node, situation, *, after, records):
    wait(after)
    with Stage(node, situation.name) as stage:
        situation.stage(stage)
        dump = stage.dump()
        if records:
            situation.recording.write_bytes(gzip.compress(json.dumps(dump).encode(), mtime=0))
        answer = json.loads(explain(stage, "-o", "json", dump=situation.after and aged(dump, situation.after)))
        letdowns = {
            expected.workload: carry_out(stage, expected, first_fix(expected.entry_in(answer)))
            for expected in situation.expected
        }
    return Outcome(answer, letdowns)


@pytest.fixture(scope="module")
def outcomes(request, tmp_path_factory):
    """A future for each situation that is selected. All are staged in the background, a few at a time."""
    tests = [test for test in request.session.items if test.module is request.module]
    selected = dict.fromkeys(test.callspec.params["situation"] for test in tests)
    pool, futures = ThreadPoolExecutor(AT_ONCE), {}
    with RealNode(tmp_path_factory.mktemp("node")) as node:
        node.registry.push(IMAGE, busybox_image())
        Stage(node, NEIGHBOUR).serve(name="neighbour")
        for situation in sorted(selected, key=lambda each: each.is_alone):
            earlier = list(futures.values()) if situation.is_alone else []
            futures[situation] = pool.submit(play, node, situation, after=earlier, records=request.config.option.record)
        yield futures
        pool.shutdown(wait=False, cancel_futures=True)


@pytest.mark.parametrize(("situation", "expected"), cases())
def test_the_answer_and_its_first_commands(outcomes, situation, expected):
    outcome = outcomes[situation].result()
    expected.check(outcome.answer)
    assert not outcome.letdowns[expected.workload]
