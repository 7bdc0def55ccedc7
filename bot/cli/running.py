"""The commands that run the bot, or try it.

They import Bolt and SQLAlchemy only when they run, so that the other commands start quickly.
"""

import os
import signal
import sys
import tempfile
import threading
from typing import TYPE_CHECKING, Annotated

import typer
from pydantic import SecretStr

from bot.cli.prometheus import with_prometheus_url
from bot.cli.sources import KubeconfigOption, KubeContextOption, PrometheusOption
from bot.config.load import load_settings
from bot.config.settings import Settings
from bot.config.values import Address
from bot.model.errors import ExpectedError
from bot.views.render.inline import printable

if TYPE_CHECKING:
    from bot.cluster.entries import KubeFlags


def serve(
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print instead of posting. Needs no Slack, and keeps nothing.")
    ] = False,
    kubeconfig: KubeconfigOption = None,
    context: KubeContextOption = None,
    prometheus_url: PrometheusOption = None,
) -> None:
    """Run the bot."""
    settings = with_prometheus_url(load_settings(), prometheus_url)
    if not dry_run:
        settings.require_slack()
    stop = threading.Event()
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(signal_number, lambda *_: stop.set())

    from bot import logs
    from bot.app import Bot, slack_chat
    from bot.cluster.entries import KubeFlags
    from bot.slack.directory import SlackDirectory

    logs.set_up(settings.log_level)
    flags = KubeFlags(kubeconfig, context)
    if dry_run:
        _dry_run(settings, flags, stop)
    else:
        chat = slack_chat(settings)
        bot = Bot(settings, flags, chat, SlackDirectory(chat), stop=stop)
        bot.start()
        bot.run_until_stopped()
    sys.stdout.flush()
    os._exit(0)  # a scan or a socket may still be busy, and the interpreter would wait for it


def _dry_run(settings: Settings, flags: "KubeFlags", stop: threading.Event) -> None:
    from bot.app import Bot
    from bot.cli.console import TerminalChat

    with tempfile.TemporaryDirectory() as folder:
        settings = _dry_run_settings(settings, folder)
        terminal = TerminalChat()
        bot = Bot(settings, flags, terminal, terminal, stop=stop)
        bot.start()

        def take_commands() -> None:
            terminal.prompt(bot.services.interactions, settings.channel, settings.slash_command)
            stop.set()

        if sys.stdin.isatty():
            threading.Thread(target=take_commands, daemon=True).start()
        bot.run_until_stopped()


def _dry_run_settings(settings: Settings, folder: str) -> Settings:
    """A dry run may start beside the real bot, so it has a database of its own, and a free port unless one is set."""
    changes: dict[str, object] = {
        "database_url": SecretStr(f"sqlite:///{folder}/dry-run.db"),
        "channel": settings.channel or "#alerts",
    }
    if "listen" not in settings.model_fields_set:
        changes["listen"] = Address("127.0.0.1", 0)
    return settings.model_copy(update=changes)


def demo() -> None:
    """Try the bot on a recorded cluster, with no Slack."""
    from bot.cli.demo import play

    play(interactive=sys.stdin.isatty() and sys.stdout.isatty())


def doctor(
    kubeconfig: KubeconfigOption = None, context: KubeContextOption = None, prometheus_url: PrometheusOption = None
) -> None:
    """Test a set-up: each cluster and its rights, Prometheus, the database, Slack, each channel and sample messages."""
    from bot.cluster.entries import KubeFlags
    from bot.doctor.examine import examine

    failed = []
    settings = with_prometheus_url(load_settings(), prometheus_url)
    for result in examine(settings, KubeFlags(kubeconfig, context)):
        line = ": ".join(part for part in (result.subject, result.detail) if part)
        print(printable(f"{result.verdict:4}  {line}"), flush=True)
        if result.verdict == "FAIL":
            failed.append(result.subject)
    if failed:
        raise ExpectedError(f"failed: {', '.join(failed)}")
