"""No type name means two things."""

import ast
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parent.parent


def type_names(module):
    """Its classes, and its aliases: what is assigned to a name in CapWords."""
    for statement in ast.parse(module.read_text()).body:
        if isinstance(statement, ast.ClassDef):
            yield statement.name.lstrip("_")
        elif isinstance(statement, ast.Assign) and isinstance(target := statement.targets[0], ast.Name):
            name = target.id.lstrip("_")
            if name[0].isupper() and not name.isupper() and not name.endswith("_co"):
                yield name


def test_each_type_name_is_defined_once():
    modules = defaultdict(list)
    for module in (ROOT / "bot").rglob("*.py"):
        for name in type_names(module):
            modules[name].append(str(module.relative_to(ROOT)))
    assert len(modules) > 100
    assert {name: paths for name, paths in modules.items() if len(paths) > 1} == {}
