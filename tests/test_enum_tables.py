"""Every table and `match` over an enum covers each member. They are found in the source, so a new one is tested too."""

import ast
from enum import Enum
from functools import reduce
from importlib import import_module
from pathlib import Path

import pytest

from bot.incidents.incident import Transition
from bot.incidents.notification import _REPLIES_GRAVEST_FIRST
from bot.model.gangs import GangScheduler

ROOT = Path(__file__).parent.parent
SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): ast.parse(path.read_text())
    for path in sorted((ROOT / "bot").rglob("*.py"))
}

# Tables that are subscripted, though only some members can reach them, with those members.
ONLY_FOR = {
    "bot.views.messages.alert._NEWS": lambda: {*_REPLIES_GRAVEST_FIRST, Transition.REOPENED, Transition.JOINED},
    "bot.model.kinds.POD_GROUPS": lambda: set(GangScheduler) - {GangScheduler.KUEUE},
    "bot.diagnosis.states.refused._BY_ADMISSION": lambda: lacking(matched_in("bot.diagnosis.states.refused")),
}


def member(node, module):
    """The member of an enum that an expression such as `Cause.QUOTA` names, or None."""
    if not isinstance(node, ast.Attribute) or not node.attr.isupper():
        return None
    first, *rest = ast.unparse(node).split(".")
    found = reduce(lambda owner, name: getattr(owner, name, None), rest, getattr(import_module(module), first, None))
    return found if isinstance(found, Enum) else None


def members(nodes, module):
    return {found for node in nodes if (found := member(node, module)) is not None}


def lacking(covered):
    return {each for enum in set(map(type, covered)) for each in enum} - covered


def name_of(node):
    return getattr(node, "id", None) or getattr(node, "attr", None)


def matched_in(module):
    return members((node.value for node in ast.walk(SOURCES[module]) if isinstance(node, ast.MatchValue)), module)


def is_read_unguarded(name, module):
    """Whether a function subscripts it by a key that is no literal member, and that it does not test with `in`."""
    is_public = name.isupper() and not name.startswith("_")
    for reader in SOURCES if is_public else [module]:
        for function in ast.walk(SOURCES[reader]):
            if isinstance(function, ast.FunctionDef) and unguarded_keys(function, name, reader):
                return True
    return False


def unguarded_keys(function, name, module):
    read, tested = set(), set()
    for node in ast.walk(function):
        if isinstance(node, ast.Subscript) and name_of(node.value) == name and member(node.slice, module) is None:
            read.add(ast.unparse(node.slice))
        elif isinstance(node, ast.Compare) and name_of(node.comparators[0]) == name:
            tested.add(ast.unparse(node.left))
    return read - tested


def gaps_in_tables(module):
    """A table that is only read with `get`, or after `in`, is meant to be partial."""
    for node in ast.walk(SOURCES[module]):
        if not isinstance(node, ast.Assign | ast.AnnAssign | ast.Subscript) or not isinstance(node.value, ast.Dict):
            continue
        if covered := members(node.value.keys, module):
            if isinstance(node, ast.Subscript):
                yield f"{module}:{node.lineno}", lacking(covered)
                continue
            name = name_of(node.targets[0] if isinstance(node, ast.Assign) else node.target)
            if wanted := ONLY_FOR.get(f"{module}.{name}"):
                yield f"{module}.{name}", wanted() - covered
            elif is_read_unguarded(name, module):
                yield f"{module}.{name}", lacking(covered)


def gaps_in_matches(module):
    """A `match` may leave members to `case _`, or return from each case and leave them to what follows it."""
    for parent in ast.walk(SOURCES[module]):
        children = list(ast.iter_child_nodes(parent))
        for node, after in zip(children, [*children[1:], None], strict=False):
            if not isinstance(node, ast.Match):
                continue
            if after and all(isinstance(case.body[-1], ast.Return | ast.Raise) for case in node.cases):
                continue
            patterns = [case.pattern for case in node.cases if case.guard is None]
            has_default = any(isinstance(each, ast.MatchAs) and each.pattern is None for each in patterns)
            covered = members((inner for pattern in patterns for inner in ast.walk(pattern)), module)
            if covered and not has_default:
                yield f"{module}:{node.lineno}", lacking(covered)


@pytest.fixture(scope="module")
def tables():
    return {where: gaps for module in SOURCES for where, gaps in gaps_in_tables(module)}


def test_each_table_covers_every_member(tables):
    assert {where: gaps for where, gaps in tables.items() if gaps} == {}


def test_the_search_finds_tables(tables):
    assert {"bot.views.messages.prevention._BY_ROOT_CAUSE", *ONLY_FOR} <= tables.keys()


def test_each_match_covers_every_member():
    assert {where: gaps for module in SOURCES for where, gaps in gaps_in_matches(module) if gaps} == {}


def test_the_search_finds_a_match_with_a_gap(monkeypatch):
    module = "bot.model.impact"
    source = "match impact:\n case Impact.DOWN | Impact.DEGRADED: pass\n case Impact.SERVING: pass"
    monkeypatch.setitem(SOURCES, module, ast.parse(source))
    assert [[each.name for each in gaps] for _, gaps in gaps_in_matches(module)] == [["WAITING"]]
