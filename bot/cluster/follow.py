"""A copy of the cluster that watches keep current, for a command that stays a while."""

import threading
import time
from collections.abc import Callable

from bot.cluster.api import Api
from bot.cluster.cache import Cache
from bot.cluster.watch import Reflectors
from bot.model.errors import ClusterError
from bot.model.kinds import Availability
from bot.model.snapshot import Snapshot

_REFUSALS = (401, 403)
# In seconds.
_LEAST_TIME_TO_READ = 60
_BRIEFLY = 3
_REFUSED_FOR_GOOD = 15  # an API server that has just restarted refuses everything for a few
_CHECK_EVERY = 0.05


class FollowedCluster:
    def __init__(self, api: Api, namespaces: tuple[str, ...], deadline: float) -> None:
        """Without namespaces, it follows all of the cluster. `deadline` is by `time.monotonic`."""
        self._deadline = max(deadline, time.monotonic() + _LEAST_TIME_TO_READ)
        self.cache = Cache(api, namespaces, endless=True)
        self._stopping = threading.Event()
        self._reflectors = Reflectors(self.cache, self._stopping)
        self._reflectors.start()

    def stop(self) -> None:
        self._stopping.set()

    def current(self, tell: Callable[[str], None]) -> Snapshot:
        """It waits out the first reading, or an outage, since an old view decides nothing."""
        began = not_refused_at = time.monotonic()
        has_told = False
        while True:
            snapshot, error, now = self.cache.snapshot(), self._reflectors.error, time.monotonic()
            # Pools and queues are not waited for by the bot, but here they decide whether to give up.
            is_loading = snapshot.kinds_that_are(Availability.LOADING) and now - began < _BRIEFLY
            if snapshot.trusted and not is_loading:
                if has_told:
                    tell("The cluster can be read again.")
                return snapshot
            if error is None or error.status not in _REFUSALS:
                not_refused_at = now
            if now >= max(self._deadline, began + _BRIEFLY) or now - not_refused_at > _REFUSED_FOR_GOOD:
                raise error or ClusterError("the API server has not sent its objects in time")
            if error and now - began > _BRIEFLY and not_refused_at == now and not has_told:
                tell(f"The cluster cannot be read. Trying again until the time-out ({error})")
                has_told = True
            time.sleep(_CHECK_EVERY)
