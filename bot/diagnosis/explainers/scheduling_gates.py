"""A pod with a scheduling gate is not offered to the scheduler until whatever set the gate removes it."""

from bot.diagnosis.explainers.explainer import Contribution, Explainer, UnscheduledPods
from bot.model.causes import Cause
from bot.model.findings import Finding
from bot.model.proposals import Proposal
from bot.model.text import Code, listing, say


class SchedulingGates(Explainer):
    def explain(self, unscheduled: UnscheduledPods) -> Contribution | None:
        gates = [gate.name for gate in unscheduled.pending.pod.spec.scheduling_gates]
        if not gates:
            return None
        words = "The pod is held back on purpose, by the scheduling gate {gates}."
        summary = say(words, gates=listing(map(Code, gates)))
        if any("kueue" in gate for gate in gates):
            advice = say("Kueue removes its gate when the queue has quota; see the status of its Workload")
        else:
            advice = say("ask what set the gate why it has not removed it")
        return Contribution(Finding(Cause.GATED, summary, proposals=(Proposal(advice),)), before_filters=True)
