"""Words the API server's refusal to create a pod: by a quota, or by admission."""

import re

from msgspec.structs import replace

from bot.fixes.compliance import claims_to_make, ways_to_comply
from bot.model.causes import Cause
from bot.model.controllers import Controller
from bot.model.findings import Finding, RootCause, RootKind
from bot.model.proposals import Proposal
from bot.model.redaction import quote
from bot.model.text import Code, Fact, Phrase, capitalised, joined, listing, say
from bot.scheduling.pending_pods import PendingPods
from bot.signals.refusal import AdmissionError, RefusalReason
from bot.simulation.quota import QuotaUsage
from bot.simulation.refusals import refusals_of

# What each means, and what to do. The message itself says the rest.
_BY_ADMISSION = {
    RefusalReason.POLICY: ("an admission policy{name} denies them", "change the pod to meet the policy"),
    RefusalReason.LIMIT_RANGE: ("they are outside the namespace's LimitRange", "bring requests and limits within it"),
    RefusalReason.NO_CLASS: ("a class that they name does not exist", "correct the class's name, or create it"),
    RefusalReason.NODE_SELECTOR: ("their node selector is not allowed", "select only what the namespace allows"),
    RefusalReason.INVALID: ("their spec is not valid", "correct the field that the message names"),
    RefusalReason.FORBIDDEN: ("the API server forbids them", "mend what the message names"),
}
_CHOSEN_BY_OPENSHIFT = ("runAsUser", "fsGroup", "supplementalGroups", "seLinuxOptions")
_MOST_OTHERS = 4
_OBJECTS = {"count/replicasets.apps": "its new ReplicaSet", "count/jobs.batch": "a new Job"}
_SCOPE_VALUES = re.compile(r"PriorityClass In \[([^\]]+)\]")
CANNOT_BE_CREATED = "The pods cannot be created"


def diagnose_refusal(error: AdmissionError) -> Finding:
    finding = _finding(error).with_evidence(*the_refusal(error))
    return replace(finding, summary=_refused(error.why).summary) if error.why else finding


def with_own_reading(
    finding: Finding, error: AdmissionError, pending: PendingPods, source: Controller | None
) -> Finding:
    """Where the simulation refuses the pod for the same reason, it has the figures, and the edits that mend them.

    `source` is the object that people edit, in the cluster or in a manifest. A bare pod has none.
    """
    pod, snapshot = pending.pod, pending.snapshot
    found = list(refusals_of(pod.shape, snapshot, claims_to_make(source, snapshot)))
    found += [each for each in [QuotaUsage(snapshot).refusal(pod)] if each and each.unstated]
    same = next((each for each in found if each.reason == error.reason), None)
    if same is None:
        return finding
    if same.why:
        finding = replace(finding, summary=_refused(same.why).summary)
    others = [say("Also, {why}.", why=each.why or fields_wanted(each)) for each in found if each is not same]
    if others:
        finding = replace(finding, summary=say("{first} {second}", first=finding.summary, second=others[0]))
        finding = finding.with_evidence_first(*others[1:_MOST_OTHERS])
    return replace(finding, proposals=tuple(ways_to_comply(source, pending)) or finding.proposals)


def the_refusal(error: AdmissionError) -> list[Phrase]:
    return [say("The refusal: {message}", message=quote(error.message))] if error.message else []


def _as_it_says(text: str) -> tuple[Proposal]:
    return (Proposal(say(text), needs_quote=True),)


def _refused(why: Fact, *fixes: Proposal) -> Finding:
    return Finding(Cause.ADMISSION, say("{what}: {why}.", what=CANNOT_BE_CREATED, why=why), proposals=fixes)


def _finding(error: AdmissionError) -> Finding:
    name: Fact = say(" {name}", name=Code(error.name)) if error.name else ""
    match error.reason:
        case RefusalReason.QUOTA_EXCEEDED:
            return Finding(Cause.QUOTA, _quota_exceeded(error), proposals=_for_full_quota(error))
        case RefusalReason.QUOTA_NEEDS_FIELDS:
            where = listing(map(Code, error.containers)) if error.containers else "every container"
            advice = Proposal(say("set them on {where}, or give defaults in a LimitRange", where=where))
            return Finding(Cause.QUOTA, say("{rule}.", rule=capitalised(fields_wanted(error))), proposals=(advice,))
        case RefusalReason.QUOTA_SCOPE:
            return _no_quota_for_scope(error)
        case RefusalReason.QUOTA:
            summary = say("A resource quota refuses the pods.")
            return Finding(Cause.QUOTA, summary, proposals=_as_it_says("meet the quota, or have it raised"))
        case RefusalReason.WEBHOOK_DOWN:
            return _webhook_down(error)
        case RefusalReason.POD_SECURITY:
            return _security(error)
        case RefusalReason.NO_SERVICE_ACCOUNT:
            create = Proposal(say("create the service account, or correct its name"))
            return _refused(say("their service account{name} does not exist", name=name), create)
        case RefusalReason.UNKNOWN:
            summary = say("The pods cannot be created, for a reason that this tool does not know.")
            return Finding(Cause.UNKNOWN, summary, proposals=_as_it_says("mend what the message names"))
    meaning, what_to_do = _BY_ADMISSION[error.reason]
    return _refused(say(meaning, name=name), *_as_it_says(what_to_do))


