import re
import subprocess
from importlib.metadata import version

import yaml

from tests.conftest import needs
from tests.support.chart import DEPLOY, rendered

ROOT = DEPLOY.parent
VERSION = yaml.safe_load((DEPLOY / "chart/Chart.yaml").read_text())["version"]


def test_the_package_and_the_chart_s_image_have_the_chart_s_version(helm):
    [container] = rendered(helm)["Deployment"]["spec"]["template"]["spec"]["containers"]
    assert (version("why-pending"), container["image"]) == (VERSION, f"why-pending:{VERSION}")


def test_the_manual_and_the_changelog_have_it_too():
    assert set(re.findall(r"/why-pending:(\S+)", (ROOT / "docs/install.md").read_text())) == {VERSION}
    assert f"\n## {VERSION}\n" in (ROOT / "CHANGELOG.md").read_text()


def test_the_workflows_pass_actionlint():
    programs = needs("actionlint")
    command = [programs["actionlint"], "-shellcheck", programs["shellcheck"], *ROOT.glob(".github/workflows/*")]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
