"""Each ResourceQuota's use, and what is left of it."""

from typing import NamedTuple

from bot.model import kinds
from bot.model.audience import Audience
from bot.model.policies import Quota
from bot.model.quantity import parse
from bot.model.snapshot import Snapshot


class QuotaLineUse(NamedTuple):
    line: str  # such as `requests.cpu`
    resource: str
    used: int | None  # None until the quota controller has counted it
    hard: int

    @property
    def left(self) -> int | None:
        return None if self.used is None else max(0, self.hard - self.used)

    @property
    def share(self) -> float:
        """A ban that nothing breaks is not a quota that has filled up."""
        if not self.hard:
            return 1 if self.used else 0
        return (self.used or 0) / self.hard


class QuotaRow(NamedTuple):
    namespace: str
    name: str
    scopes: list[str]  # it counts only such pods
    uses: list[QuotaLineUse]  # the fullest first

    @property
    def share(self) -> float:
        return self.uses[0].share if self.uses else 0


def quota_rows(snapshot: Snapshot, audience: Audience, namespace: str = "") -> list[QuotaRow]:
    """The fullest first. A team sees those that bind its workloads, in a namespace that it shares too."""
    reach = audience.reach
    quotas = snapshot.list(kinds.RESOURCE_QUOTA, namespace or None)
    rows = [_row(quota) for quota in quotas if reach.sees(quota.namespace)]
    return sorted(rows, key=lambda row: (-row.share, row.namespace, row.name))


def sees_all_quotas(snapshot: Snapshot, audience: Audience, namespace: str = "") -> bool:
    """Only then does finding none mean that none applies."""
    malformed_in = [each.namespace for each in snapshot.skipped if each.kind == kinds.RESOURCE_QUOTA.name]
    if any(audience.reach.sees(each) and namespace in ("", each) for each in malformed_in):
        return False
    only = snapshot.only_namespaces or snapshot.gaps.only_namespaces
    return snapshot.knows(kinds.RESOURCE_QUOTA) and (not only or not namespace or namespace in only)


def _row(quota: Quota) -> QuotaRow:
    uses = []
    for line, hard in quota.spec.hard.items():
        resource = _resource_of(line)
        used = quota.status.used.get(line)
        uses.append(
            QuotaLineUse(line, resource, None if used is None else parse(resource, used), parse(resource, hard))
        )
    scopes = list(quota.spec.scopes)
    for scope in quota.spec.scope_selector.match_expressions:
        operator = "" if scope.operator == "Exists" else scope.operator
        scopes.append(" ".join(filter(None, (scope.scope_name, operator, ", ".join(scope.values)))))
    return QuotaRow(quota.namespace, quota.name, scopes, sorted(uses, key=lambda use: (-use.share, use.line)))


def _resource_of(line: str) -> str:
    if line.endswith("/requests.storage"):  # of one storage class
        return "storage"
    return line.removeprefix("requests.").removeprefix("limits.")
