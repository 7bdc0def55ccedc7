"""The runs of a CronJob that wait: how to make one again, and how to stop more from piling up."""

from collections.abc import Iterator

from bot.fixes.patches import PatchWorkload, target
from bot.model.proposals import Command, Idea, Proposal, kubectl
from bot.model.text import Code, say
from bot.scheduling.pending_pods import PendingPods

_LONGEST_JOB_NAME = 63


def waiting_runs(pending: PendingPods) -> list[str]:
    """The names of the Jobs."""
    if not pending.workload.behavior.is_periodic or pending.from_manifest:
        return []
    made_by_runs = [pod.shape for pod in pending.replicas if not pod.shape.owner_behavior.is_periodic]
    return list(dict.fromkeys(shape.owner.name for shape in made_by_runs if shape.owner))


def stop_pile_up(pending: PendingPods) -> Proposal | None:
    runs, cron_job = waiting_runs(pending), pending.controller
    if len(runs) < 2 or (cron_job and (cron_job.spec.suspend or cron_job.spec.concurrency_policy != "Allow")):
        return None
    words = "The {count} runs that wait now all start when room appears. {suspend} stops new runs altogether."
    return Proposal(
        say("stop runs from piling up, with {policy}", policy=Code("concurrencyPolicy: Forbid")),
        idea=Idea.STOP_PILE_UP,
        changes=(PatchWorkload({"spec": {"concurrencyPolicy": "Forbid"}}),),
        costs=(say(words, count=len(runs), suspend=Code("suspend: true")),),
    )


def run_again(pending: PendingPods) -> Iterator[Command]:
    """A Job keeps the template that it was made with, and its CronJob does not make up for one that is deleted."""
    if runs := waiting_runs(pending):
        workload, suffix = pending.workload, "-again"
        name = runs[-1][: _LONGEST_JOB_NAME - len(suffix)].rstrip("-.") + suffix
        yield kubectl(workload.namespace, "create", "job", name, f"--from={target(workload)}")
        yield kubectl(workload.namespace, "delete", "job", *runs)
