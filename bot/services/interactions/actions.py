"""Does what a button stands for. A button holds either the text of a command, or the ID of an alert's record."""

from datetime import timedelta

from bot.commands.questions import capacity_command
from bot.commands.targets import NoSuchTarget
from bot.incidents.incident import Incident
from bot.model.errors import UsageError
from bot.services.alerting.asks import AskResult, ask_platform
from bot.services.alerting.mutes import Mutes, Requester
from bot.services.cluster import WatchedCluster
from bot.services.interactions.answers import CommandAnswers, Reply
from bot.store.database import Database
from bot.views.document import Action, Actions
from bot.views.finding import target_of
from bot.views.messages.help import plain_answer

_WITH_COMMAND_TEXT = (Action.ASK_DETAILS, Action.ASK_CAPACITY, Action.SHARE)
_MUTE_DURATIONS = {Action.MUTE_HOUR: timedelta(hours=1), Action.MUTE_DAY: timedelta(days=1)}
_CONFIRMATIONS = {
    AskResult.SENT: "Sent to platform, with your name and a link to this alert.",
    AskResult.SENT_BEFORE: "Platform has been asked already.",
    AskResult.OVER: "That is over already.",
}
_MOST_DIGITS = 18  # a longer number could overflow the database's integers


class ButtonActions:
    def __init__(self, cluster: WatchedCluster, database: Database, *, mutes: Mutes, answers: CommandAnswers) -> None:
        self._cluster = cluster
        self._database = database
        self._mutes = mutes
        self._answers = answers

    def press(self, action: str, value: str, requester: Requester) -> Reply:
        if action in _WITH_COMMAND_TEXT:
            try:
                return self._answers.answer(value, requester, public=action == Action.SHARE)
            except NoSuchTarget as error:  # its words repeat a name that this person did not type
                raise UsageError("That is no longer there, or belongs to another channel.") from error
        if action not in list(Action) or not _is_record_id(value):
            raise UsageError("This release does not know that button.")
        return self._press_on_alert(Action(action), int(value), requester)

    def _press_on_alert(self, action: Action, record_id: int, requester: Requester) -> Reply:
        if action in (Action.ACKNOWLEDGE_ALL, Action.ASK_PLATFORM_ALL):
            found = self._incidents_of_group(record_id)
        else:
            found = self._one_incident(record_id)
        incidents = [incident for incident in found if requester.context.audience.owns(incident.workload)]
        if not incidents:
            raise UsageError("That alert is no longer on record, or belongs to another channel.")

        workload = incidents[0].workload
        if action == Action.DETAILS:
            return self._answers.answer(f"explain {target_of(workload)} --details", requester)
        if action == Action.CAPACITY:
            stuck = self._cluster.current().stuck_workloads.get(workload)
            return self._answers.answer(capacity_command(stuck), requester)
        if action in _MUTE_DURATIONS:
            page = self._mutes.mute(requester, [workload], _MUTE_DURATIONS[action])
            if action == Action.MUTE_HOUR:
                page.footer.append(Actions([("Mute 1 day", Action.MUTE_DAY, str(record_id))]))
        elif action in (Action.ASK_PLATFORM, Action.ASK_PLATFORM_ALL):
            page = plain_answer(_CONFIRMATIONS[self._ask_platform(incidents, requester)])
        elif self._mutes.acknowledge(requester, incidents):
            page = plain_answer("Acknowledged. There will be no reminders.")
        else:
            page = plain_answer("That is over already.")
        return Reply(page, requester.context)

    def _ask_platform(self, incidents: list[Incident], requester: Requester) -> AskResult:
        identifiers = [incident.id for incident in incidents]
        with self._database.writing() as records:
            return ask_platform(
                records, identifiers, self._cluster.settings, user=requester.user, now=requester.context.now
            )

    def _one_incident(self, incident_id: int) -> list[Incident]:
        with self._database.reading() as records:
            incident = records.incidents.get(incident_id)
        return [incident] if incident else []

    def _incidents_of_group(self, message_id: int) -> list[Incident]:
        """An open incident that has since been routed to another channel is no longer this message's to act on."""
        with self._database.reading() as records:
            message = records.outbox.get(message_id)
            if message is None:
                return []
            incidents = records.outbox.subjects(message)
            return [incident for incident in incidents if incident.resolved_at or message.concerns(incident)]


def _is_record_id(value: str) -> bool:
    return value.isascii() and value.isdecimal() and len(value) <= _MOST_DIGITS
