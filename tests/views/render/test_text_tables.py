import pytest

from bot.views.document import Chart, Table
from bot.views.render.text_tables import chart_as_table, table_lines
from tests.support.objects import RENDER_CONTEXT


@pytest.mark.parametrize(
    ("cell", "line"),
    [
        pytest.param("ab", "ab         ab  |", id="narrow"),
        pytest.param("東京", "東京     東京  |", id="wide"),
        pytest.param("🚀", "🚀         🚀  |", id="emoji"),
        pytest.param("e\u0301", "e\u0301           e\u0301  |", id="combining accent"),
    ],
)
def test_columns_line_up_whatever_the_width_of_a_character(cell, line):
    table = Table(["LEFT.", "RIGHT.", "|"], [[cell, cell, "|"]], numeric=frozenset({1}))
    assert table_lines(table, RENDER_CONTEXT) == ["LEFT.  RIGHT.  |", line]


def test_wide_characters_widen_their_column():
    assert table_lines(Table(["OS", "|"], [["麒麟", "|"]]), RENDER_CONTEXT) == ["OS    |", "麒麟  |"]


def test_a_chart_in_text_has_a_bar_for_each_series():
    chart = Chart("", ["09:00", "12:00", "15:00"], {"cpu": [0, 10, 0], "quota": [0, 5, 0]})
    assert table_lines(chart_as_table(chart), RENDER_CONTEXT) == [
        "12:00  ██████████  10  cpu",
        "       █████░░░░░   5  quota",
        "15:00  ░░░░░░░░░░   0",
    ]
