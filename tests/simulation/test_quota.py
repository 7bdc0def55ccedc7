"""Each row: a quota, a pod, and the line that refuses the second such pod: its name, asked, used and limit."""

import pytest

from bot.simulation.quota import QuotaUsage
from tests.support.objects import GPU, HOST, away_from, builder_of, container, pod, thing

UNSTATED = [container()]
HIGH = {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": ["high"]}]}
ONE_POD = ("pods", "1", "1", "1")
ACROSS = {"hard": {"pods": "1"}, "scopes": ["CrossNamespacePodAffinity"]}


def preferring(**term):
    preferences = [{"weight": 1, "podAffinityTerm": {"topologyKey": HOST, **term}}]
    return pod("api", affinity={"podAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferences}})


ROWS = {
    "room for two": ({"hard": {"requests.cpu": "2"}}, pod("api", "1"), None),
    "room for one": ({"hard": {"cpu": "1500m"}}, pod("api", "1"), ("cpu", "1", "1", "1500m")),
    "a limit that is not stated": ({"hard": {"limits.cpu": "9"}}, pod("api", "1"), "limits.cpu"),
    "a request for the whole pod": (
        {"hard": {"requests.cpu": "2"}},
        pod("api", containers=UNSTATED, resources={"requests": {"cpu": "1"}}),
        None,
    ),
    "best effort": ({"hard": {"pods": "1"}, "scopes": ["BestEffort"]}, pod("api", containers=UNSTATED), ONE_POD),
    "not best effort": ({"hard": {"pods": "1"}, "scopes": ["BestEffort"]}, pod("api"), None),
    "no deadline": ({"hard": {"pods": "1"}, "scopes": ["NotTerminating"]}, pod("api"), ONE_POD),
    "its priority class": (
        {"hard": {"pods": "1"}, "scopeSelector": HIGH},
        pod("api", priorityClassName="high"),
        ONE_POD,
    ),
    "another priority class": ({"hard": {"pods": "1"}, "scopeSelector": HIGH}, pod("api"), None),
    "a device's requests": (
        {"hard": {f"requests.{GPU}": "1"}},
        pod("api", more={GPU: "1"}),
        (f"requests.{GPU}", "1", "1", "1"),
    ),
    "a device's limits": ({"hard": {f"limits.{GPU}": "1"}}, pod("api", more={GPU: "1"}), None),
    "a device's bare name": ({"hard": {GPU: "1"}}, pod("api", more={GPU: "1"}), None),
    "limits of huge pages": (
        {"hard": {"limits.hugepages-2Mi": "2Mi"}},
        pod("api", more={"hugepages-2Mi": "2Mi"}),
        None,
    ),
    "a rule across namespaces": (ACROSS, pod("api", affinity=away_from("db", namespaceSelector={})), ONE_POD),
    "a preference for a namespace": (ACROSS, preferring(namespaces=["data"]), ONE_POD),
    "a preference for all namespaces": (ACROSS, preferring(namespaceSelector={}), ONE_POD),
    "a preference within its own": (ACROSS, preferring(), None),
}


@pytest.mark.parametrize(("spec", "api", "refusal"), ROWS.values(), ids=ROWS)
def test_the_second_pod(spec, api, refusal):
    snapshot = builder_of([thing("ResourceQuota", "budget", spec=spec), api]).publish()
    usage = QuotaUsage(snapshot, new_claims=())
    usage.add(snapshot.pod("shop", "api"))
    found = usage.refusal(snapshot.pod("shop", "api"))
    assert (found and (found.unstated or found.exceeded)[0]) == refusal
