"""The real scheduler as judge: of the replay's verdicts, and of every fix that is marked verified."""

import json
import random
import time
from collections import Counter
from pathlib import Path

import jsonpatch
import pytest

from bot.signals.scheduler_message import counts_of, parse_message
from tests.support import devices
from tests.support.objects import (
    GPU,
    HOST,
    ZONE,
    away_from,
    beside,
    bound,
    clones,
    container,
    controller,
    mounting,
    node,
    node_affinity,
    pod,
    rule,
    spread,
    thing,
)
from tests.support.programs import eventually

APPS = ("red", "green", "blue")


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        first = metafunc.config.getoption("--first-seed")
        metafunc.parametrize("seed", range(first, first + metafunc.config.getoption("--clusters")))


def random_spec(r, *, running):
    def some(chance):
        return r.random() < chance

    def key():
        return r.choice((HOST, ZONE))

    ports = (
        {"ports": [{"containerPort": 80, "hostPort": r.choice((80, 81)), "protocol": r.choice(("TCP", "UDP"))}]}
        if some(0.2)
        else {}
    )
    main = container(
        cpu=r.choice(("100m", "700m", "1500m", "3")),
        memory=r.choice(("64Mi", "1Gi", "5Gi")),
        more={GPU: "1"} if some(0.1) and not running else None,
        **ports,
    )
    spec = {"containers": [main], "affinity": {}}
    if some(0.25):
        spec["initContainers"] = [
            container(name, r.choice(("200m", "2")), **r.choice(({}, {"restartPolicy": "Always"})))
            for name in ("i", "j")
        ]
    if some(0.25):
        scope = r.choice(
            (
                {},
                {"namespaces": ["ops"]},
                {"namespaceSelector": {}},
                {"namespaceSelector": {"matchLabels": {"team": "ops"}}},
            )
        )
        spec["affinity"] |= away_from(r.choice(APPS), key(), **scope)
    if running:
        return spec
    if some(0.15):
        spec["affinity"] |= beside(r.choice(APPS), key())
    if some(0.25):
        rules = [
            rule("size", r.choice(("Gt", "Lt")), "2"),
            rule(ZONE, r.choice(("In", "NotIn")), "a"),
            rule("disk", r.choice(("Exists", "DoesNotExist"))),
            rule("metadata.name", r.choice(("In", "NotIn")), "n1"),
        ]
        spec["affinity"] |= node_affinity(*(r.sample(rules, r.randint(1, 2)) for _ in range(r.randint(1, 2))))
    if some(0.3):
        options = {
            "minDomains": r.randint(1, 3),
            "nodeTaintsPolicy": r.choice(("Honor", "Ignore")),
            "nodeAffinityPolicy": r.choice(("Honor", "Ignore")),
        }
        spec["topologySpreadConstraints"] = spread(r.choice(APPS), key(), **options)
    optional = {
        "nodeSelector": {"disk": r.choice(("ssd", "sdd"))},
        "tolerations": [{"key": "pool", "operator": "Exists"}],
        "volumes": mounting(r.choice(("zonal", "labelled", "single"))),
    }
    return spec | {name: value for name, value in optional.items() if some(0.25)}


def random_cluster(r):
    items = [
        *bound("zonal", (ZONE, "a")),
        *bound("labelled", meta={"labels": {ZONE: "b"}}),
        *bound("single", mode="ReadWriteOncePod"),
        *bound("held"),
    ]
    for name in (f"n{i}" for i in range(r.randint(3, 6))):
        labels = {"size": str(r.randint(1, 4))} | r.choice(({}, {"disk": "ssd"}))
        taints = r.choice(((), (), (), ("pool=a",), ("other:NoExecute",)))
        items.append(
            node(
                name,
                r.choice("48"),
                r.choice(("8Gi", "16Gi")),
                r.choice(("a", "a", "b", "c", None)),
                labels,
                taints,
                r.choice(({}, {GPU: "1"}, {"pods": "3"})),
                unschedulable=r.random() < 0.1,
            )
        )
        items.append(
            thing(
                "CSINode",
                name,
                spec={"drivers": [{"name": "disk.example", "nodeID": name, "allocatable": {"count": r.randint(1, 3)}}]},
            )
        )
        for i in range(r.randint(0, 3)):
            mounts = mounting(r.choice(("held", "held", "single"))) if r.random() < 0.15 else []
            items.append(
                pod(
                    f"{name}-{i}",
                    on=name,
                    namespace="shop" if mounts else r.choice(("shop", "shop", "ops")),
                    labels={"app": r.choice(APPS)},
                    volumes=mounts,
                    **random_spec(r, running=True),
                )
            )
    return items


