"""Puts the chart's Prometheus rules to promtool. A series has a sample a minute; `5+2x3` is 5, 7, 9, 11."""

import subprocess

import pytest
import yaml

from tests.support.chart import rendered

LEADER = 'why_pending_leader{%s, pod="a"}'
SCANS = 'why_pending_scan_seconds_count{%s, pod="a"}'
FAILED_SCANS = 'why_pending_job_failures_total{%s, pod="a", task="scan"}'
FAILED_DIGESTS = 'why_pending_job_failures_total{%s, pod="a", task="digest"}'
VIEW_AGE = 'why_pending_view_age_seconds{%s, pod="a"}'
OUTBOX = 'why_pending_outbox_depth{%s, pod="a"}'
SLACK_ERRORS = 'why_pending_slack_errors_total{%s, pod="a", error="is_archived"}'
SOCKET = 'why_pending_socket_connected{%s, pod="a"}'


def other(series):
    return series.replace('pod="a"', 'pod="b"')


OURS = 'namespace="bots", service="why-pending"'
MINUTES = 60
HEALTHY = {LEADER: "1x60", SCANS: "0+2x60", VIEW_AGE: "0x60", OUTBOX: "0x60", SOCKET: "1x60"}
FOLLOWER = {other(series): values for series, values in (HEALTHY | {LEADER: "0x60", SCANS: "0x60"}).items()}
GONE = dict.fromkeys(HEALTHY, "")

# How the series differ from a healthy leader's and follower's, and the minute from which each alert fires.
TIMELINES = {
    "all is well": ({}, {}),
    "HTTP mode": ({SOCKET: "", other(SOCKET): ""}, {}),
    "nothing is scraped": (GONE | dict.fromkeys(FOLLOWER, ""), {"WhyPendingDown": 5}),
    "no replica leads": ({LEADER: "1x9 0x50"}, {"WhyPendingDown": 15}),
    "the follower takes over": ({LEADER: "1x9 stale", other(LEADER): "0x11 1x48"}, {}),
    "every scan fails": ({FAILED_SCANS: "_x20 2+2x40"}, {"WhyPendingScansFailing": 32}),
    "rare scans fail": (
        {
            SCANS: " ".join(f"{count}x9" for count in range(1, 8)),
            FAILED_SCANS: " ".join(f"{count}x9" for count in range(1, 8)),
        },
        {"WhyPendingScansFailing": 15},
    ),
    "scans fail for three minutes": ({FAILED_SCANS: "_x20 2 4 6x38"}, {}),
    "another job fails": ({FAILED_DIGESTS: "0+12x60"}, {}),
    "the cluster is out of view": (
        {VIEW_AGE: "0x9 30+60x50", other(VIEW_AGE): "0x9 30+60x50"},
        {"WhyPendingClusterOutOfView": 15},
    ),
    "only the follower cannot see it": ({other(VIEW_AGE): "0+60x60"}, {}),
    "the API server restarts": ({VIEW_AGE: "0x9 30+60x3 0x46", other(VIEW_AGE): "0x9 30+60x3 0x46"}, {}),
    "Slack refuses a message": ({OUTBOX: "1x60", SLACK_ERRORS: "1+1x60"}, {"WhyPendingCannotPost": 31}),
    "Slack is away for ten minutes": ({OUTBOX: "0x9 20x9 0x40", SLACK_ERRORS: "_x10 1+1x9 10x40"}, {}),
    "the outbox grows": ({OUTBOX: "0+1x60"}, {"WhyPendingOutboxGrowing": 26}),
    "the outbox stays full": ({OUTBOX: "0x9 50x50"}, {"WhyPendingOutboxGrowing": 25}),
    "a burst drains slowly": ({OUTBOX: "0x9 500-10x50"}, {}),
    "the socket dies": ({SOCKET: "1x9 0x50"}, {"WhyPendingSocketDown": 15}),
    "brief reconnects": ({SOCKET: "1x9 0x2 1x9 0x3 1x33"}, {}),
}


