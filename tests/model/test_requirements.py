import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.model.requirements import LabelValues, intersected
from bot.model.selectors import Requirement

VALUES = ["1", "2", "4", "8", "a"]
RULES = st.one_of(
    st.builds(
        Requirement, st.just("k"), st.sampled_from(["In", "NotIn"]), st.lists(st.sampled_from(VALUES)).map(tuple)
    ),
    st.builds(Requirement, st.just("k"), st.sampled_from(["Exists", "DoesNotExist"])),
    st.builds(Requirement, st.just("k"), st.sampled_from(["Gt", "Lt"]), st.tuples(st.sampled_from(VALUES[:4]))),
)


@given(st.lists(RULES, min_size=1, max_size=4))
def test_an_intersection_holds_what_every_rule_accepts(rules):
    values = intersected(rules, {})["k"]
    accepted = [value for value in (*VALUES, "0", "3", "9", "z", None) if all(rule.accepts(value) for rule in rules)]
    assert [value for value in accepted if value is not None and not values.has(value)] == []
    assert [value for value in VALUES if values.has(value) and value not in accepted] == []
    assert values.may_be_absent == (None in accepted)
    assert not (accepted and values.is_impossible)


@pytest.mark.parametrize(
    ("rules", "least", "greatest", "shown"),
    [
        ([("Gte", "4"), ("Lt", "33")], 4, 32, "k>3, k<33"),
        ([("In", "2", "16", "8"), ("Lte", "8")], 2, 8, "k in (2, 8)"),
        ([("NotIn", "a")], None, None, "k!=a"),
    ],
)
def test_bounds(rules, least, greatest, shown):
    values = intersected([Requirement("old", operator, tuple(rest)) for operator, *rest in rules], {"old": "k"})["k"]
    assert (values.least, values.greatest, values.show("k")) == (least, greatest, shown)


def test_bounds_that_cross_leave_nothing():
    assert (LabelValues(at_least=9) & LabelValues(at_most=8)).is_impossible
