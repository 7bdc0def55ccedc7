"""Device claims: where they can be met, what is said where they cannot, and what is left unchecked."""

import subprocess
import sys

import pytest

from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.model import kinds
from bot.model.audience import Audience
from bot.model.kinds import Availability
from bot.scheduling.devices import allocator, cel, selectors
from bot.views.document import RenderContext
from bot.views.render.inline import plain
from tests.support.components import program
from tests.support.devices import (
    ATTRIBUTES,
    DRIVER,
    MEMORY,
    allocated,
    claim_template,
    device,
    device_class,
    from_template,
    holder,
    resource_claim,
    resource_slice,
    sharing,
    wanting,
)
from tests.support.objects import (
    RENDER_CONTEXT,
    ZONE,
    builder_of,
    event,
    finding_for,
    finding_of,
    node,
    pod,
    proven,
    rule,
    stamp,
    stuck_workloads_of,
    thing,
    told,
    words,
)

KNOWN = ("Pod", *(kind.name for kind in kinds.OF_DEVICES))
BASE = [node("w1"), node("g1"), node("g2", zone="b"), device_class()]
A100 = device("40Gi", model="A100", numa=0, driverVersion="550.54.15")
H100 = device("81559Mi", model="H100", numa=1, driverVersion="560.1.0-rc.2")
GPUS = [resource_slice("g1", A100, A100), resource_slice("g2", A100, H100, H100)]
API = pod("api", **from_template())
IN_ZONE_A = {"nodeSelectorTerms": [{"matchExpressions": [rule(ZONE, "In", "a")]}]}
IS_H100 = f"{ATTRIBUTES}.model == 'H100'"
REFUSED = "0/3 nodes are available: 3 cannot allocate all claims."


def asking(*requests, **constraint):
    return [claim_template("gpu", *requests, **constraint), API]


def diagnosed(items, known=KNOWN):
    return finding_of([*BASE, *items], known=known)


FITS = {
    "one device": ([*GPUS, *asking()], 2),
    "a count": ([*GPUS, *asking(wanting(3))], 1),
    "a selector": ([*GPUS, *asking(wanting(1, IS_H100))], 1),
    "one that is taken": ([*GPUS, *holder("a", "g1", "d0", namespace="ops"), *asking(wanting(2))], 1),
    "all": ([*GPUS, *asking(wanting("All"))], 2),
    "all, of which one is taken": ([*GPUS, *holder("a", "g2", "d2"), *asking(wanting("All"))], 1),
    "a fallback": ([*GPUS, *asking([wanting(4), wanting(3)])], 1),
    "a first choice that has to be undone": ([*GPUS, *asking(wanting(2), wanting(1, f"!({IS_H100})"))], 1),
    "the same attribute": ([*GPUS, *holder("a", "g2", "d1"), *asking(wanting(2), same="numa")], 1),
    "a constraint on one request": ([*GPUS, *asking(wanting(2), wanting(1), same="numa", among=["r0"])], 1),
    "an old generation": ([*GPUS, resource_slice("g2", A100, generation=2), *asking(wanting(2))], 1),
    "a pool of two slices": (
        [resource_slice("g1", A100, slices=2), resource_slice("g1", A100, slices=2, first=1), *asking(wanting(2))],
        1,
    ),
    "devices on the network": ([resource_slice(None, A100, pool="rack", nodeSelector=IN_ZONE_A), *asking()], 2),
    "devices for all nodes": ([resource_slice(None, A100, pool="rack", allNodes=True), *asking()], 3),
    "a claim that is shared": ([*GPUS, *holder("a", "g1", "d0", "d1"), pod("api", **sharing("a"))], 1),
    "a claim that only watches": (
        [*GPUS, resource_claim("a", status=allocated("g2", "d0", adminAccess=True)), *asking(wanting(3))],
        1,
    ),
    "an error on a node that is ruled out before": (
        [
            resource_slice("g1", A100),
            resource_slice("g2", device()),
            claim_template("gpu", wanting(1, f"{ATTRIBUTES}.numa == 0")),
            pod("api", nodeSelector={ZONE: "a"}, **from_template()),
        ],
        1,
    ),
    "an extended resource, served on one node and advertised on another": (
        [
            device_class(extendedResourceName="example.com/gpu"),
            *GPUS,
            node("plugin", more={"example.com/gpu": "4"}),
            pod("api", more={"example.com/gpu": "3"}),
        ],
        2,
    ),
    "the resource that every class serves": (
        [*GPUS, pod("api", more={f"deviceclass.resource.kubernetes.io/{DRIVER}": "3"})],
        1,
    ),
}


