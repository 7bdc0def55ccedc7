"""For pods that admission refuses: the least that gets them admitted, however many rules stand in the way.

One refusal is mended, the template is admitted again, and so on until nothing refuses it.
"""

from collections.abc import Iterator
from functools import reduce

from msgspec.structs import replace

from bot.fixes import missing_objects
from bot.fixes.figures import NewFigures, new_figures
from bot.fixes.looser_rules import looser_rules
from bot.fixes.merge_patch import combined, patched
from bot.fixes.namespace_defaults import namespace_defaults
from bot.fixes.plan import Plan
from bot.fixes.template_patch import edit_between
from bot.model import kinds
from bot.model.controllers import Controller
from bot.model.kinds import AnyKind
from bot.model.managers import operator_of
from bot.model.meta import Meta
from bot.model.proposals import Idea, JsonObject, Proposal
from bot.model.quantity import CPU, MEMORY, exact, resource_name
from bot.model.snapshot import Snapshot
from bot.model.spec import Container, PodSpec, Template
from bot.model.storage import Claim
from bot.model.text import Amount, Code, Fact, Phrase, listing, say, without_repeats
from bot.scheduling.changes import PatchTemplate
from bot.scheduling.pending_pods import PendingPods
from bot.simulation import refusals
from bot.simulation.pod_security import SecurityLevel, Violation, violations
from bot.simulation.replicas import shape_of

_MOST_ROUNDS = 40
_PAST_LIMIT = {MEMORY: "{name} is killed if it uses more memory.", CPU: "{name} is slowed if it wants more CPU."}
_MAY_BE_ROOT = say("If an image runs as root, the node will not start it: then set a runAsUser too.")


def ways_to_comply(source: Controller | None, pending: PendingPods) -> Iterator[Proposal]:
    """`source` is the object that people edit; a bare pod has none. Room in a quota is left to the trial to supply."""
    template = source.template if source and source.template else Template(spec=pending.pod.spec)
    mending = _Mending(template, pending)
    is_mended = mending.mend_all()
    steps = mending.steps
    yield from mending.advice
    if source and (operator := operator_of(source)):
        yield from namespace_defaults(pending, operator)
    if is_mended and steps:
        yield mending.as_proposal()
    if not is_mended or not steps or any(step.idea > Idea.COMPLY for step in steps):
        yield from looser_rules(pending, claims_to_make(source, pending.snapshot))


def claims_to_make(source: Controller | None, snapshot: Snapshot) -> list[Claim]:
    """Those of a StatefulSet's last pod that do not exist yet."""
    if source is None or not source.desired:
        return []
    last = f"{source.name}-{source.first_ordinal + source.desired - 1}"
    claims = [
        Claim.of(Meta(f"{each.metadata.name}-{last}", source.namespace), each.spec)
        for each in source.spec.volume_claim_templates
    ]
    return [claim for claim in claims if snapshot.get(kinds.VOLUME_CLAIM, claim.name, claim.namespace) is None]


