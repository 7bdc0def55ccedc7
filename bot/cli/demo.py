"""Runs the bot's real services on a recorded cluster, with a clock that skips ahead."""

import tempfile
from contextlib import closing
from datetime import datetime, timedelta
from importlib.resources import as_file, files

from pydantic import SecretStr

from bot.cli.console import TerminalChat
from bot.cluster.dumps.load import Dumps
from bot.config.settings import Settings
from bot.model.snapshot import Snapshot
from bot.services.fleet import ClusterFeed, Fleet
from bot.services.wiring import Services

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
        settings = Settings.model_construct(
            channel=CHANNEL,
            cluster_name="demo",
            digest_at=digest_at,
            database_url=SecretStr(f"sqlite:///{folder}/demo.db"),
        )
        self.chat = TerminalChat()
        self.fleet = Fleet(settings, {"demo": ClusterFeed(lambda: self.snapshot)}, lambda: self.now)
        self.fleet.first.database.open(self.now)
        self.services = Services(self.fleet, self.chat, self.chat)

    def after(self, minutes: int, *, deliver: bool = True) -> None:
        self.now += timedelta(minutes=minutes)
        cluster = self.services.first
        cluster.keep_lease()
        cluster.scanner.scan()
        cluster.retention.save()
        self.services.digests.queue_if_due()
        while deliver and cluster.sender.dispatch():
            self.now += timedelta(seconds=2)

    def ask(self, text: str) -> None:
        self.chat.ask(self.services.interactions, CHANNEL, "/why-pending", text)


def play(*, interactive: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        demo = Demo(folder)
        with closing(demo.fleet):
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
            demo.services.first.sender.dispatch()
            if interactive:
                demo.chat.prompt(demo.services.interactions, CHANNEL, "/why-pending")
                return
            for text in TOUR:
                demo.ask(text)
