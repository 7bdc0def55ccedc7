import pytest

from tests.support.objects import (
    HOST,
    ZONE,
    bound,
    commands_of,
    complete,
    costs_of,
    deployment,
    finding_of,
    first_finding,
    mounting,
    node,
    node_affinity,
    pod,
    rule,
    spread,
    told,
    words,
)

SSD = {"nodeSelector": {"disk": "ssd"}}
OTHER = node("other", labels={"pool": "general"})


def web(on=("s1", "s2"), pending=2, **spec):
    return deployment(pod("web", "1", **spec), replicas=len(on) + pending, on=on, pending=pending)


def storage(**labels):
    return [node(name, labels={"pool": "storage", **labels}) for name in ("s1", "s2", "s3")]


def all_commands(finding):
    return [command for fix in finding.fixes for command in commands_of(fix)]


@pytest.mark.parametrize(
    ("spec", "now", "ending"),
    [
        pytest.param(SSD, {}, "disk=ssd", id="selector"),
        pytest.param({"affinity": node_affinity([rule("disk", "In", "ssd")])}, {}, "disk=ssd", id="affinity"),
        pytest.param(SSD, {"disk": "nvme"}, "disk=ssd --overwrite", id="changed"),
        pytest.param(SSD, {"disk": "sdd"}, "disk=ssd --overwrite", id="the slip is the node's"),
    ],
)
def test_it_goes_back_only_where_the_pods_show_it(spec, now, ending):
    finding = first_finding([OTHER, *storage(**now), *web(**spec)])
    assert "`disk=ssd` has gone from s1 and s2" in words(finding.summary)
    assert commands_of(finding.fixes[0]) == [f"kubectl label node s1 s2 {ending}"]
    assert finding.fixes[0].advice.complete


def test_one_of_several_values_is_called_a_guess():
    [fix, *_] = first_finding([*storage(), *web(affinity=node_affinity([rule("disk", "In", "ssd", "nvme")]))]).fixes
    assert commands_of(fix) == ["kubectl label node s1 s2 disk=ssd"]
    assert "guess" in costs_of(fix)


def test_it_comes_before_new_nodes_where_the_rest_are_full():
    items = [node("s1", "1", labels={"disk": "ssd"}), node("s2"), *web(**SSD)]
    assert complete(first_finding(items))[0] == "put the label `disk=ssd` back on s2"


def test_others_that_wait_for_the_label_leave_it_unproven():
    [fix, *_] = first_finding([*storage(), pod("db", "3", **SSD), *web(**SSD)]).fixes
    assert (commands_of(fix), fix.advice.complete) == (["kubectl label node s1 s2 disk=ssd"], False)


def test_new_nodes_get_it_too():
    [fix, *_] = first_finding([OTHER, *storage(), *web(pending=8, **SSD)]).fixes
    assert fix.advice.complete
    clones = [each for change in fix.changes for each in change.as_json(None) if each["action"] == "clone"]
    assert [(each["count"], each["labels"]) for each in clones] == [(1, {"disk": "ssd"})]


def test_a_value_that_others_rely_on_is_followed():
    neighbour = pod("db", on="s1", nodeSelector={"disk": "nvme"})
    items = [*storage(disk="nvme"), *(node(f"h{n}", labels={"disk": "hdd"}) for n in range(5)), neighbour, *web(**SSD)]
    assert complete(first_finding(items)) == ["select `disk=nvme` instead of `disk=ssd`"]


@pytest.mark.parametrize(
    "key", ["karpenter.sh/capacity-type", "feature.node.kubernetes.io/avx", "nvidia.com/gpu.present"]
)
def test_what_a_cloud_or_agent_sets_is_not_written_by_hand(key):
    finding = first_finding([*storage(), *web(nodeSelector={key: "true"})])
    assert words(finding.fixes[0].advice.text).startswith("find out why the cloud or agent")
    assert not any("kubectl label" in command for command in all_commands(finding))


def test_old_pods_are_no_witnesses_to_a_new_selector():
    items = deployment(pod("web"), pod("web", **SSD), replicas=2, on=("s1", "s2"))
    assert "has gone" not in told(first_finding([*storage(), *items]))


def test_a_cordoned_node_is_left_as_it_is():
    items = [node("s1"), node("s2", unschedulable=True), *web(**SSD)]
    assert commands_of(first_finding(items).fixes[0]) == ["kubectl label node s1 disk=ssd"]


def test_a_zone_is_read_from_a_driver_s_label():
    nodes = [node(f"s{n}", zone=None, labels={"topology.disk.example/zone": zone}) for n, zone in enumerate("ab", 1)]
    [fix, *_] = first_finding([*nodes, *web(topologySpreadConstraints=spread("web"))]).fixes
    assert commands_of(fix) == [f"kubectl label node s1 {ZONE}=a", f"kubectl label node s2 {ZONE}=b"]
    assert fix.advice.complete


def test_a_zone_is_never_guessed():
    finding = first_finding(
        [node("s1", zone=None), node("s2", zone=None), *web(topologySpreadConstraints=spread("web"))]
    )
    assert (
        words(finding.fixes[0].advice.text) == f"put the label `{ZONE}` back on s1 and s2, with the value that it had"
    )


def test_a_claim_shows_the_zone_of_the_node_for_which_it_was_made():
    volume, claim = bound("data", (ZONE, "a"))
    claim["metadata"]["annotations"] = {"volume.kubernetes.io/selected-node": "s1"}
    items = [node("s1", zone=None), node("s2", zone=None), volume, claim, pod("api", volumes=mounting("data"))]
    assert commands_of(finding_of(items).fixes[0]) == [f"kubectl label node s1 {ZONE}=a"]


def test_a_local_volume_shows_its_host_name():
    bare = node("s1")
    del bare["metadata"]["labels"][HOST]
    items = [bare, OTHER, *bound("data", (HOST, "s1")), pod("api", volumes=mounting("data"))]
    assert commands_of(finding_of(items).fixes[0]) == [f"kubectl label node s1 {HOST}=s1"]
