"""The real image and the unchanged chart on a real node, by the very commands of docs/install.md."""

import functools
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.guest.buildah import Buildah
from tests.support.guest.node import NAME, SLACK, RealNode
from tests.support.programs import eventually, programs
from tests.support.slack import APP_TOKEN, BOT_TOKEN, Slack, text_of

pytestmark = pytest.mark.guest

ROOT = Path(__file__).parents[2]
LAST_RELEASE = "445b090"
PATIENCE = 600
CHANNEL = "C0123ABCD"  # the manual's
# The Secret's keys become variables, so it can also point at the stand-in, and spare the tests five minutes a time.
FOR_THE_TESTS = {
    "SLACK_API_URL": f"http://{SLACK}/api/",
    "WHY_PENDING_STUCK_AFTER": "5s",
    "WHY_PENDING_RESOLVE_AFTER": "2s",
    "WHY_PENDING_SCAN_INTERVAL": "3s",
}
FILLED_IN = {
    "xoxb-…": BOT_TOKEN,
    "xapp-…": APP_TOKEN + "".join(f" --from-literal={name}={value}" for name, value in FOR_THE_TESTS.items()),
}


def commands_under(heading, source):
    """The indented lines of that section of the source's docs/install.md."""
    section = re.search(rf"(?ms)^#+ {heading}\n(.*?)^#", (source / "docs/install.md").read_text())[1]
    return re.findall(r"(?m)^ {4,}(\S.*)", section.replace("\\\n", ""))


class User:
    def __init__(self, node, slack, image_of):
        self.node, self.slack, self._image_of = node, slack, image_of

    def follow(self, heading, source=ROOT, *, helm_options=""):
        """Gives what was printed. buildah takes the place of docker. After Helm, the user waits for the pod."""
        printed = ""
        for command in commands_under(heading, source):
            for blank, value in FILLED_IN.items():
                command = command.replace(blank, value)
            if command.startswith("docker build"):
                self._image_of(source)
            elif command.startswith("docker push"):
                self.node.registry.push(command.split()[-1], self._image_of(source))
            elif command.startswith("helm"):
                printed += self._type(f"{command} {helm_options}", source)
                self.wait_until_ready()
            else:
                printed += self._type(command, source)
        return printed

    def _type(self, command, source):
        helm = os.path.dirname(programs("helm")["helm"])
        return self.node.cluster.run(["bash", "-c", f'PATH="$PATH:$0"; {command}', helm], cwd=source).stdout

    def kubectl(self, *arguments):
        return self.node.cluster.kubectl("-n", "why-pending", *arguments).stdout

    def pod(self):
        [pod] = json.loads(self.kubectl("get", "pods", "-o", "json"))["items"]
        return pod

    def wait_until_ready(self):
        """And until Slack has the new pod's socket, and no other."""
        self.kubectl("rollout", "status", "deploy/why-pending", f"--timeout={PATIENCE}s")
        eventually(lambda: len(self.slack.sockets) == 1, PATIENCE)

    def ask(self, text):
        return self.slack.ask(text, CHANNEL)

    def alert_about(self, name):
        [alert] = eventually(lambda: self.slack.posts(f"default/{name}"), PATIENCE)
        return alert

    def stick(self, name):
        overrides = json.dumps({"spec": {"nodeSelector": {"disk": name}}})
        self.node.cluster.kubectl("run", name, "--image=busybox", f"--overrides={overrides}")

    def leave(self):
        self._type("helm uninstall why-pending -n why-pending", ROOT)
        self.node.cluster.kubectl("delete", "pods", "--all")
        self.node.cluster.kubectl("delete", "namespace", "why-pending")

    def state(self):
        """What a person would look at, had something gone wrong."""
        return self._type(
            "kubectl -n why-pending get pods,events; kubectl -n why-pending logs deploy/why-pending; :", ROOT
        )


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A cluster with a default StorageClass, a workspace, and something to build images with."""
    folder = tmp_path_factory.mktemp("images")
    image_of = functools.cache(Buildah(folder).image_of)
    with Slack() as slack, RealNode(tmp_path_factory.mktemp("node"), slack_port=slack.port) as node:
        slack.public_url, slack.channels = f"http://{SLACK}", {"alerts": CHANNEL}
        slack.scopes |= {"app_mentions:read", "im:history"}
        default = {"storageclass.kubernetes.io/is-default-class": "true"}
        node.cluster.create(
            {
                "kind": "StorageClass",
                "metadata": {"name": "standard", "annotations": default},
                "provisioner": "kubernetes.io/no-provisioner",
                "volumeBindingMode": "WaitForFirstConsumer",
            }
        )
        yield node, slack, image_of
    shutil.rmtree(folder)


@pytest.fixture
def user(site, tmp_path):
    """There is one empty disk, which belongs to root as a cloud's new disk does."""
    node, slack, _ = site
    path = f"/var/disks/{tmp_path.name}"
    node.machine.run(f"mkdir -p {path}")
    on_the_node = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [NAME]}]}
    spec = {
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": "standard",
        "local": {"path": path},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [on_the_node]}},
    }
    node.cluster.create(
        {"kind": "PersistentVolume", "metadata": {"name": tmp_path.name.replace("_", "-")}, "spec": spec}
    )
    slack.messages.clear()
    someone = User(*site)
    yield someone
    print(someone.state())
    someone.leave()


