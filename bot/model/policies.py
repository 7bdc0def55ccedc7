"""Objects that admission applies to a new pod: limit ranges, quotas, priority and runtime classes."""

from msgspec import field

from bot.model.meta import Labels, Object, Owner, Record
from bot.model.quantity import Quantity, exact
from bot.model.selectors import Requirement
from bot.model.taints import Toleration

NODE_CRITICAL = "system-node-critical"
SYSTEM_PRIORITIES = {"system-cluster-critical": 2_000_000_000, NODE_CRITICAL: 2_000_001_000}  # every cluster has these


def _validate(*groups: dict[str, Quantity]) -> None:
    for group in groups:
        for text in group.values():
            exact(text)


class Limit(Record):
    type: str = "Container"
    default: dict[str, Quantity] = {}
    default_request: dict[str, Quantity] = {}
    min: dict[str, Quantity] = {}
    max: dict[str, Quantity] = {}
    max_limit_request_ratio: dict[str, Quantity] = {}

    def __post_init__(self) -> None:
        _validate(self.default, self.default_request, self.min, self.max, self.max_limit_request_ratio)


class LimitRangeSpec(Record):
    limits: tuple[Limit, ...] = ()


class LimitRange(Object):
    spec: LimitRangeSpec = field(default_factory=LimitRangeSpec)


class Scope(Record):
    scope_name: str = ""
    operator: str = "Exists"
    values: tuple[str, ...] = ()

    def accepts(self, value: str | None) -> bool:
        return Requirement(self.scope_name, self.operator, self.values).accepts(value)


class ScopeSelector(Record):
    match_expressions: tuple[Scope, ...] = ()


class QuotaSpec(Record):
    hard: dict[str, Quantity] = {}
    scopes: tuple[str, ...] = ()
    scope_selector: ScopeSelector = field(default_factory=ScopeSelector)


class QuotaStatus(Record):
    used: dict[str, Quantity] = {}


class Quota(Object):
    spec: QuotaSpec = field(default_factory=QuotaSpec)
    status: QuotaStatus = field(default_factory=QuotaStatus)

    def __post_init__(self) -> None:
        _validate(self.spec.hard, self.status.used)


class ScaleSpec(Record):
    scale_target_ref: Owner
    min_replicas: int = 1
    max_replicas: int | None = None


class HorizontalAutoscaler(Object):
    spec: ScaleSpec


class PriorityClass(Object):
    value: int = 0
    global_default: bool = False
    preemption_policy: str = "PreemptLowerPriority"


class Overhead(Record):
    pod_fixed: dict[str, Quantity] = {}

    def __post_init__(self) -> None:
        _validate(self.pod_fixed)


class RuntimeScheduling(Record):
    node_selector: Labels = {}
    tolerations: tuple[Toleration, ...] = ()


class RuntimeClass(Object):
    overhead: Overhead = field(default_factory=Overhead)
    scheduling: RuntimeScheduling = field(default_factory=RuntimeScheduling)


class ConfigMapNames(Object):
    """Those of one namespace, after which it is named. No more of a ConfigMap is ever read."""

    names: frozenset[str] = frozenset()