@pytest.mark.parametrize(("items", "fits"), FITS.values(), ids=FITS)
def test_nodes_that_fit(items, fits):
    finding = diagnosed(items)
    assert (finding.replay.fits, words(*finding.unchecked)) == (fits, "")


SELECTED = {
    f"{MEMORY}.compareTo(quantity('80Gi')) >= 0": 0,
    f"{MEMORY}.isGreaterThan(quantity('80G'))": 1,
    f"{MEMORY} == quantity('40960Mi')": 2,
    f"{ATTRIBUTES}.driverVersion.isLessThan(semver('560.1.0'))": 2,
    f"{ATTRIBUTES}.driverVersion.isGreaterThan(semver('560.1.0-rc.10'))": 0,
    f"{ATTRIBUTES}.driverVersion.major() == 560": 1,
    f"{ATTRIBUTES}.driverVersion == '550.54.15'": 0,  # an error
    f"{ATTRIBUTES}.driverVersion != '550.54.15'": 2,
    f"{ATTRIBUTES}.numa == '0'": 0,
    f"{ATTRIBUTES}.?absent.orValue(true)": 2,
    f"{ATTRIBUTES}.exists(name, name.startsWith('nu'))": 2,
    f"cel.bind(gpu, {ATTRIBUTES}, gpu.model.lowerAscii().matches('^h'))": 1,
    "!has(device.attributes['other.example.com'].speed)": 2,
    "!('other.example.com' in device.attributes) || device.attributes['other.example.com'].speed > 1": 2,
}


@pytest.mark.parametrize(("expression", "fits"), SELECTED.items())
def test_selectors(expression, fits):
    finding = diagnosed([*GPUS, *asking(wanting(1, expression))])
    assert (finding.replay.fits, finding.unchecked) == (fits, ())


MADE = {"resourceClaimStatuses": [{"name": "gpu", "resourceClaimName": "api-gpu-x7"}]}
QUOTA_REFUSAL = "PodResourceClaim gpu: create ResourceClaim api-gpu-: is forbidden: exceeded quota: gpus"
TOLD = {
    "no such claim": (
        [resource_claim("shared"), pod("api", **sharing("shraed"))],
        "`shraed` does not exist",
        "to `shared`",
    ),
    "a claim that is being deleted": (
        [resource_claim("a100", meta={"deletionTimestamp": stamp()}), pod("api", **sharing("a100"))],
        "`a100` is being deleted",
    ),
    "no such template": ([API], "The ResourceClaimTemplate `gpu` does not exist"),
    "a claim that quota refuses": (
        [*GPUS, *asking(), event(API, "FailedResourceClaimCreation", QUOTA_REFUSAL)],
        "exceeded quota: gpus",
        "raise that quota",
    ),
    "a misspelt class, even in a fallback": (
        [*GPUS, *asking([wanting(), wanting(of="gpu.example.io")])],
        "`gpu.example.io`, which does not exist",
        "again with the class `gpu.example.com`",
    ),
    "nothing published": (asking(), "no ResourceSlice publishes one", "repair the DRA driver"),
    "a driver that has no pod": (
        [*program("DaemonSet", "example-dra-driver"), *asking()],
        "the DRA driver (system/example-dra-driver) has no pod",
    ),
    "devices only where it may not go": (
        [resource_slice("g2", A100), claim_template("gpu"), pod("api", nodeSelector={ZONE: "a"}, **from_template())],
        "They are on g2",
    ),
    "a selector that none passes": (
        [*GPUS, *asking(wanting(1, f"{MEMORY}.isGreaterThan(quantity('80Gi'))"))],
        "They have `memory` `40Gi` or `81559Mi` (79.6Gi)",
    ),
    "too few": ([*GPUS, *asking(wanting(4))], "the nearest, g2, has 3", "a count of 3"),
    "too few that pass": ([*GPUS, *asking(wanting(3, IS_H100))], "the nearest, g2, has 2", "they have `model` `A100`"),
    "too few for all requests": ([*GPUS, *asking(wanting(2), wanting(2))], "too few for all at once"),
    "unalike": ([*GPUS, *asking(wanting(3), same="numa")], "2 devices with `1` and 1 device with `0`"),
    "taken": ([*GPUS, *holder("a", "g2", "d1", "d2"), *asking(wanting(1, IS_H100))], "taken", "held by shop/a."),
    "partly taken": ([*GPUS, *holder("a", "g2", "d1"), *asking(wanting(3))], "the most is 2, on g2"),
    "taken by a claim without a pod": (
        [*GPUS, resource_claim("kept", status=allocated("g2", "d0")), *asking(wanting(3))],
        "held by shop/kept.",
    ),
    "taken by a pod of lower priority": (
        [*GPUS, *holder("a", "g2", "d1", priority=-1), *asking(wanting(3))],
        "does not preempt",
    ),
    "a misspelt attribute": (
        [*GPUS, *asking(wanting(1, f"{ATTRIBUTES}.Model == 'H100'"))],
        "`model` in place of `Model`",
    ),
    "an error on one node, though another would serve": (
        [*GPUS, resource_slice("w1", device()), *asking(wanting(1, IS_H100))],
        "which a device of w1 does not have",
        "That device has `memory`",
        "has()",
    ),
    "an error in the class": (
        [device_class(DRIVER, f"{ATTRIBUTES}.driverVersion == '550.54.15'"), *GPUS, *asking()],
        "give the DeviceClass `gpu.example.com` a selector that compares `driverVersion` with a semver()",
    ),
    "all, and unalike": ([*GPUS, *asking(wanting("All"), same="numa")], "those of g2 are not alike"),
    "all, from part of a pool": (
        [resource_slice("g1", A100, slices=2), *asking(wanting("All"))],
        "only a part of the pool `g1`",
    ),
    "more than a claim can hold": ([*GPUS, *asking(wanting(33))], "more than 32 devices"),
    "allocated where it may not go": (
        [*GPUS, *holder("a", "g2", "d0"), pod("api", nodeSelector={ZONE: "a"}, **sharing("a"))],
        "already has devices on g2",
        "used by shop/a",
    ),
    "shared by too many": (
        [resource_claim("a", status=allocated("g1", "d0", users=map(str, range(256)))), pod("api", **sharing("a"))],
        "reserved for 256 pods",
    ),
    "a template that has been mended": (
        [
            *GPUS,
            claim_template("gpu"),
            resource_claim("api-gpu-x7", wanting(9)),
            pod("api", status=MADE, **from_template()),
        ],
        "a copy of an earlier `gpu`",
        "delete the pod and create it again",
    ),
}


