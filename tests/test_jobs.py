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
