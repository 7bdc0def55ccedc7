"""Writes down the stored form: the fields of the structs that are stored as JSON, and the members of stored enums.

Run it as `python -m tools.stored_form` after adding a migration. While the newest migration is not released yet, the
form may change again without another: add `--unreleased`.
"""

import sys
from pathlib import Path

import msgspec
from alembic.script import ScriptDirectory
from msgspec import inspect

from bot.store.engine import alembic_config
from bot.store.tables import metadata
from bot.store.types import EnumText, JsonStruct

FILE = Path(__file__).parent.parent / "tests" / "store" / "stored_form.txt"
NEEDS_MIGRATION = """The stored form has changed without the schema, so an older release would misread the database.
Add a migration to migrations/versions/ that converts the rows. If none needs converting, its upgrade() may be empty.
Then run python -m tools.stored_form, and tell users in CHANGELOG.md to take a backup.
If the newest migration is not released yet, extend it instead, and run python -m tools.stored_form --unreleased."""


class Types:
    """Names types, and collects the definition of each struct and enum that it meets."""

    def __init__(self):
        self.definitions = {}

    def name(self, stored):
        match stored:
            case inspect.StructType():
                return self._struct(stored)
            case inspect.EnumType():
                self.definitions[stored.cls] = sorted(_member(member) for member in stored.cls)
                return stored.cls.__name__
            case inspect.LiteralType():
                return " | ".join(sorted(map(_json, stored.values)))
            case inspect.UnionType():
                return " | ".join(sorted(map(self.name, stored.types)))
            case inspect.CollectionType():
                return f"list[{self.name(stored.item_type)}]"
            case inspect.DictType():
                return f"dict[{self.name(stored.key_type)}, {self.name(stored.value_type)}]"
        return _PLAIN[type(stored)]

    def _struct(self, struct):
        if struct.cls not in self.definitions:
            lines = self.definitions[struct.cls] = []  # before its fields, which may lead back to it
            if struct.tag_field:
                lines.append(f"{struct.tag_field} = {_json(struct.tag)}")
            lines += sorted(f"{field.encode_name}: {self.name(field.type)}{_default(field)}" for field in struct.fields)
        return struct.cls.__name__


_PLAIN = {
    inspect.BoolType: "bool",
    inspect.DateTimeType: "datetime",
    inspect.FloatType: "float",
    inspect.IntType: "int",
    inspect.NoneType: "null",
    inspect.StrType: "str",
}


def _json(value):
    return msgspec.json.encode(value).decode()


def _member(member):
    """A number says nothing without its name."""
    return f"{member.value} ({member.name})" if isinstance(member, int) else member.value


def _default(field):
    """A value that equals its default is left out of the JSON, so another default would change what old rows say."""
    if field.required:
        return ""
    value = field.default_factory() if field.default is msgspec.NODEFAULT else field.default
    return f" = {_json(value)}"


def stored_form():
    """Its first line names the schema."""
    types = Types()
    lines = [f"schema {ScriptDirectory.from_config(alembic_config()).get_current_head()}", ""]
    for table in sorted(metadata.tables.values(), key=str):
        for column in sorted(table.columns, key=str):
            if isinstance(column.type, EnumText):
                lines.append(f"{column}: {types.name(inspect.type_info(column.type.members))}")
            elif isinstance(column.type, JsonStruct):
                lines.append(f"{column}: {types.name(inspect.type_info(column.type.struct))}")
    for defined in sorted(types.definitions, key=lambda each: each.__name__):
        lines += ["", defined.__name__, *(f"    {line}" for line in types.definitions[defined])]
    return "\n".join(lines) + "\n"


def lacks_migration(recorded, present):
    return recorded != present and recorded.splitlines()[0] == present.splitlines()[0]


def main():
    present = stored_form()
    if "--unreleased" not in sys.argv and lacks_migration(FILE.read_text(), present):
        sys.exit(NEEDS_MIGRATION)
    FILE.write_text(present)


if __name__ == "__main__":
    main()
