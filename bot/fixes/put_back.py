"""Puts back only the fields that are at fault, and keeps the rest of a release."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import combinations, islice

import msgspec
from msgspec.structs import replace

from bot.fixes.differences import Bearing, ChangedField
from bot.fixes.failures import Failures
from bot.fixes.merge_patch import combined, patched
from bot.fixes.rollback import doubt_about_sources
from bot.fixes.template_patch import edit_between
from bot.model.pods import Shape
from bot.model.proposals import Idea, JsonObject, Proposal
from bot.model.revisions import Revision
from bot.model.spec import PodSpec
from bot.model.templates import SpecWithSources
from bot.model.text import Code, Phrase, listing, say
from bot.scheduling.changes import PatchTemplate, as_data, pod_after
from bot.scheduling.overlay import Overlay
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.replay import Replay
from bot.simulation.refusals import is_refused
from bot.simulation.running import RunningWorkload

_MOST_CHOICES, _MOST_TESTED = 2, 12
Fields = Sequence[ChangedField]


@dataclass(frozen=True)
class PutBack(PatchTemplate):
    """Fields of an earlier revision."""


class PutBacks:
    """`fields` are all in which the present template differs from that of `revision`."""

    def __init__(
        self, pending: PendingPods, running: RunningWorkload, failures: Failures, revision: Revision, fields: Fields
    ) -> None:
        self._pending = pending
        self._running = running
        self._failures = failures
        self._revision = revision
        self._fields = fields
        self._present = running.revisions[0]

    def steps(self, suspects: Fields, *, may_do: Callable[[Fields], bool], ready: int) -> Iterator[Proposal]:
        """`may_do` is a quick test of a choice of fields, and `ready` how many pods of the earlier revision are."""
        present, template = self._present, self._pending.template
        if template is None or template.spec != present.template.spec:  # a paused Deployment makes no new revision
            return
        for fields in self._choices(suspects, may_do):
            spec = self._spec_after(fields)
            if all(failure.is_in(present.spec) for failure in self._failures.all_in(spec)):
                step = self._step(fields)
                doubt = doubt_about_sources(spec, present.spec, self._pending, is_running=ready > 0)
                yield step._replace(doubt=step.doubt or doubt)

    def _choices(self, suspects: Fields, may_do: Callable[[Fields], bool]) -> Iterator[Fields]:
        """The fewest suspects that may do, and then all of them. Each with the fields that are seen to fail."""
        failing = self._failing_fields()
        if failing is None:
            return
        has_found = False
        for size in range(1, min(3, len(suspects))):
            few = ([*chosen, *failing] for chosen in islice(combinations(suspects, size), _MOST_TESTED))
            for fields in islice(filter(may_do, few), _MOST_CHOICES):
                has_found = True
                yield fields
            if has_found:
                break
        if 0 < len(suspects) + len(failing) < len(self._fields):  # else a rollback does the same, and restarts less
            yield [*suspects, *failing]

    def _step(self, fields: Fields) -> Proposal:
        actions = []
        if old := [field.old for field in fields if field.old]:
            actions.append(say("put back {old}", old=listing(old)))
        if new := [field.new for field in fields if field.new and not field.old]:
            actions.append(say("remove {new}", new=listing(new)))
        text = say("{actions}, as in revision {number}", actions=listing(actions), number=str(self._revision.number))
        kept = [field for field in self._fields if field not in fields]
        return Proposal(
            text,
            idea=Idea.PUT_BACK,
            changes=(self._change(fields),),
            costs=(say("That keeps {kept}, which may rely on what is undone.", kept=listing(map(as_change, kept))),),
            doubt=_parted_from_settings(fields, kept),
        )

    def _spec_after(self, fields: Fields) -> SpecWithSources:
        return patched(self._present.spec, _patch(fields))

    def _failing_fields(self) -> Fields | None:
        """Those without which the template keeps something that is seen to fail. None if no patch is rid of that."""
        if self._failures.of_present_template is None:
            return []
        about_starting = [field for field in self._fields if field.bearing.is_about_starting]
        is_unexplained = any(failure.crashed for failure in self._failures.all_in(self._present.spec))
        if is_unexplained and len(about_starting) > 1:  # any of them may be why
            return None
        fields = [field for field in about_starting if field.patch]
        if self._failures.all_in(self._spec_after(fields)):
            return None
        for field in sorted(fields, key=lambda field: field.bearing != Bearing.IMAGE):
            fewer = [other for other in fields if other is not field]
            if not self._failures.all_in(self._spec_after(fewer)):
                fields = fewer
        return fields

    def finds_node(self, fields: Fields) -> bool:
        pending = self._pending
        pod = self._running.desired.pods[0] if pending.is_outdated and not pending.pod.tied_to_node else pending.pod
        return bool(Replay(pod_after(pod, [self._change(fields)]), self._without_own_pods).fits)

    def is_admitted(self, fields: Fields) -> bool:
        return not is_refused(self._shape(self._spec_after(fields)), self._pending.snapshot)

    @cached_property
    def _without_own_pods(self) -> Overlay:
        return Overlay(self._pending.index).without(pod for pod in self._running.desired.existing if pod.holds_room)

    def _change(self, fields: Fields) -> PutBack:
        before, after = self._shape(self._present.spec), self._shape(self._spec_after(fields))
        return PutBack(edit_between(before.needs.spec, after.needs.spec), _patch(fields))

    def _shape(self, spec: SpecWithSources) -> Shape:
        template = replace(self._present.template, spec=msgspec.convert(as_data(spec), PodSpec))
        return self._running.shape_from(template, self._present.hash)


def as_change(field: ChangedField) -> Phrase:
    return field.new or say("the removal of {old}", old=field.old or "")


def _patch(fields: Fields) -> JsonObject:
    return reduce(combined, (field.patch or {} for field in fields), {})


def _parted_from_settings(fields: Fields, kept: Fields) -> Phrase | None:
    new_settings = {field.container for field in kept if field.bearing == Bearing.SETTINGS}
    for field in fields:
        if field.bearing == Bearing.IMAGE and field.container in new_settings:
            return say("The earlier image has not run with the new settings of {name}.", name=Code(field.container))
    return None
