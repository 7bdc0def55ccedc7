"""Checks that this workspace takes the bot's Block Kit, which no test can ask Slack itself."""

from collections.abc import Iterator

from bot.chat import ChatError
from bot.demo.samples import SamplePage, samples
from bot.doctor.result import Result
from bot.slack.client import SlackChat
from bot.slack.validation import fault_in_home, fault_in_message
from bot.views.render.block_kit import Form

_REPORT_IT = "That is a fault of this release; please report it"


def check_block_kit(chat: SlackChat) -> Iterator[Result]:
    try:
        alert, digest, home = samples()
        yield _alert(chat, alert)
        yield _digest(chat, digest)
        yield _home(chat, home)
    except ChatError as error:
        yield Result("note", "Slack samples", f"not all checked, since blocks.validate gave no verdict ({error.code})")
    except OSError as error:
        yield Result("note", "Slack samples", f"not checked, since no temporary folder can be made ({error.strerror})")


def _alert(chat: SlackChat, alert: SamplePage) -> Result:
    subject = "Slack sample alert"
    if fault := fault_in_message(chat, *alert, Form.FULL):
        return Result("FAIL", subject, f"refused ({fault}), so alerts come as text, without buttons. {_REPORT_IT}")
    return Result("ok", subject)


def _digest(chat: SlackChat, digest: SamplePage) -> Result:
    subject = "Slack sample digest"
    fault_with_chart = fault_in_message(chat, *digest, Form.FULL)
    if not fault_with_chart:
        return Result("ok", subject)
    if fault := fault_in_message(chat, *digest, Form.NO_CHARTS):
        return Result("FAIL", subject, f"refused ({fault}), so digests come as text. {_REPORT_IT}")
    return Result("warn", subject, f"its chart is refused ({fault_with_chart}), so digests have a table instead")


def _home(chat: SlackChat, home: SamplePage) -> Result:
    subject = "Slack sample Home"
    if fault := fault_in_home(chat, *home):
        return Result("FAIL", subject, f"refused ({fault}), so the tab stays empty. {_REPORT_IT}")
    return Result("ok", subject)
