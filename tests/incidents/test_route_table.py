from hypothesis import given
from hypothesis import strategies as st

from bot.config import Route
from bot.incidents import route_table
from bot.incidents.route_table import RouteTable, matches_any
from bot.model.selectors import selects

CLAUSES = st.sampled_from(["a=1", "a=2", "a!=1", "a", "!a", "b in (1,2)", "b notin (2)", "b"])
ROUTES = st.builds(
    lambda clauses, namespace: Route(channel="CTEAM", labels=",".join(clauses), namespaces=[namespace]),
    st.lists(CLAUSES, max_size=2),
    st.sampled_from(["*", "shop", "s*", "vault"]),
)


@given(st.lists(ROUTES, max_size=6), st.dictionaries(st.sampled_from("ab"), st.sampled_from("123")))
def test_it_finds_what_a_walk_through_the_routes_finds(routes, labels):
    matches = [matches_any("shop", route.namespaces) and selects(route.labels, labels) for route in routes]
    assert RouteTable(routes).first_match("shop", labels) == (matches.index(True) if any(matches) else None)


def test_a_pod_is_compared_with_few_of_many_routes(monkeypatch):
    compared = []
    monkeypatch.setattr(route_table, "selects", lambda *pair: compared.append(pair) or selects(*pair))
    table = RouteTable([Route(channel="CTEAM", labels=f"env=prod,team=t{number}") for number in range(200)])
    assert table.first_match("shop", {"env": "prod", "team": "t150"}) == 150
    assert len(compared) == 2
