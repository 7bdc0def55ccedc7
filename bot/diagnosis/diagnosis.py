"""A finding, with the pods that it is about."""

from collections.abc import Sequence
from typing import NamedTuple

from bot.model.findings import Finding
from bot.model.pods import Pod


class Diagnosis(NamedTuple):
    finding: Finding
    pods: Sequence[Pod]  # none, for pods that were never created
    size: int
