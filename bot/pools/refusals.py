"""Where the objects prove nothing against a pool, the autoscaler's own refusal of the pod may: it knows the cloud."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from bot.model.findings import PoolReason
from bot.model.pods import Pod
from bot.model.quantity import CPU, EPHEMERAL, GI, MEMORY
from bot.model.redaction import quote
from bot.model.taints import Taint
from bot.model.text import Amount, Code, Phrase, listing, say
from bot.pools.conflicts import Demands, LabelConflict, TaintConflict
from bot.pools.pool import NODES, Pool, Trouble
from bot.pools.verdict import Verdict
from bot.signals.autoscaler import says_too_small

_NAMES_POOL = re.compile(r'nodepool:? "([^"]+)"|NodePool=([\w.-]+)')
_PROVABLE = re.compile(r"did not tolerate|incompatible requirements")  # so it tells of a pool that is ruled out already
_COUNTED = re.compile(r"(?:: |, )(\d{1,6}) ((?:(?!, \d).)*)")
_SKIPPED_GROUP = re.compile(r"max node group size|in backoff|not ready for scale-up")
_LIMIT_OF_ALL = re.compile(
    r'exceeded quota: "(?P<quota>[^"]+)", resources: (?P<resource>[\w./-]+)'
    r"|max cluster (?P<old>[\w./-]+)|max total nodes"
)
_FLAGS = {CPU: "--cores-total", MEMORY: "--memory-total", NODES: "--max-nodes-total"}
_TAINT = re.compile(r"taint \{([^:}]+): ?([^}]*)\}")
_KARPENTER_KNOWS = re.compile(r".+/gpu|(aws|vpc)\.amazon(aws)?\.com/.+|habana\.ai/gaudi")
_SMALL_DISK = 15 * GI  # any default root volume holds this
_AWS_TAG = "k8s.io/cluster-autoscaler/node-template"


def by_karpenter(verdict: Verdict, message: str, pod: Pod) -> Verdict:
    """It writes a clause for each pool, and since 1.5 names the pool only where a limit is reached."""
    pool = verdict.pool
    for clause in message.removeprefix("Failed to schedule pod, ").split("; "):
        named = _NAMES_POOL.search(clause)
        if (named and pool.id not in named.groups()) or (not named and _PROVABLE.search(clause)):
            continue
        # A pool that is nearly full reads as having no type that is large enough.
        tight = [limit for limit in pool.limits if verdict.sizes.likely_capacity(limit.resource) > limit.left]
        is_too_large = says_too_small(clause)
        if pool.limits and ("limits" in clause or (is_too_large and tight)):
            return verdict.limited(tight or [min(pool.limits, key=lambda limit: limit.left / (limit.most or 1))])
        if is_too_large:
            return verdict.troubled(_lacking(pool, pod)._replace(evidence=_said(clause)))
        if "offering" in clause and "met the scheduling requirements or" not in clause:
            words = (
                "{pool} allows machines that would hold the pod, but none is on offer in its zones and capacity types"
            )
            advice = say("allow more zones, capacity types or machine types in {pool}", pool=pool.title)
            what = say(words, pool=pool.title)
            return verdict.troubled(Trouble(PoolReason.INCOMPATIBLE, what, advice, _said(clause)))
        what = say("Karpenter finds nothing on offer in {pool} that suits the pod", pool=pool.title)
        advice = say("widen the requirements of {pool}, or the pod's", pool=pool.title)
        return verdict.troubled(Trouble(PoolReason.INCOMPATIBLE, what, advice, _said(clause)))
    return verdict


def _lacking(pool: Pool, pod: Pod) -> Trouble:
    """Karpenter does not say which resource no machine has enough of. One that does not grow with size is likeliest."""
    for resource in pod.requests:
        if "/" in resource and not _KARPENTER_KNOWS.fullmatch(resource):
            what = say("Karpenter knows of no machine that has {resource}", resource=Code(resource))
            advice = say("declare {resource} for {pool} with a NodeOverlay", resource=Code(resource), pool=pool.title)
            return Trouble(PoolReason.TOO_LARGE, what, advice)
    what = say("no machine type that {pool} allows is large enough for the pod", pool=pool.title)
    disk = pod.requests.get(EPHEMERAL, 0)
    if disk > _SMALL_DISK and not (pool.disk and pool.disk.is_allocatable):
        words = "see that {node_class} gives nodes a disk of well over {disk}; if it does, allow larger machines"
        return Trouble(
            PoolReason.TOO_LARGE, what, say(words, node_class=pool.node_class or "", disk=Amount(EPHEMERAL, disk))
        )
    return Trouble(PoolReason.TOO_LARGE, what, say("allow larger machines in {pool}", pool=pool.title))


def by_cluster_autoscaler(verdict: Verdict, message: str, *, others: Sequence[Verdict], demands: Demands) -> Verdict:
    """It counts groups by reason, in no order. This one was tried, so it has a reason that no other accounts for."""
    pool = verdict.pool
    reasons = [(int(count), text) for count, text in _COUNTED.findall(message) if not _SKIPPED_GROUP.search(text)]
    if not reasons:
        return verdict
    if limit := next(filter(None, (_LIMIT_OF_ALL.search(text) for _, text in reasons)), None):
        return verdict.troubled(_limit_of_all(limit)._replace(evidence=_said(message)))

    left = Counter[str]()
    for count, text in reasons:
        left[_kind_of_reason(text)] += count
    left -= Counter(filter(None, map(_kind_accounted_for, others)))
    known = {taint.key for other in others for taint in other.pool.taints}
    taints = [Taint(key, value) for key, value in _TAINT.findall(message) if key not in known]
    if left["taint"] and len(taints) == 1:
        tainted = replace(pool, taints=(taints[0],))
        if not left["label"] or demands.selects(tainted):
            conflict = TaintConflict(taints[0])
            why = conflict.clause(tainted)
            return verdict._replace(pool=tainted, reason=PoolReason.INCOMPATIBLE, why=why, conflicts=(conflict,))
    if left["size"] and (demands.selects(pool) or not left["label"] + left["taint"]):
        return verdict.troubled(_too_small(pool, message))
    unknown = [text for _, text in reasons if _kind_of_reason(text) == "unknown"]
    if unknown and not left["label"] + left["taint"]:
        what = say("the cluster autoscaler will not grow {pool}: {why}", pool=pool.title, why=quote(unknown[0]))
        return verdict.troubled(Trouble(PoolReason.INCOMPATIBLE, what, say("mend what it names"), _said(message)))
    return verdict.troubled(_unsuited(pool, demands, message))


def _limit_of_all(found: re.Match[str]) -> Trouble:
    """Only the autoscaler's flags, or the quota that it names, have its figure."""
    resource = found["resource"] or found["old"] or NODES
    if found["quota"] not in (None, "cluster-wide"):
        what = say("the cluster autoscaler's quota {name} is used up", name=Code(found["quota"]))
        return Trouble(PoolReason.LIMIT, what, say("raise that quota"), limited=resource)
    flag = Code(_FLAGS.get(resource, "--gpu-total"))
    what = say("the cluster has reached the limit that the cluster autoscaler's {flag} sets for all of it", flag=flag)
    return Trouble(PoolReason.LIMIT, what, say("raise the maximum in its {flag}", flag=flag), limited=resource)


