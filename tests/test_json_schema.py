"""The schemas in schema/ are those of the types, and hold for what each command prints about each recorded cluster."""

import json
from functools import cache, partial

import pytest
from jsonschema import Draft202012Validator

from bot.commands.grammar import REPORTS
from tests.support.objects import deployment, event, node, placed, pod
from tests.support.recordings import RECORDINGS, ROOT
from tools.json_schema import ANSWERS, FOLDER, files, path_of


def published(command):
    return json.loads(path_of(command).read_text())


@cache
def closed(command):
    """A validator that also refuses a field that the schema lacks."""
    schema = published(command)
    for record in (schema, *schema["$defs"].values()):
        if "properties" in record:
            record["additionalProperties"] = False
    return Draft202012Validator(schema)


def wanted(name, replicas, cpu):
    """A Deployment, as a manifest has it."""
    container = {"name": "app", "image": "app", "resources": {"requests": {"cpu": cpu}}}
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


def checked(cli, dump, command, *arguments):
    ran = cli(*command.split(), *arguments, "-f", dump, "-o", "json")
    if not ran.out:
        assert "which are not in view" in ran.err  # a recording holds only the kinds that its case needs
        return None
    closed(command).validate(ran.json)
    return ran.json


def test_the_files_are_up_to_date():
    assert {path: path.read_text() for path in FOLDER.iterdir()} == files(), "run python -m tools.json_schema"


def test_each_report_has_a_schema():
    reports = {report.__name__.replace("_", "-") for report in REPORTS}
    assert {command.split()[0] for command in ANSWERS} == {*reports, "fit"}


@pytest.mark.parametrize("command", ANSWERS)
def test_each_is_a_schema(command):
    Draft202012Validator.check_schema(published(command))


def test_a_later_release_may_add_fields(cli):
    answer = cli("explain", "-f", ROOT / "bot/recordings/stuck.json.gz", "-o", "json").json
    answer["new"] = answer["pods"][0]["new"] = 1
    Draft202012Validator(published("explain")).validate(answer)
    assert len(list(closed("explain").iter_errors(answer))) == 2


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda path: path.name)
def test_every_command_on_a_recording(cli, recording):
    check = partial(checked, cli, recording)
    explained = check("explain")
    nodes = [each["name"] for each in check("nodes")["nodes"]]
    check("capacity", "--usage", "--group-by", "pool,namespace")
    for command in ("daemonsets", "disruptions", "quota"):
        check(command)
    manifest = [wanted("small", 1, "10m"), wanted("large", 3, "3"), wanted("larger", 3, "4")]
    check("fit", manifest, "-n", "default", "--allow-scale-up")
    check("what-if lose", nodes[-1])
    check("what-if drain", nodes[0])
    check("what-if drain --one-by-one", *nodes[:3])
    stuck = [*explained["pods"], *explained["uncreated"], *explained["not_ready"]]
    for each in [each for each in stuck if each["workload"].startswith(("Deployment/", "StatefulSet/"))][:1]:
        check("what-if scale", each["workload"], "9", "-n", each["namespace"])
        check("what-if resize", each["workload"], "memory=12Gi", "-n", each["namespace"])


def test_a_malformed_object(cli):
    assert checked(cli, [node("w1"), node("w2", cpu="lots")], "nodes")["skipped"]


def test_a_disruption(cli):
    victim = placed("api")
    dump = [victim, event(victim, "Preempted", "Preempted by a pod on node w1")]
    assert checked(cli, dump, "disruptions")["disruptions"]


def test_an_update_that_stalls(cli):
    dump = [node("w1"), *deployment(pod("web", "3"), replicas=1, on=["w1"], pending=0)]
    assert checked(cli, dump, "fit", [wanted("web", 1, "2")], "-n", "shop")["workloads"][0]["stall"]
