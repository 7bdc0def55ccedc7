"""What a button holds in Slack, and how that is read back when someone presses it.

action ID     value
v2.details    ["prod-eu","17"]    the cluster, or "" for all that the presser may see, and the button's own value
v2.ask.2      ["","quota"]        the IDs in a row must differ, so the one action that may come twice has its position
"""

from typing import NamedTuple

import msgspec

from bot.model.errors import UsageError
from bot.views.document import Action

_MAX_VALUE = 2000


class Press(NamedTuple):
    action: Action
    value: str
    cluster: str


def encode(action: Action, value: str, cluster: str, position: int = 0) -> dict[str, str] | None:
    """None for a button that Slack would refuse, or that holds nothing."""
    held = msgspec.json.encode((cluster, value)).decode()
    if not value or len(held) > _MAX_VALUE:
        return None
    return {"action_id": f"v2.{action}.{position}" if action == Action.ASK else f"v2.{action}", "value": held}


def decode(action_id: str, held: str) -> Press:
    version, _, name = action_id.partition(".")
    try:
        if version == "v2":
            cluster, value = msgspec.json.decode(held, type=tuple[str, str])
            return Press(Action(name.partition(".")[0]), value, cluster)
    except (ValueError, msgspec.DecodeError):
        pass
    raise unknown_button()


def is_press_of(action_id: str, *actions: Action) -> bool:
    return action_id.partition(".")[2] in actions


def unknown_button() -> UsageError:
    return UsageError("That button is no longer offered. Please use a command, or the buttons of a newer message.")
