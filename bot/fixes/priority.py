"""A daemon pod can go nowhere else. With priority, the scheduler moves what can."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from bot.model.nodes import GKE_POOL
from bot.model.policies import NODE_CRITICAL, SYSTEM_PRIORITIES
from bot.model.proposals import Idea, Proposal
from bot.model.text import Code, say
from bot.scheduling.changes import EditTemplate
from bot.scheduling.pending_pods import PendingPods
from bot.simulation.daemon_pods import node_of_daemon_pod


def priority_steps(pending: PendingPods) -> Iterator[Proposal]:
    pod = pending.pod
    if not pod.tied_to_node or not pending.workload.behavior.is_workload:
        return
    name, value = _class_of_other_daemons(pending) or (NODE_CRITICAL, SYSTEM_PRIORITIES[NODE_CRITICAL])
    if value <= pod.spec.priority:
        return
    doubt = None
    if name == NODE_CRITICAL and pod.namespace != "kube-system" and pending.index.having(GKE_POOL):
        doubt = say("On GKE, a namespace may use that class only if a ResourceQuota allows it.")
    change = EditTemplate(
        lambda spec: replace(spec, priority_class_name=name, priority=value, preemption_policy="PreemptLowerPriority")
    )
    text = say("give it the priority class {name}", name=Code(name))
    yield Proposal(text, idea=Idea.PRIORITY, changes=(change,), doubt=doubt)


def _class_of_other_daemons(pending: PendingPods) -> tuple[str, int] | None:
    """The class of the cluster's own that most daemons on its node have, if that would let it preempt."""
    at = pending.index.position(node_of_daemon_pod(pending.pod))
    daemons = [pod.spec for pod in (() if at is None else pending.index.pods_on(at)) if pod.tied_to_node]
    uses = Counter(
        (spec.priority_class_name, spec.priority)
        for spec in daemons
        if spec.priority_class_name not in ("", *SYSTEM_PRIORITIES)
        and spec.preemption_policy != "Never"
        and spec.priority > pending.pod.spec.priority
    )
    return max(sorted(uses), key=uses.__getitem__, default=None)
