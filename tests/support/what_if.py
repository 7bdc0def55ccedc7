"""Running workloads for `what-if`, and its answer for them."""

from dataclasses import replace

from rich.console import Console

from bot.commands import grammar
from bot.commands.parser import build_command
from bot.commands.what_ifs import WhatIf
from bot.model.audience import Audience
from bot.views.render.terminal import render
from tests.support.objects import (
    RENDER_CONTEXT,
    bound,
    controller,
    deployment,
    mounting,
    pod,
    stuck_workloads_of,
    thing,
)

KNOWN = ("Pod", "Node", "PodDisruptionBudget", "NodeClaim")


def serving(app, cpu, on, **spec):
    """A Deployment with a ready pod on each of these nodes."""
    return deployment(pod(app, cpu, **spec), replicas=len(on), on=on, pending=0)


def in_namespace(namespace, items):
    return [item | {"metadata": item["metadata"] | {"namespace": namespace}} for item in items]


def database(on, volumes_at=(), *, cpu="100m", status=None, **spec):
    """The StatefulSet db. `volumes_at` has the label of the nodes that reach each pod's volume."""
    items = [controller("StatefulSet", pod("db", cpu), status, replicas=len(on), **spec)]
    for ordinal, name in enumerate(on):
        labels = {"app": "db", "controller-revision-hash": "db-1"}
        claims = [f"data-db-{ordinal}"] if volumes_at else []
        items.append(pod(f"db-{ordinal}", on=name, labels=labels, owner="StatefulSet/db", volumes=mounting(*claims)))
        items += bound(claims[0], volumes_at[ordinal]) if claims else []
    return items


class Foretold:
    def __init__(self, question, items, known=KNOWN):
        event, *targets = question.split()
        asked = WhatIf(tuple(targets), is_drain=event == "drain")
        answer = asked.answer(stuck_workloads_of(items, known), RENDER_CONTEXT)
        self.data = answer.data()
        self.text = render(answer.page(), RENDER_CONTEXT, Console()).plain
        self.stuck = {each["workload"].split("/")[1]: (each["count"], each["cause"]) for each in self.data["stuck"]}
        self.blocked_by = [each["name"] for each in self.data["blocked_by"]]
        self.lost = [each["name"] for each in self.data["lost"]]

    @property
    def fix(self):
        return self.data["stuck"][0]["fixes"][0]


class Asked:
    """Any command of the grammar, and its answer."""

    def __init__(self, command, items, known=KNOWN, context=RENDER_CONTEXT):
        name, *words = command.split()
        parser = build_command({"what-if": grammar.what_if, "quota": grammar.quota}[name])
        self.request = parser.request(parser.make_context(name, words))
        answer = self.request.answer(stuck_workloads_of(items, known), context)
        self.data, self.stuck = answer.data(), answer.stuck
        self.text = render(answer.page(), replace(context, audience=context.audience.reach), Console(width=400)).plain
        self.verdict = self.text.splitlines()[0]

    @property
    def commands(self):
        return [" ".join(argv) for argv in self.data["commands"]]


def as_team(*namespaces, in_chat=False):
    return replace(RENDER_CONTEXT, audience=Audience(frozenset(namespaces)), in_chat=in_chat)


def quota(name, namespace="shop", **lines):
    """Each line, with `_` for `.`, is what is used and what is allowed."""
    used, hard = ({line.replace("_", "."): pair[side] for line, pair in lines.items()} for side in (0, 1))
    return thing("ResourceQuota", name, namespace, spec={"hard": hard}, status={"used": used})


def failing(items, reason, message=""):
    """With the last of the pods waiting for this reason."""
    *_, last = (item for item in items if item["kind"] == "Pod")
    container = {"name": "app", "state": {"waiting": {"reason": reason, "message": message}}}
    status = {"phase": "Pending", "containerStatuses": [container]}
    if reason == "CrashLoopBackOff":
        container |= {"restartCount": 9, "lastState": {"terminated": {"reason": "Error", "exitCode": 1}}}
        status |= {"phase": "Running", "conditions": [{"type": "Ready", "status": "False"}]}
    return [item | {"status": status} if item is last else item for item in items]
