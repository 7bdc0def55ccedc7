import json
import os
import sys

import pytest
from hypothesis import settings

from bot.cli.main import run
from bot.config import load_settings
from bot.diagnosis import problems, stuck_workloads
from bot.services.alerting import scan
from bot.slack.client import SlackChat, web_client
from bot.views import failures
from tests.support.control_plane import ControlPlane
from tests.support.objects import as_list, pod, thing
from tests.support.postgres import Postgres
from tests.support.process import BotProcess
from tests.support.programs import Missing, programs
from tests.support.slack import BOT_TOKEN, Slack
from tests.support.timeline import Timeline

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--clusters", type=int, default=6, help="random clusters to put to the real scheduler")
    parser.addoption(
        "--incidents", type=int, default=1, help="random incidents of each kind to mend on real controllers"
    )
    parser.addoption("--first-seed", type=int, default=0, help="the seed of the first of either")
    parser.addoption("--record", action="store_true", help="keep the real node's dumps, to be replayed")


def needs(name):
    if os.environ.get("QUICK") == "true":
        pytest.skip(f"make test-quick does without {name}")
    try:
        return programs(name)
    except Missing as missing:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(missing))


@pytest.fixture(autouse=True)
def _own_settings(monkeypatch, tmp_path):
    """No test may reach the developer's own cluster, Slack or database."""
    for name in [
        name for name in os.environ if name.startswith(("WHY_PENDING_", "SLACK_", "KUBE")) or "PROXY" in name.upper()
    ]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "no-kubeconfig"))


@pytest.fixture(autouse=True)
def contained_bugs(monkeypatch):
    """Those that the product turned into a line that says so. They fail the test, unless it clears this."""
    errors = []
    for module in (failures, problems, stuck_workloads, scan):
        monkeypatch.setattr(module.log, "exception", lambda *_, **__: errors.append(sys.exception()))
    yield errors
    if errors:
        raise errors[0]


@pytest.fixture(scope="session")
def kubernetes_programs():
    return needs("kubernetes")


@pytest.fixture(scope="session")
def control_plane(tmp_path_factory, kubernetes_programs):
    with ControlPlane(tmp_path_factory.mktemp("control-plane")) as plane:
        plane.create(thing("Namespace", "shop"), thing("Namespace", "ops", meta={"labels": {"team": "ops"}}))
        yield plane


@pytest.fixture
def cluster(control_plane):
    """An empty cluster, whose scheduler is awake."""
    control_plane.clear()
    probe = control_plane.create(pod("probe"))
    control_plane.verdict(probe)
    control_plane.delete(probe)
    return control_plane


@pytest.fixture(scope="session")
def helm():
    return needs("helm")["helm"]


@pytest.fixture(scope="session")
def promtool():
    return needs("prometheus")["promtool"]


@pytest.fixture(scope="session")
def postgres():
    needs("postgresql")
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    return (
        f"sqlite:///{tmp_path}/test.db"
        if request.param == "sqlite"
        else request.getfixturevalue("postgres").new_database()
    )


def _timelines(url):
    made = []

    def make(**options):
        made.append(Timeline(url, **options))
        return made[-1]

    yield make
    for each in made:
        each.close()


@pytest.fixture
def timeline(database_url):
    """Makes a Timeline with the given settings. Tests that use it run on both databases."""
    yield from _timelines(database_url)


@pytest.fixture
def sqlite_timeline(tmp_path):
    """The same, for what does not depend on the database."""
    yield from _timelines(f"sqlite:///{tmp_path}/test.db")


@pytest.fixture
def settings_from(tmp_path, monkeypatch):
    def load(content):
        (tmp_path / "settings.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        monkeypatch.setenv("WHY_PENDING_CONFIG", str(tmp_path / "settings.yaml"))
        return load_settings()

    return load


@pytest.fixture
def slack():
    with Slack() as stand_in:
        yield stand_in


@pytest.fixture
def chat(slack):
    return SlackChat(web_client(BOT_TOKEN, f"{slack.url}/api"))


@pytest.fixture
def bots(cluster, slack, tmp_path):
    """Makes bot processes, between the real control plane and the stand-in for Slack."""
    made = []

    def make(kubeconfig=None, **settings):
        made.append(BotProcess(tmp_path, kubeconfig or cluster.kubeconfig, slack, **settings))
        return made[-1]

    yield make
    for each in made:
        each.kill()


class Ran:
    def __init__(self, code, out, err):
        self.code, self.out, self.err = code, out, err

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, tmp_path):
    """Runs the command in this process. A list among the arguments is written out as a dump."""

    def call(*arguments):
        words = []
        for i, each in enumerate(arguments):
            if isinstance(each, list):
                (tmp_path / f"dump-{i}.json").write_text(json.dumps(as_list(each)))
            words.append(str(tmp_path / f"dump-{i}.json" if isinstance(each, list) else each))
        code = run(words)
        return Ran(code, *capsys.readouterr())

    return call
