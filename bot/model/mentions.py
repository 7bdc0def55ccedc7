"""The names that a Pending pod's commands and arguments hold.

Those may hold secrets too. So only a short checksum of each word is kept, which can be asked for a name that is known
already, and is never shown or stored.
"""

import re
from collections.abc import Iterator
from zlib import crc32

# A word that stands alone, or as a host or a flag's value. Not a flag, a variable or a part of a path.
_NAME = re.compile(r"(?:(?<![\w./$-])|(?<=//)|(?<=\bjob/))[a-z0-9][a-z0-9.-]*(?![\w=.-])")
_OF_STATEFUL_SET = re.compile(r".*-\d+")


def checksum(name: str) -> int:
    return crc32(name.encode())


def names_in(command: object, args: object, namespace: str) -> frozenset[int]:
    """Without the program's own name."""
    words = command[1:] if isinstance(command, list) else []
    if isinstance(args, list):
        words += args
    return frozenset(map(checksum, _names(" ".join(map(str, words)), namespace)))


def _names(text: str, namespace: str) -> Iterator[str]:
    for word in _NAME.findall(text):
        yield word
        host, *domain = word.split(".")
        if domain[:1] == [namespace]:
            yield host
        elif domain and _OF_STATEFUL_SET.fullmatch(host) and domain[1:2] in ([], [namespace]):
            yield host  # a pod, before the name of its Service
