import threading
from contextlib import closing
from datetime import datetime, timedelta

from apscheduler.schedulers import base

from bot import jobs
from tests.support.programs import eventually
from tests.support.timeline import Timeline


def test_a_hung_job_fails_the_health_check(tmp_path, monkeypatch):
    release = threading.Event()
    with closing(Timeline(f"sqlite:///{tmp_path}/test.db", scan_interval="0.1s")) as t:
        monkeypatch.setattr(t.bot.scanner, "scan", release.wait)
        running = jobs.Jobs(t.services, lambda: None)
        running.start()
        try:
            assert running.failing == []
            monkeypatch.setattr(jobs, "HUNG_SECONDS", 1)
            eventually(lambda: running.failing == ["job scan"])
        finally:
            release.set()
            running.stop()


def test_a_scan_that_makes_progress_is_healthy_however_long_it_takes(sqlite_timeline, monkeypatch):
    t = sqlite_timeline()
    t.stick("web")
    now = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    [scan] = [job for job in jobs.Jobs(t.services, lambda: None)._jobs if job.name == "scan"]
    scan.finished = 0
    now[0] = 3600
    t.bot.keep_lease()
    t.bot.scanner.scan()
    assert not scan.hung
    now[0] += 3600
    assert scan.hung


def test_jobs_go_on_when_the_clock_jumps_a_month_ahead_and_back(sqlite_timeline, monkeypatch):
    class Clock(datetime):
        ahead = timedelta()

        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + cls.ahead

    for module in (jobs, base):
        monkeypatch.setattr(module, "datetime", Clock)
    t = sqlite_timeline(scan_interval="0.1s")
    scans = []
    monkeypatch.setattr(t.bot.scanner, "scan", lambda: scans.append(Clock.ahead.days))
    running = jobs.Jobs(t.services, lambda: None)
    running.start()
    try:
        for days in (0, 30, 0):
            Clock.ahead = timedelta(days=days)
            scans.clear()
            eventually(lambda days=days: scans.count(days) >= 3)
    finally:
        running.stop()
