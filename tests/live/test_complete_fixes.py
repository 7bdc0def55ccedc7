"""The real controllers as judge: a fix that is marked complete is carried out, and the whole workload must then run."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from tests.support.control_plane import Refused
from tests.support.objects import (
    ZONE,
    away_from,
    bound,
    claim,
    clones,
    container,
    controller,
    node,
    pod,
    spread,
    stamp,
    storage_class,
    thing,
)
from tests.support.programs import eventually

MISSING_IMAGE = "registry.example/app:missing"


def pytest_generate_tests(metafunc):
    first = metafunc.config.getoption("--first-seed")
    metafunc.parametrize("seed", range(first, first + metafunc.config.getoption("--incidents")))


class Stage:
    """The cluster, with this test playing the kubelets."""

    def __init__(self, cluster, r):
        self.cluster, self.r = cluster, r
        self.workloads = []

    def tend(self):
        pods = self.cluster.list("Pod")
        for each in pods:
            with suppress(Refused):  # it has gone meanwhile
                if "deletionTimestamp" in each["metadata"]:
                    self.cluster.delete(each)
                elif each["spec"].get("nodeName") and "containerStatuses" not in each["status"]:
                    self.cluster.set_status(each, kubelet_status(each))
        return pods

    def all_run(self):
        pods = self.tend()
        return all(each["status"]["phase"] == "Running" for each in pods) and all(map(self._is_whole, self.workloads))

    def _is_whole(self, workload):
        now = self.cluster.get(workload)
        status = now.get("status", {})
        if workload["kind"] == "CronJob":
            return any(job["status"].get("ready") for job in self.cluster.list("Job"))
        if workload["kind"] == "DaemonSet":
            counts = [status.get(name) for name in ("desiredNumberScheduled", "numberReady", "updatedNumberScheduled")]
        else:
            counts = [now["spec"]["replicas"], *map(status.get, ("replicas", "readyReplicas", "updatedReplicas"))]
        return status.get("observedGeneration") == now["metadata"]["generation"] and len(set(counts)) == 1

    def settle(self):
        """Until no pod has changed for a second."""
        last, since = None, time.monotonic()
        while time.monotonic() - since < 1:
            versions = [each["metadata"]["resourceVersion"] for each in self.tend()]
            if versions != last:
                last, since = versions, time.monotonic()
            time.sleep(0.05)

    def run(self, command):
        """`kubectl delete` returns only once a kubelet has let the pod go."""
        with ThreadPoolExecutor() as threads:
            done = threads.submit(self.cluster.kubectl, *command[1:])
            while not done.done():
                self.tend()
            done.result()

    def nodes(self, count, first=0, **options):
        for number in range(first, first + count):
            self.cluster.create(node(f"w{number}", "8", zone="abc"[number % 3], labels={"pool": "general"}, **options))
        return count

    def create(self, workload):
        self.cluster.create(workload)
        self.workloads.append(workload)
        return workload

    def serving(self, kind, template, **spec):
        workload = self.create(controller(kind, template, **spec))
        eventually(self.all_run, 120)
        return workload

    def edit(self, workload, **spec):
        self.cluster.patch(workload, {"spec": {"template": {"spec": spec}}})

    def scale(self, workload, replicas):
        self.cluster.patch(workload, {"spec": {"replicas": replicas}})

    def strategy(self):
        surge, unavailable = self.r.choice([("25%", "25%"), (1, 0), (2, 1), (0, 1), ("100%", 0)])
        return {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}


def kubelet_status(placed):
    [only] = placed["spec"]["containers"]
    starts = only["image"] != MISSING_IMAGE
    state = {"running": {}} if starts else {"waiting": {"reason": "ErrImagePull", "message": "not found"}}
    conditions = [
        {"type": "PodScheduled", "status": "True"},
        {"type": "Ready", "status": str(starts), "lastTransitionTime": stamp()},
    ]
    status = {"name": only["name"], "image": only["image"], "imageID": "", "ready": starts, "restartCount": 0}
    phase = "Running" if starts else "Pending"
    return {"phase": phase, "conditions": conditions, "containerStatuses": [status | {"state": state}]}


def raised_request(s, r):
    nodes = s.nodes(r.randint(2, 4))
    web = s.serving("Deployment", pod("web", "1"), replicas=nodes + r.randint(1, 3), strategy=s.strategy())
    s.edit(web, containers=[container(cpu=r.choice(("5", "6500m")))])


def two_scaled_up(s, r):
    s.nodes(2)
    both = [s.serving("Deployment", pod(name, "3"), replicas=2) for name in ("web", "api")]
    for workload in both:
        s.scale(workload, r.randint(4, 7))


def old_pods_in_the_way(s, r):
    web = s.serving("Deployment", pod("web", affinity=away_from("web")), replicas=s.nodes(r.randint(2, 3)))
    s.edit(web, containers=[container(cpu="200m")])


def spread_over_a_full_zone(s, r):
    s.nodes(3)
    s.cluster.create(pod("cache", "7500m", on=f"w{r.randint(0, 2)}"))
    rules = spread("web", ZONE, matchLabelKeys=["pod-template-hash"])
    s.create(controller("Deployment", pod("web", "3", topologySpreadConstraints=rules), replicas=r.randint(6, 9)))


def cordons_are_not_enough(s, r):
    nodes = s.nodes(r.randint(2, 3), unschedulable=True)
    s.create(controller("Deployment", pod("web", "5"), replicas=nodes + r.randint(0, 2)))


def bad_image(s, r):
    s.nodes(2)
    kind = r.choice(("Deployment", "StatefulSet", "DaemonSet"))
    web = s.serving(kind, pod("web"), **({} if kind == "DaemonSet" else {"replicas": r.randint(2, 4)}))
    s.edit(web, containers=[container(cpu="100m") | {"image": MISSING_IMAGE}])


def over_quota(s, r):
    s.nodes(2)
    replicas = r.randint(2, 3)
    web = s.serving("Deployment", pod("web", "1"), replicas=replicas)
    quota = s.cluster.create(thing("ResourceQuota", "budget", spec={"hard": {"requests.cpu": str(replicas)}}))
    eventually(lambda: s.cluster.get(quota)["status"].get("used"))
    s.edit(web, containers=[container(cpu=r.choice(("1", "2")), memory="1Gi")])


def first_pod_of_a_stateful_set(s, r):
    """Its strategy has no partition, as many charts write it."""
    s.nodes(3, taints=["db"])
    strategy = r.choice(({"type": "RollingUpdate"}, {"type": "OnDelete"}))
    policy = r.choice(("OrderedReady", "Parallel"))
    s.create(controller("StatefulSet", pod("db", "5"), replicas=3, updateStrategy=strategy, podManagementPolicy=policy))


def disk_in_a_lost_zone(s, r):
    s.nodes(3)
    s.cluster.create(storage_class())
    for ordinal, zone in enumerate("abc"):
        s.cluster.create(*bound(f"data-db-{ordinal}", (ZONE, zone)))
    disk = {"metadata": {"name": "data"}, "spec": claim("data")["spec"]}
    s.serving("StatefulSet", pod("db", "1"), replicas=3, volumeClaimTemplates=[disk])
    lost = r.randint(0, 2)
    s.cluster.delete(node(f"w{lost}"))
    s.cluster.delete(pod(f"db-{lost}"))


def daemon_on_full_nodes(s, r):
    nodes = s.nodes(r.randint(1, 2))
    s.serving("Deployment", pod("web", "1950m"), replicas=4 * nodes)
    s.nodes(r.randint(0, 2), first=nodes)
    s.create(controller("DaemonSet", pod("agent", "1")))


def daemon_surges_onto_its_own_port(s, r):
    s.nodes(r.randint(2, 3))
    ports = [{"containerPort": 80, "hostPort": 80}]
    strategy = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
    agent = s.serving("DaemonSet", pod("agent", containers=[container(ports=ports)]), updateStrategy=strategy)
    s.edit(agent, containers=[container(cpu="200m", ports=ports)])


def cron_job_too_large(s, r):
    s.nodes(2)
    job = controller("Job", pod("nightly", str(r.randint(9, 12)), restartPolicy="Never"))
    s.create(thing("CronJob", "nightly", spec={"schedule": "0 3 * * *", "jobTemplate": {"spec": job["spec"]}}))
    for run in range(r.randint(1, 2)):
        s.cluster.kubectl("-n", "shop", "create", "job", f"nightly-{run}", "--from=cronjob/nightly")


INCIDENTS = [
    raised_request,
    two_scaled_up,
    old_pods_in_the_way,
    spread_over_a_full_zone,
    cordons_are_not_enough,
    bad_image,
    over_quota,
    first_pod_of_a_stateful_set,
    disk_in_a_lost_zone,
    daemon_on_full_nodes,
    daemon_surges_onto_its_own_port,
    cron_job_too_large,
]


@pytest.mark.parametrize("incident", INCIDENTS)
def test_a_complete_fix_leaves_everything_running(cluster, cli, incident, seed, record_property):
    r = random.Random(f"{incident.__name__} {seed}")
    stage = Stage(cluster, r)
    incident(stage, r)

    def stuck():
        stage.settle()
        answer = cli("explain", "--kubeconfig", cluster.kubeconfig, "-o", "json").json
        return answer["pods"] + answer["uncreated"]

    fixes = eventually(stuck, 120)[0]["fixes"]
    assert fixes[0]["complete"], fixes
    fix = r.choice([each for each in fixes if each["complete"]])
    record_property("fix", fix["text"])
    for change in fix["changes"]:
        if change["action"] == "clone":
            cluster.create(*clones(cluster.get(node(change["name"])), change))
    for command in fix["commands"]:
        stage.run(command)
    assert eventually(stage.all_run, 120), fix
