"""Writes a JSON Schema for each command's `-o json` into schema/, from the types that write the answers.

Run it as `python -m tools.json_schema`.
"""

import json
from pathlib import Path

import msgspec

from bot.views.reports.capacity import CapacityData
from bot.views.reports.daemonsets import DaemonSetsData
from bot.views.reports.disruptions import DisruptionsData
from bot.views.reports.explain_data import ExplainData
from bot.views.reports.fit_data import FitData
from bot.views.reports.nodes import NodesData
from bot.views.reports.one_by_one import OneByOneData
from bot.views.reports.prospect_data import ResizeData, ScaleData
from bot.views.reports.quotas import QuotasData
from bot.views.reports.shared_data import CommonData
from bot.views.reports.what_if import ForecastData

FOLDER = Path(__file__).parent.parent / "schema"
ANSWERS = {
    "explain": ExplainData,
    "capacity": CapacityData,
    "nodes": NodesData,
    "daemonsets": DaemonSetsData,
    "disruptions": DisruptionsData,
    "quota": QuotasData,
    "fit": FitData,
    "what-if lose": ForecastData,
    "what-if drain": ForecastData,
    "what-if drain --one-by-one": OneByOneData,
    "what-if scale": ScaleData,
    "what-if resize": ResizeData,
}
DESCRIPTION = (
    "While `schema` stays 1, a later release may add fields, and values to any enum, such as causes. "
    "More fields pass this schema. A new value passes only the schema of a release that has it."
)


def path_of(command):
    return FOLDER / f"{command.replace(' --', ' ').replace(' ', '-')}.json"


def schema_of(command):
    """Each is whole in itself, so that a validator needs only the one file."""
    answer = ANSWERS[command]
    _, definitions = msgspec.json.schema_components([CommonData, answer])
    for definition in definitions.values():
        del definition["title"]  # it repeats the key
    common, own = definitions.pop(CommonData.__name__), definitions.pop(answer.__name__)
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$comment": "Written by `python -m tools.json_schema`.",
        "title": f"why-pending {command} -o json",
        "description": DESCRIPTION,
        "type": "object",
        "properties": common["properties"] | own["properties"],
        "required": common["required"] + own["required"],
        "$defs": definitions,
    }


def files():
    return {path_of(command): json.dumps(schema_of(command), indent=2) + "\n" for command in ANSWERS}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for path, text in files().items():
        path.write_text(text)
