"""Words the API server's refusal to create a pod: by a quota, or by admission."""

import re
from typing import NamedTuple

from bot.model.causes import Cause
from bot.model.findings import Actor, Finding, Fix, advise
from bot.model.redaction import quote
from bot.model.text import Code, Phrase, listing, say

_QUOTA_EXCEEDED = re.compile(r"exceeded quota: ([^\s,]+), requested: (\S+), used: (\S+), limited: (\S+)")
_QUOTA_NEEDS_FIELDS = re.compile(r"failed quota: ([^\s:]+): must specify (.+)", re.S)
_ANY_QUOTA = re.compile(r"(?:exceeded|failed|insufficient|unknown for) quota")


class _AdmissionError(NamedTuple):
    pattern: str
    meaning: str
    advice: str
    actor: Actor = "team"


# The first that matches decides.
_ADMISSION_ERRORS = (
    _AdmissionError(
        r"failed calling webhook",
        "an admission webhook does not answer",
        "repair the webhook, or its service",
        "platform",
    ),
    _AdmissionError(
        r"admission webhook|AdmissionPolicy",
        "an admission policy denies them",
        "change the pod to meet the policy",
    ),
    _AdmissionError(
        r"PodSecurity|pod security|security context constraint",
        "they break the namespace's pod security rules",
        "change the pod's securityContext as the message says",
    ),
    _AdmissionError(
        r"service ?account .*not found",
        "their service account does not exist",
        "create the service account, or correct its name",
    ),
    _AdmissionError(
        r"usage per (?:Container|Pod)|limit to request ratio",
        "they are outside the namespace's LimitRange",
        "bring requests and limits within it",
    ),
    _AdmissionError(
        r"no PriorityClass|RuntimeClass .*not found",
        "a class that they name does not exist",
        "correct the class's name, or create it",
    ),
    _AdmissionError(r"is invalid", "their spec is not valid", "correct the field that the message names"),
    _AdmissionError(r"forbidden|denied", "the API server forbids them", advice=""),
)


def diagnose_refusal(message: str) -> Finding:
    cause = Cause.QUOTA
    fixes: tuple[Fix, ...] = ()
    if exceeded := _QUOTA_EXCEEDED.search(message):
        summary = _quota_exceeded(*exceeded.groups())
        fixes = (
            advise(say("ask for less, or scale down something else in the namespace")),
            advise(say("raise the quota {quota}", quota=Code(exceeded[1])), "platform"),
        )
    elif needs := _QUOTA_NEEDS_FIELDS.search(message):
        words = "The quota {quota} admits only pods that state {fields}."
        summary = say(words, quota=Code(needs[1]), fields=quote(needs[2]))
        fixes = (advise(say("set them on every container, or give defaults in a LimitRange")),)
    elif _ANY_QUOTA.search(message):
        summary = say("A resource quota refuses the pods.")
    elif error := _admission_error(message):
        cause = Cause.ADMISSION
        summary = say("The pods cannot be created: {why}.", why=error.meaning)
        if error.advice:
            fixes = (advise(say(error.advice), error.actor),)
    else:
        cause = Cause.UNKNOWN
        summary = say("The pods cannot be created, for a reason that this tool does not know.")
    evidence = say("The refusal: {message}", message=quote(message))
    return Finding(cause, summary, evidence=(evidence,), fixes=fixes)


def _admission_error(message: str) -> _AdmissionError | None:
    return next((error for error in _ADMISSION_ERRORS if re.search(error.pattern, message, re.I)), None)


def _quota_exceeded(quota: str, requested: str, used: str, limited: str) -> Phrase:
    in_use, limits = _amounts(used), _amounts(limited)
    figures = [
        say(
            "{used} of {limit} {name} is used, and a pod needs {asked}",
            name=Code(resource),
            asked=amount,
            used=in_use.get(resource, "?"),
            limit=limits.get(resource, "?"),
        )
        for resource, amount in _amounts(requested).items()
    ]
    return say("The quota {quota} has no room for the pods: {figures}.", quota=Code(quota), figures=listing(figures))


def _amounts(text: str) -> dict[str, str]:
    """From `pods=1,requests.cpu=2`."""
    amounts = {}
    for pair in text.split(","):
        resource, _, amount = pair.partition("=")
        amounts[resource] = amount
    return amounts
