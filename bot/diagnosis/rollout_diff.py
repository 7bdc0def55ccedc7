"""For a stuck rollout: what it changed against the pods that still serve, and whether those are in its way."""

from collections.abc import Iterable, Iterator

from bot.fixes import patches
from bot.fixes.pod_template import is_outdated, pod_from_template
from bot.model.findings import Advice, Fix
from bot.model.pods import Pod
from bot.model.quantity import PODS
from bot.model.selectors import equalities, show_selector
from bot.model.spec import PodSpec
from bot.model.text import Amount, Code, Fact, Phrase, listing, say
from bot.scheduling.blocker import refs
from bot.scheduling.changes import Trial
from bot.scheduling.overlay import Overlay
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.replay import Replay
from bot.simulation.rollout import simulate_rollout

_OLD_FIRST = {"spec": {"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}}}
_MOST_TRIED = 10


def evidence(pending: PendingPods) -> Iterator[Phrase]:
    if not pending.old_pods:
        return
    if changes := list(_changes(pending.old_pods[-1], pending.pod)):
        yield say("This rollout {changes}.", changes=listing(changes, 4))
    if _fits_without(pending, pending.old_pods):
        yield say("The old pods are themselves in the way: it would fit without {pods}.", pods=refs(pending.old_pods))


def refused(pending: PendingPods) -> Iterator[Phrase]:
    """Where no new pod could be made, the template stands in for one. The case is that of the pods that serve."""
    if is_outdated(pending) and (new := pod_from_template(pending)) and (changes := list(_raised(pending.pod, new))):
        yield say("This rollout {changes}.", changes=listing(changes, 4))


def new_images(pending: PendingPods) -> Iterator[Phrase]:
    for old in pending.old_pods[-1:]:
        before = {each.name: each.image for each in old.spec.containers + old.spec.init_containers}
        for each in pending.pod.spec.containers + pending.pod.spec.init_containers:
            if before.get(each.name, each.image) != each.image:
                yield say("This rollout changed the image from {old}.", old=Code(before[each.name]))


def advice(pending: PendingPods) -> Iterator[Fix]:
    """The controller chooses which old pod goes, so any must do. Not verified: only its ends are replayed."""
    controller = pending.controller
    if pending.workload.kind != "Deployment" or not pending.old_pods:
        return
    if (
        controller and not pending.from_manifest and controller.ready < controller.desired
    ):  # it would stop no further pod
        return
    if not all(_fits_without(pending, [pod]) for pod in pending.old_pods[:_MOST_TRIED]):
        return
    end = simulate_rollout(pending, Trial(pending.pod, Overlay(pending.index)), edited=False)
    if end is None or end.placed == end.desired:
        text = say("let old pods go first (maxSurge 0, maxUnavailable 1)")
        cost = say("One replica fewer serves during each rollout.")
        yield Fix(patches.with_patch(Advice(text, costs=(cost,)), pending, _OLD_FIRST))


def _fits_without(pending: PendingPods, pods: Iterable[Pod]) -> bool:
    state = Overlay(pending.index)
    for pod in pods:
        state.remove(pod)
    return bool(Replay(pending.pod, state).fits)


def _raised(old: Pod, new: Pod) -> Iterator[Fact]:
    for resource, amount in new.requests.items():
        before = old.requests.get(resource, 0)
        if resource != PODS and amount > before:
            name = "CPU" if resource == "cpu" else resource
            yield say(
                "raised {name} from {old} to {new}",
                name=name,
                old=Amount(resource, before),
                new=Amount(resource, amount),
            )


def _changes(old: Pod, new: Pod) -> Iterator[Fact]:
    yield from _raised(old, new)
    was, now = old.spec, new.spec
    if added := {key: value for key, value in now.node_selector.items() if was.node_selector.get(key) != value}:
        yield say("set the node selector {selector}", selector=Code(show_selector(equalities(added))))
    if dropped := [each.key or "every taint" for each in was.tolerations if each not in now.tolerations]:
        yield say("dropped the toleration of {keys}", keys=listing(map(Code, dropped)))
    if not new.tied_to_node and now.node_affinity and now.node_affinity != was.node_affinity:
        yield "changed the node affinity"
    for name, rules in _placement_rules(now).items():
        if rules - _placement_rules(was)[name]:
            yield say("added {rule}", rule=name)
    if ports := [each.host_port for each in new.shape.needs.host_ports if each not in old.shape.needs.host_ports]:
        yield say("added the host port {ports}", ports=listing(ports))
    if new.shape.owner != old.shape.owner and (
        claims := [name for name in new.claim_names if name not in old.claim_names and not name.startswith(new.name)]
    ):
        yield say("added the claim {names}", names=listing(map(Code, claims)))


def _placement_rules(spec: PodSpec) -> dict[str, set[str]]:
    """By topology key only, since selectors differ between revisions by their hash."""
    return {
        "a pod affinity rule": {term.topology_key for term in spec.required_affinity},
        "a pod anti-affinity rule": {term.topology_key for term in spec.required_anti_affinity},
        "a spread rule": {
            rule.topology_key for rule in spec.topology_spread_constraints if rule.when_unsatisfiable == "DoNotSchedule"
        },
    }
