"""What manages an object, and so would undo a change that is made with kubectl."""

from typing import NamedTuple

from bot.model.meta import Annotations, Labels, Object, Owner
from bot.model.text import Code, Phrase, say

HELM, ARGO_CD, FLUX = "Helm", "Argo CD", "Flux"
_RELEASE = "release"
_FLUX_KINDS = {"helm.toolkit.fluxcd.io/name": "HelmRelease", "kustomize.toolkit.fluxcd.io/name": "Kustomization"}


class ManagedBy(NamedTuple):
    tool: str  # empty for an operator, which is known only by the custom resource that owns the object
    unit: str = ""  # what the tool calls a set of objects, such as a release
    name: str = ""

    @property
    def is_helm_release(self) -> bool:
        """Whether Helm itself installed it, so that `helm` commands apply."""
        return (self.tool, self.unit) == (HELM, _RELEASE)

    @property
    def title(self) -> Phrase:
        """`the Helm release shop`; just `Helm` where the object does not say which."""
        if not self.name:
            return say("{tool}", tool=self.tool)
        return say("the {unit} {name}", unit=f"{self.tool} {self.unit}".strip(), name=Code(self.name))


def manager_of(item: Object) -> ManagedBy | None:
    return managed_by(item.labels, item.metadata.annotations, item.metadata.owner)


def managed_by(labels: Labels, annotations: Annotations, owner: Owner | None = None) -> ManagedBy | None:
    """Argo CD and Flux come first, since they often install by Helm."""
    application = annotations.argo_cd.partition(":")[0] or labels.get("argocd.argoproj.io/instance")
    if application:
        return ManagedBy(ARGO_CD, "application", application)
    for key, unit in _FLUX_KINDS.items():
        if key in labels:
            return ManagedBy(FLUX, unit, labels[key])
    if annotations.helm_release:
        return ManagedBy(HELM, _RELEASE, annotations.helm_release)
    if labels.get("app.kubernetes.io/managed-by") == HELM:  # a chart writes this, whichever tool applies it
        return ManagedBy(HELM, "chart installed as", labels.get("app.kubernetes.io/instance", ""))
    return _operator(owner)


def operator_of(item: Object) -> ManagedBy | None:
    """Whatever its labels say, since an operator may copy those from its custom resource."""
    return _operator(item.metadata.owner)


def _operator(owner: Owner | None) -> ManagedBy | None:
    if owner and owner.kind != "CronJob":  # which never touches a Job that it has made
        return ManagedBy("", owner.kind, owner.name)
    return None
