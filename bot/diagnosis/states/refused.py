"""Words the API server's refusal to create a pod: by a quota, or by admission."""

from typing import NamedTuple

from bot.model.causes import Cause
from bot.model.findings import Finding, RootCause, RootKind, advise
from bot.model.redaction import quote
from bot.model.text import Code, Phrase, listing, say
from bot.signals.refusal import AdmissionError, RefusalReason


class _RefusalWords(NamedTuple):
    meaning: str
    advice: str = ""


_BY_ADMISSION = {
    RefusalReason.POLICY: _RefusalWords("an admission policy denies them", "change the pod to meet the policy"),
    RefusalReason.POD_SECURITY: _RefusalWords(
        "they break the namespace's pod security rules", "change the pod's securityContext as the message says"
    ),
    RefusalReason.NO_SERVICE_ACCOUNT: _RefusalWords(
        "their service account does not exist", "create the service account, or correct its name"
    ),
    RefusalReason.LIMIT_RANGE: _RefusalWords(
        "they are outside the namespace's LimitRange", "bring requests and limits within it"
    ),
    RefusalReason.NO_CLASS: _RefusalWords(
        "a class that they name does not exist", "correct the class's name, or create it"
    ),
    RefusalReason.INVALID: _RefusalWords("their spec is not valid", "correct the field that the message names"),
    RefusalReason.FORBIDDEN: _RefusalWords("the API server forbids them"),
}


def diagnose_refusal(error: AdmissionError) -> Finding:
    finding = _finding(error)
    if not error.message:
        return finding
    return finding.with_evidence(say("The refusal: {message}", message=quote(error.message)))


def _finding(error: AdmissionError) -> Finding:
    quota = Code(error.quota)
    match error.reason:
        case RefusalReason.QUOTA_EXCEEDED:
            fixes = (
                advise(say("ask for less, or scale down something else in the namespace")),
                advise(say("raise the quota {quota}", quota=quota), "platform"),
            )
            return Finding(Cause.QUOTA, _quota_exceeded(error), fixes=fixes)
        case RefusalReason.QUOTA_NEEDS_FIELDS:
            words = "The quota {quota} admits only pods that state {fields}."
            advice = advise(say("set them on every container, or give defaults in a LimitRange"))
            return Finding(Cause.QUOTA, say(words, quota=quota, fields=quote(error.unstated)), fixes=(advice,))
        case RefusalReason.QUOTA:
            return Finding(Cause.QUOTA, say("A resource quota refuses the pods."))
        case RefusalReason.WEBHOOK_DOWN:
            return _webhook_down(error.webhook)
        case RefusalReason.UNKNOWN:
            return Finding(Cause.UNKNOWN, say("The pods cannot be created, for a reason that this tool does not know."))
    meaning, what_to_do = _BY_ADMISSION[error.reason]
    summary = say("The pods cannot be created: {why}.", why=meaning)
    return Finding(Cause.ADMISSION, summary, fixes=(advise(say(what_to_do)),) if what_to_do else ())


def _webhook_down(name: str) -> Finding:
    words = "the admission webhook {name} does not answer" if name else "an admission webhook does not answer"
    headline = say(words, name=Code(name))
    return Finding(
        Cause.ADMISSION,
        say("The pods cannot be created: {why}.", why=headline),
        fixes=(advise(say("repair the webhook, or its service"), "platform"),),
        root_cause=RootCause(RootKind.COMPONENT, headline, subject=name or "webhook"),
    )


def _quota_exceeded(error: AdmissionError) -> Phrase:
    words = "{used} of {limit} {name} is used, and a pod needs {asked}"
    figures = [
        say(words, name=Code(line.name), asked=line.asked, used=line.used, limit=line.limit) for line in error.exceeded
    ]
    summary = "The quota {quota} has no room for the pods: {figures}."
    return say(summary, quota=Code(error.quota), figures=listing(figures))
