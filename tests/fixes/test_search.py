import pytest

from tests.support.objects import (
    GPU,
    ZONE,
    away_from,
    bound,
    container,
    control_plane,
    controller,
    deployment,
    down,
    finding_of,
    first_finding,
    mounting,
    node,
    node_affinity,
    pinned,
    pod,
    proven,
    replica,
    rule,
    stamp,
    thing,
    usage,
    words,
)

W1, HOG = node("w1"), pod("hog", "3", on="w1", owner="ReplicaSet/hog")


SPARE = node("spare", "3", zone="b")


def daemon(cpu):
    return pod("api", cpu, affinity=pinned("w1"), owner="DaemonSet/api")


def test_safest_first():
    found = proven(finding_of([W1, HOG, SPARE, *bound("d", (ZONE, "a")), pod("api", "2", volumes=mounting("d"))]))
    assert found == [
        "add a node like w1 in a",
        "request 1 CPU",
        "move shop/hog off w1",
    ]


def test_two_blockers_make_one_fix():
    items = [node("w1", taints=["db=x"]), HOG, pod("api", "2")]
    assert proven(finding_of(items)) == [
        "tolerate `db=x:NoSchedule` and add a node like w1",
        "tolerate `db=x:NoSchedule` and request 1 CPU",
    ]


@pytest.mark.parametrize(
    "key",
    [
        "node.kubernetes.io/not-ready",
        "node.kubernetes.io/memory-pressure",
        "ToBeDeletedByClusterAutoscaler",
        "karpenter.sh/disrupted",
        "node.cilium.io/agent-not-ready",
    ],
)
def test_passing_taints_are_never_to_be_tolerated(key):
    assert not any("tolerate" in fix for fix in proven(finding_of([node("w1", taints=[key]), pod("api")])))


def test_nor_are_those_that_the_settings_name():
    items = [node("w1", taints=["pci"]), pod("web")]
    assert proven(first_finding(items)) == ["tolerate `pci:NoSchedule`"]
    assert proven(first_finding(items, never_tolerate=["pci"])) == []


def test_the_control_plane_is_suggested_only_when_alone():
    assert "tolerate" in proven(finding_of([control_plane(), pod("api")]))[0]
    assert not any("tolerate" in each for each in proven(finding_of([control_plane(), W1, HOG, pod("api", "2")])))


def test_no_request_below_observed_use():
    items = [W1, *deployment(pod("api", "2200m"), replicas=2, on=["w1"], strategy={"type": "Recreate"})]
    assert "request 1.8 CPUs" in proven(finding_of(items, "api-v1-1"))
    assert proven(finding_of([*items, usage("api-v1-0", "2", "1Mi")], "api-v1-1")) == ["add a node like w1"]


def test_no_request_below_a_limit_range():
    floor = thing("LimitRange", "l", spec={"limits": [{"type": "Container", "min": {"cpu": "1500m"}}]})
    assert not any("request" in each for each in proven(finding_of([W1, HOG, floor, pod("api", "2")])))


def test_a_new_node_comes_with_its_daemon_pods():
    agent = pod("agent", "1", on="w1", owner="DaemonSet/agent")
    assert proven(finding_of([W1, agent, pod("api", "3500m")])) == ["request 3 CPUs"]


def test_no_more_than_three_pods_are_moved():
    small = [pod(f"s{i}", "500m", on="w1", owner="ReplicaSet/s") for i in range(8)]
    assert proven(finding_of([W1, *small, pod("api", "2")])) == ["add a node like w1"]
    assert proven(finding_of([W1, *small, daemon("1500m")]))[0].count("shop/") == 3


@pytest.mark.parametrize(
    "spec",
    [
        {"resourceClaims": [{"name": "fpga", "resourceClaimName": "fpga"}]},
        {"schedulerName": "other", "said": "Insufficient cpu"},
        {"volumes": mounting("unseen")},
    ],
)
def test_what_is_not_modelled_bars_proof(spec):
    finding = finding_of([W1, pod("api", "6", **spec)])
    assert finding.fixes
    assert finding.unchecked
    assert proven(finding) == []


