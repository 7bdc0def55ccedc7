import csv
import io
import json
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from bot.cli import reports
from tests.support.objects import as_list, event, node, pod, replica, stamp
from tests.support.process import COMMAND, environment

CLUSTER = [
    node("w1"),
    replica("web", 1, on="w1"),
    replica("api", 1, "6"),
    replica("api", 2, "6"),
    pod("job", memory="99Gi", namespace="ops"),
]


@pytest.mark.parametrize(
    ("target", "names"),
    [
        ([], ["job", "api-v1-1", "api-v1-2"]),
        (["shop"], ["api-v1-1", "api-v1-2"]),
        (["-n", "ops"], ["job"]),
        (["api"], ["api-v1-1", "api-v1-2"]),
        (["deploy/api"], ["api-v1-1", "api-v1-2"]),
        (["deployment.apps/api", "-n", "shop"], ["api-v1-1", "api-v1-2"]),
        (["shop/api-v1-2"], ["api-v1-2"]),
        (["pod/job"], ["job"]),
        (["web"], []),
    ],
)
def test_targets(cli, target, names):
    ran = cli("explain", *target, "-f", CLUSTER, "-o", "json")
    assert (ran.code, [each["name"] for each in ran.json["pods"]]) == (int(bool(names)), names)


@pytest.mark.parametrize(
    ("target", "names"),
    [
        ("shop/statefulset/db", ["db-0", "db-1"]),
        ("shop/statefulset.apps/db", ["db-0"]),
        ("statefulsets.v1.apps/db", ["db-0"]),
        ("shop/statefulset.apps.kruise.io/db", ["db-1"]),
    ],
)
def test_an_api_group_tells_a_kind_from_its_namesake(cli, target, names):
    pods = [pod("db-0", "9", owner="StatefulSet/db"), pod("db-1", "9", owner="StatefulSet.apps.kruise.io/db")]
    ran = cli("explain", target, "-f", [node("w1"), *pods], "-o", "json")
    assert sorted(each["name"] for each in ran.json["pods"]) == names


def test_a_target_that_is_not_stuck_or_not_there(cli):
    assert "shop/web (Deployment) is not stuck: 1 of 1 ready" in cli("explain", "web", "-f", CLUSTER).out
    assert "it is Running on w1" in cli("explain", "web-v1-1", "-f", CLUSTER).out
    ran = cli("explain", "apii", "-f", CLUSTER)
    assert (ran.code, ran.err) == (2, "ERR No namespace, workload or pod is named apii. Did you mean shop/api?\n")


def test_the_json_that_scripts_read(cli):
    document = cli(
        "explain",
        "-f",
        [node("w1"), pod("api", "6", said="0/1 nodes are available: 1 Insufficient cpu.")],
        "-o",
        "json",
    ).json
    [found] = document["pods"]
    assert (document["schema"], document["cluster"], document["uncreated"]) == (1, "default", [])
    assert {
        name: found[name]
        for name in ("namespace", "workload", "cause", "causes", "scheduler", "replay", "autoscaler", "unchecked")
    } == {
        "namespace": "shop",
        "workload": "Pod/api",
        "cause": "cpu",
        "causes": ["cpu"],
        "scheduler": {"message": "0/1 nodes are available: 1 Insufficient cpu.", "counts": {"cpu": 1}},
        "replay": {"nodes": 1, "fits": 0, "counts": {"cpu": 1}},
        "autoscaler": None,
        "unchecked": [],
    }
    operation = {"op": "replace", "path": "/spec/containers/0/resources/requests/cpu", "value": "4"}
    assert found["fixes"][0]["changes"] == [
        {"action": "patch", "kind": "Pod", "namespace": "shop", "name": "api", "patch": [operation]}
    ]


def test_worst_first(cli):
    pods = [
        replica("half", 1, on="w1"),
        replica("half", 2, "9"),
        replica("young", 1, "9", meta={"creationTimestamp": stamp(minutes=5)}),
        replica("old", 1, "9"),
    ]
    assert [each["workload"] for each in cli("explain", "-f", [node("w1"), *pods], "-o", "json").json["pods"]] == [
        "Deployment/old",
        "Deployment/young",
        "Deployment/half",
    ]