def check_that_it_carries_on(user, alert):
    """In a new pod: the earlier mute holds, a new alert comes, and the old one is edited and not posted again."""
    assert "nodes are on order" in user.ask("mute")
    user.stick("later")
    later = user.alert_about("later")
    user.node.cluster.kubectl("delete", "pod", "stuck")
    eventually(lambda: alert["text"].startswith("Resolved"), PATIENCE)
    assert user.slack.posts() == [alert, later]

    [container] = user.pod()["status"]["containerStatuses"]
    assert container["restartCount"] == 0
    log = user.kubectl("logs", "deploy/why-pending")
    assert {json.loads(line)["level"] for line in log.splitlines()} == {"info"}, log


def check_doctor_s_report(printed):
    assert re.findall(r"(?m)^(?:warn|note|FAIL) +([^:]+)", printed) == ["metrics.k8s.io"], printed
    assert "ok    Slack sample Home" in printed


def mute_something(user):
    assert "muted" in user.ask("mute kube-public 2h nodes are on order").lower()


def test_a_new_user_installs_it(user):
    check_doctor_s_report(user.follow("In a cluster"))

    alert = user.alert_about("stuck")
    assert "no=such-node" in text_of(alert)
    assert "default/stuck" in user.ask("")
    assert "Every node" in text_of(user.slack.click(alert, "Details", CHANNEL))
    mute_something(user)

    user.kubectl("rollout", "restart", "deploy/why-pending")
    user.wait_until_ready()
    check_that_it_carries_on(user, alert)


def test_a_user_of_the_last_release_upgrades(user, tmp_path):
    archive = subprocess.run(["git", "archive", LAST_RELEASE], cwd=ROOT, capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x", "-C", tmp_path], input=archive, check=True)
    # Many people copy the whole file, so that each of its defaults becomes a value of their own.
    user.follow("In a cluster", tmp_path, helm_options="-f deploy/chart/values.yaml --set settings.clusterName=prod-eu")
    alert = user.alert_about("stuck")
    mute_something(user)
    old_image = user.pod()["spec"]["containers"][0]["image"]

    check_doctor_s_report(user.follow("Upgrading"))

    assert user.pod()["spec"]["containers"][0]["image"] != old_image
    assert "Every node" in text_of(user.slack.click(alert, "Details", CHANNEL))
    check_that_it_carries_on(user, alert)
    assert "prod-eu" in user.alert_about("later")["text"]
    read_backup = "import sqlite3; print(*sqlite3.connect('backup.db').execute('SELECT * FROM alembic_version'))"
    assert "0004" in user.kubectl("exec", "deploy/why-pending", "--", "python", "-c", read_backup)
