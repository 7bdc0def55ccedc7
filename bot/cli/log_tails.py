"""The last lines of a failing container's log, for `-d` in a terminal. They go nowhere else."""

from collections.abc import Iterator
from itertools import islice

from bot.cli.sources import ClusterSource
from bot.commands.answer import Answer
from bot.model.errors import ClusterError
from bot.model.text import Code, Strong, say
from bot.views.document import Context, Divider, Part, Preformatted, text
from bot.views.render.inline import printable

_MOST_LOGS, _LINES, _LONGEST_LINE = 3, 10, 300


def log_tails(answer: Answer, source: ClusterSource) -> Iterator[Part]:
    findings = [*(stuck.lead for stuck in answer.workloads), *(each.finding for each in answer.not_ready)]
    for log in islice(filter(None, (finding.log for finding in findings)), _MOST_LOGS):
        whose = say(
            "{container} in {namespace}/{pod}", container=Code(log.container), namespace=log.namespace, pod=log.pod
        )
        yield Divider()
        try:
            lines = source.api.last_lines(log, _LINES).splitlines()[-_LINES:]
        except ClusterError as error:
            yield Context(say("The log of {whose} could not be read: {why}", whose=whose, why=str(error)))
            continue
        if lines:
            yield text(Strong(say("The end of the log of {whose}", whose=whose)))
            yield Preformatted("\n".join(printable(line[:_LONGEST_LINE]) for line in lines))
        else:
            yield Context(say("The log of {whose} is empty.", whose=whose))
