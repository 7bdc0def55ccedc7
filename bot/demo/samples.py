"""An alert, a digest and a Home tab from the story. They hold nothing of the user's own clusters."""

from typing import NamedTuple

from bot.chat import ChatChannel, Receipt
from bot.demo.chat import StandInChat
from bot.demo.story import CHANNEL, story_told_to
from bot.services.interactions.access import Origin
from bot.views.document import Chart, Page, RenderContext

# The story's day is too quiet to earn a chart.
_CHART = Chart("Most pods stuck at once", ["07:00", "08:00", "09:00"], {"not enough memory": [0, 6, 1]})


class SamplePage(NamedTuple):
    page: Page
    context: RenderContext


class Samples(NamedTuple):
    alert: SamplePage
    digest: SamplePage
    home: SamplePage


class _Listener(StandInChat):
    def __init__(self) -> None:
        super().__init__()
        self.heard: list[SamplePage] = []

    def show(self, caption: str, page: Page, context: RenderContext) -> None:
        self.heard.append(SamplePage(page, context))

    def delete(self, receipt: Receipt) -> None:
        pass

    def channels_of(self, user: str, *, fresh: bool = False) -> list[ChatChannel]:
        return [ChatChannel(CHANNEL, CHANNEL.removeprefix("#"))]


def samples() -> Samples:
    listener = _Listener()
    with story_told_to(listener) as story:
        story.workloads_stick()
        home = story.services.interactions.home(Origin("you")).finished()
        story.one_is_mended()
        story.digest_falls_due()
    digest, context = listener.heard[-1]
    with_chart = Page(digest.title, [*digest.parts, _CHART], digest.footer)
    return Samples(listener.heard[0], SamplePage(with_chart, context), SamplePage(home.page, home.context))
