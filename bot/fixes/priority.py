"""A daemon pod can go nowhere else. With priority, the scheduler moves what can."""

from collections import Counter

from msgspec.structs import replace

from bot.model import kinds
from bot.model.policies import NODE_CRITICAL, SYSTEM_PRIORITIES
from bot.model.text import Code, say
from bot.scheduling.blocker import FixStep, Risk
from bot.scheduling.changes import EditTemplate
from bot.scheduling.pending_pods import PendingPods

_GKE_POOL = "cloud.google.com/gke-nodepool"


def priority_step(pending: PendingPods) -> FixStep | None:
    pod = pending.pod
    if not pod.tied_to_node or not pending.workload.behavior.is_workload:
        return None
    name, value = _class_of_other_daemons(pending) or (NODE_CRITICAL, SYSTEM_PRIORITIES[NODE_CRITICAL])
    if value <= pod.spec.priority:
        return None
    doubt = None
    if name == NODE_CRITICAL and pod.namespace != "kube-system" and pending.index.having(_GKE_POOL):
        doubt = say("On GKE, a namespace may use that class only if a ResourceQuota allows it.")
    change = EditTemplate(
        lambda spec: replace(spec, priority_class_name=name, priority=value, preemption_policy="PreemptLowerPriority")
    )
    return FixStep(
        idea="priority",
        text=say("give it the priority class {name}", name=Code(name)),
        changes=(change,),
        risk=Risk.PRIORITY,
        doubt=doubt,
    )


def _class_of_other_daemons(pending: PendingPods) -> tuple[str, int] | None:
    """The class of its own that the cluster gives most to DaemonSets, if that preempts."""
    snapshot = pending.snapshot
    uses = Counter(
        daemon_set.template.spec.priority_class_name
        for daemon_set in snapshot.list(kinds.DAEMON_SET)
        if daemon_set.template
    )
    for name, _ in uses.most_common():
        found = snapshot.get(kinds.PRIORITY_CLASS, name)
        is_usable = found and name not in SYSTEM_PRIORITIES and found.preemption_policy != "Never"
        if found and is_usable and found.value > pending.pod.spec.priority:
            return name, found.value
    return None