@pytest.fixture(scope="module")
def groups(helm):
    return rendered(helm, "--namespace", "bots", monitoring={"prometheusRule": True})["PrometheusRule"]["spec"]


def input_series(changes):
    """Ours, and those of a healthy and a failing release elsewhere, which must not count."""
    failing = {FAILED_SCANS: "0+9x60", VIEW_AGE: "999x60", OUTBOX: "99+9x60", SLACK_ERRORS: "0+9x60", SOCKET: "0x60"}
    releases = {
        OURS: HEALTHY | FOLLOWER | changes,
        'namespace="elsewhere", service="why-pending"': HEALTHY,
        'namespace="bots", service="second-why-pending"': failing,
    }
    for labels, release in releases.items():
        for series, values in release.items():
            if values:
                yield {"series": series % labels, "values": values}


def firing_at(minute, fires_from):
    """That just these alerts fire, with just these labels."""
    samples = []
    for alert, first_minute in fires_from.items():
        if minute >= first_minute:
            pod = ', pod="a"' if alert == "WhyPendingSocketDown" else ""
            labels = f'alertname="{alert}", alertstate="firing", severity="warning", {OURS}{pod}'
            samples.append({"labels": f"ALERTS{{{labels}}}", "value": 1})
    return {"expr": 'ALERTS{alertstate="firing"}', "eval_time": f"{minute}m", "exp_samples": samples}


