"""Turns the objects of a manifest into the pods and claims that applying it would bring about."""

import dataclasses
import re
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from msgspec.structs import asdict, replace

from bot.model import kinds
from bot.model.argo_rollouts import ArgoRollout
from bot.model.builder import Builder, Item
from bot.model.controllers import Controller, ControllerStatus, Job, qualified_kind
from bot.model.devices import ResourceClaim
from bot.model.errors import InputError
from bot.model.history import RolloutHistory
from bot.model.karpenter import NodePool
from bot.model.kinds import AnyKind, Availability
from bot.model.manifest_pods import ManifestPod
from bot.model.meta import Annotations, Meta, Object
from bot.model.pod_makers import NotJudged
from bot.model.pods import Needs, Pod, Shape
from bot.model.policies import HorizontalAutoscaler, Quota
from bot.model.snapshot import Skipped, Snapshot
from bot.model.storage import Claim
from bot.model.strategies import RollingUpdate, Strategy
from bot.model.templates import ConfigSource
from bot.model.text import Phrase
from bot.model.workloads import Workload, workload_of
from bot.scheduling.index import NodeIndex
from bot.scheduling.node_sets import positions
from bot.signals.refusal import AdmissionError
from bot.simulation.admission import admit
from bot.simulation.claims import claims_made_for, with_claims
from bot.simulation.daemon_pods import daemon_nodes, node_of_daemon_pod
from bot.simulation.desired import DesiredWorkload
from bot.simulation.installed import installed_replicas, looks_unchanged
from bot.simulation.quota import as_applied
from bot.simulation.refusals import DEFAULT_ACCOUNT, names_in
from bot.simulation.replicas import daemon_pods_of, replicas_of, shape_of, with_node_name

MOST_REPLICAS = 150_000  # the most pods that a cluster supports
# Hooks for tests, failures and deletion are rendered too, but an install runs none of them.
_HOOKS_OF_AN_INSTALL = re.compile(r"install|upgrade|sync(?!fail)")

_PodMaker = Controller | Pod
_MadeSources = Collection[tuple[str, ConfigSource]]  # with their namespaces; empty for any


class Turn(Enum):
    """When a workload's pods are there. Hooks end, and CronJobs seldom all run at once, so each of those is alone."""

    BEFORE = auto()
    TOGETHER = auto()
    AFTER = auto()


class ServerAnswer(NamedTuple):
    """To a dry run of one pod. It has one of the first three."""

    pod: Pod | None = None  # as it would be stored
    refusal: AdmissionError | None = None
    why_unknown: Phrase | None = None  # a clause
    warnings: Sequence[str] = ()
    rules_may_change: bool = False  # the manifest brings what a policy that is out of view may go by


class ManifestWorkload(NamedTuple):
    desired: DesiredWorkload  # with no existing pods
    maker: _PodMaker  # as it was read
    turn: Turn
    autoscaler: HorizontalAutoscaler | None
    made_too_late: Sequence[str] = ()  # what a hook needs of the objects that are made after it
    sources: Sequence[
        ConfigSource
    ] = ()  # the Secrets and ConfigMaps that its pods need, and the manifest does not bring
    answer: ServerAnswer | None = None  # only with a dry run


class AppliedManifest(NamedTuple):
    snapshot: Snapshot  # with the manifest's claims, quotas and classes, but not its pods
    workloads: list[ManifestWorkload]
    new_claims: list[Claim]
    not_judged: list[NotJudged]
    before: Snapshot
    brought: Sequence[tuple[AnyKind, Object]] = ()  # its objects that make no pods