def _for_full_quota(error: AdmissionError) -> tuple[Proposal, ...]:
    quota = Code(error.quota)
    if any(line.limit == "0" for line in error.exceeded):
        words = "do without what the quota {quota} bans, such as a priority class or a device, or ask its owner why"
        return (Proposal(say(words, quota=quota)),)
    less = say("ask for less, or scale down something else in the namespace")
    if any(line.name in _OBJECTS for line in error.exceeded):
        less = say("delete those that are no longer needed, and keep a shorter history")
    return Proposal(less), Proposal(say("raise the quota {quota}", quota=quota), "platform")


def fields_wanted(error: AdmissionError) -> Phrase:
    fields = listing(map(Code, error.unstated), 4)
    return say("the quota {quota} admits only pods that state {fields}", quota=Code(error.quota), fields=fields)


def _no_quota_for_scope(error: AdmissionError) -> Finding:
    values = _SCOPE_VALUES.search(error.message)
    what = (
        say("the priority class {names}", names=joined(map(Code, values[1].split()), " or "))
        if values
        else "their scope"
    )
    words = "Pods of {what} are allowed only where a ResourceQuota covers them, and this namespace has none."
    fixes = (
        Proposal(say("create a ResourceQuota whose scopeSelector covers them"), "platform"),
        Proposal(say("remove their priorityClassName, or what else puts them in that scope")),
    )
    return Finding(Cause.QUOTA, say(words, what=what), proposals=fixes)


def _security(error: AdmissionError) -> Finding:
    if not error.clauses:
        why = "they break the namespace's pod security rules"
        return _refused(why, *_as_it_says("change the pod's securityContext as the message says"))
    clauses = listing(map(quote, error.clauses), 4)
    if "security context constraint" not in error.message:
        why_not = say("the namespace's pod security rules refuse {clauses}", clauses=clauses)
        return _refused(why_not, Proposal(say("set the securityContext as the refusal spells out")))
    why_not = say("no security context constraint that they may use allows {clauses}", clauses=clauses)
    grant = Proposal(say("grant their service account an SCC that allows it"), "platform")
    if all(clause.startswith(_CHOSEN_BY_OPENSHIFT) for clause in error.clauses):
        return _refused(why_not, Proposal(say("remove that from the template, and let OpenShift choose")), grant)
    return _refused(why_not, Proposal(say("remove those settings, or the containers that need them")), grant)


def _webhook_down(error: AdmissionError) -> Finding:
    words = "the admission webhook {name} does not answer" if error.name else "an admission webhook does not answer"
    what_to_do = "repair the webhook, or its service"
    if "x509" in error.message:
        what_to_do = "renew the webhook's certificate, or correct the caBundle of its configuration"
    elif re.search(r'service "[^"]*" not found', error.message):
        what_to_do = "install the webhook's service again, or delete the WebhookConfiguration that was left behind"
    headline = say(words, name=Code(error.name))
    finding = _refused(headline, Proposal(say(what_to_do), "platform", needs_quote=True))
    return replace(finding, root_cause=RootCause(RootKind.COMPONENT, headline, subject=error.name or "webhook"))


def _quota_exceeded(error: AdmissionError) -> Phrase:
    figures, what = [], "the pods"
    for line in error.exceeded:
        used = say("{used} of {limit} {name} is used", name=Code(line.name), used=line.used, limit=line.limit)
        if line.name.startswith("count/") and line.name != "count/pods":
            what = _OBJECTS.get(line.name, "it")
            figures.append(used)
        else:
            figures.append(say("{used}, and a pod needs {asked}", used=used, asked=line.asked))
    summary = "The quota {quota} has no room for {what}: {figures}."
    return say(summary, quota=Code(error.quota), what=what, figures=joined(figures, "; "))