def test_check(cli):
    pods = [
        pod("z"),
        pod("fine", on="w1"),
        pod("a", namespace="ops"),
        pod("new", meta={"creationTimestamp": stamp(datetime.now(UTC), minutes=-1)}),
    ]
    message = "0/1 nodes are available: 1 node(s) had untolerated taint(s)."
    events = [event(pods[0], "FailedScheduling", message)]
    ran = cli("check", pods, events, "-v", "--older-than", "5m")
    assert (ran.code, ran.out, ran.err) == (
        1,
        f"PENDING shop/z taint\n  {message}\nPENDING ops/a no event\nALERT 2 pending\n",
        "",
    )
    assert cli("check", pods).err.startswith("NOTE ")
    ran = cli("check", pods[1:2])
    assert (ran.code, ran.out, ran.err) == (0, "OK 1 pods scheduled\n", "")
    assert cli("check", events).code == 2


def test_cluster_text_stays_text(cli):
    hostile = [node("=cmd|x\x1b[2J"), pod("api", "6", said="\x1b]0;owned\x07 [bold]x[/]\x9b")]
    for form in ("text", "json", "csv"):
        for command in ("explain", "nodes", "capacity"):
            assert not {"\x1b", "\x07", "\x9b"} & set(cli(command, "-f", hostile, "-o", form).out)
    assert "[bold]x[/]" in cli("explain", "-d", "-f", hostile).out
    assert list(csv.reader(io.StringIO(cli("nodes", "-f", hostile, "-o", "csv").out)))[1][0].startswith("'=cmd")
    assert (
        "kubectl uncordon 'a; rm -rf x'"
        in cli("explain", "-f", [node("a; rm -rf x", unschedulable=True), pod("api")]).out
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "no command"),
        (["explain", "--nope"], "--nope"),
        (["explain", "-f", "absent.json"], "absent.json: No such file"),
        (["explain"], "no kubeconfig"),
        (["explain", "-f", [node("w1")]], "needs pods"),
        (["capacity", "-f", [pod("p")]], "needs nodes"),
        (["capacity", "-l", "a b", "-f", CLUSTER], "not a label selector"),
        (["capacity", "-n", "shpo", "-f", CLUSTER], "Did you mean shop"),
        (["serve"], "SLACK_BOT_TOKEN is not set"),
    ],
)
def test_failures_exit_2_with_one_line(cli, arguments, cause):
    ran = cli(*arguments)
    assert (ran.code, ran.err[:4], ran.err.count("\n")) == (2, "ERR ", 1)
    assert cause in ran.err


def test_a_crash_is_not_taken_for_a_stuck_pod(cli, monkeypatch):
    monkeypatch.setattr(reports, "StuckWorkloads", None)
    assert cli("explain", "-f", CLUSTER).code == 2


def test_reading_a_file_imports_no_server_library():
    script = "import sys; from bot.cli.main import run; run(['explain', '-f', '-']); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script],
        input=json.dumps(as_list(CLUSTER)),
        capture_output=True,
        text=True,
        env=environment(),
        check=True,
    )
    assert "shop/api" in done.stdout
    assert not {"kubernetes", "sqlalchemy", "slack_bolt"} & set(done.stdout.split())