def apply_manifest(
    builder: Builder, items: Iterable[tuple[AnyKind, Item]], may_make: _MadeSources = ()
) -> AppliedManifest:
    """`may_make` are the Secrets and ConfigMaps that the manifest brings."""
    before = builder.publish()
    pod_makers: dict[Hashable, _PodMaker] = {}
    claims: list[Claim] = []
    brought: list[tuple[AnyKind, Object]] = []
    after_hooks: set[tuple[AnyKind, str]] = set()
    for kind, item in items:
        if isinstance(item, Skipped):
            raise InputError(f"{item.kind} {item.name} in the manifest is not valid: {item.reason}")
        if isinstance(item, Controller | Pod):
            pod_makers[_identity(item)] = item
        elif isinstance(item, Object):
            brought.append((kind, item))
            if "pre" not in _hook(item) and before.lacks(kind, item.name, item.namespace):
                after_hooks.add((kind, item.name))
            if isinstance(item, Claim):
                claims.append(item)
            else:
                builder.put(kind, _as_stored(kind, item, before))

    for account in _new_default_accounts({maker.namespace for maker in pod_makers.values()}, before):
        builder.put(kinds.SERVICE_ACCOUNT, account)

    index = NodeIndex(builder.publish())
    workloads, not_judged = _workloads(pod_makers.values(), index, may_make)
    workloads = [each._replace(made_too_late=_made_too_late(each, after_hooks)) for each in workloads]
    for workload in workloads:
        claims += claims_made_for(workload.desired)
    snapshot, new_claims = with_claims(index, claims)
    if claims and _mounted(workloads) <= {claim.name for claim in claims}:  # all that matter are known
        availabilities = {**snapshot.availabilities, kinds.VOLUME_CLAIM: Availability.CURRENT}
        snapshot = dataclasses.replace(snapshot, availabilities=availabilities)
    return AppliedManifest(snapshot, workloads, new_claims, not_judged, before, brought)


def _new_default_accounts(namespaces: Iterable[str], cluster: Snapshot) -> list[Object]:
    """A namespace that is yet to be made gets one, and no other."""
    if not cluster.get(kinds.SERVICE_ACCOUNT, DEFAULT_ACCOUNT, "default"):
        return []
    return [Object(Meta(DEFAULT_ACCOUNT, name)) for name in namespaces if cluster.lacks(kinds.NAMESPACE, name)]


def live_pods_in(namespaces: Iterable[str], snapshot: Snapshot) -> dict[Workload | None, list[Pod]]:
    pods: dict[Workload | None, list[Pod]] = {}
    for shape in snapshot.shapes(("namespace", name) for name in namespaces):
        pods.setdefault(workload_of(snapshot, shape), []).extend(snapshot.members[shape])
    return pods


def _workloads(
    pod_makers: Collection[_PodMaker], index: NodeIndex, may_make: _MadeSources
) -> tuple[list[ManifestWorkload], list[NotJudged]]:
    autoscalers = _autoscalers(index.snapshot)
    live_pods = live_pods_in({maker.namespace for maker in pod_makers}, index.snapshot)
    workloads: list[ManifestWorkload] = []
    not_judged: list[NotJudged] = []
    namespaces_read = index.snapshot.only_namespaces
    for as_read in filter(_is_installed, pod_makers):
        maker = as_read
        if namespaces_read and maker.namespace not in namespaces_read:
            not_judged.append(_out_of_view(maker))
            continue
        if isinstance(maker, ArgoRollout):
            maker = _with_referenced_template(maker, pod_makers, index.snapshot)
            not_judged += _unjudged_parts(maker)
            if maker.spec.workload_ref and maker.template is None:
                continue
        if isinstance(maker, Controller):
            maker = _with_account_kept(maker, index.snapshot)
        autoscaler = autoscalers.get(_workload_of(maker))
        needed = maker.sources if isinstance(maker, Controller | ManifestPod) else ()
        sources = [source for source in needed if not _is_among(source, maker.namespace, may_make)]
        desired = desired_workload(maker, index, autoscaler, like=live_pods.get(_workload_of(maker), ()))
        workloads.append(ManifestWorkload(desired, as_read, _turn(maker), autoscaler=autoscaler, sources=sources))
    return workloads, not_judged


def _out_of_view(maker: _PodMaker) -> NotJudged:
    behavior = _workload_of(maker).behavior
    version = "v1alpha1" if "." in behavior.group else "v1"
    api_version = f"{behavior.group}/{version}".lstrip("/")
    return NotJudged(api_version, behavior.kind, maker.namespace, maker.name, reason="its namespace could not be read")


def _with_account_kept(new: Controller, cluster: Snapshot) -> Controller:
    """To leave serviceAccountName out does not clear it: the API server fills it in again from its older name."""
    installed, template = cluster.controller(*Workload.of_controller(new)), new.spec.template
    if not new.behavior.rolls_replicas or template is None or template.spec.service_account_name:
        return new
    account = installed.template.spec.service_account_name if installed and installed.template else ""
    template = replace(template, spec=replace(template.spec, service_account_name=account))
    return replace(new, spec=replace(new.spec, template=template))


