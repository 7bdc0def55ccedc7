"""What admission added to a pod. It is never mended in the template, which does not hold it."""

from bot.components import known
from bot.components.health import healthiest
from bot.components.programs import named
from bot.diagnosis.traces.nodes import narrowing
from bot.diagnosis.traces.trace import Trace, of_component
from bot.model.kueue_links import flavor_that_selects
from bot.model.nodes import HOSTNAME
from bot.model.proposals import Proposal, kubectl
from bot.model.requests import pod_requests
from bot.model.selectors import Requirement
from bot.model.text import Code, say
from bot.scheduling.pending_pods import PendingPods

_MOST_NAMED = 20


def added_request(pending: PendingPods, resource: str) -> Trace | None:
    """For a resource that no node offers."""
    symptom = say("The pod asks for {resource}, which no node that it can use offers", resource=Code(resource))
    if injected := known.INJECTED_RESOURCES.get(resource):
        summary = say("{symptom}: {why}.", symptom=symptom, why=injected.why)
        return Trace(summary, (Proposal(say(injected.advice), "platform"),))
    written = pending.written
    if (
        written is None
        or resource in pod_requests(written)
        or any(resource in container.resources.limits for container in written.all_containers)
    ):
        return None
    summary = say("{symptom}. Its template does not ask for it: a webhook injects that request.", symptom=symptom)
    text = say("have the nodes offer it, or exempt the pod from the webhook that adds it")
    return Trace(summary, (Proposal(text, "platform"),))


def added_selector(pending: PendingPods, key: str, value: str) -> Trace | None:
    pair, annotation = Code(f"{key}={value}"), pending.selector_annotation(key)
    if flavor := flavor_that_selects(key, pending.pod, pending.snapshot):
        source = say("Kueue, for the ResourceFlavor {name},", name=Code(flavor.name))
        remove = say("correct the node labels of that flavor, or take its quota away, and submit the work again")
    elif annotation:
        source = say("the namespace's annotation {name}", name=Code(annotation))
        remove = say("change that annotation, and recreate the pod")
    elif pending.was_given_selector(key) and pending.pod.spec.runtime_class_name:
        source = say("its RuntimeClass {name}, or a webhook,", name=Code(pending.pod.spec.runtime_class_name))
        remove = say("add a node with {pair}, or use another RuntimeClass", pair=pair)
    elif pending.was_given_selector(key):
        source = say("a webhook, or the cluster's default selector,")
        remove = say("exempt the pod from what adds it, and recreate the pod")
    else:
        return None
    words = (
        "The pod needs a node with {pair}, and none that it can use has that. Not its template but {source} adds it."
    )
    summary = say(words, pair=pair, source=source)
    if key == HOSTNAME:
        return Trace(summary, (Proposal(remove, "platform"),))
    if not pending.pod.tied_to_node:
        add_node = Proposal(say("give {pair} to nodes that could run it", pair=pair), "platform")
        return Trace(summary, (add_node, Proposal(remove, "platform")))
    only_there = Proposal(
        say("select {pair} in the DaemonSet too", pair=pair), costs=(say("It then runs on those nodes alone."),)
    )
    only_there = narrowing(only_there, {"nodeSelector": {key: value}}, Requirement(key, "In", (value,)), pending.index)
    return Trace(summary, (only_there, Proposal(remove, "platform")))


def placeholder_image(pending: PendingPods, image: str) -> Trace | None:
    injector = known.PLACEHOLDER_IMAGES.get(image)
    if injector is None:
        return None
    pod, snapshot = pending.pod, pending.snapshot
    words = "The image {image} is a placeholder that {injector} should have replaced as the pod was made"
    symptom = say(words, image=Code(image), injector=injector.title)
    health = healthiest(named(snapshot, injector.program))
    if health and (trace := of_component(symptom, injector.title, health, subject=injector.title)):
        return trace._replace(proposals=(trace.proposals[0].with_cost(say("Then delete the stuck pods.")),))
    delete = kubectl(pod.namespace, "delete", "pod", *(stuck.name for stuck in pending.pods[:_MOST_NAMED]))
    again = Proposal(say("make the pod again, so that it is injected"), commands=(delete,) if pod.shape.owner else ())
    enable = Proposal(say("if that one sticks too, label the namespace {label}", label=Code(injector.how_to_enable)))
    return Trace(say("{symptom}.", symptom=symptom), (again, enable))
