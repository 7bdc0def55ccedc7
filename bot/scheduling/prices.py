"""What it costs to stop running pods, whether they are deleted or preempted."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from enum import IntEnum, auto
from typing import NamedTuple

from bot.model import kinds
from bot.model.controllers import Job
from bot.model.memo import once_per_snapshot
from bot.model.meta import Owner
from bot.model.pods import Pod, Shape, ref, refs
from bot.model.snapshot import Snapshot
from bot.model.text import Phrase, Ref, say
from bot.scheduling.evictions import past_budget


class Harm(IntEnum):
    NONE = auto()  # it starts elsewhere, and other replicas serve meanwhile
    INTERRUPTS = auto()  # a service, some work or a cache
    LOSES = auto()  # something that does not come back by itself, or that its owner has asked to keep running
    BREAKS_BUDGET = auto()


class Price(NamedTuple):
    harm: Harm
    why: Phrase


def prices_of(pods: Sequence[Pod], snapshot: Snapshot) -> Iterator[Price]:
    """If they all stop at once. Nothing, if that is harmless."""
    for pod, usage in past_budget(pods, snapshot).items():
        budget = Ref(kinds.DISRUPTION_BUDGET.name, pod.namespace, usage.budget.name)
        yield Price(Harm.BREAKS_BUDGET, say("The budget {budget} does not let {pod} go.", budget=budget, pod=ref(pod)))
    by_owner: dict[Hashable, list[Pod]] = {}
    for pod in pods:
        by_owner.setdefault((pod.namespace, pod.shape.owner or pod.name), []).append(pod)
    for fellows in by_owner.values():
        for harm, words in _harms(fellows, snapshot):
            yield Price(harm, say(words, pods=refs(fellows)))


def harm_of(pods: Sequence[Pod], snapshot: Snapshot) -> Harm:
    return max((price.harm for price in prices_of(pods, snapshot)), default=Harm.NONE)


def _harms(fellows: Sequence[Pod], snapshot: Snapshot) -> Iterator[tuple[Harm, str]]:
    """For pods of one owner."""
    pod = fellows[0]
    behavior = pod.shape.owner_behavior
    if not has_controller(pod.shape):
        yield Harm.LOSES, "No controller would bring back {pods}."
        return
    if not comes_back(pod, snapshot, stopped=len(fellows)):
        yield Harm.LOSES, "The Job of {pods} would fail, and not be tried again."
        return
    if pod.shape.annotations.forbids_eviction:
        yield Harm.LOSES, "An annotation asks that {pods} not be evicted."
    has_state = behavior.keeps_pod_names or bool(pod.claim_names)
    if not behavior.serves:
        yield Harm.INTERRUPTS, "The work of {pods} would start again from the beginning."
    elif 0 < _ready_by_owner(snapshot, pod.namespace)[pod.shape.owner] <= sum(each.ready for each in fellows):
        yield Harm.LOSES if has_state else Harm.INTERRUPTS, "No other replica serves while {pods} would be away."
    elif has_state:
        yield Harm.INTERRUPTS, "The data of {pods} would be out of service for a while."
    owner = snapshot.controller_of(pod.namespace, pod.shape.owner)
    if owner and owner.template and any(volume.is_on_node_s_disk for volume in owner.template.spec.volumes):
        yield Harm.INTERRUPTS, "Whatever {pods} kept on the node's disk would be lost to the new pod."


def comes_back(pod: Pod, snapshot: Snapshot, *, stopped: int = 1) -> bool:
    """Whether it is deleted or preempted. `stopped` counts the pods of its owner that go together."""
    owner = snapshot.controller_of(pod.namespace, pod.shape.owner)
    if isinstance(owner, Job):
        return not any(job_ends(owner, stopped, is_disruption=way) for way in (True, False))
    return has_controller(pod.shape)


def has_controller(shape: Shape) -> bool:
    return shape.owner is not None and bool(shape.owner.controller or shape.owner_behavior.template_path)


def job_ends(job: Job, stopped: int, *, is_disruption: bool = True) -> bool:
    """A stopped pod counts as a failure, unless the Job's policy says otherwise. A plain deletion is no disruption."""
    if not job.desired:
        return True
    for rule in job.spec.pod_failure_policy.rules if job.spec.pod_failure_policy else ():
        is_about_disruption = any(condition.type == "DisruptionTarget" for condition in rule.on_pod_conditions)
        if (is_disruption and is_about_disruption) or (rule.on_exit_codes and rule.on_exit_codes.match_a_stopped_pod):
            if rule.action != "Count":
                return rule.action != "Ignore"
            break
    if job.spec.backoff_limit_per_index is not None:
        return job.spec.backoff_limit_per_index == 0
    return job.status.failed + stopped > job.spec.backoff_limit


@once_per_snapshot
def _ready_by_owner(snapshot: Snapshot, namespace: str) -> Counter[Owner | None]:
    pods = snapshot.pods.get(namespace, {}).values()
    return Counter(pod.shape.owner for pod in pods if pod.ready and not pod.deleted)
