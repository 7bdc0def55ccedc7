"""Each row: a quota, a pod, and the refusal of the second such pod."""

import pytest

from bot.simulation.quota import QuotaUsage
from tests.support.objects import builder_of, container, pod, thing

UNSTATED = [container()]
HIGH = {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": ["high"]}]}
ROWS = {
    "room for two": ({"hard": {"requests.cpu": "2"}}, pod("api", "1"), None),
    "room for one": ({"hard": {"cpu": "1500m"}}, pod("api", "1"), "requested: cpu=1, used: cpu=1, limited: cpu=1500m"),
    "a limit that is not stated": ({"hard": {"limits.cpu": "9"}}, pod("api", "1"), "must specify limits.cpu"),
    "a request for the whole pod": (
        {"hard": {"requests.cpu": "2"}},
        pod("api", containers=UNSTATED, resources={"requests": {"cpu": "1"}}),
        None,
    ),
    "best effort": ({"hard": {"pods": "1"}, "scopes": ["BestEffort"]}, pod("api", containers=UNSTATED), "pods=1"),
    "not best effort": ({"hard": {"pods": "1"}, "scopes": ["BestEffort"]}, pod("api"), None),
    "no deadline": ({"hard": {"pods": "1"}, "scopes": ["NotTerminating"]}, pod("api"), "pods=1"),
    "its priority class": (
        {"hard": {"pods": "1"}, "scopeSelector": HIGH},
        pod("api", priorityClassName="high"),
        "pods",
    ),
    "another priority class": ({"hard": {"pods": "1"}, "scopeSelector": HIGH}, pod("api"), None),
}


@pytest.mark.parametrize(("spec", "api", "refusal"), ROWS.values(), ids=ROWS)
def test_the_second_pod(spec, api, refusal):
    snapshot = builder_of([thing("ResourceQuota", "budget", spec=spec), api]).publish()
    usage = QuotaUsage(snapshot, new_claims=())
    usage.add(snapshot.pod("shop", "api"))
    found = usage.refusal(snapshot.pod("shop", "api"))
    assert found is None if refusal is None else refusal in found
