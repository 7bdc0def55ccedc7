"""`what-if` for a third of the largest cluster that Kubernetes supports."""

import json
import time

import bot.cli  # noqa: F401  # to collect garbage as seldom as the command and the bot do
from bot.cluster.decode import Decoder
from bot.commands.what_ifs import WhatIf
from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.views.render import block_kit
from tests.support.objects import RENDER_CONTEXT, budget, builder_of, words
from tools import large_cluster as large
from tools.bench.figures import show

NODES = 5000


def losses(_folder, _nodes):
    """The other zones have room for less than half of the pods, so the answer also counts the nodes to add."""
    snapshot = cluster()
    print(f"What if one of three zones went, on {NODES:,} nodes")
    lose, drain = WhatIf(("zone=a",)), WhatIf(("zone=a",), is_drain=True)
    for name, question, form in (
        ("lose", lose, as_page),
        ("lose, as JSON, which explains every workload", lose, as_json),
        ("drain, with a budget for each Deployment", drain, as_page),
    ):
        seconds, answer = min((timed(question, snapshot, form) for _ in range(3)), key=lambda each: each[0])
        assert answer.stuck
        show(name, seconds, "s", "the aim for a loss", 5)
        page = answer.page()
        print(f"    {words(page.title)}. {words(*page.parts[1].lines)}")


def cluster():
    builder = builder_of([], known=("Pod", "Node", "Deployment", "ReplicaSet", "PodDisruptionBudget"))
    decoder = Decoder()
    groups = range(NODES * large.PODS_PER_NODE // 20)
    budgets = (budget(f"svc{group}", namespace=large.namespace_of(group), maxUnavailable=1) for group in groups)
    for items in (large.objects(NODES), budgets):
        for item in items:
            for kind, each in decoder.array(json.dumps([item]).encode()):
                builder.put(kind, each)
    return builder.publish()


def as_page(answer):
    block_kit.render(answer.page(), RENDER_CONTEXT)


def as_json(answer):
    answer.data()


def timed(question, snapshot, form):
    """With every index built anew."""
    start = time.monotonic()
    answer = question.answer(StuckWorkloads(snapshot, RENDER_CONTEXT.now), RENDER_CONTEXT)
    form(answer)
    return time.monotonic() - start, answer
