"""What a week's peak changes in a lower request, and in the evidence."""

from dataclasses import replace
from datetime import timedelta

import pytest

from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.model.audience import Audience
from bot.model.past_use import PastUse, Peak
from bot.model.proposals import Idea
from bot.model.workloads import Workload
from bot.reports.headroom import idlest
from bot.reports.past_use import MOST_RESERVERS, for_idle
from bot.views.finding import explanation_parts
from bot.views.render.inline import plain
from tests.support.objects import (
    RENDER_CONTEXT,
    builder_of,
    container,
    costs_of,
    deployment,
    node,
    pod,
    stamp,
    usage,
    words,
)

WEB, HOG = Workload("shop", "Deployment", "web"), Workload("vault", "StatefulSet", "hog")
TEAM = Audience(frozenset({"shop"}))


def peak(millicores, days=7):
    return Peak({"cpu": millicores}, timedelta(days=days))


def with_peaks(items, peaks):
    builder = builder_of(items)
    builder.set_past_use(PastUse(has_prometheus=True, peaks=peaks))
    return StuckWorkloads(builder.publish(), RENDER_CONTEXT.now)


def finding(items, peaks):
    return with_peaks(items, peaks).get(WEB).lead


def cuts(found):
    return {words(fix.advice.text): costs_of(fix) for fix in found.fixes if Idea.CUT in fix.ideas}


def cluster(free, web=None):
    """Each node has this many millicores free, and one replica of 4 CPUs has no node."""
    hog = pod("hog-0", f"{4000 - free}m", on="w1", namespace="vault", owner="StatefulSet/hog")
    return [
        node("w1"),
        node("w2", f"{4000 + free}m"),
        hog,
        *(web or deployment(pod("web", "4"), replicas=2, on=["w2"])),
    ]


def crowded():
    return cluster(1000, deployment(pod("web", "3500m"), replicas=2, on=["w2"]))


@pytest.mark.parametrize(
    ("free", "its_peak", "offered"),
    [
        pytest.param(3000, peak(3000), True, id="to the peak"),
        pytest.param(3000, peak(3001), False, id="below the peak"),
        pytest.param(3000, peak(3001, days=0.1), False, id="below a peak of hours"),
        pytest.param(1000, peak(800), True, id="deep, with a margin"),
        pytest.param(1000, peak(900), False, id="deep, with little margin"),
        pytest.param(1000, peak(100, days=4), False, id="deep, seen too briefly"),
        pytest.param(200, peak(100), True, id="below a tenth"),
    ],
)
def test_when_a_cut_is_offered(free, its_peak, offered):
    assert bool(cuts(finding(cluster(free), {WEB: {"app": its_peak}}))) == offered


@pytest.mark.parametrize(("days", "seen"), [(6.99, "7 days"), (2.5, "2 days"), (0.25, "6 h")])
def test_a_cut_quotes_the_peak_and_the_time_seen(days, seen):
    cost = cuts(finding(cluster(3000), {WEB: {"app": peak(2800, days)}}))["request 3 CPUs"]
    assert cost.startswith(f"Its peak was 2.8 CPUs, in {seen} seen.")


def test_use_at_this_moment_counts_beside_the_peak():
    assert cuts(finding([*cluster(3000), usage("web-v1-0", "3500m", "1Mi")], {WEB: {"app": peak(100)}})) == {}


@pytest.mark.parametrize("on", [["w2"], []], ids=["rolling", "recreated"])
def test_the_old_version_s_peak_is_no_evidence_against_a_request_just_raised(on):
    web = deployment(pod("web", "500m"), pod("web", "5"), replicas=1, on=on)
    small = [node("w2", "2"), *web]
    fixes = finding(small, {WEB: {"app": peak(100)}}).fixes
    assert all("less than half" in costs_of(fix) for fix in fixes if Idea.CUT in fix.ideas)


def test_a_template_that_has_run_is_judged_by_its_peak_though_no_pod_runs_now():
    web = deployment(pod("web", "4"), replicas=1)
    web[0]["metadata"]["creationTimestamp"] = stamp(days=-3)
    items = [each for each in cluster(1000, web) if each["metadata"]["name"] != "w2"]
    assert list(cuts(finding(items, {WEB: {"app": peak(100)}}))) == ["request 1 CPU"]


def test_the_container_that_can_spare_it_is_cut():
    template = pod("web", containers=[container("app", "2500m"), container("proxy", "1500m")])
    items = cluster(3000, deployment(template, replicas=2, on=["w2"]))
    [(text, cost)] = cuts(finding(items, {WEB: {"app": peak(2400), "proxy": peak(100)}})).items()
    assert text == "request 500m of CPU for `proxy`"
    assert cost.startswith("Its peak was 100m of CPU for `proxy`, in 7 days seen.")


@pytest.mark.parametrize(("hog", "is_named"), [(peak(100), True), (peak(1600), False), (peak(100, days=1), False)])
def test_who_leaves_room_idle_is_named(hog, is_named):
    found = finding(crowded(), {HOG: {"app": hog}})
    assert ("Reserved but idle: vault/hog holds 3 CPUs on w1" in words(*found.evidence)) == is_named


def test_a_team_is_not_told_of_another_team_s_idle_room():
    found = finding(crowded(), {HOG: {"app": peak(100)}})

    def told(context):
        section = next(explanation_parts(found.explanation(1), context, with_instructions=0))
        return " ".join(plain(line, context) for line in section.lines)

    assert "idle" in told(RENDER_CONTEXT)
    assert "idle" not in told(replace(RENDER_CONTEXT, audience=TEAM))


def test_a_workload_that_is_quiet_now_but_has_a_high_peak_is_not_idle():
    items = [*cluster(1000), usage("hog-0", "10m", "128Mi", "vault"), usage("web-v1-0", "3", "128Mi")]
    stuck = with_peaks(items, {HOG: {"app": peak(3000)}})
    assert [each.workload for each in idlest(stuck, stuck.snapshot.nodes, namespace="", audience=Audience())] == [WEB]


def test_a_team_s_own_workloads_are_asked_about_however_large_the_others():
    large = [pod(f"big{number}", "8", "8Gi", on="w1", namespace="vault") for number in range(MOST_RESERVERS)]
    stuck = with_peaks([*large, *cluster(1000)], {})
    pods = [each for on_node in stuck.snapshot.by_node.values() for each in on_node]
    assert for_idle(pods, stuck.workload_pods, TEAM).workloads == [WEB]
    assert WEB not in for_idle(pods, stuck.workload_pods, Audience()).workloads
