"""Why a device claim is not met, beyond what its blocker says: a template that was mended, or a driver that ails."""

from bot.components.health import health_of
from bot.components.programs import Program, programs, words_of
from bot.diagnosis.traces.trace import Trace, of_component, read_log
from bot.model import kinds
from bot.model.pods import Pod
from bot.model.proposals import Proposal, kubectl
from bot.model.snapshot import Snapshot
from bot.model.text import Code, say
from bot.scheduling.blocker import Blocker, BlockerContext
from bot.scheduling.devices.claims import ClaimOrigin, claims_of
from bot.scheduling.filters.dynamic_resources.shortages import DevicesAbsent
from bot.scheduling.replay import Replay

_DRIVER = "the DRA driver"
_MOST_DELETED = 10  # pods in one command


def trace_devices(blocker: Blocker, context: BlockerContext) -> Trace | None:
    if trace := _mended_template(blocker, context):
        return trace
    return _silent_driver(blocker, context) if isinstance(blocker, DevicesAbsent) else None


def _mended_template(blocker: Blocker, context: BlockerContext) -> Trace | None:
    """A pod keeps the claim that was made for it, though the template has since been created again."""
    pod, snapshot = context.pod, context.state.snapshot
    changed = []
    for claim in claims_of(pod, snapshot):
        template = snapshot.get(kinds.RESOURCE_CLAIM_TEMPLATE, claim.source_name, pod.namespace)
        if (
            claim.source is ClaimOrigin.TEMPLATE
            and template
            and claim.devices not in (None, template.spec.spec.devices)
        ):
            changed.append(template.name)
    if not changed:
        return None
    afresh = Replay(Pod(pod.name, pod.shape), context.state)
    if not afresh.fits or afresh.unchecked:
        return None
    words = "The pod's claim is a copy of an earlier {name}. The ResourceClaimTemplate as it is now could be met."
    if pod.shape.owner:
        names = [each.name for each in context.pending.pods[:_MOST_DELETED]]
        text = say("delete the Pending pods, so that their claims are made again")
        advice = Proposal(text, commands=(kubectl(pod.namespace, "delete", "pod", *names),))
    else:
        advice = Proposal(say("delete the pod and create it again, so that its claim is made again"))
    earlier = say("As it was: {why}", why=blocker.summary(context))
    return Trace(say(words, name=Code(changed[0])), (advice,), evidence=(earlier,))


def _silent_driver(blocker: DevicesAbsent, context: BlockerContext) -> Trace | None:
    class_name = blocker.option.class_name
    driver = _driver_of(class_name, context.state.snapshot)
    if driver is None or blocker.nodes_with_class(context.state) or blocker.slices_of_driver(context.state):
        return None
    health = health_of(driver)
    symptom = say("{asks}, and no ResourceSlice publishes one", asks=blocker.asks)
    if trace := of_component(symptom, _DRIVER, health, subject=class_name):
        return trace
    summary = say("{symptom}, though {title}{which} runs.", symptom=symptom, title=_DRIVER, which=health.aside)
    return Trace(summary, (read_log(_DRIVER, health),), root_cause=blocker.root_cause(context), is_whole=False)


def _driver_of(class_name: str, snapshot: Snapshot) -> Program | None:
    """The one DaemonSet that is called a DRA driver, and bears the vendor's name from a class like gpu.vendor.com."""
    vendor = words_of(class_name)[-2:-1]
    if not vendor:
        return None
    drivers = [program for program in programs(snapshot) if program.is_daemon and {"dra", *vendor} <= program.words]
    return drivers[0] if len(drivers) == 1 else None
