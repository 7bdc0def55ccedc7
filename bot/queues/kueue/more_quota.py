"""Proposals to raise a ClusterQueue's quota."""

from collections.abc import Iterator, Sequence

from msgspec import json

from bot.model import kinds
from bot.model.kueue import ClusterQueue
from bot.model.proposals import Proposal
from bot.model.quantity import rounded_up, spell
from bot.model.text import Code, listing, say
from bot.queues.kueue.flavors import Shortage
from bot.queues.words import on_object, one_and_then


def with_quota(ways: Sequence[Proposal], short: Sequence[Shortage], queue: ClusterQueue) -> list[Proposal]:
    """Each way to room, together with the quota that is short too."""
    if not short:
        return list(ways)
    more_quota = _raise_quota(short, queue)
    return [one_and_then(way, more_quota._replace(costs=())) for way in ways] or [more_quota]


def _raise_quota(short: Sequence[Shortage], queue: ClusterQueue) -> Proposal:
    """By all that is short, in every resource."""
    figures, operations = [], []
    for flavor, resource, asked, room in short:
        wanted = spell(resource, rounded_up(resource, room.nominal + asked - room.free))
        figures.append(
            say("{resource} in {flavor} to {wanted}", resource=Code(resource), flavor=Code(flavor), wanted=wanted)
        )
        operations += [{"op": "replace", "path": path, "value": wanted} for path in _paths(queue, flavor, resource)]
    patch = on_object("patch", kinds.CLUSTER_QUEUE, queue, "--type=json", "-p", json.encode(operations).decode())
    return Proposal(
        say("raise the queue's {figures}", figures=listing(figures, len(figures))),
        "platform",
        costs=(say("Quota adds no nodes: they must be there, or come."),),
        commands=(patch,) if len(operations) == len(short) else (),
        target=queue,
    )


def _paths(queue: ClusterQueue, flavor: str, resource: str) -> Iterator[str]:
    for group_at, group in enumerate(queue.spec.resource_groups):
        for flavor_at, quotas in enumerate(group.flavors):
            for at, quota in enumerate(quotas.resources):
                if (quotas.name, quota.name) == (flavor, resource):
                    yield f"/spec/resourceGroups/{group_at}/flavors/{flavor_at}/resources/{at}/nominalQuota"
