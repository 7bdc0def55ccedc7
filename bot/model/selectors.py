"""Label selectors and node selector terms, with the API's matching rules."""

import re
from collections.abc import Mapping

from msgspec import Struct

from bot.model.meta import Labels, Record

NAME_FIELD = "metadata.name"  # the one field that a node selector term can match


class Requirement(Struct, frozen=True, gc=False):
    key: str
    operator: str = "In"
    values: tuple[str, ...] = ()

    def accepts(self, value: str | None) -> bool:
        """Whether a label with this value passes; None is an absent label."""
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
            case "Gt" | "Lt" if value is not None and len(self.values) == 1:
                return compares(value, self.operator, self.values[0])
        return False

    def __str__(self) -> str:
        if self.operator in ("In", "NotIn") and len(self.values) == 1:
            return f"{self.key}{'=' if self.operator == 'In' else '!='}{self.values[0]}"
        if self.operator in ("Exists", "DoesNotExist"):
            return self.key if self.operator == "Exists" else f"!{self.key}"
        if self.operator in ("Gt", "Lt"):
            return f"{self.key}{'>' if self.operator == 'Gt' else '<'}{','.join(self.values)}"
        return f"{self.key} {self.operator.lower()} ({', '.join(self.values)})"


def compares(value: str, operator: str, bound: str) -> bool:
    """Gt and Lt, which hold only between integers."""
    if not all(re.fullmatch(r"[+-]?[0-9]{1,19}", text) for text in (value, bound)):
        return False
    return int(value) > int(bound) if operator == "Gt" else int(value) < int(bound)


Selector = tuple[Requirement, ...]


def selects(selector: Selector, labels: Mapping[str, str]) -> bool:
    return all(requirement.accepts(labels.get(requirement.key)) for requirement in selector)


def equalities(labels: Mapping[str, str]) -> Selector:
    return tuple(Requirement(key, "In", (value,)) for key, value in labels.items())


def show_selector(selector: Selector) -> str:
    return ", ".join(map(str, selector)) or "any labels"


_CLAUSE = re.compile(
    r"\s*(?:(?P<absent>!)\s*)?(?P<key>[\w./-]+)\s*"
    r"(?:(?P<sign>==|!=|=)\s*(?P<value>[\w.-]*)|\s(?P<word>in|notin)\s*\((?P<values>[\w.,\s-]*)\))?\s*(?:,(?=.)|$)"
)


def parse_selector(text: str) -> Selector:
    """kubectl's -l syntax."""
    requirements = []
    position = 0
    while position < len(text):
        clause = _CLAUSE.match(text, position)
        if clause is None or (clause["absent"] and (clause["sign"] or clause["word"])):
            raise ValueError(
                f"{text[:80]!r} is not a label selector; write it like pool=gpu,zone!=a or 'tier in (a,b)'"
            )
        requirements.append(_requirement(clause))
        position = clause.end()
    return tuple(requirements)


def _requirement(clause: re.Match[str]) -> Requirement:
    key = clause["key"]
    if clause["sign"]:
        return Requirement(key, "NotIn" if clause["sign"] == "!=" else "In", (clause["value"],))
    if clause["word"]:
        values = tuple(value.strip() for value in clause["values"].split(","))
        return Requirement(key, "In" if clause["word"] == "in" else "NotIn", values)
    return Requirement(key, "DoesNotExist" if clause["absent"] else "Exists")


class LabelSelector(Record):
    match_labels: Labels = {}
    match_expressions: Selector = ()

    @property
    def requirements(self) -> Selector:
        return equalities(self.match_labels) + self.match_expressions


class NodeTerm(Record):
    match_expressions: Selector = ()
    match_fields: Selector = ()


class NodeSelector(Record):
    """A node passes if it meets any one term."""

    node_selector_terms: tuple[NodeTerm, ...] = ()
