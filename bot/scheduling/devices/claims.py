"""What a pod claims: by name, from a template, or as an extended resource that a DeviceClass serves."""

from collections.abc import Hashable
from enum import StrEnum
from typing import NamedTuple

from bot.model import kinds
from bot.model.devices import ClaimedDevices, DeviceClass, DeviceRequest, ResourceClaim
from bot.model.pods import Pod
from bot.model.snapshot import Snapshot
from bot.model.spec import DeviceClaimUse

_IMPLICIT_RESOURCE = "deviceclass.resource.kubernetes.io/"  # every class serves this, followed by its name


class ClaimOrigin(StrEnum):
    """Where people write what a claim asks for."""

    CLAIM = "ResourceClaim"
    TEMPLATE = "ResourceClaimTemplate"
    RESOURCE = "extended resource"


class PodClaim(NamedTuple):
    source: ClaimOrigin
    source_name: str
    key: Hashable  # the same for all the pods that share the claim
    devices: ClaimedDevices | None  # None if that is not in view
    name: str = ""  # of the ResourceClaim, once it has one
    stored: ResourceClaim | None = None

    @property
    def likeness(self) -> Hashable:
        """Equal for the copies of a template that wait for devices, whatever they are called."""
        stored = self.stored
        if stored and not stored.status.allocation and not stored.metadata.deletion_timestamp:
            return self.devices
        return self.name


def claims_of(pod: Pod, snapshot: Snapshot) -> list[PodClaim]:
    """Those in `spec.resourceClaims`, each once."""
    claims = (_claim(pod, use, snapshot) for use in pod.spec.resource_claims)
    return list({claim.key: claim for claim in claims}.values())


def resource_claims_of(pod: Pod, snapshot: Snapshot) -> list[PodClaim]:
    """Those that the scheduler makes for extended resources, on a node that does not advertise them."""
    claims = []
    for resource, count in pod.requests.items():
        if count and (device_class := class_serving(resource, snapshot)):
            devices = ClaimedDevices((DeviceRequest(resource, device_class_name=device_class.name, count=count),))
            claims.append(PodClaim(ClaimOrigin.RESOURCE, resource, (pod, resource), devices))
    return claims


def claims_devices(pod: Pod, snapshot: Snapshot) -> bool:
    if pod.spec.resource_claims:
        return True
    return bool(snapshot.list(kinds.DEVICE_CLASS) and resource_claims_of(pod, snapshot))


def class_serving(resource: str, snapshot: Snapshot) -> DeviceClass | None:
    """Of several, the newest. The API server keeps `extendedResourceName` only where the feature is on."""
    if "/" not in resource:
        return None
    if resource.startswith(_IMPLICIT_RESOURCE):
        return snapshot.get(kinds.DEVICE_CLASS, resource.removeprefix(_IMPLICIT_RESOURCE))
    classes = [each for each in snapshot.list(kinds.DEVICE_CLASS) if each.spec.extended_resource_name == resource]
    return min(classes, key=_newest_first, default=None)


def _newest_first(device_class: DeviceClass) -> tuple[float, str]:
    created = device_class.metadata.creation_timestamp
    return -created.timestamp() if created else 0, device_class.name


def _claim(pod: Pod, use: DeviceClaimUse, snapshot: Snapshot) -> PodClaim:
    template = use.resource_claim_template_name
    name = use.resource_claim_name or _name_of_made_claim(pod, use)
    if not name:
        return PodClaim(ClaimOrigin.TEMPLATE, template, (pod, use.name), _of_template(use, pod.namespace, snapshot))
    stored = snapshot.get(kinds.RESOURCE_CLAIM, name, pod.namespace)
    return PodClaim(
        source=ClaimOrigin.TEMPLATE if template else ClaimOrigin.CLAIM,
        source_name=template or name,
        key=(pod.namespace, name),
        devices=stored.spec.devices if stored else None,
        name=name,
        stored=stored,
    )


def _name_of_made_claim(pod: Pod, use: DeviceClaimUse) -> str:
    for status in pod.status.resource_claim_statuses if pod.status else ():
        if status.name == use.name:
            return status.resource_claim_name
    return ""


def _of_template(use: DeviceClaimUse, namespace: str, snapshot: Snapshot) -> ClaimedDevices | None:
    """Where templates are not in view, a claim that was made from one shows what it holds."""
    if template := snapshot.get(kinds.RESOURCE_CLAIM_TEMPLATE, use.resource_claim_template_name, namespace):
        return template.spec.spec.devices
    if snapshot.knows(kinds.RESOURCE_CLAIM_TEMPLATE):
        return None
    for pod in snapshot.pending.get(namespace, ()):
        made = snapshot.get(kinds.RESOURCE_CLAIM, _name_of_made_claim(pod, use), namespace)
        if made and use in pod.spec.resource_claims:
            return made.spec.devices
    return None
