from dataclasses import replace
from datetime import timedelta

import pytest

from bot.model.audience import Audience
from bot.model.text import (
    Amount,
    Code,
    Count,
    Link,
    Mention,
    Ref,
    Since,
    Span,
    Strong,
    capitalised,
    joined,
    listing,
    say,
)
from bot.views.render.inline import Run, plain, printable, runs
from tests.support.objects import GPU, RENDER_CONTEXT

GI = 2**30
SHOP_TEAM = replace(RENDER_CONTEXT, audience=Audience(frozenset({"shop"})))


@pytest.mark.parametrize(
    ("fact", "run"),
    [
        pytest.param("web", Run("web", "untrusted"), id="string"),
        pytest.param(say("our words"), Run("our words", "trusted"), id="phrase"),
        pytest.param(12345, Run("12,345", "trusted"), id="number"),
        pytest.param(Code("a=b"), Run("a=b", "code"), id="code"),
        pytest.param(Amount(GPU, 2, named=True), Run("2 nvidia.com/gpu", "untrusted"), id="amount"),
        pytest.param(Ref("Pod", "shop", "web"), Run("shop/web", "untrusted"), id="reference"),
        pytest.param(Count(2, "pod"), Run("2 pods", "trusted"), id="count"),
        pytest.param(Span(300), Run("5 min", "trusted"), id="span"),
        pytest.param(Since(RENDER_CONTEXT.now - timedelta(minutes=7)), Run("7 min", "trusted"), id="since"),
        pytest.param(Mention("U1"), Run("U1", "mention"), id="mention"),
        pytest.param(Link("https://a.example", "Runbook"), Run("Runbook", "link", url="https://a.example"), id="link"),
        pytest.param(Strong(Code("x")), Run("x", "code", strong=True), id="strong"),
    ],
)
def test_each_kind_of_fact(fact, run):
    assert list(runs(fact, RENDER_CONTEXT)) == [run]


@pytest.mark.parametrize(
    ("fact", "expected"),
    [
        (Amount("cpu", 250), "250m"),
        (Amount("cpu", 250, named=True), "250m of CPU"),
        (Amount("cpu", 1000, named=True), "1 CPU"),
        (Amount("cpu", 2000, named=True), "2 CPUs"),
        (Amount("memory", 5 * GI, named=True), "5Gi of memory"),
        (Amount("ephemeral-storage", GI, named=True), "1Gi of ephemeral storage"),
        (Amount("hugepages-2Mi", GI, named=True), "1Gi of hugepages-2Mi"),
        (Count(0, "pod"), "0 pods"),
        (Count(1, "node is", "nodes are"), "1 node is"),
        (Count(5000, "node is", "nodes are"), "5,000 nodes are"),
        (listing([]), ""),
        (listing("a"), "a"),
        (listing("abc"), "a, b and c"),
        (listing("abcde"), "a, b, c and 2 more"),
        (joined(["a", None, "", "b"]), "a · b"),
        (say("{a}, {b}", a=say("just {n}", n=1), b=Code("x")), "just 1, `x`"),
        (say("{name}", name="{other}"), "{other}"),
        (Mention("U1"), "@U1"),
        (Link("https://a.example", "Runbook"), "Runbook: https://a.example"),
    ],
)
def test_wording(fact, expected):
    assert plain(fact, RENDER_CONTEXT) == expected


@pytest.mark.parametrize(
    ("fact", "expected"),
    [
        pytest.param(Ref("Pod", "shop", "web"), "shop/web", id="its own"),
        pytest.param(Ref("Node", "", "w1"), "w1", id="in no namespace"),
        pytest.param(Ref("Pod", "vault", "key"), "a pod in another namespace", id="another team's pod"),
        pytest.param(Ref("Job", "vault", "key"), "an object in another namespace", id="another team's object"),
        pytest.param(
            Strong(say("by {pods}", pods=listing([Ref("Pod", "vault", "key")]))),
            "by a pod in another namespace",
            id="nested",
        ),
    ],
)
def test_masking(fact, expected):
    assert plain(fact, SHOP_TEAM) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        pytest.param("\x1b[2J", r"\x1b[2J", id="escape sequence"),
        pytest.param("\x9b2J", r"\x9b2J", id="8-bit escape sequence"),
        pytest.param("a\rb\x00\x7f", r"a\rb\x00\x7f", id="other controls"),
        pytest.param("a\u202eb\u2066", r"a\u202eb\u2066", id="change of direction"),
        pytest.param("a\u2028b", r"a\u2028b", id="line separator"),
        pytest.param("\ud800", r"\ud800", id="lone surrogate"),
        pytest.param("a\nb\tc", "a b c", id="line break and tab"),
        pytest.param("é 東京 🚀", "é 東京 🚀", id="ordinary text"),
    ],
)
def test_control_characters_are_spelled_out(text, expected):
    assert plain(text, RENDER_CONTEXT) == expected
    assert plain(Code(text), RENDER_CONTEXT) == f"`{expected}`"
    assert plain(Ref("Pod", "shop", text), RENDER_CONTEXT) == f"shop/{expected}"


def test_text_to_paste_keeps_its_line_breaks_and_tabs():
    assert printable("a:\n\tb\x07") == "a:\n\tb\\x07"


@pytest.mark.parametrize(
    ("fact", "expected"),
    [
        pytest.param(say("add a node"), "Add a node", id="our word"),
        pytest.param(say("{name} is full", name="w1"), "w1 is full", id="a name"),
        pytest.param(say("{first}, then wait", first=say("add a node")), "Add a node, then wait", id="nested"),
        pytest.param(listing([say("this"), say("that")]), "This and that", id="listing"),
        pytest.param(say(""), "", id="empty"),
    ],
)
def test_only_our_own_words_are_capitalised(fact, expected):
    assert plain(capitalised(fact), RENDER_CONTEXT) == expected
