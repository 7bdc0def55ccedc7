"""Finds the first route that matches a pod, at about the same cost however many routes there are."""

from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

from bot.config.settings import Route
from bot.model.selectors import selects

_MOST_NAMESPACES = 10_000  # they come and go, and the table lasts


def matches_any(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _takes_namespace(route: Route, namespace: str) -> bool:
    return not route.namespaces or matches_any(namespace, route.namespaces)


class RouteTable:
    """Each route is filed under one label that it demands, so a pod is compared only with those of its own labels."""

    def __init__(self, routes: Sequence[Route]) -> None:
        self._routes = routes
        self.label_keys = {requirement.key for route in routes for requirement in route.labels}
        self.matches_absence = any(requirement.accepts(None) for route in routes for requirement in route.labels)
        self._by_label: dict[tuple[str, str | None], list[int]] = {}  # None stands for any value
        self._unfiled: list[int] = []
        self._unfiled_by_namespace: dict[str, list[int]] = {}
        for position, route in enumerate(routes):
            self._file(position, route)

    def _file(self, position: int, route: Route) -> None:
        """Under the label that has the fewest routes so far, since many may share one such as `env=prod`."""
        choices: list[list[tuple[str, str | None]]] = []
        for requirement in route.labels:
            if requirement.operator == "In":
                choices.append([(requirement.key, value) for value in requirement.values])
            elif not requirement.accepts(None):
                choices.append([(requirement.key, None)])
        if not choices:
            self._unfiled.append(position)
            return
        for label in min(choices, key=lambda labels: sum(len(self._by_label.get(each, ())) for each in labels)):
            self._by_label.setdefault(label, []).append(position)

    def first_match(self, namespace: str, labels: Mapping[str, str]) -> int | None:
        """Its position among the routes."""
        candidates = list(self._unfiled_in(namespace))
        for key, value in labels.items():
            if key in self.label_keys:
                candidates += self._by_label.get((key, value), ())
                candidates += self._by_label.get((key, None), ())
        for position in sorted(candidates):
            route = self._routes[position]
            if selects(route.labels, labels) and _takes_namespace(route, namespace):
                return position
        return None

    def _unfiled_in(self, namespace: str) -> list[int]:
        found = self._unfiled_by_namespace.get(namespace)
        if found is None:
            if len(self._unfiled_by_namespace) >= _MOST_NAMESPACES:
                self._unfiled_by_namespace.clear()
            found = [position for position in self._unfiled if _takes_namespace(self._routes[position], namespace)]
            self._unfiled_by_namespace[namespace] = found
        return found
