"""Where nothing better is known, a finding still says what to do next."""

from msgspec.structs import replace

from bot.fixes.advice import in_words
from bot.model.causes import Cause, PodState
from bot.model.findings import Finding
from bot.model.pods import Pod
from bot.model.proposals import Command, Proposal, describe_pod
from bot.model.text import say

_LIST_DEVICES = Command(("kubectl", "get", "resourceslices,resourceclaims", "-A"))


def with_next_step(finding: Finding, pod: Pod) -> Finding:
    if finding.fixes:
        return finding
    describe = describe_pod(pod)
    if finding.scaling_since or finding.is_expected_wait or finding.cause == Cause.PREEMPTING:
        advice = Proposal(say("wait; if it takes long, read the pod's events"), commands=(describe,))
    elif finding.cause == Cause.DEVICE_CLAIM and not pod.node:
        text = say("check that a driver publishes the devices that it claims, and that other claims leave some free")
        advice = Proposal(text, "platform", commands=(_LIST_DEVICES,), needs_quote=True)
    elif finding.cause.info.state == PodState.UNSCHEDULABLE and finding.replay is None:
        usual = finding.cause.info.usual_fixes
        text = say("try a usual fix: {usual}", usual=usual[0].lower() + usual[1:])
        advice = Proposal(text, needs_quote=True)
    else:
        text = say("read the pod's events, and mend what they name")
        advice = Proposal(text, commands=(describe,), needs_quote=True)
    return replace(finding, fixes=(in_words(advice),))
