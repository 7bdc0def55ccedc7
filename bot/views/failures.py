"""A part that cannot be gathered, composed or rendered becomes a line that says so, and costs no other part.

The line never quotes the error, whose words may hold what its readers may not see. Those go to the log.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from bot.model.errors import ExpectedError
from bot.model.text import Fact, Phrase, say
from bot.views.document import Context, Part

log = logging.getLogger(__name__)


def not_shown(what: Fact) -> Phrase:
    """To be called while the exception is handled."""
    log.exception("a part of a message could not be shown")
    return say("⚠️ {what} could not be shown, through a bug in why-pending.", what=what)


@contextmanager
def contained(what: Fact, parts: list[Part]) -> Iterator[None]:
    """After a bug in its block, `parts` gets the line. An outage is no bug, and is left to whoever tries again.

    For example:

        with contained("The chart", page.parts):
            page.parts.append(chart(day))
    """
    try:
        yield
    except ExpectedError:
        raise
    except Exception:
        parts.append(Context(not_shown(what)))
