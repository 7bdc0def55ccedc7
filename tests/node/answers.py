"""What an answer must say, and how one is held against that."""

import copy
import re
from dataclasses import dataclass
from datetime import datetime, timedelta

NOT_STUCK = "not stuck"
NOT_READY = "not ready"  # its pods run, so it is listed apart and has no cause
_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z")


@dataclass(frozen=True)
class Expected:
    cause: str  # `a|b` allows either
    actor: str = "team"
    says: tuple[str, ...] = ()  # in the summary or the first fix, which is all that an alert shows
    never: tuple[str, ...] = ()
    command: str = ""  # a part of the first fix's commands
    shows: str = ""  # what those print, if they only look
    workload: str = "web"

    def entry_in(self, answer):
        """The workload's part of what `explain -o json` gave for its namespace."""
        not_ready = [entry | {"cause": NOT_READY} for entry in answer.get("not_ready", ())]
        for entry in answer["pods"] + answer["uncreated"] + not_ready:
            if entry["workload"].endswith(f"/{self.workload}"):
                return entry
        return {"cause": NOT_STUCK, "summary": ""}

    def check(self, answer):
        entry = self.entry_in(answer)
        fix = first_fix(entry)
        commands = "; ".join(" ".join(command) for command in fix["commands"])
        shown = f"{entry['summary']} {fix['text']}"
        faults = [f"it does not say {words!r}" for words in self.says if words not in shown]
        faults += [f"it says {words!r}" for words in self.never if words in shown]
        if entry["cause"] not in self.cause.split("|"):
            faults.append(f"the cause is {entry['cause']}, not {self.cause}")
        if fix.get("actor", self.actor) != self.actor:
            faults.append(f"it is not for the {self.actor}")
        if self.command not in commands:
            faults.append(f"its command lacks {self.command!r}")
        assert not faults, f"{'; '.join(faults)}\n{shown}\n{commands}"


def first_fix(entry):
    return (entry.get("fixes") or [{"text": "", "commands": []}])[0]


def aged(dump, by):
    """The dump as if all had begun that much earlier. Nodes still report, and events that repeat still do."""
    result = copy.deepcopy(dump)
    for item, original in zip(result["items"], dump["items"], strict=True):
        _move_back(item, by)
        if item["kind"] == "Node":
            item["status"]["conditions"] = original["status"]["conditions"]
        if item["kind"] == "Event" and item.get("count", 1) > 1:
            item["lastTimestamp"] = original["lastTimestamp"]
    return result


def _move_back(value, by: timedelta):
    for key, part in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(part, dict | list):
            _move_back(part, by)
        elif isinstance(part, str) and _TIME.fullmatch(part):
            value[key] = (datetime.fromisoformat(part) - by).strftime("%Y-%m-%dT%H:%M:%SZ")