@pytest.mark.parametrize("row", TOLD.values(), ids=TOLD)
def test_what_is_said(row):
    items, *expected = row
    finding = diagnosed(items)
    assert (finding.cause, finding.replay.fits) == ("device-claim", 0), told(finding)
    assert [text for text in expected if text not in told(finding)] == [], told(finding)


def test_holders_of_other_teams_stay_hidden():
    kept = resource_claim("secret", namespace="ops", status=allocated("g2", "d1"))
    finding = diagnosed(
        [*GPUS, *holder("secret-pod", "g2", "d0", namespace="ops"), kept, *asking(wanting(2, IS_H100), wanting())]
    )
    context = RenderContext(RENDER_CONTEXT.now, audience=Audience(frozenset({"shop"})))
    facts = (finding.summary, *finding.evidence, *(fix.advice.text for fix in finding.fixes))
    shown = " ".join(plain(fact, context) for fact in facts)
    assert "held by a pod in another namespace and an object in another namespace" in shown
    assert "secret" not in shown


def test_the_node_with_the_devices_is_nearest_though_it_is_tainted():
    finding = diagnosed([node("g1", taints=["nvidia.com/gpu"]), resource_slice("g1", A100), *asking()])
    assert (finding.cause, proven(finding)) == ("taint", ["tolerate `nvidia.com/gpu:NoSchedule`"])


def test_a_busy_node_with_enough_devices_is_nearer_than_an_idle_one_with_too_few():
    assert diagnosed([*GPUS, *holder("a", "g2", "d1", cpu="4"), *asking(wanting(3))]).nearest == ("g2",)


def tainted(*items):
    """The pod can be mended by a toleration, if only its claim is known to be met."""
    return [node("g1", taints=["gpu"]), device_class(), *items]


G1 = resource_slice("g1", A100)
UNCHECKED = {
    "adminAccess": [G1, *asking(wanting(adminAccess=True))],
    "capacity": [G1, *asking(wanting(capacity={"requests": {"memory": "1Gi"}}))],
    "taints": [resource_slice("g1", device(more={"taints": [{"key": "broken"}]})), *asking()],
    "counters": [resource_slice("g1", device(more={"consumesCounters": [{"counterSet": "gpu"}]})), *asking()],
    "several claims share": [resource_slice("g1", device(more={"allowMultipleAllocations": True})), *asking()],
    "binding conditions": [resource_slice("g1", device(more={"bindingConditions": ["attached"]})), *asking()],
    "select their own": [resource_slice(None, A100, pool="p", perDeviceNodeSelection=True), *asking()],
    "lacks some of its ResourceSlices": [resource_slice("g1", A100, slices=2), *asking()],
    "could not be evaluated": [G1, *asking(wanting(1, f"{MEMORY}.sign() > 0"))],
    "a fallback that asks for all": [G1, *asking([wanting(2), wanting("All")])],
    "gets to a device": [resource_slice("g1", H100, device()), *asking(wanting(1, IS_H100))],
    "which devices are taken": [G1, pod("other", on="g1", namespace="ops", **sharing("unseen")), *asking()],
    "the quota `gpus`": [
        G1,
        thing("ResourceQuota", "gpus", spec={"hard": {f"{DRIVER}.deviceclass.resource.k8s.io/devices": "1"}}),
        *asking(),
    ],
}


