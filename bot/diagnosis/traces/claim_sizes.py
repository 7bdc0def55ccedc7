"""For a StatefulSet whose new claims a LimitRange refuses: the same claims, made by hand at a size that it allows."""

from collections.abc import Iterator

from bot.diagnosis.traces import claim_commands
from bot.diagnosis.traces.claim_edits import EditClaim, of_size
from bot.diagnosis.traces.claim_mends import MOST_REPLICAS
from bot.fixes.patches import target
from bot.model import kinds
from bot.model.managers import manager_of
from bot.model.meta import Meta
from bot.model.proposals import Idea, Proposal, kubectl
from bot.model.quantity import parse
from bot.model.storage import Claim
from bot.model.text import Code, Count, listing, say
from bot.scheduling.pending_pods import PendingPods
from bot.simulation.claims import MakeClaims
from bot.simulation.limit_ranges import LimitRanges


def claims_within_bounds(pending: PendingPods) -> Iterator[Proposal]:
    controller, snapshot, namespace = pending.controller, pending.snapshot, pending.workload.namespace
    if controller is None or controller.desired > MOST_REPLICAS:
        return
    made: list[Claim] = []
    edits: dict[int, EditClaim] = {}
    share = 1.0  # of what it asks for
    for at, template in enumerate(controller.spec.volume_claim_templates):
        names = (f"{template.metadata.name}-{pod_name}" for pod_name in controller.pod_names(controller.desired))
        labels = template.metadata.labels | pending.template.metadata.labels if pending.template else {}
        claims = [Claim.of(Meta(name, namespace, labels=labels), template.spec) for name in names]
        claims = [claim for claim in claims if snapshot.lacks(kinds.VOLUME_CLAIM, claim.name, namespace)]
        overstep = next(LimitRanges(snapshot, namespace).overstepped_by_claim(claims[0]), None) if claims else None
        if overstep:
            edits[at] = EditClaim(of_size(parse("storage", overstep.bound)))
            made += map(edits[at].applied, claims)
            share = min(share, made[-1].size / max(1, claims[0].size))
    manager = manager_of(controller)
    if not made or (manager and not manager.tool):  # an operator is the one to make the claims
        return
    sizes = listing(edit.words for edit in edits.values())
    mend_too = say("Then mend {field} too, or later replicas will be refused.", field=Code("volumeClaimTemplates"))
    yield Proposal(
        say("create {claims} with {sizes}", claims=Count(len(made), "claim"), sizes=sizes),
        idea=Idea.CUT if share < 1 else Idea.COMPLY,
        changes=(MakeClaims(made, claim_commands.as_yaml(made)),),
        costs=(mend_too,),
        doubt=say("That is less than half of what it asks for.") if share * 2 < 1 else None,
        notes=(claim_commands.how_to_mend_templates(controller, edits, target(pending.workload)),),
        commands=(kubectl(namespace, "create", "-f", "-"),),
    )
