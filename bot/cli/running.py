"""The commands that run the bot, or try it. They import Bolt and SQLAlchemy, so they do that late."""

import logging
import os
import signal
import sys
import tempfile
import threading
from contextlib import nullcontext
from typing import Annotated

import typer
from pydantic import SecretStr

from bot.cli.sources import Kubeconfig, KubeContext
from bot.config import Address, load_settings
from bot.model.errors import Problem
from bot.views.render.inline import printable


def serve(
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print instead of posting. Needs no Slack, and keeps nothing.")
    ] = False,
    kubeconfig: Kubeconfig = None,
    context: KubeContext = None,
) -> None:
    """Run the bot."""
    settings = load_settings()
    if not dry_run:
        settings.require_slack()
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())

    from bot import logs
    from bot.app import Bot, slack_chat
    from bot.cli.console import TerminalChat
    from bot.cluster.api import Api

    logs.set_up(settings.log_level)
    with tempfile.TemporaryDirectory() if dry_run else nullcontext() as folder:
        terminal = TerminalChat()
        if dry_run:
            own = {
                "database_url": SecretStr(f"sqlite:///{folder}/dry-run.db"),
                "channel": settings.channel or "#alerts",
            }
            free_port = {} if "listen" in settings.model_fields_set else {"listen": Address("127.0.0.1", 0)}
            settings = settings.model_copy(update=own | free_port)
        bot = Bot(settings, Api(kubeconfig, context), terminal if dry_run else slack_chat(settings))
        bot.start()

        def converse() -> None:
            terminal.prompt(bot.services.interactions, settings.channel, settings.slash_command)
            stop.set()

        if dry_run and sys.stdin.isatty():
            threading.Thread(target=converse, daemon=True).start()
        stop.wait()
        bot.stop()
        logging.getLogger("bot").info("stopped")
    sys.stdout.flush()
    os._exit(0)  # a scan or a socket may still be busy, and the interpreter would wait for it


def demo() -> None:
    """Try the bot on a recorded cluster, with no Slack."""
    from bot.cli.demo import play

    play(interactive=sys.stdin.isatty() and sys.stdout.isatty())


def doctor(kubeconfig: Kubeconfig = None, context: KubeContext = None) -> None:
    """Test a set-up: the cluster, each permission, the database, Slack and each channel."""
    from bot.cluster.api import Api
    from bot.doctor import examine

    failed = []
    for result in examine(load_settings(), lambda: Api(kubeconfig, context)):
        line = ": ".join(filter(None, (result.subject, result.detail)))
        print(printable(f"{result.verdict:4}  {line}"), flush=True)
        if result.verdict == "FAIL":
            failed.append(result.subject)
    if failed:
        raise Problem(f"failed: {', '.join(failed)}")
