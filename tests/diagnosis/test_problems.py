"""What the platform is told that a problem's pods need."""

import pytest

from bot.diagnosis.problems import Problem
from tests.support.objects import GPU, RENDER_CONTEXT, node, pod, stuck_workloads_of, words

FULL_OF_GPUS = [node("g1", more={GPU: "2"}), pod("first", "2", on="g1", namespace="ml", more={GPU: "2"})]
TRAINER = pod("trainer", "1", "1Gi", more={GPU: "2"})
CRUNCHER = pod("cruncher", "3", "1Gi")
NEEDS = {
    "only devices are short": ([TRAINER], f"2 {GPU}"),
    "only CPU is short": ([CRUNCHER], "3 CPUs 1Gi of memory"),
    "both are": ([TRAINER, CRUNCHER], f"2 {GPU} 4 CPUs 2Gi of memory"),
}


@pytest.mark.parametrize(("waiting", "need"), NEEDS.values(), ids=NEEDS)
def test_the_need_is_of_what_is_short(waiting, need):
    workloads = list(stuck_workloads_of([*FULL_OF_GPUS, *waiting]).worst_first(RENDER_CONTEXT.now))
    problem = Problem(workloads[0].quick.lead.root_cause, workloads)
    assert words(*problem.for_platform().need) == need
