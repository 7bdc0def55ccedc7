"""Runs the bot's real services on a recorded cluster, with a clock that skips ahead."""

import tempfile
from contextlib import closing
from datetime import datetime, timedelta
from importlib.resources import as_file, files

from bot.cli.console import TerminalChat
from bot.cluster.dumps.load import Dumps
from bot.config import Settings
from bot.model.snapshot import Snapshot
from bot.services.cluster import WatchedCluster
from bot.services.wiring import ClusterServices
from bot.store.database import Database

CHANNEL = "#alerts"
TOUR = ("shop/checkout --details", "capacity", "chekout")


def _recording(name: str) -> Dumps:
    with as_file(files("bot") / "recordings" / f"{name}.json.gz") as path:
        return Dumps().read([str(path)])


class Demo:
    def __init__(self, folder: str) -> None:
        stuck = _recording("stuck")
        self.now: datetime = stuck.now
        self.snapshot: Snapshot = stuck.builder.publish()
        digest_at = (self.now + timedelta(minutes=45)).time().replace(second=0, microsecond=0)
        # Unlike the constructor, this does not read the environment, whose settings are meant for the real bot.
        settings = Settings.model_construct(channel=CHANNEL, cluster_name="demo", digest_at=digest_at)
        self.chat = TerminalChat()
        self.database = Database(f"sqlite:///{folder}/demo.db", "demo")
        self.database.open(self.now)
        cluster = WatchedCluster(settings, lambda: self.snapshot, lambda: self.now)
        self.services = ClusterServices(cluster, self.database, self.chat)

    def after(self, minutes: int, *, deliver: bool = True) -> None:
        self.now += timedelta(minutes=minutes)
        self.services.keep_lease()
        self.services.scanner.scan()
        self.services.retention.save()
        self.services.digests.queue_if_due()
        while deliver and self.services.sender.dispatch():
            self.now += timedelta(seconds=2)

    def ask(self, text: str) -> None:
        self.chat.ask(self.services.interactions, CHANNEL, "/why-pending", text)


def play(*, interactive: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        demo = Demo(folder)
        with closing(demo.database):
            print(
                "A recorded cluster, with this terminal standing in for Slack. "
                "Some pods have been Pending for 6 minutes.\n"
            )
            demo.after(0)
            demo.after(6)
            print("Someone corrects the mailer's image, and its pods start.\n")
            demo.snapshot = _recording("mended").builder.publish()
            demo.after(1, deliver=False)
            demo.after(2)
            print("It is time for the daily digest.\n")
            demo.now += timedelta(minutes=40)
            demo.services.digests.queue_if_due()
            demo.services.sender.dispatch()
            if interactive:
                demo.chat.prompt(demo.services.interactions, CHANNEL, "/why-pending")
                return
            for text in TOUR:
                demo.ask(text)
