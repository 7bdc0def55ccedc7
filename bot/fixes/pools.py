"""What to change in a pool, or in the pod, so that an autoscaler can add the node that it needs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches

import msgspec
from msgspec.structs import replace

from bot.model import kinds
from bot.model.findings import Advice, Command, Fix, PoolReason, Rank
from bot.model.managers import manager_of
from bot.model.nodes import AKS_POOL, EKS_GROUP, GKE_POOL, NODE_POOL, POOL_LABELS
from bot.model.pods import Pod
from bot.model.quantity import CPU, GI, MEMORY, Amounts, Quantity, parse, spell
from bot.model.taints import Toleration
from bot.model.text import Amount, Code, Count, Fact, Phrase, listing, say
from bot.pools.conflicts import Conflict, Demands, LabelConflict, Mismatch, NoDevice, TaintConflict, TooFewValues
from bot.pools.pool import NODES, Pool
from bot.pools.verdict import Verdict
from bot.scheduling.blocker import FixStep, Risk, edit
from bot.scheduling.changes import Change, JsonObject
from bot.scheduling.filters.node_resources.lower import correct_unit, cut_to
from bot.scheduling.pending_pods import PendingPods

GROW = "grow"  # the idea of every step that has an autoscaler add nodes
_COPY_IT = say("EKS Auto Mode does not let you edit it, so make a copy of it with that change.")
_RULES_ALLOW = say("Its rules then allow the pod. Whether the cloud has such a machine in stock is not known.")
_DRIFTS = say("Karpenter then replaces the pool's present nodes.")
# Where people set a node group's maximum, by a label that its cloud gives its nodes.
_WHERE_MAXIMUM_IS = {
    GKE_POOL: "gcloud container node-pools update --max-nodes",
    AKS_POOL: "az aks nodepool update --max-count",
    EKS_GROUP: "aws eks update-nodegroup-config --scaling-config",
}
_AWS_LABELS = ("topology.k8s.aws/zone-id", "topology.ebs.csi.aws.com/zone", "k8s.io/cloud-provider-aws")


@dataclass(frozen=True)
class PatchNodePool(Change):
    name: str
    operations: list[JsonObject]

    def as_json(self, pod: Pod | None) -> list[JsonObject]:
        return [{"action": "patch", "kind": kinds.NODE_POOL.name, "name": self.name, "patch": self.operations}]


def raise_limits(pool: Pool, more: Amounts) -> FixStep | None:
    """So that the pool can grow by this much. None if it can already."""
    raised = {}
    for limit in pool.limits:
        if more.get(limit.resource, 0) > limit.left:
            unit = {CPU: 1000, MEMORY: GI}.get(limit.resource, 1)
            raised[limit.resource] = -(-(limit.used + more.get(limit.resource, 0)) // unit) * unit
    if not raised:
        return None
    if pool.node_pool is None:
        return _raise_maximum(pool, raised[NODES])
    if pool.is_static:
        return _scale_static(pool, raised[NODES], pool.node_pool.spec.limits.get(NODES))

    figures = listing(Amount(resource, amount, named=True) for resource, amount in raised.items())
    spelled = {resource: spell(resource, amount) for resource, amount in raised.items()}
    operations: list[JsonObject] = [
        {"op": "replace", "path": f"/spec/limits/{resource.replace('/', '~1')}", "value": figure}
        for resource, figure in spelled.items()
    ]
    text = say("raise the limit of {pool} to {figures}", pool=pool.title, figures=figures)
    return _edit_node_pool(pool, text, operations, merge={"spec": {"limits": spelled}})


def _scale_static(pool: Pool, size: int, limit: Quantity | None) -> FixStep:
    spec: JsonObject = {"replicas": size}
    operations: list[JsonObject] = [{"op": "replace", "path": "/spec/replicas", "value": size}]
    if limit is not None and parse(NODES, limit) < size:
        spec["limits"] = {NODES: str(size)}
        operations.append({"op": "replace", "path": f"/spec/limits/{NODES}", "value": str(size)})
    text = say("scale {pool} to {count}", pool=pool.title, count=Count(size, "node"))
    return _edit_node_pool(pool, text, operations, merge={"spec": spec})


def _raise_maximum(pool: Pool, size: int) -> FixStep:
    text = say("raise the maximum size of {pool} to {size}", pool=pool.title, size=size)
    step = FixStep(GROW, text, (), risk=Risk.ADD_NODES, actor="platform", is_manual=True)
    for label, where in _WHERE_MAXIMUM_IS.items():
        if label in pool.requirements:
            return step._replace(cost=say("Change it where the group is defined, or with {where}.", where=Code(where)))
    if any(label in pool.requirements for label in _AWS_LABELS):
        command = ("aws", "autoscaling", "update-auto-scaling-group", f"--auto-scaling-group-name={pool.id}")
        return step._replace(commands=(Command((*command, f"--max-size={size}")),))
    return step


def _edit_node_pool(pool: Pool, text: Phrase, operations: list[JsonObject], merge: JsonObject | None = None) -> FixStep:
    """`merge` is the same as a merge patch, which is easier to read, where one can say it."""
    step = FixStep(GROW, text, (PatchNodePool(pool.id, operations),), risk=Risk.ADD_NODES, actor="platform")
    if pool.is_fixed_by_vendor:
        return step._replace(changes=(), cost=_COPY_IT, is_manual=True)
    if manager := manager_of(pool.node_pool) if pool.node_pool else None:
        cost = say("It belongs to {manager}, so change it there.", manager=manager.title)
        return step._replace(cost=cost, is_manual=True)
    patch = msgspec.json.encode(merge or operations).decode()
    target = f"{kinds.NODE_POOL.resource}/{pool.id}"
    command = Command(("kubectl", "patch", target, "--type", "merge" if merge else "json", "-p", patch))
    return step._replace(commands=(command,))


def as_pool_fix(step: FixStep, rank: Rank) -> Fix:
    """Never verified: what an autoscaler will get from its cloud cannot be replayed."""
    costs = (step.cost,) if step.cost else ()
    advice = Advice(step.text, step.actor, costs=costs, notes=(_RULES_ALLOW,), commands=step.commands)
    return Fix(advice, step.changes, rank=rank, ideas=frozenset({GROW}))


def mend_trouble(verdict: Verdict) -> Iterator[Fix]:
    """For a pool that is unwell, or too small."""
    if trouble := verdict.trouble:
        rank = Rank.MENDS_POOL if verdict.reason.is_meant_for_pod else Rank.CHANGES_POOL
        is_repair = verdict.reason in (PoolReason.NOT_READY, PoolReason.NOT_JOINING)
        advice = Advice(trouble.advice, trouble.actor, commands=trouble.commands)
        if trouble.actor == "platform" and (trouble.is_stock_out or not verdict.reason.is_meant_for_pod):
            advice = _unless_fixed_by_vendor(advice, verdict.pool)
        yield Fix(advice, rank=rank, ideas=frozenset(["repair"] if is_repair else []))
    elif shortfall := verdict.shortfall:
        needed = Amount(shortfall.resource, shortfall.asked + shortfall.daemons, named=True)
        words = "{advice}, so that a node has more than {needed} for pods"
        advice = Advice(say(words, advice=shortfall.ceiling.advice, needed=needed), "platform")
        if shortfall.ceiling is verdict.pool.disk:
            advice = advice.with_cost(_DRIFTS)
        yield Fix(_unless_fixed_by_vendor(advice, verdict.pool), rank=Rank.CHANGES_POOL)


def _unless_fixed_by_vendor(advice: Advice, pool: Pool) -> Advice:
    return advice.with_cost(_COPY_IT) if pool.is_fixed_by_vendor else advice


def pod_edit(verdict: Verdict, pending: PendingPods, demands: Demands) -> FixStep | None:
    """Where one thing keeps the pod from a pool: a toleration that it lacks, a misspelt value, or a request."""
    if shortfall := verdict.shortfall:
        pod, resource = pending.pod, shortfall.resource
        if correction := correct_unit(pending, pod.spec, resource):
            return correction
        cut = cut_to(pending, pod, resource, shortfall.room) if shortfall.ceiling.is_allocatable else None
        return cut if cut and cut.risk < Risk.LAST_RESORT else None
    match verdict.conflicts:
        case [TaintConflict(taint)] if demands.selects(verdict.pool):
            if taint.key in pending.never_tolerate or taint.is_for_system_pods or taint.is_transient:
                return None
            toleration = Toleration.of(taint)
            return edit(
                "tolerate",
                say("tolerate {taint}", taint=Code(str(taint))),
                lambda spec: replace(spec, tolerations=(*spec.tolerations, toleration)),
                risk=Risk.TOLERATE,
                cost=say("The rules of {pool} then allow the pod.", pool=verdict.pool.title),
            )
        case [LabelConflict() as conflict] if conflict.key in pending.pod.spec.node_selector:
            return _corrected_selector(conflict, verdict.pool, pending.pod.spec.node_selector)
    return None


def _corrected_selector(conflict: LabelConflict, pool: Pool, selector: Mapping[str, str]) -> FixStep | None:
    """Values that differ only in their figures or their last letter, as zones and sizes do, are no slips."""
    key, written = conflict.key, selector[conflict.key]
    close = get_close_matches(written, conflict.offered.only or (), 1, cutoff=0.8)
    if not close or pool.may_have_label(key) or conflict.is_about_zone or close[0][:-1] == written[:-1]:
        return None
    return edit(
        "select",
        say("correct the selector to {label}", label=Code(f"{key}={close[0]}")),
        lambda spec: replace(spec, node_selector={**spec.node_selector, key: close[0]}),
        risk=Risk.CORRECTION,
        cost=say("The rules of {pool} then allow the pod.", pool=pool.title),
    )


def open_pool(verdict: Verdict) -> Iterator[Fix]:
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
        yield Fix(Advice(text), rank=Rank.CHANGES_POOL)
        return
    if len(labels) == len(conflicts) and all(conflict.is_about_zone for conflict in labels):
        yield from _allow_zone(pool, labels)
        return
    if pool.node_pool and len(conflicts) == 1 and labels and labels[0].key in set(POOL_LABELS) - {NODE_POOL}:
        words = "if its node group is gone for good, select {new} in place of {old}"
        old = Code(labels[0].wanted.show(labels[0].key))
        yield Fix(Advice(say(words, new=Code(f"{NODE_POOL}={pool.id}"), old=old)), rank=Rank.CHANGES_POOL)
        return
    needs = [need for conflict in conflicts if (need := _need(conflict))]
    if needs:
        text = say("add a {noun} whose nodes have {needs}", noun=pool.noun, needs=listing(needs))
        yield Fix(Advice(text, "platform"), rank=Rank.CHANGES_POOL)
    elif conflicts:
        text = say("add a {noun} for pods like this one, with no taint", noun=pool.noun)
        yield Fix(Advice(text, "platform"), rank=Rank.CHANGES_POOL)


def _need(conflict: Conflict) -> Fact | None:
    if isinstance(conflict, NoDevice):
        return Code(conflict.resource)
    return Code(conflict.wanted.show(conflict.key)) if isinstance(conflict, LabelConflict) else None


def _allow_zone(pool: Pool, conflicts: list[LabelConflict]) -> Iterator[Fix]:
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
            operation: JsonObject = {"op": "add", "path": path, "value": possible[0]}
            yield as_pool_fix(_edit_node_pool(pool, text, [operation]), Rank.CHANGES_POOL)
            return
    yield Fix(_unless_fixed_by_vendor(Advice(text, "platform"), pool), rank=Rank.CHANGES_POOL)
