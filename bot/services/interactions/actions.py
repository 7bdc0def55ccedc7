"""Does what a button stands for. A button holds either the text of a command, or the ID of a record."""

from datetime import timedelta

from bot.commands.questions import capacity_command
from bot.incidents.incident import Incident
from bot.model.errors import UsageError
from bot.services.interactions import size_dialog
from bot.services.interactions.answers import CommandAnswers, Reply
from bot.services.interactions.cluster_answers import ClusterAnswers
from bot.services.interactions.open_alerts import acknowledge, ask_platform_for
from bot.views.document import Action, Actions, Page, one_line
from bot.views.finding import target_of
from bot.views.messages import mutes as mutes_view
from bot.views.messages.help import NO_LONGER_THERE
from bot.views.render.buttons import Press, unknown_button

_WITH_COMMAND_TEXT = (Action.ASK, Action.ASK_DETAILS, Action.ASK_CAPACITY, Action.ASK_MUTE, Action.SHARE)
_MUTE_DURATIONS = {
    Action.MUTE_HOUR: timedelta(hours=1),
    Action.MUTE_DAY: timedelta(days=1),
    Action.MUTE_ROOT_CAUSE_HOUR: timedelta(hours=1),
    Action.MUTE_ROOT_CAUSE_DAY: timedelta(days=1),
}
_LONGER_MUTES = {Action.MUTE_HOUR: Action.MUTE_DAY, Action.MUTE_ROOT_CAUSE_HOUR: Action.MUTE_ROOT_CAUSE_DAY}
_NOT_ON_RECORD = "That alert is no longer on record, or belongs to another channel."
_MOST_DIGITS = 18  # a longer number could overflow the database's integers


def carry_out(press: Press, answers: CommandAnswers) -> Reply:
    """`answers` covers just the button's cluster, if it has one, and so none if that may not be seen."""
    if press.action in _WITH_COMMAND_TEXT:
        if not answers.clusters:
            raise UsageError(NO_LONGER_THERE)
        return answers.answer(press.value, is_from_button=True)
    if press.action == Action.TRY_SIZE:
        if not answers.clusters:
            raise UsageError(NO_LONGER_THERE)
        return Reply(size_dialog.dialog(press.value, answers.clusters[0]), answers.clusters[0].requester.context)
    if not _is_record_id(press.value) or not press.cluster or press.action == Action.REFRESH:
        raise unknown_button()
    if not answers.clusters:
        raise UsageError(_NOT_ON_RECORD)
    [cluster] = answers.clusters
    context = cluster.requester.context
    if press.action == Action.UNMUTE:
        ended, remaining = cluster.mutes.unmute_one(cluster.requester, int(press.value))
        return Reply(mutes_view.unmuted(ended, remaining, context), context)

    incidents = _incidents(press, cluster)
    workload = incidents[0].workload
    if press.action == Action.DETAILS:
        return answers.answer(f"explain {target_of(workload)} --details")
    if press.action == Action.CAPACITY:
        return answers.answer(capacity_command(cluster.cluster.current().stuck_workloads.get(workload)))
    return Reply(_change(press, incidents, cluster), context)


def _change(press: Press, incidents: list[Incident], cluster: ClusterAnswers) -> Page:
    if duration := _MUTE_DURATIONS.get(press.action):
        return _mute(press, incidents[0], duration, cluster)
    if press.action in (Action.ASK_PLATFORM, Action.ASK_PLATFORM_ALL):
        return one_line(ask_platform_for(incidents, cluster))
    return one_line(acknowledge(incidents, cluster))


def _mute(press: Press, incident: Incident, duration: timedelta, cluster: ClusterAnswers) -> Page:
    if press.action in (Action.MUTE_HOUR, Action.MUTE_DAY):
        page = cluster.mutes.mute(cluster.requester, [incident.workload], duration)
    else:
        page = cluster.mutes.mute_root_cause(cluster.requester, incident.facts.root_cause, duration)
    if longer := _LONGER_MUTES.get(press.action):
        page.footer.append(Actions([("Mute 1 day", longer, press.value)]))
    return page


def _incidents(press: Press, cluster: ClusterAnswers) -> list[Incident]:
    """An open incident that has since been routed to another channel is no longer a group's to act on."""
    found = []
    with cluster.database.reading() as records:
        if press.action not in (Action.ACKNOWLEDGE_ALL, Action.ASK_PLATFORM_ALL):
            found = list(records.incidents.with_ids([int(press.value)]))
        elif message := records.outbox.get(int(press.value)):
            found = [each for each in records.outbox.subjects(message) if each.resolved_at or message.concerns(each)]
    incidents = [incident for incident in found if cluster.requester.context.audience.owns(incident.workload)]
    if not incidents:
        raise UsageError(_NOT_ON_RECORD)
    return incidents


def _is_record_id(value: str) -> bool:
    return value.isascii() and value.isdecimal() and len(value) <= _MOST_DIGITS