def offer(cluster, candidate, expected):
    """The scheduler's verdict, asked again for a moment if it is not the one expected, since its cache may lag."""
    for _ in range(5):
        cluster.create(candidate)
        verdict = cluster.verdict(candidate)
        cluster.delete(candidate)
        if expected(*verdict):
            break
        time.sleep(0.5)
    return verdict


def try_fix(cluster, state, candidate, changes):
    named = {(each["kind"], each["metadata"]["name"]): each for each in state}
    removed, added = [], []
    for change in changes:
        target = named.get((change["kind"], change["name"]))
        if target is None:
            candidate = jsonpatch.apply_patch(candidate, change["patch"])
        elif change["action"] == "clone":
            for kind in ("CSINode", "Node"):
                added += clones(named[kind, change["name"]], change)
        else:
            removed.append(target)
            added += [jsonpatch.apply_patch(target, change["patch"])] if "patch" in change else []

    def swap(old, new):
        for each in old:
            cluster.delete(each)
        for each in new:
            cluster.create(each)

    swap(removed, added)
    verdict = offer(cluster, candidate, lambda node, _: node)
    swap(added, removed)
    return verdict


def test_the_replay_and_its_fixes_against_the_scheduler(cluster, cli, seed, record_property):
    r = random.Random(seed)
    cluster.create(*random_cluster(r))
    eventually(lambda: all(each["status"]["phase"] == "Bound" for each in cluster.list("PersistentVolumeClaim")))
    state, tried = cluster.dump(), Counter()
    for number in range(15):
        wanted = pod(f"offer-{number}", labels={"app": r.choice(APPS)}, **random_spec(r, running=False))
        admitted = json.loads(cluster.request("POST", cluster.path(wanted, named=False) + "?dryRun=All", wanted))
        [ours] = cli("explain", "-f", [*state, admitted], "-o", "json").json["pods"]

        def agrees(node, message, replay=ours["replay"]):
            return (
                bool(replay["fits"])
                if node
                else not replay["fits"] and counts_of(parse_message(message)) == replay["counts"]
            )

        verdict = offer(cluster, admitted, agrees)
        assert agrees(*verdict), (verdict, ours["replay"], wanted)
        tried["verdicts"] += 1
        for fix in (each for each in ours["fixes"] if each["verified"]):
            node_name, refusal = try_fix(cluster, state, admitted, fix["changes"])
            assert node_name, (fix, refusal, wanted)
            tried["fixes"] += 1
    record_property("tried", dict(tried))


SERVED = "example.com/gpu"
DEVICE_SELECTORS = (
    f"{devices.ATTRIBUTES}.model == 'large'",
    f"{devices.ATTRIBUTES}.?numa.orValue(0) == 0",
    f"{devices.ATTRIBUTES}.driverVersion.isGreaterThan(semver('1.9.0'))",
    f"{devices.MEMORY}.compareTo(quantity('40G')) >= 0",
    f"{devices.ATTRIBUTES}.absent == 1",
    f"{devices.ATTRIBUTES}.driverVersion != '1.2.0'",
    f"{devices.ATTRIBUTES}.driverVersion == '1.2.0'",
)


def random_devices(r):
    def gpu():
        numa = r.choice(({"numa": 0}, {"numa": 0}, {"numa": 1}, {"numa": 1}, {}))
        version = r.choice(("1.2.0", "1.10.0"))
        return devices.device(
            r.choice(("16Gi", "40Gi")), model=r.choice(("small", "large")), driverVersion=version, **numa
        )

    in_zone = {"nodeSelectorTerms": [{"matchExpressions": [rule(ZONE, "In", "a")]}]}
    reach = r.choice(({"allNodes": True}, {"nodeSelector": in_zone}))
    items = [
        devices.device_class(extendedResourceName=SERVED),
        devices.device_class("nic.example.com"),
        devices.resource_slice(None, *[devices.device()] * 3, driver="nic.example.com", pool="rack", **reach),
        devices.resource_claim("shared"),
    ]
    for name in (f"n{i}" for i in range(r.randint(3, 4))):
        advertised = r.choice(({}, {}, {}, {SERVED: "1"}))
        items.append(node(name, zone=r.choice("ab"), taints=r.choice(((), (), ("pool=a",))), more=advertised))
        for generation in range(r.choice((0, 1, 1, 1, 2))):
            items.append(devices.resource_slice(name, *(gpu() for _ in range(r.randint(1, 5))), generation=generation))
    return items


