"""What a trace finds."""

from collections.abc import Iterable
from typing import NamedTuple

from bot.components.health import Health
from bot.model.causes import Cause
from bot.model.findings import Finding, RootCause, RootKind
from bot.model.proposals import Proposal
from bot.model.text import Fact, Phrase, say


class Trace(NamedTuple):
    summary: Phrase
    proposals: tuple[Proposal, ...]
    evidence: tuple[Phrase, ...] = ()
    root_cause: RootCause | None = None
    is_whole: bool = True  # no change that a simulation would find, such as a new node or a rollback, is the way out

    def as_finding(self, cause: Cause, evidence: Iterable[Phrase] = ()) -> Finding:
        return Finding(
            cause,
            self.summary,
            (*self.evidence, *evidence),
            self.proposals,
            open_to_trials=not self.is_whole,
            root_cause=self.root_cause,
        )


def of_component(symptom: Fact, title: Fact, health: Health, *, subject: str) -> Trace | None:
    """None if the component is well. `subject` is the same for all that it holds up."""
    if health.fault is None or health.remedy is None:
        return None
    headline = say("{title}{which} {fault}", title=title, which=health.aside, fault=health.fault)
    advice = health.remedy._replace(text=say("mend {title}: {advice}", title=title, advice=health.remedy.text))
    return of_platform(symptom, headline, advice, subject=subject)


def of_platform(symptom: Fact, headline: Phrase, advice: Proposal, *, subject: str) -> Trace:
    summary = say("{symptom}: {headline}.", symptom=symptom, headline=headline)
    return Trace(summary, (advice,), root_cause=RootCause(RootKind.COMPONENT, headline, subject=subject))


def read_log(title: Fact, health: Health) -> Proposal:
    """For a component that looks well, and yet does not do its part."""
    text = say("read the log of {title}", title=title)
    return Proposal(text, "platform", commands=(health.logs,), needs_quote=True)
