"""The buttons for what people ask next, so that nobody has to guess the words, and the dialog for another size."""

from collections.abc import Sequence

from bot.model.causes import Cause
from bot.model.controllers import Controller
from bot.model.text import Code, Count, Fact, Strong, joined, listing, say
from bot.model.workloads import Workload
from bot.views.document import Action, Actions, Button, Context, Input, Page, RenderContext, text
from bot.views.finding import name_of, target_of

HELP: Button = ("Help", Action.ASK, "help")
IN_GENERAL: Sequence[Button] = (
    ("What is stuck", Action.ASK, "explain"),
    ("Capacity", Action.ASK_CAPACITY, "capacity"),
    ("Quota", Action.ASK, "quota"),
)
REPLICAS = Input("replicas", "Or replicas", "5")
SIZES = (Input("memory", "Memory request", "12Gi"), Input("cpu", "CPU request", "500m or 2"))
_HOW_IT_WORKS = "Leave all empty for the most that fits. This is simulated, and nothing in the cluster changes."
_MOST_CONTAINERS = 4
_RESIZABLE = ("Deployment", "StatefulSet", "DaemonSet")
_OF_SIZE = (Cause.CPU, Cause.MEMORY, Cause.EXTENDED_RESOURCE, Cause.POD_LIMIT, Cause.QUOTA)


def about(workload: Workload, cause: Cause | None = None, *, but: Sequence[str | None] = ()) -> list[Button]:
    """`but` has the topics to leave out."""
    buttons: list[Button] = []
    for label, topic in (("What changed", "changes"), ("Other fixes", "fixes")):
        if topic not in but:
            buttons.append((label, Action.ASK, f"explain {target_of(workload)} --show {topic}"))
    if cause in (None, *_OF_SIZE) and workload.kind in _RESIZABLE:
        buttons.append(try_size(target_of(workload)))
    return buttons


def try_size(target: str) -> Button:
    return "Try another size", Action.TRY_SIZE, target


def not_followed(reason: Fact, buttons: Sequence[Button]) -> Page:
    return Page(reason, [text(reason)], [Actions([*buttons, HELP])])


def size_dialog(workload: Workload, controller: Controller | None, context: RenderContext) -> Page:
    title = say("Would {name} run with another size or count?", name=Strong(name_of(workload)))
    heading = text(joined((title, context.cluster_label)), _as_it_is(controller))
    return Page(title, [heading, *SIZES, REPLICAS, Context(_HOW_IT_WORKS)])


def _as_it_is(controller: Controller | None) -> Fact | None:
    if controller is None or controller.template is None:
        return None
    lines: list[Fact] = [say("It wants {count}.", count=Count(controller.desired, "replica"))]
    for container in controller.template.spec.containers[:_MOST_CONTAINERS]:
        requests = [Code(f"{name}={amount}") for name, amount in container.resources.requests.items()]
        if requests:
            lines.append(say("{name} asks for {requests}.", name=Code(container.name), requests=listing(requests)))
    return joined(lines, " ")
