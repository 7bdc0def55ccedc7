"""Where the objects prove nothing against a pool, the autoscaler's own refusal of the pod may: it knows the cloud."""

import re
from collections.abc import Sequence

from bot.model.findings import PoolReason
from bot.model.nodes import ALL_POOL_LABELS
from bot.model.redaction import quote
from bot.model.text import Code, Phrase, listing, say
from bot.pools.conflicts import Demands
from bot.pools.pool import Trouble
from bot.pools.verdict import Verdict

_NAMES_POOL = re.compile(r'nodepool:? "([^"]+)"|NodePool=([\w.-]+)')
_PROVABLE = re.compile(r"did not tolerate|incompatible requirements")  # so it tells of a pool that is ruled out already
_COUNTED = re.compile(r"(?:: |, )(\d{1,6}) ((?:(?!, \d).)*)")
_SKIPPED_GROUP = re.compile(r"max node group size|in backoff|not ready for scale-up")
_AWS_TAG = "k8s.io/cluster-autoscaler/node-template/label/"


def by_karpenter(verdict: Verdict, message: str) -> Verdict:
    """It writes a clause for each pool, and since 1.5 names the pool only where a limit is reached."""
    pool = verdict.pool
    for clause in message.removeprefix("Failed to schedule pod, ").split("; "):
        named = _NAMES_POOL.search(clause)
        if (named and pool.id not in named.groups()) or (not named and _PROVABLE.search(clause)):
            continue
        # A pool that is nearly full reads as having no type that is large enough.
        tight = [limit for limit in pool.limits if verdict.sizes.likely_capacity(limit.resource) > limit.left]
        is_too_large = "enough resources" in clause
        if pool.limits and ("limits" in clause or (is_too_large and tight)):
            return verdict.limited(tight or [min(pool.limits, key=lambda limit: limit.left / (limit.most or 1))])
        if is_too_large:
            what = say("no machine type that {pool} allows is large enough for the pod", pool=pool.title)
            advice = say("allow larger machines in {pool}", pool=pool.title)
            return verdict.troubled(Trouble(PoolReason.TOO_LARGE, what, advice, _said(clause)))
        what = say("Karpenter finds nothing on offer in {pool} that suits the pod", pool=pool.title)
        advice = say("widen the requirements of {pool}, or the pod's", pool=pool.title)
        return verdict.troubled(Trouble(PoolReason.INCOMPATIBLE, what, advice, _said(clause)))
    return verdict


def by_cluster_autoscaler(verdict: Verdict, message: str, *, others: Sequence[Verdict], demands: Demands) -> Verdict:
    """It counts groups by reason, in no order. This one was tried, so it has a reason that no other accounts for."""
    pool = verdict.pool
    reasons = [(int(count), text) for count, text in _COUNTED.findall(message) if not _SKIPPED_GROUP.search(text)]
    if not reasons:
        return verdict
    if any(text.startswith("max cluster") or "max total nodes" in text for _, text in reasons):
        what = say("the cluster has reached a limit that the cluster autoscaler sets for all of it")
        advice = say("raise the cluster autoscaler's limit for the whole cluster")
        return verdict.troubled(Trouble(PoolReason.LIMIT, what, advice, _said(message)))

    unsuited = sum(count for count, text in reasons if not text.startswith(("Insufficient", "Too many pods")))
    tried = [other for other in others if not other.pool.trouble and all(each.left > 0 for each in other.pool.limits)]
    accounted_for = [other for other in tried if other.conflicts and other.pool.node_pool is None]
    if unsuited <= len(accounted_for) and any(text.startswith("Insufficient") for _, text in reasons):
        what = say("the cluster autoscaler finds a new node of {pool} too small for the pod", pool=pool.title)
        advice = say("add a node group with larger machines than {name} has", name=pool.name)
        return verdict.troubled(Trouble(PoolReason.TOO_LARGE, what, advice, _said(message)))
    return verdict.troubled(_unsuited(verdict, demands, _said(message)))


def _unsuited(verdict: Verdict, demands: Demands, evidence: tuple[Phrase, ...]) -> Trouble:
    pool = verdict.pool
    selector = {key: value for key, value in demands.pod.spec.node_selector.items() if key not in pool.requirements}
    if pool.is_described or not selector:
        what = say("the cluster autoscaler finds that a new node of {pool} would not suit the pod", pool=pool.title)
        advice = say("compare the labels, taints and zones of {pool} with what the pod needs", pool=pool.title)
        return Trouble(PoolReason.INCOMPATIBLE, what, advice, evidence)

    labels = listing(Code(f"{key}={value}") for key, value in selector.items())
    what = say("the cluster autoscaler knows of no node group with {labels}", labels=labels)
    empty = say("It knows {pool}, which is empty, only by what the cloud says of it.", pool=pool.title)
    advice = say("give {pool} that label, if it is meant for the pod", pool=pool.title)
    is_on_gke_or_aks = any(key in ALL_POOL_LABELS and "amazonaws" not in key for key in pool.requirements)
    if not is_on_gke_or_aks and not pool.id.endswith("-grp"):
        tags = listing(Code(f"{_AWS_TAG}{key}={value}") for key, value in selector.items())
        words = "if the nodes of {name} get that label, say so on its Auto Scaling group, with the tag {tags}"
        advice = say(words, name=pool.name, tags=tags)
    return Trouble(PoolReason.INCOMPATIBLE, what, advice, (empty, *evidence))


def _said(message: str) -> tuple[Phrase, ...]:
    return (say("The autoscaler says: {message}", message=quote(message)),)
