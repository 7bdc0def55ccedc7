"""The recorded cluster's story: some workloads stick, one is mended, and the digest falls due."""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, timedelta
from importlib.resources import as_file, files

from pydantic import SecretStr

from bot.cluster.dumps.load import Dumps
from bot.config.settings import Settings
from bot.demo.chat import StandInChat
from bot.model.snapshot import Snapshot
from bot.services.fleet import ClusterFeed, Fleet
from bot.services.wiring import Services

CHANNEL = "#alerts"


def _recording(name: str) -> Dumps:
    with as_file(files("bot") / "recordings" / f"{name}.json.gz") as path:
        return Dumps().read([str(path)])


class Story:
    """Its steps are taken in order."""

    def __init__(self, folder: str, chat: StandInChat) -> None:
        stuck = _recording("stuck")
        self._now: datetime = stuck.now
        self._snapshot: Snapshot = stuck.builder.publish()
        digest_at = (self._now + timedelta(minutes=45)).time().replace(second=0, microsecond=0)
        # Unlike the constructor, this does not read the environment, whose settings are meant for the real bot.
        settings = Settings.model_construct(
            channel=CHANNEL,
            cluster_name="demo",
            digest_at=digest_at,
            database_url=SecretStr(f"sqlite:///{folder}/demo.db"),
        )
        fleet = Fleet(settings, {"demo": ClusterFeed(lambda: self._snapshot)}, lambda: self._now)
        fleet.first.database.open(self._now)
        self.services = Services(fleet, chat, chat)

    def workloads_stick(self) -> None:
        self._after(0)
        self._after(6)

    def one_is_mended(self) -> None:
        self._snapshot = _recording("mended").builder.publish()
        self._after(1, deliver=False)
        self._after(2)

    def digest_falls_due(self) -> None:
        self._now += timedelta(minutes=40)
        self.services.digests.queue_if_due()
        self.services.first.sender.dispatch()

    def _after(self, minutes: int, *, deliver: bool = True) -> None:
        self._now += timedelta(minutes=minutes)
        cluster = self.services.first
        cluster.keep_lease()
        cluster.scanner.scan()
        cluster.retention.save()
        self.services.digests.queue_if_due()
        while deliver and cluster.sender.dispatch():
            self._now += timedelta(seconds=2)


@contextmanager
def story_told_to(chat: StandInChat) -> Iterator[Story]:
    """Its database is deleted afterwards."""
    with tempfile.TemporaryDirectory() as folder:
        story = Story(folder, chat)
        with closing(story.services.fleet):
            yield story
