"""The dialog in which someone tries another size or count, and the command that comes of it."""

import shlex
from collections.abc import Mapping

from bot.commands import slash
from bot.commands.targets import NoSuchTarget, Target
from bot.commands.what_ifs import one_workload
from bot.model.errors import UsageError
from bot.services.interactions.cluster_answers import ClusterAnswers
from bot.views.document import Page
from bot.views.messages import next_questions
from bot.views.messages.help import NO_LONGER_THERE
from bot.views.messages.next_questions import REPLICAS, SIZES


def dialog(target: str, cluster: ClusterAnswers) -> Page:
    context, stuck_workloads = cluster.requester.context, cluster.cluster.current().stuck_workloads
    try:
        workload = one_workload(Target(target), stuck_workloads, context.audience)
    except NoSuchTarget:  # whose words would repeat a name that may be another team's
        raise UsageError(NO_LONGER_THERE) from None
    return next_questions.size_dialog(workload, stuck_workloads.snapshot.controller(*workload), context)


def command(target: str, typed: Mapping[str, str]) -> str:
    return shlex.join(_words(target, typed))


def mistakes(typed: Mapping[str, str]) -> dict[str, str]:
    """By the name of the field. It takes no look at the cluster, since Slack waits for it."""
    found = {}
    for name, value in typed.items():
        try:
            slash.parse_words(_words("web", {name: value}))
        except UsageError as error:
            found[name] = str(error)
    if REPLICAS.name in typed and len(typed) > 1:
        found[REPLICAS.name] = "Try a size or a count, one at a time."
    return found


def _words(target: str, typed: Mapping[str, str]) -> list[str]:
    """With nothing typed, it asks for the most that fits."""
    values = {name: "".join(value.split()) for name, value in typed.items()}
    if REPLICAS.name in values:
        return ["what-if", "scale", target, f"replicas={values[REPLICAS.name]}"]
    return ["what-if", "resize", target, *(f"{each.name}={values[each.name]}" for each in SIZES if each.name in values)]
