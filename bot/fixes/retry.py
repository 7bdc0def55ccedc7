"""A controller that has long been refused waits up to 17 minutes to try again, and a Deployment may give up."""

from bot.model.controllers import Controller
from bot.model.proposals import Command, kubectl

_MARK = "why-pending/retry"


def try_again(controller: Controller) -> tuple[Command, Command]:
    """Any change to its object wakes it. This one restarts nothing, and leaves nothing behind."""
    annotate = controller.namespace, "annotate", f"{controller.kind.lower()}/{controller.name}"
    return kubectl(*annotate, f"{_MARK}=now", "--overwrite"), kubectl(*annotate, f"{_MARK}-")
