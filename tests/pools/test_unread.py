"""What cannot be read of an autoscaler is a note, and never a reason to say that no node is coming."""

import pytest

from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.model import kinds
from bot.model.kinds import Availability
from tests.support.autoscalers import eks, eks_node, full, group, node_claim, node_pool, pool_node, status_map, waiting
from tests.support.objects import RENDER_CONTEXT, builder_of, finding_for, node, thing, told, words

API = waiting()
AT_LIMIT = node_pool(limits={"cpu": "4"}, used={"cpu": "4"})


def finding_with(items, **availabilities):
    builder = builder_of([API, full("n1"), *items])
    for name, availability in availabilities.items():
        builder.set_availability(getattr(kinds, name), availability)
    stuck = StuckWorkloads(builder.publish(), RENDER_CONTEXT.now)
    return finding_for(stuck, stuck.snapshot.pod("shop", "api"))


@pytest.mark.parametrize(
    ("availability", "note"),
    [
        (Availability.NOT_INSTALLED, ""),
        (Availability.FORBIDDEN, "whether Karpenter can add a node, since reading nodepools.karpenter.sh is forbidden"),
        (Availability.OTHER_VERSION, "since the API version of nodepools.karpenter.sh is not known"),
        (Availability.NOT_IN_DUMP, "since the dump lacks nodepools.karpenter.sh"),
    ],
)
def test_node_pools_that_are_not_in_view(availability, note):
    unchecked = words(*finding_with([pool_node("n1")], NODE_POOL=availability).unchecked)
    assert unchecked.endswith(note)
    assert bool(unchecked) == bool(note)


def test_without_its_claims_a_pool_at_its_limit_may_be_launching():
    finding = finding_with([pool_node("n1"), AT_LIMIT], NODE_CLAIM=Availability.FORBIDDEN)
    assert "No node is coming" not in told(finding)
    assert "nodeclaims.karpenter.sh is forbidden" in words(*finding.unchecked)


@pytest.mark.parametrize(("labels", "is_told"), [({}, False), ({"cloud.google.com/gke-nodepool": "a"}, True)])
def test_a_forbidden_status_is_told_only_where_an_autoscaler_may_run(labels, is_told):
    finding = finding_with([node("n1", labels=labels)], NODE_GROUPS=Availability.FORBIDDEN)
    assert ("cluster-autoscaler-status is forbidden" in words(*finding.unchecked)) == is_told


def test_a_status_is_not_stale_because_the_cluster_is_away():
    status = status_map(group(eks("web"), 1, 1), minute=-50)
    away = finding_with([eks_node("n1"), status], NODE_GROUPS=Availability.STALE)
    assert "at its maximum" in told(away)


BOMB = "a: &a [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"{new}: &{new} [{', '.join([f'*{old}'] * 9)}]\n" for old, new in zip("abcdefgh", "bcdefghi", strict=True)
)


@pytest.mark.parametrize(
    "broken",
    [
        status_map(text="all is well"),
        status_map(text="a: [b"),
        status_map(text=BOMB),
        status_map(text="autoscalerStatus: Running\nnodeGroups: 3"),
        status_map(text="Cluster-autoscaler status at noon\nNodeGroups:\n  Name: a\n"),
        AT_LIMIT | {"apiVersion": "karpenter.sh/v2"},
        node_pool(limits={"cpu": "lots"}),
    ],
)
def test_a_malformed_object_is_a_note(cli, broken):
    ran = cli(
        "explain", "-o", "json", "-f", [API, pool_node("n1"), full("n1"), node_claim("apps-x", 0, cpu="1"), broken]
    )
    [answer], [skipped] = ran.json["pods"], ran.json["skipped"]
    assert (ran.code, answer["cause"], answer["uncertain"], skipped["kind"]) == (1, "cpu", False, broken["kind"])
    assert "could not be read" in " ".join(answer["unchecked"])


def test_other_config_maps_and_other_node_pools_are_passed_over(cli):
    others = [
        thing("ConfigMap", "app", data={"status": ["x"]}),
        AT_LIMIT | {"apiVersion": "hypershift.openshift.io/v1"},
    ]
    document = cli("explain", "-o", "json", "-f", [API, node("n1"), full("n1"), *others]).json
    assert (document["skipped"], document["pods"][0]["autoscaler"], document["pods"][0]["unchecked"]) == ([], None, [])
