"""What to change in a pool, or in the pod, so that an autoscaler can add the node that it needs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from bot.model import kinds
from bot.model.findings import PoolReason
from bot.model.json_fields import ChangeData, PatchOperation
from bot.model.nodes import AKS_POOL, EKS_GROUP, GKE_POOL, NODE_POOL, POOL_LABELS
from bot.model.pods import Pod
from bot.model.proposals import Change, Command, Idea, JsonObject, Proposal, kubectl
from bot.model.quantity import Amounts, Quantity, parse, rounded_up, spell
from bot.model.slips import meant_by
from bot.model.text import Amount, Code, Count, Fact, Phrase, listing, say
from bot.pools.conflicts import Conflict, Demands, LabelConflict, Mismatch, NoDevice, TaintConflict, TooFewValues
from bot.pools.pool import NODES, Pool
from bot.pools.verdict import Verdict
from bot.scheduling.blocker import edit
from bot.scheduling.filters.node_resources.lower import cut_to
from bot.scheduling.filters.taint_toleration import tolerate
from bot.scheduling.pending_pods import PendingPods

_COPY_IT = say("EKS Auto Mode does not let you edit it, so make a copy of it with that change.")
RULES_ALLOW = say("Its rules then allow the pod. Whether the cloud has such a machine in stock is not known.")
_DRIFTS = say("Karpenter then replaces the pool's present nodes.")
# Where people set a node group's maximum, by a label that its cloud gives its nodes.
_WHERE_MAXIMUM_IS = {
    GKE_POOL: "gcloud container node-pools update --enable-autoscaling --max-nodes",
    AKS_POOL: "az aks nodepool update --max-count",
    EKS_GROUP: "aws eks update-nodegroup-config --scaling-config",
}
_MOST_NAMED = 20
_AWS_LABELS = ("topology.k8s.aws/zone-id", "topology.ebs.csi.aws.com/zone", "k8s.io/cloud-provider-aws")


@dataclass(frozen=True)
class PatchNodePool(Change):
    name: str
    operations: list[PatchOperation]

    def as_json(self, pod: Pod | None) -> list[ChangeData]:
        return [{"action": "patch", "kind": kinds.NODE_POOL.name, "name": self.name, "patch": self.operations}]


def raise_limits(pool: Pool, more: Amounts) -> Proposal | None:
    """So that the pool can grow by this much. None if it can already."""
    raised = {}
    for limit in pool.limits:
        if more.get(limit.resource, 0) > limit.left:
            raised[limit.resource] = rounded_up(limit.resource, limit.used + more.get(limit.resource, 0))
    if not raised:
        return None
    if pool.node_pool is None:
        return _raise_maximum(pool, raised[NODES])
    if pool.is_static:
        return _scale_static(pool, raised[NODES], pool.node_pool.spec.limits.get(NODES))

    figures = listing(Amount(resource, amount, named=True) for resource, amount in raised.items())
    spelled = {resource: spell(resource, amount) for resource, amount in raised.items()}
    operations: list[PatchOperation] = [
        {"op": "replace", "path": f"/spec/limits/{resource.replace('/', '~1')}", "value": figure}
        for resource, figure in spelled.items()
    ]
    text = say("raise the limit of {pool} to {figures}", pool=pool.title, figures=figures)
    return _edit_node_pool(pool, text, operations, merge={"spec": {"limits": spelled}})


def _scale_static(pool: Pool, size: int, limit: Quantity | None) -> Proposal:
    spec: JsonObject = {"replicas": size}
    operations: list[PatchOperation] = [{"op": "replace", "path": "/spec/replicas", "value": size}]
    if limit is not None and parse(NODES, limit) < size:
        spec["limits"] = {NODES: str(size)}
        operations.append({"op": "replace", "path": f"/spec/limits/{NODES}", "value": str(size)})
    text = say("scale {pool} to {count}", pool=pool.title, count=Count(size, "node"))
    return _edit_node_pool(pool, text, operations, merge={"spec": spec})


def _raise_maximum(pool: Pool, size: int) -> Proposal:
    text = say("raise the maximum size of {pool} to {size}", pool=pool.title, size=size)
    step = Proposal(text, "platform", Idea.RAISE_LIMIT, is_manual=True)
    for label, where in _WHERE_MAXIMUM_IS.items():
        if label in pool.requirements:
            return step.with_cost(say("Change it where the group is defined, or with {where}.", where=Code(where)))
    if any(label in pool.requirements for label in _AWS_LABELS):
        command = ("aws", "autoscaling", "update-auto-scaling-group", f"--auto-scaling-group-name={pool.id}")
        return step._replace(commands=(Command((*command, f"--max-size={size}")),))
    return step


def _edit_node_pool(
    pool: Pool, text: Phrase, operations: list[PatchOperation], merge: JsonObject | None = None
) -> Proposal:
    """`merge` is the same as a merge patch, which is easier to read, where one can say it."""
    step = Proposal(text, "platform", Idea.RAISE_LIMIT, target=pool.node_pool)
    if pool.is_fixed_by_vendor:
        return step._replace(costs=(_COPY_IT,), is_manual=True, target=None)
    patch = msgspec.json.encode(merge or operations).decode()
    target = f"{kinds.NODE_POOL.resource}/{pool.id}"
    command = Command(("kubectl", "patch", target, "--type", "merge" if merge else "json", "-p", patch))
    return step._replace(changes=(PatchNodePool(pool.id, operations),), commands=(command,))


def mend_trouble(verdict: Verdict, pods: Sequence[Pod] = ()) -> Iterator[Proposal]:
    """For a pool that is unwell, or too small."""
    if trouble := verdict.trouble:
        idea = Idea.MEND_POOL if verdict.reason.is_meant_for_pod else Idea.OPEN_POOL
        if verdict.reason in (PoolReason.NOT_READY, PoolReason.NOT_JOINING):
            idea = Idea.REPAIR_POOL
        proposal = Proposal(trouble.advice, trouble.actor, idea, commands=trouble.commands)
        if trouble.pod_annotation and 0 < len(pods) <= _MOST_NAMED:
            names = (pod.name for pod in pods)
            remove = kubectl(pods[0].namespace, "annotate", "pod", *names, f"{trouble.pod_annotation}-")
            proposal = proposal._replace(commands=(remove,))
        if trouble.actor == "platform" and (trouble.is_stock_out or not verdict.reason.is_meant_for_pod):
            proposal = _unless_fixed_by_vendor(proposal, verdict.pool)
        yield proposal
    elif shortfall := verdict.shortfall:
        needed = Amount(shortfall.resource, shortfall.asked + shortfall.daemons, named=True)
        words = "{advice}, so that a node has more than {needed} for pods"
        proposal = Proposal(say(words, advice=shortfall.ceiling.advice, needed=needed), "platform", Idea.OPEN_POOL)
        if shortfall.ceiling is verdict.pool.disk:
            proposal = proposal.with_cost(_DRIFTS)
        yield _unless_fixed_by_vendor(proposal, verdict.pool)


def _unless_fixed_by_vendor(proposal: Proposal, pool: Pool) -> Proposal:
    return proposal.with_cost(_COPY_IT) if pool.is_fixed_by_vendor else proposal


def pod_edit(verdict: Verdict, pending: PendingPods, demands: Demands) -> Proposal | None:
    """Where one thing keeps the pod from a pool: a toleration that it lacks, a misspelt value, or a request."""
    if shortfall := verdict.shortfall:
        if shortfall.ceiling.is_allocatable:
            return cut_to(pending, pending.pod, shortfall.resource, shortfall.room)
        return None
    match verdict.conflicts:
        case [TaintConflict(taint)] if demands.selects(verdict.pool):
            return tolerate(taint).with_cost(say("The rules of {pool} then allow the pod.", pool=verdict.pool.title))
        case [LabelConflict() as conflict] if conflict.key in pending.pod.spec.node_selector:
            return _corrected_selector(conflict, verdict.pool, pending.pod.spec.node_selector)
    return None


def _corrected_selector(conflict: LabelConflict, pool: Pool, selector: Mapping[str, str]) -> Proposal | None:
    key = conflict.key
    meant = meant_by(selector[key], conflict.offered.only or ())
    if meant is None or pool.may_have_label(key):
        return None
    return edit(
        Idea.CORRECT,
        say("correct the selector to {label}", label=Code(f"{key}={meant}")),
        lambda spec: replace(spec, node_selector={**spec.node_selector, key: meant}),
        say("The rules of {pool} then allow the pod.", pool=pool.title),
    )


def open_pool(verdict: Verdict) -> Iterator[Proposal]:
    """For a pool whose rules exclude the pod."""
    pool, conflicts = verdict.pool, verdict.conflicts
    labels = [conflict for conflict in conflicts if isinstance(conflict, LabelConflict)]
    if any(conflict.wanted.only == frozenset() for conflict in labels):  # it keeps off such nodes on purpose
        return
    if isinstance(conflicts[0], TooFewValues):
        text = say(
            "let the pod take more values of {key}, or lower minValues in {pool}",
            key=Code(conflicts[0].key),
            pool=pool.title,
        )
        yield Proposal(text, idea=Idea.OPEN_POOL)
        return
    if len(labels) == len(conflicts) and all(conflict.is_about_zone for conflict in labels):
        yield from _allow_zone(pool, labels)
        return
    if pool.node_pool and len(conflicts) == 1 and labels and labels[0].key in set(POOL_LABELS) - {NODE_POOL}:
        words = "if its node group is gone for good, select {new} in place of {old}"
        old = Code(labels[0].wanted.show(labels[0].key))
        yield Proposal(say(words, new=Code(f"{NODE_POOL}={pool.id}"), old=old), idea=Idea.OPEN_POOL)
        return
    needs = [need for conflict in conflicts if (need := _need(conflict))]
    if needs:
        text = say("add a {noun} whose nodes have {needs}", noun=pool.noun, needs=listing(needs))
        yield Proposal(text, "platform", Idea.OPEN_POOL)
    elif conflicts:
        text = say("add a {noun} for pods like this one, with no taint", noun=pool.noun)
        yield Proposal(text, "platform", Idea.OPEN_POOL)


def _need(conflict: Conflict) -> Fact | None:
    if isinstance(conflict, NoDevice):
        return Code(conflict.resource)
    return Code(conflict.wanted.show(conflict.key)) if isinstance(conflict, LabelConflict) else None


def _allow_zone(pool: Pool, conflicts: list[LabelConflict]) -> Iterator[Proposal]:
    wanted = conflicts[0].wanted
    possible = sorted(wanted.only or (zone for zone in pool.subnet_zones or () if wanted.has(zone)))
    possible.sort(key=lambda zone: zone not in (pool.subnet_zones or ()))
    zone: Fact = possible[0] if possible else "another zone"
    mismatches = {conflict.mismatch for conflict in conflicts}
    if pool.node_pool is None:
        text = say("add a node group like {name} in {zone}", name=pool.name, zone=zone)
    elif Mismatch.NO_SUBNET in mismatches:
        words = "give {node_class} a subnet in {zone}"
        if len(mismatches) > 1:
            words += ", and allow that zone in {pool}"
        text = say(words, node_class=pool.node_class or "", zone=zone, pool=pool.title)
    else:
        text = say("allow the zone {zone} in {pool}", zone=zone, pool=pool.title)
        rules = pool.node_pool.spec.template.spec.requirements
        indexes = [at for at, rule in enumerate(rules) if pool.aliases.get(rule.key, rule.key) == conflicts[0].key]
        if possible and len(indexes) == 1 and rules[indexes[0]].operator == "In":
            path = f"/spec/template/spec/requirements/{indexes[0]}/values/-"
            operation: PatchOperation = {"op": "add", "path": path, "value": possible[0]}
            yield _edit_node_pool(pool, text, [operation])._replace(idea=Idea.OPEN_POOL, notes=(RULES_ALLOW,))
            return
    yield _unless_fixed_by_vendor(Proposal(text, "platform", Idea.OPEN_POOL), pool)