def _is_among(source: ConfigSource, namespace: str, made: _MadeSources) -> bool:
    return any((scope, ConfigSource(source.kind, source.name)) in made for scope in (namespace, ""))


def _made_too_late(workload: ManifestWorkload, made: Collection[tuple[AnyKind, str]]) -> list[str]:
    if workload.turn is not Turn.BEFORE or not workload.desired.pods:
        return []
    pod = workload.desired.pods[0]
    needs: list[tuple[AnyKind, str]] = [(kinds.VOLUME_CLAIM, name) for name in pod.claim_names]
    needs += names_in(pod.spec).items()
    return [f"{kind.name}/{name}" for kind, name in needs if (kind, name) in made]


def _as_stored(kind: AnyKind, item: Object, cluster: Snapshot) -> Object:
    """Applying an object leaves its status as it is, and the labels and annotations that others gave a namespace."""
    if kind is kinds.NAMESPACE and (namespace := cluster.get(kinds.NAMESPACE, item.name)):
        stated = {field: value for field, value in asdict(item.metadata.annotations).items() if value}
        annotations = replace(namespace.metadata.annotations, **stated)
        return Object(replace(item.metadata, labels=namespace.labels | item.labels, annotations=annotations))
    if isinstance(item, Quota):
        return as_applied(item, cluster)
    if isinstance(item, NodePool) and (live := cluster.get(kinds.NODE_POOL, item.name)):
        return replace(item, status=live.status)
    if isinstance(item, ResourceClaim):  # one that exists cannot be edited, and keeps its devices
        return cluster.get(kinds.RESOURCE_CLAIM, item.name, item.namespace) or item
    return item


def _workload_of(maker: _PodMaker) -> Workload:
    if isinstance(maker, Pod):
        return Workload.of_bare_pod(maker.namespace, maker.name)
    return Workload.of_controller(maker)


def _identity(maker: _PodMaker) -> Hashable:
    """Of an object that comes twice, the last counts. One with a generated name is a new object each time."""
    generate_name = maker.shape.generate_name if isinstance(maker, Pod) else maker.metadata.generate_name
    return id(maker) if maker.name == generate_name else (_workload_of(maker), _hook(maker))


def _autoscalers(snapshot: Snapshot) -> dict[Workload, HorizontalAutoscaler]:
    by_target = {}
    for autoscaler in snapshot.list(kinds.HORIZONTAL_AUTOSCALER):
        target = autoscaler.spec.scale_target_ref
        by_target[Workload(autoscaler.namespace, qualified_kind(target), target.name)] = autoscaler
    return by_target


def _with_referenced_template(rollout: ArgoRollout, manifest: Iterable[_PodMaker], cluster: Snapshot) -> ArgoRollout:
    reference = rollout.spec.workload_ref
    if reference is None:
        return rollout
    referenced = Workload(rollout.namespace, qualified_kind(reference), reference.name)
    source = cluster.controller(*referenced)
    for maker in manifest:
        if isinstance(maker, Controller) and _workload_of(maker) == referenced:
            source = maker
    if source is None:
        return replace(rollout, spec=replace(rollout.spec, template=None))
    spec = replace(rollout.spec, template=source.template)
    return replace(rollout, spec=spec, digest=source.digest, sources=source.sources)


def _unjudged_parts(rollout: ArgoRollout) -> Iterator[NotJudged]:
    reference = rollout.spec.workload_ref
    if reference and rollout.template is None:
        reason = f"its workloadRef names {reference.kind}/{reference.name}, which is not in view"
    elif rollout.has_experiments:
        reason = "its experiment steps make pods of their own, which are not simulated"
    elif rollout.keeps_revisions_apart:
        reason = "its required antiAffinity keeps new pods off the nodes of old ones, which is not simulated"
    else:
        return
    yield NotJudged(f"{rollout.behavior.group}/v1alpha1", rollout.kind, rollout.namespace, rollout.name, reason=reason)


def _mounted(workloads: Sequence[ManifestWorkload]) -> set[str]:
    names: set[str] = set()
    for workload in workloads:
        for pod in workload.desired.pods:
            names.update(pod.claim_names)
    return names


def _hook(maker: Object | Pod) -> str:
    """Helm's or Argo CD's, such as pre-install or presync."""
    annotations: Annotations = maker.shape.annotations if isinstance(maker, Pod) else maker.metadata.annotations
    return annotations.argo_cd_hook.lower() or annotations.helm_hook


