"""Structured logs: one JSON object a line, on standard error, without secrets."""

import json
import logging
import re
from datetime import UTC, datetime

from bot.model.redaction import redact

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime"}
_SLACK_SECRETS = re.compile(r"xapp-[\w-]+|xox[a-z][-.][\w.-]+|(?<=ticket=)[\w-]+|(?<=hooks.slack.com/)[\w/]+")


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        for name, value in vars(record).items():
            if name not in _STANDARD:  # it was passed in `extra`
                entry[name] = value
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps({name: _without_secrets(value) for name, value in entry.items()})


def _without_secrets(value: object) -> int | float | str:
    if isinstance(value, int | float):
        return value
    return _SLACK_SECRETS.sub("[hidden]", redact(str(value)))


def set_up(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)  # libraries log payloads below this
    logging.captureWarnings(True)
    logging.getLogger("bot").setLevel(level.upper())
    logging.getLogger("apscheduler").setLevel(logging.ERROR)  # it warns of each run that a slow scan displaces
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
