"""What /metrics reports."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector


class Metrics:
    def __init__(self) -> None:
        registry = CollectorRegistry()
        self.registry = registry
        ProcessCollector(registry=registry)
        self.stuck_pods = Gauge(
            "why_pending_stuck_pods",
            "Stuck pods at the last scan; the leader reports them.",
            ["cause"],
            registry=registry,
        )
        self.scan_seconds = Histogram("why_pending_scan_seconds", "Time that a scan takes.", registry=registry)
        self.view_age = Gauge(
            "why_pending_view_age_seconds",
            "How long the cluster has been out of view; 0 while it is watched.",
            registry=registry,
        )
        self.outbox_depth = Gauge(
            "why_pending_outbox_depth", "Posts and edits that wait to be delivered.", registry=registry
        )
        self.slack_errors = Counter("why_pending_slack_errors", "Failed calls to Slack.", ["error"], registry=registry)
        self.job_failures = Counter(
            "why_pending_job_failures",
            "Runs of a job that failed, as in a database outage.",
            ["task"],
            registry=registry,
        )
        self.leader = Gauge("why_pending_leader", "1 on the replica that scans and posts.", registry=registry)

    def report_socket(self, is_connected: Callable[[], bool]) -> None:
        """Only Socket Mode has this metric, so that 0 always means trouble."""
        meaning = "1 while this replica has a Socket Mode connection to Slack."
        Gauge("why_pending_socket_connected", meaning, registry=self.registry).set_function(is_connected)