def _is_installed(maker: _PodMaker) -> bool:
    hook = _hook(maker)
    return not hook or bool(_HOOKS_OF_AN_INSTALL.search(hook))


def _turn(maker: _PodMaker) -> Turn:
    hook, behavior = _hook(maker), _workload_of(maker).behavior
    if behavior.serves or behavior.one_pod_per_node:  # it never ends, even as a hook
        return Turn.TOGETHER
    if "pre" in hook:
        return Turn.BEFORE
    if "post" in hook or behavior.is_periodic:
        return Turn.AFTER
    return Turn.TOGETHER


def desired_workload(
    maker: _PodMaker, index: NodeIndex, autoscaler: HorizontalAutoscaler | None = None, *, like: Sequence[Pod] = ()
) -> DesiredWorkload:
    """`like` are the pods that it has now."""
    workload = _workload_of(maker)
    if isinstance(maker, Controller):
        if fault := next(_faults(maker), None):
            raise InputError(f"{workload.plain_kind} {workload.name} in the manifest is not valid: {fault}")
        count = _replica_count(maker, index.snapshot, autoscaler)
        strategy = _stored_strategy(maker, index.snapshot)
        return DesiredWorkload(workload, _pods_of(maker, count, index, like), controller=maker, strategy=strategy)
    spec, annotations = admit(with_node_name(maker.spec, maker.node), maker.namespace, index.snapshot)
    pod = Pod(maker.name, Shape(maker.namespace, maker.labels, Needs.of(spec), annotations=annotations))
    return DesiredWorkload(workload, [pod])


def _stored_strategy(new: Controller, cluster: Snapshot) -> Strategy:
    """Before 1.37, the API server drops a StatefulSet's maxUnavailable unless its feature gate is on.

    Where it is on, the installed one has the field, if only as a default.
    """
    strategy = new.strategy
    if not new.behavior.keeps_pod_names or strategy.max_unavailable is None:
        return strategy
    installed = cluster.controller(*Workload.of_controller(new))
    if installed and installed.strategy.max_unavailable is not None:
        return strategy
    if any(not node.is_older_than(37) for node in cluster.nodes):
        return strategy
    return Strategy(strategy.type, RollingUpdate(partition=strategy.partition))


def _faults(controller: Controller) -> Iterator[str]:
    """What the API server would refuse, of the fields that the simulation reads."""
    spec = controller.job_spec if isinstance(controller, Job) else controller.spec
    counts = {"replicas": spec.replicas, "parallelism": spec.parallelism, "completions": spec.completions}
    for name, count in counts.items():
        if count is not None and count < 0:
            yield f"{name} is {count}, and cannot be negative"
    if rolling_update := controller.strategy.rolling_update:
        yield from rolling_update.faults()


def _pods_of(controller: Controller, count: int, index: NodeIndex, like: Sequence[Pod]) -> list[Pod]:
    workload, template = Workload.of_controller(controller), controller.template
    if template is None or not template.spec.containers:
        raise InputError(f"{workload.label} in the manifest has no containers")
    if count > MOST_REPLICAS:
        raise InputError(f"{workload.label} in the manifest has more than {MOST_REPLICAS:,} replicas")
    snapshot = index.snapshot
    revision = RolloutHistory(snapshot).wanted_hash(workload, like) if looks_unchanged(controller, snapshot) else ""
    shape = shape_of(workload, template, revision or "new", snapshot, like=like)
    if not controller.behavior.one_pod_per_node:
        return replicas_of(controller, shape, count)
    if not snapshot.knows(kinds.NODE):  # one pod is enough to show what admission does
        present = {node_of_daemon_pod(pod) for pod in like if not pod.has_ended}
        return daemon_pods_of(workload, shape, sorted(present - {""}) or ["any-node"])
    nodes = positions(daemon_nodes(template.spec, index))
    return daemon_pods_of(workload, shape, (index.nodes[at].name for at in nodes))


def _replica_count(controller: Controller, snapshot: Snapshot, autoscaler: HorizontalAutoscaler | None) -> int:
    count = installed_replicas(controller, snapshot) if controller.leaves_replicas_unset else None
    if count is None:
        count = replace(controller, status=ControllerStatus()).desired  # a manifest may have been dumped with one
    if count == 0 or autoscaler is None:  # a HorizontalPodAutoscaler leaves zero alone
        return count
    return max(autoscaler.spec.min_replicas, min(count, autoscaler.spec.max_replicas or count))
