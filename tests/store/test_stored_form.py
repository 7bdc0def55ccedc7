"""Whatever changes the stored form changes the schema, so that an older release refuses the database."""

import pytest

from tools import stored_form
from tools.stored_form import FILE, NEEDS_MIGRATION, lacks_migration


def test_the_stored_form_changes_only_with_the_schema():
    recorded, present = FILE.read_text(), stored_form.stored_form()
    what_to_do = NEEDS_MIGRATION if lacks_migration(recorded, present) else "Run python -m tools.stored_form."
    assert present == recorded, what_to_do


@pytest.fixture
def changed(tmp_path, monkeypatch):
    """A record from before a field was added."""
    record = tmp_path / "stored_form.txt"
    record.write_text(stored_form.stored_form().replace("    awaits_fixes: bool = false\n", ""))
    monkeypatch.setattr(stored_form, "FILE", record)
    monkeypatch.setattr("sys.argv", ["stored_form"])
    return record


def test_the_tool_records_no_change_without_a_migration(changed):
    with pytest.raises(SystemExit, match="Add a migration"):
        stored_form.main()
    assert "awaits_fixes" not in changed.read_text()


def test_the_tool_records_a_change_that_came_with_a_migration(changed):
    changed.write_text("schema 0001\n")
    stored_form.main()
    assert "awaits_fixes" in changed.read_text()
