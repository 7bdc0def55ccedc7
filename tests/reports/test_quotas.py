"""`quota`."""

import pytest

from bot.model.errors import UsageError
from tests.support.objects import pod, thing
from tests.support.queues import cluster_queue, local_queue
from tests.support.what_if import Asked, as_team, quota

QUOTAS = [
    quota("compute", requests_cpu=("1500m", "10"), limits_memory=("6Gi", "8Gi"), services_loadbalancers=("0", "0")),
    quota("gpus", "ml", pods=("5", "4")),
    pod("api", namespace="free"),
]


def test_the_fullest_comes_first():
    gpus, compute = Asked("quota", QUOTAS).data["quotas"]
    assert gpus["resources"] == [{"resource": "pods", "used": 5, "hard": 4, "left": 0}]
    assert [(each["resource"], each["left"]) for each in compute["resources"]] == [
        ("limits.memory", 2 * 2**30),
        ("requests.cpu", 8.5),
        ("services.loadbalancers", 0),
    ]


def test_a_team_on_a_phone():
    assert Asked("quota", QUOTAS, context=as_team("shop", in_chat=True)).text.splitlines() == [
        "1 quota in your namespaces: at most 75% used",
        "shop/compute",
        "`███░` limits.memory: 6Gi of 8Gi, 2Gi left",
        "`█░░░` requests.cpu: 1.5 of 10, 8.5 left",
        "`░░░░` services.loadbalancers: none allowed",
    ]


@pytest.mark.parametrize("words", ["ml", "-n ml", "ns/ML"])
def test_one_namespace(words):
    assert Asked(f"quota {words}", QUOTAS).verdict == "1 quota in ml: 1 is used up"


@pytest.mark.parametrize("namespace", ["ml", "nowhere"])
def test_another_team_s_namespace_is_as_one_that_does_not_exist(namespace):
    with pytest.raises(UsageError, match=f"^No namespace, workload or pod is named {namespace}.$"):
        Asked(f"quota {namespace}", QUOTAS, context=as_team("shop"))


def test_none_differs_from_not_in_view():
    assert Asked("quota free", QUOTAS).verdict == "No ResourceQuota applies in free"
    with pytest.raises(UsageError, match="resourcequotas, which are not in view"):
        Asked("quota free", QUOTAS[2:])
    malformed = quota("odd", "free", pods=("1", "many"))
    assert Asked("quota free", [*QUOTAS, malformed]).data["quotas"] is None


def test_use_that_is_not_counted_yet_is_not_zero():
    new = thing("ResourceQuota", "new", spec={"hard": {"pods": "4"}, "scopes": ["BestEffort"]})
    answer = Asked("quota", [new], context=as_team("shop", in_chat=True))
    assert answer.text.splitlines()[1:] == ["shop/new (only BestEffort)", "`░░░░` pods: 4 allowed, use not counted yet"]
    assert answer.verdict == "1 quota in your namespaces"


def test_the_queues_that_the_namespace_uses():
    items = [*QUOTAS, local_queue(), cluster_queue(), cluster_queue("other")]
    assert [queue["name"] for queue in Asked("quota shop", items).data["queues"]] == ["research"]


def test_explain_still_reaches_what_is_named_quota(cli):
    assert "quota/api" in cli("explain", "quota", "-f", [pod("api", namespace="quota")]).out
