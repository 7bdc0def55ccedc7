"""Reads the sizes in a provisioner's error."""

import re
from fractions import Fraction
from math import ceil

from bot.model.quantity import MI

_TOO_SMALL = re.compile(r"too small|(?:less|smaller|lower) than|at least|minimum|than or equal|>=", re.I)
_OF_ROOM = re.compile(r"free|\bavailable|remaining|\bleft\b|quota|not enough|insufficient|no space|exhausted", re.I)
_TOO_LARGE = re.compile(r"too (?:large|big)|exceed|(?:must|should|to) be (?:less|smaller|lower)", re.I)
_SIZE = re.compile(r"(?<![\w./-])(\d{1,18}(?:\.\d{1,9})?)(?: ?([MGT])(?:iB?|B)?|B| bytes)?(?![\w/-]|\.\d)")
# Clouds write GB for GiB. Where one does mean GB, a little more does no harm.
_UNITS = {"M": 2**20, "G": 2**30, "T": 2**40}


def least_size(message: str, asked: int) -> int | None:
    """The size that it wants instead of `asked`, if it says that this is too small and names just one larger."""
    wording = re.sub(r'"[^" ]*"', "", message)  # a name may hold any word
    if not _TOO_SMALL.search(wording) or _OF_ROOM.search(wording) or _TOO_LARGE.search(wording):
        return None
    figures = _SIZE.findall(wording)
    counts_bytes = (str(asked), "") in figures  # otherwise a bare number could be anything
    larger = set()
    for number, letter in figures:
        unit = _UNITS.get(letter, 1)
        size = Fraction(number) * unit
        if size > asked and (letter or counts_bytes):
            larger.add(size)
    if len(larger) > 1:  # it may repeat the request, rounded up
        larger -= {Fraction(ceil(asked / unit) * unit) for unit in _UNITS.values()}
    return ceil(larger.pop() / MI) * MI if len(larger) == 1 else None
