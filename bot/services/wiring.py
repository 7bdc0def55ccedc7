"""The services, put together. The running bot, the demo and the tests all drive this."""

from bot.chat import Chat
from bot.services.alerting.digest import Digests
from bot.services.alerting.retention import Housekeeping
from bot.services.alerting.scan import Scanner
from bot.services.cluster import Lookout
from bot.services.delivery.content import Composer
from bot.services.delivery.sender import Courier
from bot.services.interactions.commands import Desk
from bot.services.metrics import Metrics
from bot.store.database import Database


class Pipeline:
    def __init__(self, lookout: Lookout, database: Database, chat: Chat) -> None:
        self.lookout, self.database, self.metrics = lookout, database, Metrics()
        self.scanner = Scanner(lookout, database, self.metrics)
        self.digests = Digests(lookout, database)
        self.courier = Courier(lookout, database, Composer(lookout, database, self.digests), chat, self.metrics)
        self.desk = Desk(lookout, database, self.digests)
        self.housekeeping = Housekeeping(lookout, database)
        self.metrics.leader.set_function(lambda: self.leads)

    @property
    def leads(self) -> bool:
        return self.database.leads(self.lookout.clock())

    def keep_lease(self) -> bool:
        led = self.leads
        if not self.database.renew(self.lookout.clock(), sighted=self.lookout.snapshot().trusted):
            self.metrics.stuck_pods.clear()  # a follower's last figures would only mislead
            self.metrics.outbox_depth.set(0)
            self.courier.outcomes.flush()  # of what it posted while it still led
        elif not led:
            self.learn_channels()
        return self.leads

    def learn_channels(self) -> None:
        with self.database.reading() as records:
            self.lookout.channel_ids = records.channel_ids()