def test_the_demo_plays_a_tour(tmp_path):
    done = subprocess.run(
        [*COMMAND, "demo"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        env=environment(),
        cwd=tmp_path,
        check=True,
    )
    for expected in (
        "This rollout raised memory from 2Gi to 8Gi",
        "Resolved: shop/mailer",
        "digest",
        "Free for an ordinary pod",
        "Did you mean shop/checkout?",
    ):
        assert expected in done.stdout
    assert list(tmp_path.iterdir()) == []


def test_a_dump_of_one_namespace_is_not_taken_for_the_cluster(cli):
    refused = pod("api", "3", said="0/1 nodes are available: 1 Insufficient cpu.")
    for others, partial in (([], True), ([pod("dns", on="w1", namespace="kube-system")], False)):
        dump = [node("w1"), refused, *others]
        ran = cli("explain", "-f", dump, "-o", "json")
        assert ("All pods here are in shop" in ran.err, "pods of other namespaces" in ran.out) == (partial, partial)
        assert ("All pods here are in shop" in cli("capacity", "-f", dump).out) == partial


@pytest.mark.parametrize("taint", ["gpu", "gpu=yes", "gpu:NoSchedule", "gpu=yes:NoSchedule"])
def test_a_taint_may_be_written_as_it_is_shown(cli, taint):
    dump = [node("w1"), node("g", taints=["gpu=yes"]), pod("api")]
    kept = [cli("capacity", flag, taint, "-f", dump, "-o", "json").json for flag in ("--taint", "--exclude-taint")]
    assert [[each["name"] for each in report["nodes"]] for report in kept] == [["g"], ["w1"]]


def test_an_old_release_names_the_preemptor_in_words(cli):
    dump = [event(pod("low"), "Preempted", "Preempted by ops/vip on node a1")]
    out = cli("disruptions", "-f", dump).out
    assert ("ops/vip" in out, "a1" in out) == (True, True)


def test_a_warning_of_two_lines_above_the_data(cli, tmp_path):
    warning = "W0302 10:00:00.1 1 gcp.go:120] WARNING: the gcp auth plugin is deprecated\nTo learn more, consult x\n"
    (tmp_path / "pods.json").write_text(warning + json.dumps(pod("api")))
    assert cli("check", tmp_path / "pods.json").out.startswith("PENDING shop/api")


@pytest.mark.parametrize("form", ["json", "csv"])
@pytest.mark.parametrize(
    ("command", "unused", "label"),
    [("explain", ["-d"], "-d/--details"), ("nodes", ["-n", "shop"], "-n/--namespace")],
)
def test_an_option_that_does_not_apply_changes_nothing_for_a_script(cli, form, command, unused, label):
    clean = cli(command, "-f", CLUSTER, "-o", form)
    ran = cli(command, *unused, "-f", CLUSTER, "-o", form)
    assert (ran.code, ran.out, clean.err) == (clean.code, clean.out, "")
    assert ran.err.startswith(f"NOTE {label} does not apply")


def test_in_text_such_a_note_is_in_the_footer(cli):
    ran = cli("nodes", "-n", "shop", "-f", CLUSTER)
    assert (ran.code, ran.err) == (0, "")
    assert ran.out.endswith("-n/--namespace does not apply to nodes, which belong to no namespace.\n")


def test_use_without_metrics_is_noted_for_a_script(cli):
    assert "NOTE -u/--usage does not apply" in cli("capacity", "-u", "-f", CLUSTER, "-o", "json").err


def test_notes_on_the_commands_that_only_a_terminal_has(cli):
    assert '--older-than "1m" does not apply' in cli("check", CLUSTER, "--older-than=1m", "--older-than=2m").err
    assert "-n/--namespace does not apply" in cli("fit", [pod("new")], "-n", "ops", "-f", CLUSTER).out
    assert "does not apply" not in cli("fit", [pod("new")], "-n", "shop", "-f", CLUSTER).out


def test_a_path_that_begins_with_a_dash(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "-pods.json").write_text(json.dumps(as_list(CLUSTER)))
    assert cli("check", "--", "-pods.json").code == 1
    assert cli("explain", "-f", "-pods.json").code == 1


def test_a_mistyped_command_is_named_as_one(cli):
    ran = cli("capcity", "-f", CLUSTER)
    assert (ran.code, ran.err.count("\n")) == (2, 1)
    assert "Did you mean the command capacity?" in ran.err


def test_cluster_points_to_context(cli):
    ran = cli("nodes", "--cluster=eu")
    assert (ran.code, ran.err) == (2, "ERR --cluster works only in Slack. Here, choose a cluster with --context\n")
