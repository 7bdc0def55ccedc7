"""The commands with rights in some namespaces, and `fit --dry-run=server`. tests/live has the real API server."""

import re
from pathlib import Path

import pytest

from bot.cli.fit import judge
from bot.cli.output import Format
from bot.cli.reports import ask
from bot.cli.sources import ClusterSource
from bot.cluster import connection
from bot.commands.questions import Explain
from tests.support.api_server import ApiServer
from tests.support.objects import container, controller, deployment, node, pod, thing

BOT = Path(__file__).parents[2] / "bot"
DRY_RUN = "--dry-run=server"
DENIED = 'admission webhook "owners.example.com" denied the request: no owner'


def web(cpu="1", kind="Deployment", **spec):
    return controller(kind, pod("web", cpu, **spec))


def quota(cpu, used="0"):
    return thing(
        "ResourceQuota", "house", spec={"hard": {"requests.cpu": cpu}}, status={"used": {"requests.cpu": used}}
    )


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
    with ApiServer(tmp_path / "kubeconfig") as stand_in:
        yield stand_in


@pytest.fixture
def whole(server):
    server.namespaces, server.objects = {""}, [node("w1"), thing("Namespace", "shop")]
    return server


READ = {"": "shop", "web": "shop", "deploy/web": "shop", "ops": "ops", "ops/web": "ops", "web -n ops": "ops"}


@pytest.mark.parametrize(("target", "namespace"), READ.items())
def test_the_namespace_that_is_read(server, cli, target, namespace):
    server.namespaces = {"shop", "ops"}
    server.objects = [web(), web(namespace="ops")]
    ran = cli("explain", *target.split(), "-o", "json")
    assert (ran.code, f"NOTE Only the namespace {namespace} was read" in ran.err) == (0, True)


@pytest.mark.parametrize("command", ["explain", "quota", "disruptions"])
def test_an_answer_about_everything_says_what_was_read(server, cli, command):
    ran = cli(command)
    assert (ran.code, "Only the namespace shop was read" in ran.out) == (0, True)


def test_a_name_that_is_not_found_may_be_elsewhere(server, cli):
    assert "Only the namespace shop was read" in cli("explain", "cart").err


@pytest.mark.parametrize("command", ["nodes", "capacity -n shop", "what-if lose w1", "what-if scale shop/web 2"])
def test_a_command_that_needs_nodes_names_the_missing_right(server, cli, command):
    ran = cli(*command.split())
    assert (ran.code, "may not list nodes, or pods across the cluster" in ran.err, "-n" in ran.err) == (2, True, False)


def test_n_is_advised_only_where_it_was_not_passed(server, cli):
    server.set_default_namespace("")
    unplaced = web()
    del unplaced["metadata"]["namespace"]
    assert "with -n" in cli("explain").err
    assert "with -n" in cli("fit", [unplaced]).err
    assert "-n" not in cli("fit", [unplaced], "-n", "default").err
    assert cli("fit", [unplaced], "-n", "shop").code == 0


def test_one_source_logs_in_once(server, monkeypatch, tmp_path, cli):
    logins, credentials = [], connection.Credentials
    monkeypatch.setattr(connection, "Credentials", lambda access: logins.append(access) or credentials(access))
    cli("fit", [web()], "-f", [node("w1")])  # which writes the manifest
    source = ClusterSource(None)
    ask(Explain(), source, Format.TEXT)
    judge(str(tmp_path / "dump-1.json"), source, namespace="", allow_scale_up=False, dry_run=True)
    assert len(logins) == 1


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet", "Job"])
@pytest.mark.parametrize(("cpu", "code", "fits"), [("1", 0, None), ("3", 1, False)])
def test_quota_is_judged_without_nodes(server, cli, kind, cpu, code, fits):
    server.objects = [quota("2")]
    ran = cli("fit", [web(cpu, kind)], "-o", "json")
    assert (ran.code, ran.json["workloads"][0]["fits"]) == (code, fits)


def test_a_workload_in_a_forbidden_namespace_is_named(server, cli):
    ran = cli("fit", [web(), web(namespace="ops")])
    assert (ran.code, "ops/web (Deployment, apps/v1) · not judged" in ran.out) == (0, True)


def test_a_workload_that_is_stuck_now_is_not_passed_in_silence(server, cli):
    server.objects = deployment(pod("web", "9"), replicas=1)
    assert "may still stick, and nodes were not judged" in cli("fit", [web("9")]).out


@pytest.mark.parametrize("resource", ["resourcequotas", "limitranges", "nodes"])
def test_strict_fails_for_what_may_not_be_listed(whole, cli, resource):
    whole.forbidden = {resource}
    ran = cli("fit", [web()], "--strict")
    assert (cli("fit", [web()]).code, ran.code, resource in ran.err) == (0, 2, True)


@pytest.mark.parametrize("words", ["--dry-run", "--dry-run=client", "--dry-run -", f"{DRY_RUN} -f dump.json"])
def test_a_dry_run_is_only_of_the_server(cli, words):
    ran = cli("fit", "app.yaml", *words.split())
    assert (ran.code, "server" in ran.err) == (2, True)


