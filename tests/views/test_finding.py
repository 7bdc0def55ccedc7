from dataclasses import replace

from bot.model.advice import Advice
from bot.model.audience import Audience
from bot.model.causes import Cause
from bot.model.findings import Explanation
from bot.model.proposals import kubectl
from bot.model.snapshot import Skipped
from bot.model.text import say
from bot.views.document import Preformatted
from bot.views.finding import caveats, explanation_parts
from tests.support.objects import RENDER_CONTEXT, builder_of, words

SHOP_TEAM = replace(RENDER_CONTEXT, audience=Audience(frozenset({"shop"})))


def commands_shown(context, *commands):
    advice = Advice(say("do this"), commands=commands)
    explanation = Explanation(Cause.UNKNOWN, say("stuck"), pods=1, advice=(advice,))
    parts = explanation_parts(explanation, context, with_instructions=1)
    return [part.text for part in parts if isinstance(part, Preformatted)]


def caveats_after_skipping(context, *skipped):
    snapshot = replace(builder_of([]).publish(), skipped=skipped)
    return words(*caveats(snapshot, context))


def test_a_command_in_another_teams_namespace_is_left_out():
    own = kubectl("shop", "get", "pods")
    foreign = kubectl("vault", "get", "pods")
    assert commands_shown(SHOP_TEAM, own, foreign) == ["kubectl -n shop get pods"]
    assert commands_shown(SHOP_TEAM, foreign) == []


def test_a_command_is_quoted_for_the_shell():
    assert commands_shown(RENDER_CONTEXT, kubectl("shop", "get", "a; b")) == ["kubectl -n shop get 'a; b'"]


def test_a_team_is_not_told_of_another_teams_malformed_object():
    skipped = Skipped("Pod", "vault", "key", "bad value")
    assert "vault/key (`bad value`)" in caveats_after_skipping(RENDER_CONTEXT, skipped)
    assert caveats_after_skipping(SHOP_TEAM, skipped) == ""


def test_the_reason_for_skipping_an_object_is_kept_short():
    assert len(caveats_after_skipping(RENDER_CONTEXT, Skipped("Pod", "shop", "web", "a" * 5000))) < 250
