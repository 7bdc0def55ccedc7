"""Whether a node is on its way, by what the cluster autoscaler or Karpenter has said about the pod."""

from bot.diagnosis.explainers.explainer import Contribution, Explainer
from bot.model import kinds
from bot.model.findings import advise
from bot.model.redaction import quote
from bot.model.text import Since, say
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.replay import Replay
from bot.signals.autoscaler import scale_up_requested_at
from bot.signals.scheduler import SchedulingStatus

_EVIDENCE = {
    "scaling-up": "The autoscaler says: {message}",
    "cannot-help": "The autoscaler will not add a node for it: {message}",
    "failed": "The autoscaler tried to add a node, and failed: {message}",
}


class Autoscaler(Explainer):
    needs = (kinds.EVENT,)
    subject = "whether an autoscaler is adding a node"

    def explain(self, pending: PendingPods, status: SchedulingStatus, replay: Replay | None) -> Contribution | None:
        autoscaler = status.autoscaler
        if autoscaler is None:
            return None
        evidence = (say(_EVIDENCE[autoscaler.state], message=quote(autoscaler.message)),)
        if autoscaler.state != "scaling-up":
            return Contribution(evidence=evidence, autoscaler=autoscaler)
        requested_at = scale_up_requested_at(pending.snapshot.events_of_pod(pending.pod), pending.snapshot)
        wait = say("wait for the new node; past a quarter of an hour, find out why it has not joined")
        return Contribution(
            lead=say("The autoscaler asked for a node for it {time} ago.", time=Since(requested_at)),
            evidence=evidence,
            fixes=(advise(wait, "platform"),),
            autoscaler=autoscaler,
            scaling_since=requested_at,
        )
