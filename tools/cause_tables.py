"""Writes the tables at the end of docs/causes.md, from the rows of bot/model/causes.py.

Run it as `python -m tools.cause_tables`.
"""

from pathlib import Path

from bot.model.causes import Cause, PodState

PAGE = Path(__file__).parent.parent / "docs" / "causes.md"
MARK = "<!-- The rest is written by `python -m tools.cause_tables`. -->\n"


def tables():
    lines = []
    for state in PodState:
        lines += ["", f"### {state.value}", "", "| Cause | Meaning |", "|---|---|"]
        for cause in Cause:
            if cause.info.state == state:
                lines.append(f"| `{cause}` | {cause.info.meaning} |")
    return "\n".join(lines) + "\n"


def page():
    prose, mark, _ = PAGE.read_text().partition(MARK)
    return prose + mark + tables()


if __name__ == "__main__":
    PAGE.write_text(page())
