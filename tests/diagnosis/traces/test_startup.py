"""A pod is linked to another only by evidence, never by a likeness of names."""

import pytest

from tests.support.components import crashing, program
from tests.support.objects import container, controller, decoded, event, first_finding, node, placed, pod, told, words


def waiting(*command, **fields):
    """Its init container keeps failing."""
    state = {"name": "check-db", "state": {"waiting": {"reason": "CrashLoopBackOff"}}}
    init = container("check-db", command=list(command), **fields)
    return placed("web", initContainers=[init], status={"initContainerStatuses": [state]})


DATABASE = pod("web-db-0", "99", owner="StatefulSet/web-db")
WAITS = {
    "a host in a script": ([waiting("sh", "-c", "until nc -z web-db 5432; do sleep 1; done")], True),
    "a host in a URL": ([waiting("wait", args=["postgres://app:pw@web-db.shop.svc:5432/app"])], True),
    "a flag's value": ([waiting("pg_isready", "--host=web-db")], True),
    "a pod behind its Service": ([waiting("ping", "web-db-0.headless")], True),
    "no command": ([waiting()], False),
    "a longer name": ([waiting("nc", "web-db-replica")], False),
    "a host in another namespace": ([waiting("nc", "web-db.other.svc")], False),
    "a file": ([waiting("sh", "/scripts/web-db", "web-db.sh")], False),
    "an environment value": ([waiting("wait", env=[{"name": "HOST", "value": "web-db"}])], False),
    "a workload that has a ready pod": (
        [waiting("nc", "web-db"), controller("StatefulSet", pod("web-db"), {"readyReplicas": 1}, replicas=2)],
        False,
    ),
}


@pytest.mark.parametrize(("items", "is_linked"), WAITS.values(), ids=WAITS)
def test_an_init_container_waits_only_for_what_its_command_names(items, is_linked):
    answer = told(first_finding([node("w1"), DATABASE, *items]))
    assert ("may be waiting for shop/web-db-0" in answer) == is_linked


def lacking_secret(made):
    return [made, event(made, "FailedMount", 'secret "web-tls" not found')]


NAMES_IT = [container(args=["create", "--secret-name=web-tls"])]
READS_IT = [container(command=["kubectl", "get", "secret", "web-tls"])]
MAKERS = {
    "a Job whose arguments name it": ([pod("setup-x", owner="Job/setup", containers=NAMES_IT)], True),
    "a Job that only reads it": ([pod("backup-x", owner="Job/backup", containers=READS_IT)], False),
    "a Job with a like name": ([pod("web-tls-create-x", "99", owner="Job/web-tls-create")], False),
    "a Job that waits for it too": (lacking_secret(placed("setup-x", owner="Job/setup", containers=NAMES_IT)), False),
    "a server that names it": ([pod("proxy-0", owner="StatefulSet/proxy", containers=NAMES_IT)], False),
    "a broken cert-manager": (program("Deployment", "cert-manager", "w1", ailing={"w1": crashing()}), False),
}


@pytest.mark.parametrize(("items", "is_linked"), MAKERS.values(), ids=MAKERS)
def test_a_job_makes_a_secret_only_if_its_command_names_it(items, is_linked):
    finding = first_finding([node("w1"), *lacking_secret(placed("web")), *items])
    first = "get shop/setup to run" if is_linked else "create the Secret, or correct its name"
    assert words(finding.fixes[0].advice.text) == first


WITH_PASSWORD = [container(command=["login", "hunter2"], args=["--password=hunter2"])]
KEPT = {
    "a Pending pod": pod("web", containers=WITH_PASSWORD),
    "a running pod": pod("web", on="w1", containers=WITH_PASSWORD),
    "a ReplicaSet": controller("ReplicaSet", pod("web", containers=WITH_PASSWORD)),
}


@pytest.mark.parametrize("item", KEPT.values(), ids=KEPT)
def test_commands_are_not_kept(item):
    [(_, kept)] = decoded([item])
    assert "hunter2" not in repr(kept)


def test_a_running_pod_keeps_nothing_of_its_command():
    [(_, with_command), (_, without)] = decoded([KEPT["a running pod"], pod("web", on="w1", containers=[container()])])
    assert (with_command.shape, with_command.status) == (without.shape, None)
