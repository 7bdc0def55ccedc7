import traceback

import pytest

from bot.model.errors import YamlError, YamlOverLimit
from bot.model.yaml_values import as_text, load_yaml

READ = {
    "nothing": (b"", None),
    "only a comment": ("# none\n", None),
    "null": ("null", None),
    "nulls": ("a:\nb: ~\nc: null\nd: 'null'", {"a": None, "b": None, "c": None, "d": "null"}),
    "other scalars are text": ("[no, 010, 09:00, true, 1.10]", ["no", "010", "09:00", "true", "1.10"]),
    "JSON with tabs": ('{\n\t"a":\t[null, "x\\/y"],\n\t"b":true\n}\n', {"a": [None, "x/y"], "b": "true"}),
    "a byte-order mark": ('{"a": "é"}'.encode("utf-8-sig"), {"a": "é"}),
    "a byte-order mark in text": ("\ufeffa: b", {"a": "b"}),
    "UTF-16": ("a: é\r\n".encode("utf-16"), {"a": "é"}),
    "the first document": ("a: b\n---\n[", {"a": "b"}),
    "the last of a repeated key": ("a: b\na: c", {"a": "c"}),
    "merges": ("<<: [{a: x, b: x}, {b: y, c: y}]\na: z", {"a": "z", "b": "x", "c": "y"}),
    "a tag does nothing": ("!!python/name:os.getcwd a", "a"),
}


@pytest.mark.parametrize(("source", "value"), READ.values(), ids=READ)
def test_what_is_read(source, value):
    assert load_yaml(source) == value


def test_every_scalar_can_stay_text():
    assert load_yaml("a:\nb: [null, ~]", as_text) == {"a": "", "b": ["null", "~"]}


@pytest.mark.parametrize(
    "value", ["*hunter2", "!hunter2!x y", "@hunter2", '"hunter2\\q"', "hunter2: x", "[hunter2}", "{{hunter2}}"]
)
def test_an_error_names_the_line_and_quotes_nothing(value):
    with pytest.raises(YamlError, match=r"\(line 2\)$") as raised:
        load_yaml(f"user: me\ntoken: {value}\n")
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))


def chain(first, link, length):
    """Anchors of which each holds aliases of the one before, where `link` has a star."""
    links = [f"- &a{number + 1} {link.replace('*', f'*a{number}')}" for number in range(length)]
    return "\n".join([f"- &a0 {first}", *links])


TOO_MUCH = {
    "aliases of aliases": (chain("x", "[*, *, *]", 30), "aliases expand"),
    "merges of merges": (chain("{a: b}", "{<<: [*, *, *]}", 30), "aliases expand"),
    "aliases of a long text": (chain("x" * 100_000, "[*, *, *]", 5), "aliases expand"),
    "aliases of a long key": (chain("{? " + "x" * 100_000 + ": y}", "[*, *, *]", 5), "aliases expand"),
    "deep sequences": ("[" * 300 + "]" * 300, "nests deeper"),
    "deep mappings": ("{a: &a " * 300 + "}" * 300, "nests deeper"),
    "deep only once it is expanded": (chain("x", "[" * 90 + "*" + "]" * 90, 3), "nests deeper"),
}


@pytest.mark.parametrize(("source", "cause"), TOO_MUCH.values(), ids=TOO_MUCH)
def test_the_limits(source, cause):
    with pytest.raises(YamlOverLimit, match=cause):
        load_yaml(source)


def test_endless_nesting_is_refused_by_us_or_first_by_the_parser():
    with pytest.raises(YamlError, match="nest"):
        load_yaml("[" * 1_000_000)


def test_an_anchor_is_as_deep_as_its_own_value():
    deep = "[" * 150 + "%s" + "]" * 150
    first, _, last = load_yaml(f"[{deep % 'x'}, &flat x, {deep % '*flat'}]")
    assert first == last
