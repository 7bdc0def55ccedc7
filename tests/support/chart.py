"""Runs Helm on the chart."""

import json
import subprocess
from pathlib import Path

import yaml

DEPLOY = Path(__file__).parents[2] / "deploy"
NEEDED = {"slack": {"existingSecret": "slack", "channel": "CALERTS"}}


def run_helm(helm, *arguments, values):
    command = [helm, *arguments, DEPLOY / "chart", "--values", "-"]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True, check=False)


def rendered(helm, *arguments, **values):
    """The chart's objects, by kind."""
    done = run_helm(helm, "template", "why-pending", *arguments, values=NEEDED | values)
    assert done.returncode == 0, done.stderr
    return {each["kind"]: each for each in yaml.safe_load_all(done.stdout) if each}
