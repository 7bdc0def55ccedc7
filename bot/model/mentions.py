"""The names that a Pending pod's commands and arguments hold.

Those may hold secrets too. So only a short checksum of each word is kept, which can be asked for a name that is known
already, and is never shown or stored. The one exception is a host that an init container tries to reach.
"""

import re
from collections.abc import Iterator
from zlib import crc32

# A word that stands alone, or as a host or a flag's value. Not a flag, a variable or a part of a path.
_NAME = re.compile(r"(?:(?<![\w./$-])|(?<=//)|(?<=\bjob/))[a-z0-9][a-z0-9.-]*(?![\w=.-])")
_OF_STATEFUL_SET = re.compile(r".*-\d+")
_BEFORE_HOST = (
    r"\b(?:nc|netcat|ncat|nslookup|dig|ping|telnet|wait-for(?:-it)?(?:\.sh)?|getent hosts)(?: +(?:-\w+|\+\w+|\d+))* +",
    r"\b(?:pg_isready|psql|mysqladmin|mysql|redis-cli|mongosh)\b[^;|&]{0,200}? (?:-h ?|--host[= ])",
    r"(?:\b[a-z]{2,12}://(?:\S*@)?(?!\S*@)|/dev/tcp/)",
)
_HOST = re.compile(rf"""(?:{"|".join(_BEFORE_HOST)})["']?([a-z][a-z0-9.-]{{0,252}})(?![\w$.{{(-])""")
_MOST_SEARCHED, _MOST_HOSTS = 4096, 3
_ITSELF = "localhost"


def checksum(name: str) -> int:
    return crc32(name.encode())


def names_in(command: object, args: object, namespace: str) -> frozenset[int]:
    """Without the program's own name."""
    return frozenset(map(checksum, _names(" ".join(_words(command)[1:] + _words(args)), namespace)))


def hosts_in(command: object, args: object) -> tuple[str, ...]:
    """Those in a URL, or in the place where a program that tests a connection takes one."""
    text = " ".join(_words(command) + _words(args))[:_MOST_SEARCHED]
    hosts = dict.fromkeys(host.rstrip(".") for host in _HOST.findall(text) if host != _ITSELF)
    return tuple(hosts)[:_MOST_HOSTS]


def _words(value: object) -> list[str]:
    return list(map(str, value)) if isinstance(value, list) else []


def _names(text: str, namespace: str) -> Iterator[str]:
    for word in _NAME.findall(text):
        yield word
        host, *domain = word.split(".")
        if domain[:1] == [namespace]:
            yield host
        elif domain and _OF_STATEFUL_SET.fullmatch(host) and domain[1:2] in ([], [namespace]):
            yield host  # a pod, before the name of its Service
