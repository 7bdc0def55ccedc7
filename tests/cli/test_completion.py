"""The installed commands, as bash and kubectl call them."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.objects import as_list, node, pod

LINES = [
    (["w"], ["what-if", "wait"]),
    (["wait", "shop/web", "--ti"], ["--timeout"]),
    (["capacity", "--sort", "re"], ["requested"]),
    (["what-if", "dr"], ["drain"]),
]


def output_of(*command):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(command, env=os.environ | {"PATH": path}, capture_output=True, text=True).stdout


@pytest.mark.parametrize(("words", "offered"), LINES)
def test_bash_completes(words, offered, tmp_path):
    script = f"""
        cd {tmp_path}; why-pending --show-completion > completion.sh; . ./completion.sh
        COMP_WORDS=(why-pending {shlex.join(words)}); COMP_CWORD={len(words)}
        _why_pending_completion why-pending; echo "${{COMPREPLY[@]}}"
    """
    assert output_of("bash", "-c", script).split() == offered


@pytest.mark.parametrize(("words", "offered"), LINES[:2])
def test_kubectl_completes(kubernetes_programs, words, offered):
    assert output_of(kubernetes_programs["kubectl"], "__complete", "why-pending", *words).split() == [*offered, ":0"]


def test_it_is_a_plugin_of_kubectl(kubernetes_programs, tmp_path):
    (tmp_path / "dump.json").write_text(json.dumps(as_list([node("w1"), pod("api", "9")])))
    said = output_of(kubernetes_programs["kubectl"], "why-pending", "shop/api", "-f", tmp_path / "dump.json")
    assert "9 CPUs" in said
