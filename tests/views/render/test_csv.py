import csv
import io

import pytest

from bot.views.render.csv import CsvTable, render


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("=1+1", "'=1+1"),
        ("+1", "'+1"),
        ("-1", "'-1"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("  =1", "'  =1"),
        ("\ta", "'\ta"),
        ("\na", "'\na"),
        ("\r=1", r"\r=1"),
        ("\x1b[2J", r"\x1b[2J"),
        ("a=b", "a=b"),
        (-1, "-1"),
        (True, "true"),
        (None, ""),
    ],
)
def test_no_cell_opens_as_a_formula(value, expected):
    rendered = render(CsvTable(["name", "value"], [["a", value]]))
    assert list(csv.reader(io.StringIO(rendered))) == [["name", "value"], ["a", expected]]
