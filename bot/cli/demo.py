"""Tells the demo's story in the terminal, and then answers questions about its cluster."""

from bot.cli.console import TerminalChat
from bot.demo.story import CHANNEL, story_told_to

TOUR = ("shop/checkout --details", "capacity", "chekout")


def play(*, interactive: bool) -> None:
    chat = TerminalChat()
    with story_told_to(chat) as story:
        print("A recorded cluster, with this terminal standing in for Slack.", end=" ")
        print("Some pods have been Pending for 6 minutes.\n")
        story.workloads_stick()
        print("Someone corrects the mailer's image, and its pods start.\n")
        story.one_is_mended()
        print("It is time for the daily digest.\n")
        story.digest_falls_due()
        if interactive:
            chat.prompt(story.services.interactions, CHANNEL, "/why-pending")
            return
        for text in TOUR:
            chat.ask(story.services.interactions, CHANNEL, "/why-pending", text)