@pytest.mark.parametrize(("said", "items"), UNCHECKED.items(), ids=UNCHECKED)
def test_what_is_not_modelled_is_unchecked_and_bars_proof(said, items):
    finding = finding_of(tainted(*items), known=KNOWN)
    assert (finding.cause, said in words(*finding.unchecked), proven(finding)) == ("taint", True, [])


@pytest.mark.parametrize("availability", [Availability.NOT_IN_DUMP, Availability.FORBIDDEN])
@pytest.mark.parametrize("kind", kinds.OF_DEVICES)
def test_a_kind_that_is_not_in_view_is_not_empty(kind, availability):
    builder = builder_of([each for each in tainted(G1, *asking()) if each["kind"] != kind.name], KNOWN)
    builder.set_availability(kind, availability)
    snapshot = builder.publish()
    finding = finding_for(StuckWorkloads(snapshot, RENDER_CONTEXT.now), snapshot.pod("shop", "api"))
    assert (finding.cause, len(finding.unchecked), proven(finding)) == ("taint", 1, [])


def test_without_slices_the_scheduler_s_word_stands():
    finding = diagnosed([claim_template("gpu"), pod("api", said=REFUSED, **from_template())], known=["Pod"])
    assert finding.cause == "device-claim"
    assert "asks for 1 device of the class `gpu.example.com`" in told(finding)


def test_an_unseen_claim_is_not_blamed_on_the_scheduler():
    finding = diagnosed([pod("api", **sharing("a100"))], known=["Pod"])
    assert ("check that the ResourceClaim `a100` exists" in told(finding), finding.root_cause) == (True, None)


def test_a_missing_template_is_told_without_nodes():
    assert "`gpu` does not exist" in told(finding_of([API], known=KNOWN))


def test_without_the_library_selectors_are_unchecked(monkeypatch):
    def forget():
        for function in (cel._environment, cel._compiled, selectors._evaluate):
            function.cache_clear()

    monkeypatch.setitem(sys.modules, "cel_expr_python", None)
    forget()
    try:
        finding = finding_of(tainted(G1, *asking()), known=KNOWN)
    finally:
        forget()
    assert ("why-pending[devices]" in words(*finding.unchecked), proven(finding)) == (True, [])


def test_the_library_is_not_imported_at_the_start():
    code = "import sys, bot.cli.main; sys.exit('cel_expr_python' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_devices_that_are_alike_do_not_multiply_the_search():
    finding = diagnosed([resource_slice("g1", *[A100] * 30), *asking(wanting(15), wanting(16))])
    assert (finding.replay.fits, finding.unchecked) == (0, ())


def test_a_search_that_is_too_long_is_unchecked(monkeypatch):
    monkeypatch.setattr(allocator, "_MOST_STEPS", 3)
    finding = diagnosed([resource_slice("g1", *[A100] * 7), *asking(wanting(3), wanting(2), wanting(2))])
    allocator.allocate.cache_clear()
    assert "too many ways" in words(*finding.unchecked)


def test_v1beta1_is_read_as_v1():
    old_slice, claim = resource_slice("g1", H100), resource_claim("a")
    old_slice["spec"]["devices"] = [{"name": "d0", "basic": H100}, {"name": "d1", "basic": A100}]
    claim["spec"] = {"devices": {"requests": [{"name": "r0", **wanting(2, IS_H100)}]}}
    old = [each | {"apiVersion": "resource.k8s.io/v1beta1"} for each in (old_slice, claim)]
    assert "the nearest, g1, has 1" in told(diagnosed([*old, pod("api", **sharing("a"))]))


def test_replicas_whose_claims_are_alike_are_diagnosed_once():
    items = [*BASE, claim_template("gpu")]
    for name in ("api-1", "api-2"):
        made = {"resourceClaimStatuses": [{"name": "gpu", "resourceClaimName": name}]}
        items += [resource_claim(name), pod(name, owner="Job/api", status=made, **from_template())]
    [stuck] = stuck_workloads_of(items, KNOWN).worst_first(RENDER_CONTEXT.now, lambda _: True)
    assert [diagnosis.size for diagnosis in stuck.diagnoses] == [2]