def put_to_promtool(promtool, groups, tmp_path, test):
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(groups))
    (tmp_path / "test.yaml").write_text(yaml.safe_dump({"rule_files": ["rules.yaml"], "tests": [test]}))
    done = subprocess.run([promtool, "test", "rules", tmp_path / "test.yaml"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(("changes", "fires_from"), TIMELINES.values(), ids=TIMELINES)
def test_what_fires_and_when(promtool, groups, tmp_path, changes, fires_from):
    # The very minute is left open, because versions of Prometheus differ on whether a range includes its start.
    minutes = [minute for minute in range(MINUTES) if minute not in fires_from.values()]
    test = {
        "interval": "1m",
        "input_series": list(input_series(changes)),
        "promql_expr_test": [firing_at(minute, fires_from) for minute in minutes],
    }
    put_to_promtool(promtool, groups, tmp_path, test)


def test_every_rule_fires_in_some_timeline(groups):
    [group] = groups["groups"]
    fired = {alert for _, fires_from in TIMELINES.values() for alert in fires_from}
    assert {rule["alert"] for rule in group["rules"]} == fired


def of_cluster(name, release):
    """As a bot with a list of clusters reports them. Slack's metrics belong to no cluster."""
    return {
        series if "slack" in series or "socket" in series else series.replace("}", f', cluster="{name}"}}'): values
        for series, values in release.items()
    }


# Replica b leads in eu, whose many good scans must not hide trouble in us.
BUSY_EU = {LEADER: "0x60", other(LEADER): "1x60", other(SCANS): "0+20x60"}
# How eu and us differ from a healthy cluster; then the alert, its cluster, and its summary.
TWO_CLUSTERS = {
    "each has its own leader": ({}, {}, None),
    "one has no leader": (
        {},
        {LEADER: "1x9 0x50"},
        ("WhyPendingDown", "us", "No replica of why-pending is scanning us, so stuck pods go unreported."),
    ),
    "neither has a leader": (
        {other(LEADER): "1x9 0x50"},
        {LEADER: "1x9 0x50"},
        ("WhyPendingDown", "", "No replica of why-pending is scanning, so stuck pods go unreported."),
    ),
    "one's scans fail": (
        {},
        {FAILED_SCANS: "0+2x60"},
        ("WhyPendingScansFailing", "us", "Most scans of why-pending fail in us, so stuck pods go unreported."),
    ),
    "one is out of view": (
        {VIEW_AGE: "0+60x60"},
        {VIEW_AGE: "0+60x60", other(VIEW_AGE): "0+60x60"},
        (
            "WhyPendingClusterOutOfView",
            "us",
            "No replica of why-pending can read the cluster us, so stuck pods go unreported.",
        ),
    ),
    "Slack refuses one's message": (
        {},
        {OUTBOX: "1x60", SLACK_ERRORS: "1+1x60"},
        ("WhyPendingCannotPost", "us", "why-pending has messages about us that Slack does not take."),
    ),
    "one's outbox grows": (
        {other(OUTBOX): "900-10x60"},
        {OUTBOX: "0+1x60"},
        (
            "WhyPendingOutboxGrowing",
            "us",
            "Messages about us pile up in the outbox of why-pending, so alerts reach Slack late or not at all.",
        ),
    ),
}


@pytest.mark.parametrize(("eu", "us", "fires"), TWO_CLUSTERS.values(), ids=TWO_CLUSTERS)
def test_each_cluster_is_judged_by_itself(promtool, groups, tmp_path, eu, us, fires):
    release = of_cluster("eu", HEALTHY | FOLLOWER | BUSY_EU | eu) | of_cluster("us", HEALTHY | FOLLOWER | us)
    expected = {rule["alert"]: [] for rule in groups["groups"][0]["rules"]}
    if fires:
        alert, cluster, summary = fires
        labels = {"severity": "warning", "namespace": "bots", "service": "why-pending"}
        labels |= {"cluster": cluster} if cluster else {}
        expected[alert] = [{"exp_labels": labels, "exp_annotations": {"summary": summary}}]
    test = {
        "interval": "1m",
        "input_series": [{"series": series % OURS, "values": values} for series, values in release.items()],
        "alert_rule_test": [
            {"eval_time": "45m", "alertname": alert, "exp_alerts": alerts} for alert, alerts in expected.items()
        ],
    }
    put_to_promtool(promtool, groups, tmp_path, test)


@pytest.fixture(scope="module")
def incident_groups(helm):
    monitoring = {"prometheusRule": True, "incidentAlerts": {"enabled": True, "labels": {"severity": "page"}}}
    return rendered(helm, "--namespace", "bots", monitoring=monitoring)["PrometheusRule"]["spec"]


def incident(pod="a", **changes):
    """As it is scraped with `honorLabels`."""
    labels = {"namespace": "shop", "workload": "Deployment/web", "cause": "cpu", "impact": "down", "actor": "team"}
    labels |= {"service": "why-pending", "pod": pod} | changes
    return "why_pending_incident{" + ", ".join(f'{key}="{value}"' for key, value in labels.items()) + "}"


def leading(pod, values, *, reporting=None, more=""):
    labels = f'{OURS}, pod="{pod}"{more}'
    left_out = f'why_pending_incidents_left_out{{{labels}, impact="down"}}'
    return {f"why_pending_leader{{{labels}}}": values, left_out: reporting or "0x30"}


A_LEADS = leading("a", "1x30")
PAGE = {"severity": "page", "service": "why-pending", "bot_namespace": "bots"}
WEB_IS_DOWN = PAGE | {"namespace": "shop", "workload": "Deployment/web", "impact": "down", "actor": "team"}
# The series, and the minutes in which the one alert about shop/web fires.
INCIDENTS = {
    "it opens and resolves": (A_LEADS | {incident(): "_x5 1x9 stale"}, range(5, 15)),
    "its cause changes": (A_LEADS | {incident(): "1x9 stale", incident(cause="quota"): "_x10 1x20"}, range(30)),
    "two causes overlap": (A_LEADS | {incident(): "1x9", incident(cause="quota"): "_x10 1x20"}, range(30)),
    "Prometheus has renamed its namespace": (
        A_LEADS | {incident(namespace="bots", exported_namespace="shop"): "1x30"},
        range(30),
    ),
    "the bot is away, and it is over by then": (
        leading("a", "1x4 stale", reporting="0x4 stale")
        | leading("b", "_x20 1x10", reporting="_x20 0x10")
        | {incident(): "1x4 stale"},
        range(20),
    ),
    "the new leader has yet to read it": (
        leading("a", "1x4 stale", reporting="0x4 stale")
        | leading("b", "0x4 1x25", reporting="_x7 0x23")
        | {incident(): "1x4 stale", incident("b"): "_x7 1x23"},
        range(30),
    ),
    "the database is away": (leading("a", "1x4 0x15 1x9") | {incident(): "1x30"}, range(30)),
    "a deposed leader is cut off, and still reports it": (
        leading("a", "1x4 0x25")
        | leading("b", "0x4 1x25", reporting="_x5 0x25")
        | {incident(): "1x30", incident("b"): "_x5 1x4 stale"},
        range(10),
    ),
    "it is only stalled": (A_LEADS | {incident(impact="stalled"): "1x30"}, ()),
    "it is a scratch pod": (A_LEADS | {incident(workload="Pod/scratch"): "1x30"}, ()),
    "it is another release's": (A_LEADS | {incident("z"): "1x30"}, ()),
}


def incident_test(series, **checks):
    inputs = [{"series": name, "values": values} for name, values in series.items()]
    return {"interval": "1m", "input_series": inputs, **checks}


def pages_at(minute, alerts):
    samples = []
    for labels in alerts:
        pairs = "".join(f', {key}="{value}"' for key, value in labels.items())
        samples.append({"labels": f'ALERTS{{alertname="WhyPendingIncident", alertstate="firing"{pairs}}}', "value": 1})
    return {"expr": 'ALERTS{alertname="WhyPendingIncident"}', "eval_time": f"{minute}m", "exp_samples": samples}


@pytest.mark.parametrize(("series", "minutes"), INCIDENTS.values(), ids=INCIDENTS)
def test_an_incident_is_one_unbroken_alert(promtool, incident_groups, tmp_path, series, minutes):
    checks = [pages_at(minute, [WEB_IS_DOWN] if minute in minutes else []) for minute in range(30)]
    put_to_promtool(promtool, incident_groups, tmp_path, incident_test(series, promql_expr_test=checks))


def test_only_the_cluster_without_a_leader_keeps_its_alert(promtool, incident_groups, tmp_path):
    series = leading("a", "1x30", more=', cluster="eu"') | leading("a", "1x4 0x25", more=', cluster="us"')
    series |= {incident(cluster=name): "1x4 stale" for name in ("eu", "us")}
    checks = [pages_at(10, [WEB_IS_DOWN | {"cluster": "us"}])]
    put_to_promtool(promtool, incident_groups, tmp_path, incident_test(series, promql_expr_test=checks))


def test_what_a_pager_reads(promtool, incident_groups, tmp_path):
    series = leading("a", "1x30", reporting="7x30", more=', cluster="eu"')
    series |= {incident(cluster="eu"): "1x4 stale", incident(cluster="eu", cause="quota"): "_x5 1x25"}
    expected = {
        "WhyPendingIncident": (WEB_IS_DOWN, "shop/Deployment/web is down in eu (quota)."),
        "WhyPendingIncidentsLeftOut": (
            PAGE | {"namespace": "bots", "actor": "platform"},
            "So much is stuck in eu that 7 workloads have no alert of their own.",
        ),
    }
    checks = []
    for name, (labels, summary) in expected.items():
        alert = {"exp_labels": labels | {"cluster": "eu"}, "exp_annotations": {"summary": summary}}
        checks.append({"eval_time": "10m", "alertname": name, "exp_alerts": [alert]})
    put_to_promtool(promtool, incident_groups, tmp_path, incident_test(series, alert_rule_test=checks))
