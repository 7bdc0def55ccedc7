"""What bears on a workload, though the simulation does not show it."""

from collections.abc import Iterator

from bot.diagnosis.states.unscheduled import REJECTED, unchecked_for
from bot.diagnosis.workload_pods import WorkloadPods
from bot.model import kinds
from bot.model.argo_rollouts import ArgoRollout
from bot.model.controllers import Job
from bot.model.kinds import AnyKind
from bot.model.policies import SYSTEM_PRIORITIES
from bot.model.snapshot import Snapshot
from bot.model.text import Code, Phrase, listing, say
from bot.reports.fit.in_view import withheld
from bot.scheduling.filters.node_resources.requests import millibyte_typos
from bot.scheduling.pending_pods import PendingPods, PodOrigin
from bot.simulation.claims import claims_waiting_for_free_volumes
from bot.simulation.desired import DesiredWorkload
from bot.simulation.injections import injected_note


def caveats(desired: DesiredWorkload, snapshot: Snapshot) -> Iterator[Phrase]:
    if isinstance(desired.controller, ArgoRollout) and (reference := desired.controller.spec.workload_ref):
        yield say("Its template is that of {kind}/{name}.", kind=reference.kind, name=reference.name)
    if not desired.pods:
        yield _why_no_pods(desired)
        return
    if desired.workload.behavior.one_pod_per_node and not snapshot.knows(kinds.NODE):
        yield say("How many nodes it would run on is not known, so only its present pods are counted, or one.")
    spec = desired.pods[0].spec
    if spec.priority > 0 and _names_its_class(desired) and snapshot.knows(kinds.NODE):
        yield say("With its priority it may preempt pods other than placeholders, which is not counted here.")
    if desired.written is None:
        yield from _guesses_at_admission(desired, snapshot)
    yield from millibyte_typos(spec)


def _names_its_class(desired: DesiredWorkload) -> bool:
    """If it does not, its pods have the default one."""
    template = desired.controller.template if desired.controller else None
    return bool((template.spec if template else desired.pods[0].spec).priority_class_name)


def quota_warnings(desired: DesiredWorkload, snapshot: Snapshot) -> Iterator[Phrase]:
    """A quota may count only the pods of some PriorityClasses, and a pod that names none gets the default."""
    is_class_known = snapshot.knows(kinds.PRIORITY_CLASS) or desired.written is not None
    if is_class_known or not desired.pods or desired.pods[0].spec.priority_class_name or desired.existing:
        return
    for quota in snapshot.list(kinds.RESOURCE_QUOTA, desired.workload.namespace):
        scopes = [*quota.spec.scopes, *(each.scope_name for each in quota.spec.scope_selector.match_expressions)]
        if "PriorityClass" in scopes:
            words = "The quota {name} was not judged: it counts pods by PriorityClass, and the default is not in view."
            yield say(words, name=Code(quota.name))


def _guesses_at_admission(desired: DesiredWorkload, snapshot: Snapshot) -> Iterator[Phrase]:
    spec = desired.pods[0].spec
    is_custom = _names_its_class(desired) and spec.priority_class_name not in SYSTEM_PRIORITIES
    if is_custom and not snapshot.knows(kinds.PRIORITY_CLASS):
        yield say("PriorityClasses are not in view, so its own is taken to exist.")
    if spec.runtime_class_name and not snapshot.knows(kinds.RUNTIME_CLASS):
        yield say("RuntimeClasses are not in view, so its overhead is not counted.")
    if desired.controller and desired.controller.template:
        yield from injected_note(spec, desired.controller.template.spec)


def not_checked_for(desired: DesiredWorkload, live: WorkloadPods) -> Iterator[Phrase]:
    if desired.pods and live.snapshot.knows(kinds.NODE):
        pending = PendingPods(live.index, desired.workload, desired.pods, origin=PodOrigin.MANIFEST)
        yield from unchecked_for(pending, REJECTED, live.fix_finder)
    if claims_waiting_for_free_volumes(desired, live.snapshot) > 1:
        yield say("whether there is a free volume for each replica")
    yield from _unseen_rules(desired, live.snapshot)


def _unseen_rules(desired: DesiredWorkload, snapshot: Snapshot) -> Iterator[Phrase]:
    rules: list[AnyKind] = [kinds.RESOURCE_QUOTA, kinds.LIMIT_RANGE]
    wanted = [*rules, *filter(None, [kinds.find(desired.workload.kind)])]
    if desired.workload.behavior.serves and not desired.workload.behavior.one_pod_per_node:
        wanted.append(kinds.HORIZONTAL_AUTOSCALER)
    refused = withheld(snapshot, *wanted)
    if refused:
        yield say("{kinds}, which could not be listed", kinds=listing([f"{kind.name}s" for kind in refused], 4))
    if unseen := [kind for kind in rules if not snapshot.knows(kind) and kind not in refused]:
        yield say("{kinds}, since none is in view", kinds=listing(f"{kind.name}s" for kind in unseen))
    lacks_labels = withheld(snapshot, kinds.NAMESPACE) and not snapshot.get(kinds.NAMESPACE, desired.workload.namespace)
    if lacks_labels and not (desired.written or desired.refusal):
        yield say("Pod Security, since the namespace's labels could not be read")


def _why_no_pods(desired: DesiredWorkload) -> Phrase:
    if desired.workload.behavior.one_pod_per_node:
        return say("No node meets its selector, affinity and tolerations, so it would run nowhere.")
    if isinstance(desired.controller, Job):
        return say("It is suspended, or asks for no pods.")
    return say("It asks for no pods.")
