"""What a volume claim should have said. `claim_mends` finds the commands, since a claim cannot be edited."""

from dataclasses import dataclass

import msgspec

from bot.model.meta import Meta
from bot.model.proposals import Change, JsonObject, Proposal
from bot.model.quantity import spell
from bot.model.storage import Claim, SpecWithSource
from bot.model.text import Amount, Code, Listing, listing, say
from bot.scheduling.changes import as_data


@dataclass(frozen=True, eq=False)
class EditClaim(Change):
    fields: JsonObject  # of its spec, as the API spells them

    def applied(self, claim: Claim) -> Claim:
        """As it would be made again: with its labels, and nothing that the cluster has added."""
        metadata = Meta(claim.name, claim.namespace, labels=claim.labels)
        spec = as_data(claim.spec) | {"storageClassName": claim.class_name} | self.fields
        return Claim(metadata, msgspec.convert(spec, SpecWithSource))

    @property
    def words(self) -> Listing:
        shown = []
        for name, value in self.fields.items():
            if name == "resources":
                shown.append(f"storage: {value['requests']['storage']}")
            elif isinstance(value, list):
                shown.append(f"{name}: [{', '.join(value)}]")
            else:
                shown.append(f"{name}: {value}" if value else f'{name}: ""')
        return listing(map(Code, shown))


def of_size(size: int) -> JsonObject:
    return {"resources": {"requests": {"storage": spell("storage", size)}}}


def recreate(claim: Claim, fields: JsonObject) -> Proposal:
    edit = EditClaim(fields)
    edited, costs = edit.applied(claim), []
    if edited.size < claim.size:
        costs.append(say("That is less than the {size} that it asks for.", size=Amount("storage", claim.size)))
    if edited.spec.access_modes != claim.spec.access_modes and edited.spec.access_modes == ("ReadWriteOnce",):
        costs.append(say("Only pods on one node can then mount it."))
    return Proposal(say("recreate the claim with {fields}", fields=edit.words), changes=(edit,), costs=tuple(costs))
