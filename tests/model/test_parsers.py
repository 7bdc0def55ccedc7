from datetime import timedelta
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.model.duration import parse_duration, show_duration
from bot.model.quantity import exact, parse, show, spell
from bot.model.selectors import parse_selector, selects

resources = st.sampled_from(["cpu", "memory", "nvidia.com/gpu", "hugepages-2Mi"])


@pytest.mark.parametrize(
    ("resource", "text", "amount"),
    [
        ("cpu", "500m", 500), ("cpu", "0.1m", 1), ("cpu", "1.5", 1500), ("cpu", 2, 2000), ("cpu", 0.1, 100),
        ("cpu", "123456789n", 124), ("cpu", ".5", 500), ("memory", "1Gi", 2**30), ("memory", "1G", 10**9),
        ("memory", "107374182400m", 107374183), ("memory", "1e3", 1000), ("memory", "1E3", 1000),
        ("memory", "1E", 10**18), ("memory", "128m", 1), ("memory", "+1k", 1000),
    ],
)  # fmt: skip
def test_quantities_round_up(resource, text, amount):
    assert parse(resource, text) == amount


@pytest.mark.parametrize("text", ["", "1K", "1 Gi", "1GB", "Gi", "1e999999999", "٣", "1gi", "nan"])
def test_what_kubernetes_refuses_is_no_quantity(text):
    with pytest.raises(ValueError, match="is not a quantity"):
        parse("memory", text)


@given(resources, st.integers(0, 2**62))
def test_a_spelled_quantity_is_exact(resource, amount):
    assert parse(resource, spell(resource, amount)) == amount


@given(resources, st.integers(0, 2**62))
def test_a_shown_quantity_is_close_and_never_more(resource, amount):
    shown = exact(show(resource, amount)) * (1000 if resource == "cpu" else 1)
    assert Fraction(99, 100) * amount <= shown <= amount


@given(st.integers(0, 999), st.integers(0, 99), st.integers(0, 99), st.integers(0, 999))
def test_duration_parts_add_up(days, hours, minutes, seconds):
    assert parse_duration(f"{days}d{hours}h{minutes}m{seconds}s") == timedelta(days, seconds, 0, 0, minutes, hours)


@pytest.mark.parametrize("text", ["5", "m", "-5m", "5 minutes", "1h 30m", "99999999d", ""])
def test_bad_durations(text):
    with pytest.raises(ValueError, match=r"duration|ten years"):
        parse_duration(text)


def test_durations_are_shown_in_two_units():
    assert [show_duration(each) for each in (-1, 59, 60, 5430, 90_000)] == [
        "0 s",
        "59 s",
        "1 min",
        "1 h 30 min",
        "1 d 1 h",
    ]


@pytest.mark.parametrize(
    ("parser", "result"), [(exact, Fraction), (parse_duration, timedelta), (parse_selector, tuple)]
)
@given(text=st.text("0123456789.+-eEmGikhsd =!,()inot\n") | st.text())
def test_any_text_is_parsed_or_refused_by_name(parser, result, text):
    try:
        assert isinstance(parser(text), result)
    except ValueError as error:
        assert " is " in str(error)


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("", True),
        ("a=1", True),
        ("a==2", False),
        ("a!=2,b", True),
        ("!b", False),
        ("a in (1, 2), c notin (3)", True),
        ("b=", True),
    ],
)
def test_selectors(text, holds):
    assert selects(parse_selector(text), {"a": "1", "b": ""}) is holds