def test_unknown_attach_limits_do_not():
    finding = finding_of([W1, *bound("d"), pod("api", "6", volumes=mounting("d"))])
    assert "attach limits" in words(*finding.unchecked)
    assert proven(finding) == ["request 4 CPUs"]


def test_failed_nodes_are_repaired_before_anything_is_given_up():
    finding = finding_of([W1, HOG, down("w2"), pod("api", "2")])
    texts = [words(fix.advice.text) for fix in finding.fixes]
    assert texts == ["add a node like w1", "repair or replace w2", "request 1 CPU"]


def test_the_command_edits_the_deployment():
    [command] = finding_of([W1, replica("web", 1, "6")], "web-v1-1").fixes[0].advice.commands
    assert " ".join(command.argv) == "kubectl -n shop set resources deployment/web -c app --requests=cpu=4"


@pytest.mark.parametrize(
    ("meta", "tool"),
    [
        ({"labels": {"app.kubernetes.io/managed-by": "Helm"}}, "Helm"),
        (
            {"annotations": {"argocd.argoproj.io/tracking-id": "shop:apps/Deployment:shop/web"}},
            "the Argo CD application `shop`",
        ),
        ({"labels": {"kustomize.toolkit.fluxcd.io/name": "x"}}, "the Flux Kustomization `x`"),
    ],
)
def test_a_managed_object_gets_yaml(meta, tool):
    advice = (
        finding_of([W1, controller("Deployment", pod("web", "6"), meta=meta), replica("web", 1, "6")], "web-v1-1")
        .fixes[0]
        .advice
    )
    assert (advice.commands, words(advice.where)) == ((), f"Deployment/web belongs to {tool}, so change it there:")
    assert (advice.replicas_running, advice.complete) == (1, False)
    assert "cpu: '4'" in advice.yaml


def test_another_team_s_pool_comes_after_a_new_node_and_gpu_nodes_not_at_all():
    pools = [node("db", taints=["db"]), node("g", taints=[GPU], more={GPU: "1"})]
    assert proven(finding_of([W1, HOG, *pools, pod("api", "2")])) == [
        "add a node like w1",
        "request 1 CPU",
        "tolerate `db:NoSchedule`",
    ]


def test_a_move_that_only_passes_the_wait_on_is_a_last_resort():
    assert proven(finding_of([W1, HOG, pod("api", "2")])) == ["add a node like w1", "request 1 CPU"]
    fixes = finding_of([W1, pod("hog", "4", on="w1"), daemon("2")]).fixes
    assert ["No controller would bring back shop/hog" in words(*fix.advice.costs) for fix in fixes] == [True, True]


def test_a_new_node_cannot_reach_a_local_volume():
    items = [node("w1", labels={"lvm.example/node": "w1"}), HOG, *bound("d", ("lvm.example/node", "w1"))]
    assert proven(finding_of([*items, pod("api", "2", volumes=mounting("d"))])) == [
        "request 1 CPU",
        "move shop/hog off w1 and add a node like w1",
    ]


def test_no_other_operating_system_is_suggested():
    nodes = [node("w1", labels={"kubernetes.io/os": "linux"}), node("win", labels={"kubernetes.io/os": "windows"})]
    found = proven(finding_of([*nodes, HOG, pod("api", "2", nodeSelector={"kubernetes.io/os": "linux"})]))
    assert not any("windows" in each for each in found)


WINDOWS = {"kubernetes.io/os": "windows"}


@pytest.mark.parametrize(
    ("taint", "labels", "selector", "offered"),
    [
        ("karpenter.sh/capacity-type=spot", {}, {}, True),
        ("karpenter.sh/disrupted", {}, {}, False),
        ("eks.amazonaws.com/nodegroup=unschedulable", {}, {}, False),
        ("node.kubernetes.io/os=windows", WINDOWS, WINDOWS, True),
        ("os=windows", WINDOWS, {}, False),
    ],
)
def test_the_taints_of_cloud_providers(taint, labels, selector, offered):
    finding = finding_of([node("w1", labels=labels, taints=[taint]), pod("api", nodeSelector=selector)])
    assert proven(finding) == [f"tolerate `{taint}:NoSchedule`"] * offered


