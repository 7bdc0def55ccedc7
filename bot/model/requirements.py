"""Sets of label values, for a node that does not exist yet and so may still get any of several."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from bot.model.selectors import Requirement

# What each operator adds to its figure to give an inclusive bound. Only Karpenter has Gte and Lte.
_LOWER_BOUNDS = {"Gt": 1, "Gte": 0}
_UPPER_BOUNDS = {"Lt": -1, "Lte": 0}


class LabelValues(Struct, frozen=True):
    """The values that one label may have. For example, `zone NotIn [a]` is every value but a, or no label at all."""

    only: frozenset[str] | None = None  # None is any value that the other fields allow
    excluded: frozenset[str] = frozenset()
    at_least: int | None = None
    at_most: int | None = None
    may_be_absent: bool = False

    @classmethod
    def one_of(cls, values: Iterable[str]) -> "LabelValues":
        return cls(only=frozenset(values))

    @classmethod
    def of(cls, requirement: Requirement) -> "LabelValues":
        operator, values = requirement.operator, requirement.values
        figure = _integer(values[0]) if values else None
        if operator == "NotIn":
            return cls(excluded=frozenset(values), may_be_absent=True)
        if operator == "Exists":
            return cls()
        if operator == "DoesNotExist":
            return ABSENT
        if operator in _LOWER_BOUNDS and figure is not None:
            return cls(at_least=figure + _LOWER_BOUNDS[operator])
        if operator in _UPPER_BOUNDS and figure is not None:
            return cls(at_most=figure + _UPPER_BOUNDS[operator])
        return cls.one_of(values if operator == "In" else ())

    def __and__(self, other: "LabelValues") -> "LabelValues":
        may_be_absent = self.may_be_absent and other.may_be_absent
        listed = self.only if self.only is not None else other.only
        if listed is not None:
            both = frozenset(value for value in listed if self.has(value) and other.has(value))
            return LabelValues(only=both, may_be_absent=may_be_absent)
        return LabelValues(
            excluded=self.excluded | other.excluded,
            at_least=max((bound for bound in (self.at_least, other.at_least) if bound is not None), default=None),
            at_most=min((bound for bound in (self.at_most, other.at_most) if bound is not None), default=None),
            may_be_absent=may_be_absent,
        )

    def has(self, value: str) -> bool:
        if self.only is not None:
            return value in self.only
        if value in self.excluded:
            return False
        if self.at_least is None and self.at_most is None:
            return True
        figure = _integer(value)
        if figure is None or (self.at_least is not None and figure < self.at_least):
            return False
        return self.at_most is None or figure <= self.at_most

    @property
    def is_impossible(self) -> bool:
        """Whether no node could pass, with the label or without it."""
        if self.may_be_absent:
            return False
        if self.only is not None:
            return not self.only
        return self.at_least is not None and self.at_most is not None and self.at_least > self.at_most

    @property
    def least(self) -> int | None:
        """Of a label that holds a figure, such as a number of CPUs. None if there is no bound."""
        return self.at_least if self.only is None else min(self._figures, default=None)

    @property
    def greatest(self) -> int | None:
        return self.at_most if self.only is None else max(self._figures, default=None)

    @property
    def _figures(self) -> list[int]:
        return [figure for value in self.only or () if (figure := _integer(value)) is not None]

    def show(self, key: str) -> str:
        """As a label selector would say it."""
        if self.only is not None:
            return str(Requirement(key, "In" if self.only else "DoesNotExist", tuple(sorted(self.only))))
        parts = []
        if self.excluded:
            parts.append(Requirement(key, "NotIn", tuple(sorted(self.excluded))))
        if self.at_least is not None:
            parts.append(Requirement(key, "Gt", (str(self.at_least - 1),)))
        if self.at_most is not None:
            parts.append(Requirement(key, "Lt", (str(self.at_most + 1),)))
        return ", ".join(map(str, parts)) or key


ANYTHING = LabelValues(may_be_absent=True)
ABSENT = LabelValues(only=frozenset(), may_be_absent=True)

Requirements = Mapping[str, LabelValues]  # by label key


def intersected(requirements: Iterable[Requirement], aliases: Mapping[str, str]) -> dict[str, LabelValues]:
    """`aliases` gives, for an old or a vendor's key, the usual one."""
    by_key: dict[str, LabelValues] = {}
    for requirement in requirements:
        key = aliases.get(requirement.key, requirement.key)
        by_key[key] = by_key.get(key, ANYTHING) & LabelValues.of(requirement)
    return by_key


def _integer(text: str) -> int | None:
    return int(text) if text.isascii() and text.isdigit() and len(text) < 19 else None
