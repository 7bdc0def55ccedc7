from dataclasses import replace
from datetime import timedelta

import pytest

from bot.incidents.mutes import Mute
from bot.model.audience import EVERYONE, Audience
from bot.views.messages.mutes import mute_line
from bot.views.render.inline import plain
from tests.support.objects import RENDER_CONTEXT

SHOP_TEAM = Audience(frozenset({"shop"}))


@pytest.mark.parametrize(
    ("namespace", "channel", "audience", "is_shown"),
    [
        pytest.param("", "", EVERYONE, True, id="everything, to the platform"),
        pytest.param("", "", SHOP_TEAM, False, id="everything, to a team"),
        pytest.param("shop", "", SHOP_TEAM, True, id="the team's namespace"),
        pytest.param("", "CSHOP", SHOP_TEAM, True, id="the team's channel"),
    ],
)
def test_who_is_told_the_reason_for_a_mute(namespace, channel, audience, is_shown):
    until = RENDER_CONTEXT.now + timedelta(hours=1)
    mute = Mute(namespace, kind="", name="", channel=channel, until=until, by="U1", reason="an upgrade")
    context = replace(RENDER_CONTEXT, audience=audience)
    assert ("an upgrade" in plain(mute_line(mute, context), context)) == is_shown