def test_a_request_is_not_lowered_where_a_move_is_enough():
    """Lowering the CPU request is not needed once the pod that has the memory, and the CPU too, is moved."""
    hog = pod("hog", "3", "16Gi", on="w1", owner="ReplicaSet/hog")
    agent = pod("api", "3", "1Gi", affinity=pinned("w1"), owner="DaemonSet/api")
    assert proven(finding_of([W1, node("spare"), hog, agent]))[:1] == ["move shop/hog off w1"]


@pytest.mark.parametrize(
    ("holder", "moved"),
    [
        pytest.param({"owner": "ReplicaSet/hog"}, True, id="an ordinary pod"),
        pytest.param({"owner": "ReplicaSet/hog", "priority": 10}, False, id="one of higher priority"),
        pytest.param({"owner": "DaemonSet/hog"}, False, id="a daemon pod"),
        pytest.param({"owner": "DaemonSet.apps.kruise.io/hog"}, False, id="a custom resource's daemon pod"),
        pytest.param({"owner": "Node/w1"}, False, id="a static pod"),
        pytest.param({"owner": "DaemonSet/api"}, False, id="its own predecessor"),
        pytest.param(
            {"owner": "ReplicaSet/hog", "meta": {"deletionTimestamp": stamp()}}, False, id="one that is going"
        ),
    ],
)
def test_which_pods_may_be_moved(holder, moved):
    finding = finding_of([W1, node("spare"), pod("hog", "4", on="w1", **holder), daemon("2")])
    assert ("move shop/hog off w1" in proven(finding)) == moved


def test_a_fellow_replica_is_not_moved():
    items = [W1, replica("web", 1, "4", on="w1", affinity=pinned("w1")), replica("web", 2, "4", affinity=pinned("w1"))]
    assert not any("move" in fix for fix in proven(finding_of(items, "web-v1-2")))


@pytest.mark.parametrize(
    ("reasons", "verified"),
    [("1 Insufficient cpu, 1 node(s) lack a licence", []), ("2 Insufficient cpu", ["request 4 CPUs"])],
)
def test_nothing_is_verified_while_an_unknown_plugin_refuses(reasons, verified):
    finding = finding_of([W1, node("w2"), pod("api", "6", said=f"0/2 nodes are available: {reasons}.")])
    assert (words(finding.fixes[0].advice.text), proven(finding)) == ("request 4 CPUs", verified)


@pytest.mark.parametrize(("ready", "offered"), [("True", True), ("Unknown", False)])
def test_a_failed_node_is_not_uncordoned(ready, offered):
    """Its taint may not have been set yet, so the replay alone would let the pod in."""
    assert ("uncordon w1" in proven(finding_of([node("w1", ready=ready, unschedulable=True), pod("api")]))) == offered


@pytest.mark.parametrize(("selected", "offered"), [({"sandbox": "yes"}, False), ({"other": "yes"}, True)])
def test_a_runtime_class_s_selector_is_not_dropped(selected, offered):
    runtime = thing("RuntimeClass", "vm", scheduling={"nodeSelector": selected})
    finding = finding_of([W1, runtime, pod("api", runtimeClassName="vm", nodeSelector={"sandbox": "yes"})])
    assert ("drop `sandbox=yes` from the node selector" in proven(finding)) == offered