class _Mending:
    def __init__(self, template: Template, pending: PendingPods) -> None:
        self._template = template
        self._pending = pending
        self._snapshot, self._namespace = pending.snapshot, pending.pod.namespace
        self._level = SecurityLevel.of(self._snapshot.namespace_labels(self._namespace))
        self._patch: JsonObject = {}
        self._written = template.spec
        self._steps: list[Proposal] = []
        self._resized: dict[str, bool] = {}  # by container: whether a figure is a guess
        self.advice: list[Proposal] = []  # in words, for what no command can mend

    @property
    def _admitted(self) -> PodSpec:
        return self._as_admitted(self._written)

    def _as_admitted(self, written: PodSpec) -> PodSpec:
        pending = self._pending
        template = replace(self._template, spec=written)
        return shape_of(pending.workload, template, "", self._snapshot, like=pending.workload_pods).needs.spec

    @property
    def steps(self) -> list[Proposal]:
        return [*self._steps, *map(self._resizing, self._resized)]

    def mend_all(self) -> bool:
        for kind, name in refusals.missing_objects(self._admitted, self._namespace, self._snapshot):
            self._mend_name(kind, name)
        for key, value, _ in refusals.selector_conflicts(self._admitted, self._namespace, self._snapshot):
            text = say("select {pair}", pair=Code(f"{key}={value}"))
            cost = say("It then runs on other nodes than it was written for.")
            self._add(Proposal(text, idea=Idea.RELAX, costs=(cost,)), {"nodeSelector": {key: value}})
        return self._mend_security() and self._mend_figures()

    def as_proposal(self) -> Proposal:
        plan = Plan(tuple(self.steps))
        changes = plan.changes
        if self._patch:
            before = self._as_admitted(self._template.spec)
            changes += (PatchTemplate(edit_between(before, self._admitted), self._patch),)
        doubts = without_repeats(step.doubt for step in plan.steps if step.doubt)
        whole = plan.as_one()._replace(idea=max(plan.ideas), changes=changes, doubt=next(iter(doubts), None))
        return reduce(Proposal.with_cost, doubts[1:], whole)

    def _add(self, step: Proposal | None, patch: JsonObject) -> None:
        self._steps += filter(None, [step])
        self._patch = combined(self._patch, patch)
        self._written = patched(self._template.spec, self._patch)

    def _in_container(self, name: str, patch: JsonObject) -> JsonObject | None:
        """None for one that a webhook injects, which no edit of the template reaches."""
        for field, containers in (
            ("containers", self._written.containers),
            ("initContainers", self._written.init_containers),
        ):
            if any(container.name == name for container in containers):
                return {field: [{"name": name, **patch}]}
        return None

    def _mend_name(self, kind: AnyKind, name: str) -> None:
        step, patch = missing_objects.mend(kind, name, self._pending)
        self._add(step, patch)
        if step.idea == Idea.RELAX:
            self.advice.append(missing_objects.ask_for(kind, name))

    def _mend_security(self) -> bool:
        found = violations(self._admitted, self._level)
        groups: dict[tuple[bool, str], list[Violation]] = {}
        for violation in found:
            patch = violation.patch
            if patch and violation.container:
                patch = self._in_container(violation.container, patch)
            if patch is None:
                return False
            self._add(None, patch)
            groups.setdefault((violation.is_lacking, violation.container), []).append(violation)
        alike: dict[tuple[bool, tuple[str, ...]], list[str]] = {}
        for (is_lacking, container), its in groups.items():
            alike.setdefault((is_lacking, tuple(violation.setting for violation in its)), []).append(container)
        for (is_lacking, settings), containers in alike.items():
            owners = listing(Code(container) if container else "the pod" for container in containers)
            named = listing(map(Code, settings), 4)
            self._steps.append(self._giving(named, owners) if is_lacking else self._removing(named, owners, containers))
        return True

    def _giving(self, settings: Fact, owners: Fact) -> Proposal:
        spec, before = self._admitted, self._as_admitted(self._template.spec)
        may_be_root = False
        for old, new in zip(before.all_containers, spec.all_containers, strict=True):
            was_vouched_for = old.security_context.run_as_non_root or before.security_context.run_as_non_root
            must_not_be = new.security_context.run_as_non_root or spec.security_context.run_as_non_root
            has_user = new.security_context.run_as_user or spec.security_context.run_as_user
            may_be_root |= bool(must_not_be and not was_vouched_for and not has_user)
        text = say("give {owners} {settings}", owners=owners, settings=settings)
        return Proposal(text, idea=Idea.COMPLY, doubt=_MAY_BE_ROOT if may_be_root else None)

    def _removing(self, settings: Fact, owners: Fact, containers: list[str]) -> Proposal:
        """Where those containers serve without them, that only puts a field back."""
        text = say("remove {settings} from {owners}", owners=owners, settings=settings)
        for spec in {pod.shape.needs: pod.spec for pod in self._pending.workload_pods if pod.ready}.values():
            if all(_container(spec, name) for name in containers if name) and not violations(spec, self._level):
                cost = say("Its serving pods run without that, but the rest of the rollout may rely on it.")
                return Proposal(text, idea=Idea.PUT_BACK, costs=(cost,))
        return Proposal(text, idea=Idea.RELAX, doubt=say("It may not work without {settings}.", settings=settings))

    def _mend_figures(self) -> bool:
        for _ in range(_MOST_ROUNDS):
            admitted = self._admitted
            figures = next(new_figures(admitted, self._written, self._pending), None)
            if figures is None:
                return True
            if not self._resize(figures, admitted):
                return False
        return False

    def _resize(self, figures: NewFigures, admitted: PodSpec) -> bool:
        name = figures.container
        stated = _container(self._written, name)
        if stated is None or figures.request < 0 or figures.limit == 0:
            return False
        now = _container(admitted, name) or stated
        patch = self._in_container(name, {"resources": figures.as_patch(stated.resources, now.resources)})
        self._add(None, patch or {})
        self._resized[name] = self._resized.get(name, False) or figures.is_guess
        return True

    def _resizing(self, name: str) -> Proposal:
        before, after = _container(self._template.spec, name), _container(self._written, name)
        assert before is not None
        assert after is not None
        words, costs, is_cut = [], [], False
        for side, old, new in (
            ("request", before.resources.requests, after.resources.requests),
            ("limit", before.resources.limits, after.resources.limits),
        ):
            for resource in sorted(resource for resource in new if new[resource] != old.get(resource)):
                figure = say("{resource} {side}", resource=resource_name(resource), side=side)
                words.append(say("a {figure} of {amount}", figure=figure, amount=str(new[resource])))
                is_cut |= exact(new[resource]) < exact(old.get(resource, 0))
                if side == "limit" and resource in _PAST_LIMIT:
                    costs.append(say(_PAST_LIMIT[resource], name=Code(name)))
        if self._resized[name]:
            costs.insert(0, say("That is a guess, since nothing shows what {name} needs.", name=Code(name)))
        text = say("give {name} {figures}", name=Code(name), figures=listing(words, len(words)))
        return Proposal(text, idea=Idea.CUT if is_cut else Idea.COMPLY, costs=tuple(costs), doubt=self._doubt(after))

    def _doubt(self, resized: Container) -> Phrase | None:
        name, limit = Code(resized.name), resized.resources.limits.get(MEMORY)
        used = self._pending.observed_use(resized.name, MEMORY)
        if limit and exact(limit) < used:
            return say("{name} has been seen to use {used}.", name=name, used=Amount(MEMORY, used, named=True))
        is_application = resized.name == self._written.containers[0].name  # helpers seldom need more than is guessed
        if limit and is_application and self._resized[resized.name]:
            return say("It may need much more memory.")
        return None


def _container(spec: PodSpec, name: str) -> Container | None:
    return next((container for container in spec.all_containers if container.name == name), None)