def _kind_of_reason(text: str) -> str:
    if text.startswith(("Insufficient", "Too many pods")):
        return "size"
    if "taint" in text:
        return "taint"
    return "label" if text.startswith("node(s)") else "unknown"


def _kind_accounted_for(verdict: Verdict) -> str | None:
    """For a group that was tried, and whose reason is proved. The filters run in this order."""
    pool = verdict.pool
    if pool.node_pool or pool.trouble or any(limit.left <= 0 for limit in pool.limits):
        return None
    if any(isinstance(conflict, TaintConflict) for conflict in verdict.conflicts):
        return "taint"
    if any(isinstance(conflict, LabelConflict) for conflict in verdict.conflicts):
        return "label"
    return "size" if verdict.conflicts or verdict.shortfall else None


def _is_known_by_aws_tags(pool: Pool) -> bool:
    is_on_gke_or_aks = pool.id.endswith(("-grp", "-vmss"))
    return not pool.is_described and not is_on_gke_or_aks


def _too_small(pool: Pool, message: str) -> Trouble:
    what = say("the cluster autoscaler finds a new node of {pool} too small for the pod", pool=pool.title)
    advice = say("add a node group with larger machines than {name} has", name=pool.name)
    untold = [name for name in re.findall(r"Insufficient ([\w./-]*\w)", message) if name not in (CPU, MEMORY)]
    if untold and _is_known_by_aws_tags(pool):
        words = "if the nodes of {name} have {resource}, say how much on its Auto Scaling group, with the tag {tag}"
        advice = say(words, name=pool.name, resource=Code(untold[0]), tag=Code(f"{_AWS_TAG}/resources/{untold[0]}"))
    return Trouble(PoolReason.TOO_LARGE, what, advice, _said(message))


def _unsuited(pool: Pool, demands: Demands, message: str) -> Trouble:
    selector = {key: value for key, value in demands.pod.spec.node_selector.items() if key not in pool.requirements}
    if pool.is_described or not selector:
        what = say("the cluster autoscaler finds that a new node of {pool} would not suit the pod", pool=pool.title)
        advice = say("compare the labels, taints and zones of {pool} with what the pod needs", pool=pool.title)
        return Trouble(PoolReason.INCOMPATIBLE, what, advice, _said(message))

    labels = listing(Code(f"{key}={value}") for key, value in selector.items())
    what = say("the cluster autoscaler knows of no node group with {labels}", labels=labels)
    advice = say("give {pool} that label, if it is meant for the pod", pool=pool.title)
    if pool.unmatched_nodes:
        return Trouble(PoolReason.INCOMPATIBLE, what, advice, _said(message))
    if _is_known_by_aws_tags(pool):
        tags = listing(Code(f"{_AWS_TAG}/label/{key}={value}") for key, value in selector.items())
        words = "if the nodes of {name} get that label, say so on its Auto Scaling group, with the tag {tags}"
        advice = say(words, name=pool.name, tags=tags)
    empty = say("It knows {pool}, which is empty, only by what the cloud says of it.", pool=pool.title)
    return Trouble(PoolReason.INCOMPATIBLE, what, advice, (empty, *_said(message)))


def _said(message: str) -> tuple[Phrase, ...]:
    return (say("The autoscaler says: {message}", message=quote(message)),)
