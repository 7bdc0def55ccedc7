"""Does what a button stands for. A button holds either the text of a command, or the ID of an alert's record."""

from datetime import timedelta

from bot.incidents.incident import Incident
from bot.model.errors import UsageError
from bot.services.alerting.mutes import Mutes, Requester
from bot.services.interactions.answers import CommandAnswers, Reply
from bot.store.database import Database
from bot.views.document import Action
from bot.views.finding import target_of
from bot.views.messages.help import plain_answer

_WITH_COMMAND_TEXT = (Action.ASK_DETAILS, Action.ASK_CAPACITY, Action.SHARE)
_MUTE_DURATIONS = {Action.MUTE_HOUR: timedelta(hours=1), Action.MUTE_DAY: timedelta(days=1)}
_MOST_DIGITS = 18  # a longer number could overflow the database's integers


class ButtonActions:
    def __init__(self, database: Database, mutes: Mutes, answers: CommandAnswers) -> None:
        self._database = database
        self._mutes = mutes
        self._answers = answers

    def press(self, action: str, value: str, requester: Requester) -> Reply:
        if action in _WITH_COMMAND_TEXT:
            return self._answers.answer(value, requester, public=action == Action.SHARE)
        if action not in list(Action) or not _is_record_id(value):
            raise UsageError("This release does not know that button.")
        return self._press_on_alert(Action(action), int(value), requester)

    def _press_on_alert(self, action: Action, record_id: int, requester: Requester) -> Reply:
        if action == Action.ACKNOWLEDGE_ALL:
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
            return self._answers.answer("capacity", requester)
        if action in _MUTE_DURATIONS:
            page = self._mutes.mute(requester, [workload], _MUTE_DURATIONS[action])
        elif self._mutes.acknowledge(requester, incidents):
            page = plain_answer("Acknowledged. There will be no reminders.")
        else:
            page = plain_answer("That is over already.")
        return Reply(page, requester.context)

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
            return [incident for incident in incidents if incident.resolved_at or incident.concerns(message.channel)]


def _is_record_id(value: str) -> bool:
    return value.isascii() and value.isdecimal() and len(value) <= _MOST_DIGITS
