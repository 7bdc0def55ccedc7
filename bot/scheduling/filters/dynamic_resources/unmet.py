"""What the blockers for a failed allocation have in common: the request that they are about, and its devices."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from bot.model.text import Code, Fact, Listing, Phrase, capitalised, joined, listing, say
from bot.scheduling.blocker import Blocker, BlockerContext
from bot.scheduling.devices.allocations import Published
from bot.scheduling.devices.claims import ClaimOrigin, PodClaim
from bot.scheduling.devices.demand import Constraint, DeviceDemand, Option
from bot.scheduling.devices.selectors import Selection, verdicts
from bot.scheduling.filters.dynamic_resources import words
from bot.scheduling.node_sets import NodeSet, positions
from bot.scheduling.state import SchedulerState


@dataclass(eq=False)
class UnmetRequest(Blocker):
    claims: Sequence[PodClaim]
    demand: DeviceDemand
    number: int  # of the option that is at issue
    _best: dict[NodeSet, NodeSet] = field(default_factory=dict, init=False)

    @property
    def option(self) -> Option:
        return self.demand.options[self.number]

    @property
    def claim(self) -> PodClaim:
        return self.claims[self.option.claim]

    @property
    def class_name(self) -> Code:
        return Code(self.option.class_name)

    @property
    def asks(self) -> Phrase:
        """The start of a sentence."""
        wanted = words.devices(self.option.wanted, self.option.class_name)
        if self.claim.source is ClaimOrigin.RESOURCE:
            resource = Code(self.claim.source_name)
            return say("The pod asks for {resource}, which takes {wanted}", resource=resource, wanted=wanted)
        return say("{claim} asks for {wanted}", claim=capitalised(words.title(self.claim)), wanted=wanted)

    @property
    def passing(self) -> Fact:
        """It follows a number of devices."""
        return say(" that pass its selector") if self.option.selectors.of_request else ""

    @property
    def constraints(self) -> list[Constraint]:
        return [constraint for constraint in self.demand.constraints if self.number in constraint.options]

    @property
    def attributes(self) -> Listing:
        """Those that its devices must have in common."""
        return listing(Code(constraint.attribute) for constraint in self.constraints)

    def devices(
        self, state: SchedulerState, at: int, verdict: Selection = Selection.PASSES, *, number: int | None = None
    ) -> list[Published]:
        """Those that the node reaches, and of which the selectors say this: of this option, or of another."""
        option = self.option if number is None else self.demand.options[number]
        found = []
        for resource_slice in state.allocations.reach_of(at).slices:
            judged = zip(resource_slice.spec.devices, verdicts(option.selectors, resource_slice), strict=True)
            found += [(resource_slice, device) for device, its_verdict in judged if its_verdict is verdict]
        return found

    def best(self, among: NodeSet, score: Callable[[int], int]) -> NodeSet:
        """The node with the highest score. It is remembered, since that means counting the devices of them all."""
        if among not in self._best:
            self._best[among] = 1 << max(positions(among), key=score)
        return self._best[among]

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        [request] = [options for options in self.demand.requests if self.number in options]
        others = [self.demand.options[number] for number in request if number != self.number]
        if others and not self.aborts_scheduling:
            wanted = joined((words.devices(other.wanted, other.class_name) for other in others), " or ")
            yield say("It would also take {wanted}, with no more luck on {node}.", wanted=wanted, node=context.node)
