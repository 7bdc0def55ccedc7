"""Every dump of a real cluster that the project holds."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
RECORDINGS = sorted([*ROOT.glob("bot/recordings/*"), *ROOT.glob("tests/**/recorded/*")])
