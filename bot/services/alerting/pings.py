"""Whom a message pings: whoever can act and wants a ping at that impact, unless they just had one for that fault."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from datetime import datetime

from msgspec.structs import replace

from bot.config.settings import Settings
from bot.incidents.incident import Facts, Incident
from bot.incidents.lifecycle import REPEAT_PING
from bot.incidents.outbox import MessageSubject
from bot.incidents.routing import Destination
from bot.model.impact import Impact
from bot.model.workloads import Workload
from bot.services.cluster import ClusterView
from bot.store.outbox import Outbox


class Pings:
    """Serves one scan."""

    def __init__(self, outbox: Outbox, view: ClusterView, settings: Settings, now: datetime) -> None:
        self._outbox = outbox
        self._view = view
        self._cluster = settings.cluster_name
        self._clusters = [entry.name for entry in settings.cluster_entries]
        self._since = now - REPEAT_PING
        self._recent: dict[str, dict[Hashable, Impact]] = {}  # by channel, then by mention and fault

    def is_loud(self, incident: Incident) -> bool:
        """Whether it is its own channel's to mend, and bad enough for a ping there."""
        threshold = self._destination(incident.channel, incident).mention_when
        return not incident.facts.root_cause and incident.calls_for_ping(threshold)

    def wanted(self, channel: str, incident: Incident) -> list[str]:
        """Whatever they have been pinged for already."""
        router, facts = self._view.router, incident.facts
        is_default = channel == router.default_channel
        mentions = []
        if is_default and (facts.root_cause or facts.is_for_platform_alone or channel != incident.channel):
            platform = router.platform_destination(self._view.stuck_workloads.get(incident.workload))
            if incident.calls_for_ping(platform.mention_when):
                mentions.append(platform.mention)
        if channel == incident.channel or not is_default:
            team = self._destination(channel, incident)
            threshold = Impact.DOWN if facts.root_cause else team.mention_when
            if incident.calls_for_ping(threshold) and (team.mention_in_outages or not facts.root_cause):
                mentions.append(team.mention)
        return [mention for mention in mentions if mention]

    def take(self, channel: str, incidents: Iterable[Incident], is_due: Callable[[str], bool] = bool) -> list[str]:
        """Whom to ping about these now, of those who are due a ping. From then on, they count as pinged."""
        mentions = {}
        for incident in incidents:
            for mention in self.wanted(channel, incident):
                if is_due(mention) and self._take_one(channel, mention, incident):
                    mentions[mention] = True
        return list(mentions)

    def added_to(self, subject: MessageSubject, channel: str, incidents: Sequence[Incident]) -> MessageSubject:
        """For a message that has yet to be posted."""
        mentions = dict.fromkeys([*subject.mentions, *self.take(channel, incidents)])
        return replace(subject, mention=" ".join(mentions), impact=max(incident.impact for incident in incidents))

    def _take_one(self, channel: str, mention: str, incident: Incident) -> bool:
        if incident.facts.root_cause:
            if channel == self._view.router.default_channel:  # it has one message, whose thread limits its pings
                return True
        elif len(self._clusters) == 1:
            return True
        recent = self._recent_in(channel)
        key = mention, _fault(incident.workload, incident.facts)
        if key in recent and incident.impact <= recent[key]:
            return False
        if incident.facts.root_cause:
            recent[key] = incident.impact
        return True

    def _recent_in(self, channel: str) -> dict[Hashable, Impact]:
        """A workload's own fault counts from the other clusters, and a root cause from this one.

        A message of this cluster that is still unsent does not count, since an alert group may yet replace it.
        """
        if channel not in self._recent:
            recent = self._recent[channel] = {}
            for ping in self._outbox.pings_in(channel, self._clusters, self._since):
                is_ours = ping.cluster == self._cluster
                counts = is_ours and bool(ping.ts) if ping.facts.root_cause else not is_ours
                impact = min(ping.subject.impact, ping.facts.worst)  # a group pings by the worst of its workloads
                for mention in ping.subject.mentions if counts else ():
                    key = mention, _fault(ping.workload, ping.facts)
                    recent[key] = max(impact, recent.get(key, impact))
        return self._recent[channel]

    def _destination(self, channel: str, incident: Incident) -> Destination:
        stuck = self._view.stuck_workloads.get(incident.workload)
        return self._view.router.destination_in(channel, incident.namespace, stuck)


def _fault(workload: Workload, facts: Facts) -> Hashable:
    return facts.root_key or (workload, facts.to_tell.cause)