ACCOUNT = thing("ServiceAccount", "web")
NO_ACCOUNT = 'pods "web-" is forbidden: error looking up service account shop/web: serviceaccount "web" not found'
FULL = "exceeded quota: house, requested: requests.cpu=1, used: requests.cpu=0, limited: requests.cpu=500m"
DEFAULTS = thing("LimitRange", "usual", spec={"limits": [{"type": "Container", "default": {"cpu": "2"}}]})
# The reply, the manifest's other objects, and the exit code with --strict, where 2 is for no answer.
REPLIES = {
    "a denial": ((400, DENIED), [], 1),
    "a denial with an odd status and a quota's words": ((500, f"{DENIED}, status unknown for quota"), [], 1),
    "a missing account": ((403, NO_ACCOUNT), [], 1),
    "an account that the manifest brings": ((403, NO_ACCOUNT), [ACCOUNT], 2),
    "a full quota": ((403, FULL), [], 1),
    "a quota that the manifest raises": ((403, FULL), [quota("2")], 2),
    "defaults that the manifest changes": ((403, DENIED), [DEFAULTS], 2),
    "no dry runs": ((400, 'admission webhook "old.example.com" does not support dry run'), [], 2),
    "a failing server": ((500, "etcdserver: request timed out"), [], 2),
    "a proxy's refusal": ((403, []), [], 2),
    "a name that is taken": ((409, 'pods "web-0" already exists'), [], 0),
}


@pytest.mark.parametrize(("reply", "brought", "code"), REPLIES.values(), ids=REPLIES)
def test_what_a_reply_comes_to(whole, cli, reply, brought, code):
    whole.replies = [reply]
    ran = cli("fit", [*brought, web(kind="StatefulSet", serviceAccountName="web")], DRY_RUN, "--strict")
    assert (ran.code, "Not checked: what webhooks" in ran.out) == (code, code == 2)


def test_a_refusal_is_a_warning_where_no_pod_would_be_made(whole, cli):
    whole.objects += deployment(pod("web", "1"), replicas=1, on=["w1"], pending=0)
    whole.replies = [(400, DENIED)]
    ran = cli("fit", [web()], DRY_RUN)
    assert (ran.code, "may still stick" in ran.out, "no owner" in ran.out) == (0, True, True)


@pytest.mark.parametrize(("kind", "is_told"), [("ConfigMap", True), ("Service", False), ("Secret", False)])
def test_where_policies_cannot_be_read_it_says_what_the_answer_rests_on(whole, cli, kind, is_told):
    brought = {"apiVersion": "v1", "kind": kind, "metadata": {"name": "limits"}}
    whole.forbidden = {"validatingadmissionpolicies"}
    for reply, code in (((201, pod("web")), 0), ((400, DENIED), 1)):
        whole.replies = [reply]
        ran = cli("fit", [brought, web()], DRY_RUN)
        assert (ran.code, "policies cannot be read" in ran.out) == (code, is_told)


def test_a_gate_that_admission_adds_is_no_failure(whole, cli):
    whole.replies = [(201, pod("web", "1", schedulingGates=[{"name": "kueue.x-k8s.io/admission"}]))]
    ran = cli("fit", [web()], DRY_RUN)
    assert (ran.code, "Not checked: when the scheduling gate" in ran.out) == (0, True)


def test_a_cron_job_and_a_bare_pod_are_asked_about(whole, cli):
    nightly = thing("CronJob", "nightly", spec={"jobTemplate": {"spec": web(kind="Job")["spec"]}})
    assert cli("fit", [nightly, pod("once")], DRY_RUN, "--strict").code == 0
    assert [len(sent["metadata"].get("ownerReferences", ())) for _, sent in whole.posted] == [1, 0]


@pytest.mark.parametrize("form", ["text", "json", "csv"])
def test_environment_values_are_never_printed(whole, cli, form):
    whole.replies = [(422, 'Pod "web" is invalid: "open\\nsesame" will not do')]
    workload = web(containers=[container(env=[{"name": "KEY", "value": "open\nsesame"}])])
    ran = cli("fit", [workload], DRY_RUN, "-o", form)
    assert (ran.code, "sesame" in ran.out + ran.err) == (1, False)


@pytest.mark.parametrize("namespace", ["shop", "shop/pods#", "shop/pods?x="])
def test_no_namespace_makes_it_a_real_request(whole, cli, namespace):
    whole.forbidden = {"namespaces"}
    cli("fit", [web(namespace=namespace)], DRY_RUN)
    [(path, _)] = whole.posted
    assert path.partition("?")[2] == "dryRun=All"


def test_nothing_is_posted_without_the_option(whole, cli):
    assert (cli("fit", [web()]).code, whole.posted) == (0, [])


def test_the_dry_run_is_the_only_write():
    """An import contract keeps `dry_run` to the terminal."""
    verbs = [
        (path.name, verb)
        for path in (BOT / "cluster").rglob("*.py")
        for verb in re.findall(r'"(POST|PUT|PATCH|DELETE)"', path.read_text())
    ]
    users = {path.name for path in BOT.rglob("*.py") if re.search("post_dry_run|dry_run_of", path.read_text())}
    assert (verbs, users) == ([("connection.py", "POST")], {"connection.py", "dry_run.py"})


def test_a_quota_by_priority_class_is_not_passed_in_silence(server, cli):
    by_class = quota("1")
    scope = {"scopeName": "PriorityClass", "operator": "In", "values": ["standard"]}
    by_class["spec"]["scopeSelector"] = {"matchExpressions": [scope]}
    server.objects = [by_class]
    assert "The quota `house` was not judged" in cli("fit", [web("2")]).out


def test_a_surge_that_a_quota_refuses_for_a_while_is_told(whole, cli):
    strategy = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 1}}
    whole.objects += [quota("2", used="2"), *deployment(pod("web", "1"), replicas=2, on=["w1", "w1"], pending=0)]
    ran = cli("fit", [controller("Deployment", pod("web", "900m"), replicas=2, strategy=strategy)])
    assert (ran.code, "refuses a new pod until an old one has gone" in ran.out) == (0, True)
