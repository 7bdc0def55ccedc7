from dataclasses import replace

import pytest

from bot.model.audience import Audience
from bot.model.events import Disruption
from bot.views.render import block_kit
from bot.views.reports.disruptions import page
from tests.support.objects import RENDER_CONTEXT, T0
from tests.support.slack import text_of


@pytest.mark.parametrize("in_chat", [True, False])
def test_another_teams_preemptor_is_masked(in_chat):
    context = replace(RENDER_CONTEXT, audience=Audience(frozenset({"shop"})), in_chat=in_chat)
    preempted = Disruption("shop", "web", "uid", "PreemptionByScheduler", T0, preemptor=("vault", "key"))
    shown = text_of(block_kit.render(page([preempted], None, context), context))
    assert "a pod in another namespace" in shown
    assert "vault" not in shown