@pytest.mark.parametrize(("hog_claims", "fixes"), [([], 1), (["b"], 0)])
def test_no_fix_has_a_part_that_could_be_left_out(hog_claims, fixes):
    """One pod is moved for its volume, then another for its CPU. If that has a volume too, the first could stay."""
    drivers = [{"name": "disk.example", "allocatable": {"count": 1 + len(hog_claims)}}]
    items = [
        W1,
        node("spare", "8"),
        thing("CSINode", "w1", spec={"drivers": drivers}),
        *bound("a"),
        *bound("b"),
        *bound("own"),
        pod("small", None, on="w1", owner="ReplicaSet/small", volumes=mounting("a")),
        pod("hog", "4", on="w1", owner="ReplicaSet/hog", volumes=mounting(*hog_claims)),
        pod("api", "2", affinity=pinned("w1"), owner="DaemonSet/api", volumes=mounting("own")),
    ]
    assert proven(finding_of(items)).count("move shop/small off w1 and move shop/hog off w1") == fixes


def ports(number=80):
    return [container(ports=[{"containerPort": number, "hostPort": number}])]


def on_os(name, system):
    return node(name, labels={"kubernetes.io/os": system})


FULL = pod("full", "4", on="w1", priority=10)
NEVER = {
    "the control plane, while another node is nearer": ([control_plane(), W1, FULL, pod("api", "2")], "tolerate"),
    "another control plane node": (
        [control_plane(), pod("full", "4", on="cp"), pod("api", "2", tolerations=[{"operator": "Exists"}])],
        "add a node",
    ),
    "a node for a daemon pod": (
        [W1, FULL, pod("api", "2", owner="DaemonSet/api", nodeSelector={ZONE: "a"})],
        "add a node",
    ),
    "a node that is too small as well": ([W1, pod("api", "6")], "add a node like"),
    "a tenth of the request": ([W1, pod("full", "3900m", on="w1", priority=10), pod("api", "2")], "request"),
    "a cut to a sidecar that was injected": (
        [W1, HOG, pod("api", containers=[container(), container("istio-proxy", "2")])],
        "request",
    ),
    "a Fargate node": ([node("w1", taints=["eks.amazonaws.com/compute-type=fargate"]), pod("api")], "tolerate"),
    "another operating system, by selector": (
        [on_os("w1", "linux"), pod("api", nodeSelector={"kubernetes.io/os": "windows"})],
        "windows",
    ),
    "another operating system, by affinity": (
        [on_os("w1", "linux"), pod("api", affinity=node_affinity([rule("kubernetes.io/os", "In", "windows")]))],
        "affinity",
    ),
    "moving the daemon pod that has the port": (
        [W1, pod("agent", on="w1", owner="DaemonSet/agent", containers=ports()), pod("api", containers=ports())],
        "move",
    ),
    "moving a pod that is only nominated": (
        [W1, pod("rival", containers=ports(), status={"nominatedNodeName": "w1"}), pod("api", containers=ports())],
        "move",
    ),
    "moving four pods out of a zone": (
        [
            W1,
            *(pod(f"p{number}", on="w1", labels={"app": "p"}, affinity=away_from("api")) for number in range(4)),
            pod("api", affinity=pinned("w1")),
        ],
        "move",
    ),
}


@pytest.mark.parametrize(("items", "never"), NEVER.values(), ids=NEVER)
def test_what_is_never_offered(items, never):
    finding = finding_of(items)
    assert finding.replay.fits == 0
    assert [fix for fix in proven(finding) if never in fix] == []


def test_a_pod_that_asks_for_windows_by_affinity_may_tolerate_its_taint():
    windows = node("w1", labels=WINDOWS, taints=["os=windows"])
    api = pod("api", affinity=node_affinity([rule("kubernetes.io/os", "In", "windows")]))
    assert proven(finding_of([windows, api])) == ["tolerate `os=windows:NoSchedule`"]


def test_an_affinity_with_nothing_left_is_dropped_whole():
    api = pod("api", affinity=node_affinity([rule("gpu", "Exists")]))
    assert proven(finding_of([W1, api])) == ["drop `gpu` in the node affinity"]


def test_a_fix_has_at_most_four_steps():
    def fixes(count):
        return proven(finding_of([node("w1", taints=[f"t{number}" for number in range(count)]), pod("api")]))

    assert (len(fixes(4)), len(fixes(5))) == (1, 0)