def random_claim(r, name):
    """A template, and the part of a pod's spec that claims devices."""

    def wanted(counts=(1, 1, 1, 2, 3, "All")):
        if r.random() < 0.15:
            return devices.wanting(r.randint(1, 2), of="nic.example.com")
        expressions = r.choices(DEVICE_SELECTORS, (5, 5, 5, 5, 1, 1, 1), k=r.choice((0, 0, 1)))
        return devices.wanting(r.choice(counts), *expressions)

    # The scheduler of 1.34 goes astray on a fallback that asks for all devices.
    requests = [[wanted(), wanted((1, 2))] if r.random() < 0.25 else wanted() for _ in range(r.choice((1, 1, 2)))]
    same = r.choice((None, None, None, "numa", "model"))
    template = devices.claim_template(name, *requests, same=same, among=r.choice(((), ["r0"])))
    uses = (devices.from_template(name), devices.sharing("shared"), {"more": {SERVED: r.choice("12")}})
    return template, r.choices(uses, (6, 1, 1))[0]


def settled(cluster):
    """The cluster, once no claim is left of a pod that has gone."""

    def dump():
        items = [each for kind in ("Pod", "ResourceClaim") for each in cluster.list(kind)]
        pods = {each["metadata"]["uid"] for each in items if each["kind"] == "Pod"}
        for claim in (each for each in items if each["kind"] == "ResourceClaim"):
            users = {user["uid"] for user in claim["status"].get("reservedFor", ())}
            if not users <= pods or ("allocation" in claim["status"] and not users):
                return None
        return [items]

    return eventually(dump, 60, 0.01)[0]


def test_device_claims_against_the_scheduler(cluster, cli, seed, record_property):
    """Some of the pods that are placed stay, so that later ones meet the scheduler's own allocations."""
    r = random.Random(seed)
    eventually(lambda: not cluster.list("ResourceClaim"))
    published = random_devices(r)
    cluster.create(*published)
    published = [each for each in published if each["kind"] != "ResourceClaim"]
    tried = Counter()
    for name in (f"offer-{number}" for number in range(12)):
        template, uses = random_claim(r, name)
        cluster.create(template)
        published.append(template)
        wanted = pod(name, r.choice(("100m", "100m", "3")), **uses)
        [ours] = cli("explain", "-f", [*published, *settled(cluster), wanted], "-o", "json").json["pods"]

        def agrees(node, message, replay=ours["replay"]):
            if node or replay["fits"]:
                return bool(node and replay["fits"])
            if message.startswith("running"):  # an error, which counts no nodes
                return replay["counts"].get("device-claim", 0) > 0
            return counts_of(parse_message(message)) == replay["counts"]

        verdict = offer(cluster, wanted, agrees)
        assert agrees(*verdict), (verdict, ours, template, wanted)
        tried["placed" if verdict[0] else "refused"] += 1
        if fix := next((each for each in ours["fixes"] if each["verified"]), None):
            for change in fix["changes"]:
                if change["action"] == "delete":
                    cluster.delete(pod(change["name"]))
                else:
                    wanted = jsonpatch.apply_patch(wanted, change["patch"])
            settled(cluster)
            verdict = offer(cluster, wanted, lambda node, _: node)
            assert verdict[0], (fix, verdict, template, wanted)
            tried["fixes"] += 1
        if r.random() < 0.5 and verdict[0]:
            settled(cluster)
            cluster.create(wanted)
            if cluster.verdict(wanted)[0]:
                cluster.run_pods()
            else:
                cluster.delete(wanted)
    record_property("tried", dict(tried))


PASTED = {
    "a request": {"containers": [container(cpu="1"), container("big", "6")]},
    "a selector": {"nodeSelector": {"disk": "sdd"}},
    "a toleration": {"nodeSelector": {"pool": "db"}, "tolerations": [{"key": "kept", "operator": "Exists"}]},
    "node affinity": {"affinity": node_affinity([rule("disk", "In", "nvme")])},
    "a retired label": {"nodeSelector": {"failure-domain.beta.kubernetes.io/zone": "a"}},
    "storage that no node counts": {"containers": [container(more={"ephemeral-storage": "1Gi"})]},
    "pod affinity": {"affinity": beside("absent", matchLabelKeys=["pod-template-hash"])},
    "spread": {"topologySpreadConstraints": spread("web", "rack", minDomains=2, matchLabelKeys=["pod-template-hash"])},
}


