"""Traces a webhook that does not answer: to its own pods, and round the circle where it refuses what those need."""

from bot.components import known
from bot.components.health import health_of
from bot.components.programs import Program
from bot.diagnosis.traces.trace import Trace, of_component, of_platform
from bot.model.proposals import Proposal
from bot.model.snapshot import Snapshot
from bot.model.text import Code, Fact, Phrase, say
from bot.model.workloads import Workload
from bot.signals import refusal
from bot.signals.refusal import AdmissionError, RefusalReason


def trace_webhook(error: AdmissionError, workload: Workload, snapshot: Snapshot) -> Trace | None:
    backend = known.backend(snapshot, *error.service) if error.service else None
    if backend is None:
        return None
    health = health_of(backend)
    if health.fault and (backend.namespace, backend.kind, backend.name) == workload:
        return _way_out("It cannot recover alone", error, backend, is_backend=True)
    symptom = "The pods cannot be created"
    return _circle(symptom, error, backend, snapshot) or of_component(
        symptom, _title(error), health, subject=error.name
    )


def refusing(symptom: Fact, program: Program, snapshot: Snapshot) -> Trace | None:
    """For a program that has no pod, if that is the doing of a webhook which waits for it."""
    error = _unanswered(program, snapshot)
    backend = known.backend(snapshot, *error.service) if error and error.service else None
    return _circle(symptom, error, backend, snapshot) if error and backend else None


def _title(error: AdmissionError) -> Phrase:
    return say("the admission webhook {name}", name=Code(error.name))


def _unanswered(program: Program, snapshot: Snapshot) -> AdmissionError | None:
    controller = program.controller
    if controller is None:
        return None
    failed = refusal.in_condition(controller) or refusal.in_events(controller, snapshot)
    error = refusal.admission_error(failed.message) if failed else None
    return error if error and error.reason == RefusalReason.WEBHOOK_DOWN else None


def _circle(symptom: Fact, error: AdmissionError, backend: Program, snapshot: Snapshot) -> Trace | None:
    if health_of(backend).fault is None:
        return None
    waits_for_a_node = bool(backend.pods) and all(pod.pending for pod in backend.pods)
    for needed in (backend, *(known.network_plugins(snapshot) if waits_for_a_node else ())):
        own = _unanswered(needed, snapshot)
        if own and own.name == error.name:
            return _way_out(symptom, error, needed, is_backend=needed is backend)
    return None


def _way_out(symptom: Fact, error: AdmissionError, needed: Program, *, is_backend: bool) -> Trace:
    words = "{title} refuses the network plugin{which}, without which its own pods cannot run"
    step = "exempt the plugin's namespace with a namespaceSelector, or set failurePolicy to Ignore until it runs"
    if is_backend:
        words = "{title} refuses the very pods{which} that would serve it"
        step = "exempt their namespace with a namespaceSelector, or set failurePolicy to Ignore until they run"
    headline = say(words, title=_title(error), which=needed.aside)
    advice = Proposal(say(step), "platform", costs=(say("What is exempt or ignored is not checked by the webhook."),))
    return of_platform(symptom, headline, advice, subject=error.name)
