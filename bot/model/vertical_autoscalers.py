"""VerticalPodAutoscalers, whose webhook sets a new pod's requests."""

from typing import Any

import msgspec
from msgspec import field

from bot.model.meta import Object, Owner, Record
from bot.model.quantity import CPU, MEMORY, Quantity, parse, parse_all, spell

_OFF, _ANY_CONTAINER = "Off", "*"


class ContainerPolicy(Record):
    container_name: str = ""
    mode: str = "Auto"
    min_allowed: dict[str, Quantity] = {}
    max_allowed: dict[str, Quantity] = {}
    controlled_resources: tuple[str, ...] = (CPU, MEMORY)


class ResourcePolicy(Record):
    container_policies: tuple[dict[str, Any], ...] = ()  # kept whole, since a patch has to repeat every one


class UpdatePolicy(Record):
    update_mode: str = "Auto"


class VerticalSpec(Record):
    target_ref: Owner | None = None
    update_policy: UpdatePolicy = field(default_factory=UpdatePolicy)
    resource_policy: ResourcePolicy = field(default_factory=ResourcePolicy)


class Recommended(Record):
    container_name: str = ""
    target: dict[str, Quantity] = {}
    lower_bound: dict[str, Quantity] = {}


class Recommendation(Record):
    container_recommendations: tuple[Recommended, ...] = ()


class VerticalStatus(Record):
    recommendation: Recommendation = field(default_factory=Recommendation)


class VerticalAutoscaler(Object):
    spec: VerticalSpec = field(default_factory=VerticalSpec)
    status: VerticalStatus = field(default_factory=VerticalStatus)

    def __post_init__(self) -> None:
        for written in self.spec.resource_policy.container_policies:  # a bad quantity fails here, not in a fix
            policy = msgspec.convert(written, ContainerPolicy)
            parse_all(policy.min_allowed)
            parse_all(policy.max_allowed)
        for recommended in self.status.recommendation.container_recommendations:
            parse_all(recommended.lower_bound)

    @property
    def is_on(self) -> bool:
        return self.spec.update_policy.update_mode != _OFF

    def recommended(self, container: str) -> Recommended:
        listed = self.status.recommendation.container_recommendations
        return next((each for each in listed if each.container_name == container), Recommended())

    def controls(self, container: str, resource: str) -> bool:
        policy = msgspec.convert(self._policy_of(container), ContainerPolicy)
        return policy.mode != _OFF and resource in policy.controlled_resources

    def _policy_of(self, container: str) -> dict[str, Any]:
        """A container's own policy takes the place of the one for `*`. They are not merged."""
        by_name = {policy.get("containerName"): policy for policy in self.spec.resource_policy.container_policies}
        return by_name.get(container) or by_name.get(_ANY_CONTAINER, {})

    def patch_that_caps(self, caps: dict[tuple[str, str], int]) -> dict[str, Any]:
        """A merge patch, for amounts by container and resource. It raises no cap, and leaves no minimum above one."""
        policies = {policy.get("containerName"): policy for policy in self.spec.resource_policy.container_policies}
        for (container, resource), amount in caps.items():
            written = policies.get(container) or self._policy_of(container) | {"containerName": container}
            policy = msgspec.convert(written, ContainerPolicy)
            most = min(amount, parse(resource, policy.max_allowed.get(resource, 0)) or amount)
            cap = {resource: spell(resource, most)}
            policies[container] = written | {"maxAllowed": policy.max_allowed | cap}
            if parse(resource, policy.min_allowed.get(resource, 0)) > most:
                policies[container]["minAllowed"] = policy.min_allowed | cap
        return {"spec": {"resourcePolicy": {"containerPolicies": list(policies.values())}}}