@pytest.mark.parametrize("spec", PASTED.values(), ids=PASTED)
def test_the_suggested_command_unsticks_the_deployment(cluster, cli, spec):
    cluster.create(
        node("w1", labels={"disk": "ssd"}),
        node("db", labels={"pool": "db"}, taints=["db"]),
        controller("Deployment", pod("web", **spec)),
    )
    [stuck] = eventually(lambda: cluster.list("Pod", "web"))
    assert cluster.verdict(stuck)[0] is None
    fixes = cli("explain", "web", "--kubeconfig", cluster.kubeconfig, "-o", "json").json["pods"][0]["fixes"]
    [command] = next(fix["commands"] for fix in fixes if fix["commands"])
    cluster.kubectl(*command[1:])
    assert eventually(lambda: [each for each in cluster.list("Pod", "web") if each["spec"].get("nodeName")])
    assert '"key": "pod-template-hash"' not in json.dumps(cluster.list("Deployment"))


def test_fit_foretells_what_the_cluster_does(cluster, cli):
    defaults = thing("LimitRange", "defaults", spec={"limits": [{"type": "Container", "default": {"cpu": "1500m"}}]})
    cluster.create(node("w1"), node("w2"), defaults)
    web = controller("Deployment", pod("web", None), replicas=6)
    ran = cli("fit", [web], "--kubeconfig", cluster.kubeconfig, "-o", "json")
    assert (ran.code, ran.json["workloads"][0]["placed"]) == (1, 4)
    cluster.create(web)
    eventually(lambda: len(cluster.list("Pod", "web")) == 6)
    assert sum(bool(cluster.verdict(each)[0]) for each in cluster.list("Pod", "web")) == 4


def test_fit_foretells_how_many_replicas_get_devices(cluster, cli):
    eventually(lambda: not cluster.list("ResourceClaim"))
    slices = [devices.resource_slice(name, *[devices.device()] * 3) for name in ("w1", "w2")]
    cluster.create(node("w1"), node("w2"), devices.device_class(), *slices)
    template = devices.claim_template("gpu", devices.wanting(2))
    web = controller("Deployment", pod("web", **devices.from_template()), replicas=3)
    ran = cli("fit", [template, web], "--kubeconfig", cluster.kubeconfig, "-o", "json")
    assert (ran.code, ran.json["workloads"][0]["placed"]) == (1, 2)
    cluster.create(template, web)
    eventually(lambda: len([each for each in cluster.list("Pod", "web") if each["spec"].get("nodeName")]) == 2)
    cluster.run_pods()
    [stuck] = cli("explain", "web", "--kubeconfig", cluster.kubeconfig, "-o", "json").json["pods"]
    assert (stuck["cause"], stuck["fixes"][0]["text"].lower()) == ("device-claim", "add a node like w1")


@pytest.mark.parametrize(("before", "after", "sticks"), [(2, 3, True), (3, 2, False)])
def test_fit_foretells_a_rollout_that_also_scales(cluster, cli, before, after, sticks):
    def web(replicas, cpu):
        return controller("Deployment", pod("web", cpu, affinity=away_from("web")), replicas=replicas)

    def running(cpu):
        cluster.run_pods()
        pods = cluster.list("Pod", "web")
        for leaving in (each for each in pods if each["metadata"].get("deletionTimestamp")):
            cluster.delete(leaving)
        asking = (each for each in pods if each["spec"]["containers"][0]["resources"]["requests"]["cpu"] == cpu)
        return sum(each["status"]["phase"] == "Running" for each in asking)

    cluster.create(node("w1"), node("w2"), node("w3"), web(before, "1"))
    eventually(lambda: running("1") == before)
    assert cli("fit", [web(after, "2")], "--kubeconfig", cluster.kubeconfig).code == sticks
    cluster.patch(web(after, "2"), {"spec": web(after, "2")["spec"]})
    if sticks:
        eventually(lambda: running("1") == after and len(cluster.list("Pod", "web")) == after + 1)
        [new] = [each for each in cluster.list("Pod", "web") if each["status"]["phase"] == "Pending"]
        assert cluster.verdict(new)[0] is None
    else:
        eventually(lambda: running("2") == after)


def test_fit_takes_the_namespace_of_the_context(cluster, cli, tmp_path):
    settings = json.loads(Path(cluster.kubeconfig).read_text())
    settings["contexts"][0]["context"]["namespace"] = "ops"
    (tmp_path / "kubeconfig").write_text(json.dumps(settings))
    cluster.create(node("w1"))
    ran = cli("fit", [pod("api", namespace=None)], "--kubeconfig", tmp_path / "kubeconfig")
    assert ran.out.startswith("ops/api (Pod)")
