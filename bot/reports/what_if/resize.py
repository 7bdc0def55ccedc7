"""Whether a rollout to other requests would finish, and the largest with which it would."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from msgspec import structs

from bot.fixes.advice import Proof, written
from bot.fixes.plan import Plan
from bot.fixes.policy import Ruling
from bot.fixes.ranking import FixOption
from bot.fixes.trials import trial_of
from bot.model.errors import UsageError
from bot.model.findings import Finding, Fix
from bot.model.proposals import JsonObject, Proposal
from bot.model.quantity import CPU, EPHEMERAL, MEMORY, Quantity, in_bytes, parse, spell
from bot.model.spec import Container, PodSpec, Resources
from bot.model.strategies import ON_DELETE, Strategy
from bot.model.text import Amount, Code, Fact, Phrase, listing, say
from bot.reports.fit.stalls import held_by_dead_nodes, stalled_update
from bot.reports.what_if.prospect import Prospect
from bot.reports.what_if.rehearsal import Rehearsal, RehearsalEnd
from bot.scheduling.changes import PatchPod, PatchTemplate, spec_after
from bot.scheduling.filters.node_resources.lower import round_down
from bot.simulation.desired import DesiredWorkload
from bot.simulation.limit_ranges import LimitRanges
from bot.simulation.replicas import replicas_of
from bot.simulation.rollout import Completes

ANY_GPU = "gpu"  # stands for the kind that the workload or the cluster has
_USUAL_GPU = "nvidia.com/gpu"

AskedRequests = Mapping[str, str]  # quantities, by resource


class MostOf(NamedTuple):
    resource: str
    amount: int | None  # None if no amount would do, with the other requests as they are asked


@dataclass(frozen=True)
class ResizeProspect:
    prospect: Prospect  # of the requests that were asked about, or else of the first of `most`
    container: str
    has_other_containers: bool
    now: Mapping[str, int]  # of the resources in question
    asked: AskedRequests
    most: Sequence[MostOf]  # on today's nodes
    beyond: Finding | None  # what stops more, if no size was asked about


def resize_prospect(rehearsal: Rehearsal, sizes: AskedRequests, container: str) -> ResizeProspect:
    """A resource whose quantity is empty is asked about only for the most that fits."""
    named = {_in_full(resource, rehearsal): quantity for resource, quantity in sizes.items()}
    return _Resizing(rehearsal, named or {MEMORY: "", CPU: ""}, container).conclude()


def size_in_words(resource: str, quantity: str) -> Fact:
    """Bytes are spelt exactly, since people copy them."""
    if resource == MEMORY:
        return quantity
    if in_bytes(resource):
        return say("{quantity} of {resource}", quantity=quantity, resource=resource)
    return Amount(resource, parse(resource, quantity), named=True)


def sizes_in_words(requests: AskedRequests) -> Fact:
    return listing((size_in_words(*pair) for pair in requests.items()), len(requests))


class _Resizing:
    def __init__(self, rehearsal: Rehearsal, sizes: AskedRequests, container: str) -> None:
        assert rehearsal.controller.template is not None
        self._rehearsal = rehearsal
        self._template = rehearsal.controller.template
        self._resources = list(sizes)
        self._asked = {resource: quantity for resource, quantity in sizes.items() if quantity}
        self._container = self._named(container) if container else self._main()  # as it is admitted
        for resource in sizes:
            self._refuse_if_set_elsewhere(resource)

    def conclude(self) -> ResizeProspect:
        most = [MostOf(resource, self._most(resource)) for resource in self._resources]
        resource, amount = next((each for each in most if each.amount), most[0])
        beyond = None
        if self._asked:
            prospect = self._prospect(self._asked, most)
        elif amount is None:
            prospect = self._prospect({resource: spell(resource, self._container.request(resource))}, ())
            prospect = replace(prospect, change=None)
        else:
            prospect = replace(self._prospect({resource: spell(resource, amount)}, ()), change=None)
            more = self._rehearsal.simulate(self._resized({resource: spell(resource, _next_above(resource, amount))}))
            beyond = self._rehearsal.why(more, with_fixes=False) if more.stall else None
        return ResizeProspect(
            prospect,
            container=self._container.name,
            has_other_containers=len(self._template.spec.all_containers) > 1,
            now={each: self._container.request(each) for each in self._resources},
            asked=self._asked,
            most=most,
            beyond=beyond,
        )

    def _admitted(self, containers: Sequence[Container]) -> list[Container]:
        names = {container.name for container in containers}
        return [each for each in self._rehearsal.pending.pod.spec.all_containers if each.name in names]

    def _named(self, name: str) -> Container:
        own = self._admitted(self._template.spec.all_containers)
        for container in own:
            if container.name == name.lower():
                return container
        label, names = self._rehearsal.workload.label, ", ".join(container.name for container in own)
        raise UsageError(f"The template of {label} has no container named {name[:100]}. It has: {names}.")

    def _main(self) -> Container:
        resources = [*self._resources, MEMORY, CPU]
        return max(self._admitted(self._template.spec.containers), key=lambda each: list(map(each.request, resources)))

    def _refuse_if_set_elsewhere(self, resource: str) -> None:
        label = self._rehearsal.workload.label
        if self._rehearsal.pending.is_autoscaled(self._container.name, resource) or self._is_overruled(resource):
            raise UsageError(
                f"A VerticalPodAutoscaler sets the {resource} of the new pods of {label}, whatever the template says. "
                "Change its minAllowed or maxAllowed instead."
            )
        whole = self._template.spec.resources
        if whole and resource in whole.requests | whole.limits:
            raise UsageError(f"{label} states {resource} for the pod as a whole. To try another figure, use fit.")

    def _is_overruled(self, resource: str) -> bool:
        """As the live pods show, where no VerticalPodAutoscaler is in view."""
        pending = self._rehearsal.pending
        live = [pending.narrowed([pod], ()) for pod in self._rehearsal.desired.existing[-1:]]
        return any(each.is_autoscaled(self._container.name, resource) for each in live)

    def _figures(self, requests: AskedRequests) -> Resources:
        """The requests, and the limits that the API server would not leave as they are."""
        limits: dict[str, Quantity] = {}
        for resource, quantity in requests.items():
            limit = self._container.resources.limits.get(resource)
            must_be_equal = resource not in (CPU, MEMORY, EPHEMERAL)
            if must_be_equal or (limit is not None and parse(resource, limit) < parse(resource, quantity)):
                limits[resource] = quantity
        return Resources(dict(requests), limits)

    def _edited(self, spec: PodSpec, requests: AskedRequests) -> PodSpec:
        figures = self._figures(requests)

        def edit(container: Container) -> Container:
            if container.name != self._container.name:
                return container
            old = container.resources
            resources = Resources(old.requests | figures.requests, old.limits | figures.limits)
            return structs.replace(container, resources=resources)

        containers, init_containers = tuple(map(edit, spec.containers)), tuple(map(edit, spec.init_containers))
        return structs.replace(spec, containers=containers, init_containers=init_containers)

    def _is_as_now(self, requests: AskedRequests) -> bool:
        return all(parse(resource, each) == self._container.request(resource) for resource, each in requests.items())

    def _resized(self, requests: AskedRequests) -> DesiredWorkload:
        """Every pod is replaced, even where the strategy would leave some to people."""
        rehearsal = self._rehearsal
        desired = rehearsal.desired
        if requests != self._asked or not self._is_as_now(requests):  # to ask for what it has starts no rollout
            template = structs.replace(self._template, spec=self._edited(self._template.spec, requests))
            controller = rehearsal.with_spec(template=template)
            desired = replace(rehearsal.running.with_template(template), controller=controller)
            if not desired.pods and not rehearsal.workload.behavior.one_pod_per_node:
                desired = replace(desired, pods=replicas_of(controller, rehearsal.running.shape_from(template, ""), 1))
        return replace(desired, strategy=Strategy()) if self._leaves_pods else desired

    @property
    def _leaves_pods(self) -> bool:
        strategy = self._rehearsal.desired.strategy
        return strategy.type == ON_DELETE or strategy.partition > 0

    def _most(self, resource: str) -> int | None:
        """A figure that a person would write, unless the one that was asked about is larger and fits too."""
        if self._rehearsal.cannot_start or held_by_dead_nodes(
            self._resized({resource: "0"}), self._rehearsal.live.index
        ):
            return None
        index, ranges = self._rehearsal.live.index, LimitRanges(self._rehearsal.live.snapshot, self._namespace)

        @cache
        def resized(amount: int) -> DesiredWorkload:
            return self._resized({**self._asked, resource: spell(resource, amount)})

        @cache
        def fits(amount: int) -> bool:
            return self._rehearsal.simulate(resized(amount)).finishes

        def is_too_much(amount: int) -> bool:
            amount = round_down(resource, amount)
            oversteps = [each for pod in resized(amount).pods[:1] for each in ranges.overstepped_by_pod(pod.spec)]
            is_too_little = not amount or any(each.resource == resource and each.field != "max" for each in oversteps)
            return not is_too_little and not fits(amount)

        largest = max((node.allocatable.get(resource, 0) for node in index.nodes), default=0)
        found = round_down(resource, bisect_left(range(1, largest + 1), True, key=is_too_much))
        asked = parse(resource, self._asked.get(resource, 0))
        if asked > found and self._rehearsal.simulate(self._resized(self._asked)).finishes:
            return asked
        return found if found and fits(found) else None

    @property
    def _namespace(self) -> str:
        return self._rehearsal.workload.namespace

    def _prospect(self, requests: AskedRequests, most: Sequence[MostOf]) -> Prospect:
        rehearsal = self._rehearsal
        desired = self._resized(requests)
        attempt = rehearsal.attempt(desired)
        preempting = rehearsal.by_preempting(attempt)
        reached = preempting if preempting and preempting.finishes else attempt
        prospect = Prospect(
            rehearsal.workload,
            len(desired.pods),
            running=reached.running,
            new_nodes=reached.new_nodes,
            preempted=reached.preempted,
            stuck_now=rehearsal.stuck is not None,
            notes=[*self._notes(requests), *rehearsal.notes()],
            unchecked=list(rehearsal.unchecked(reached)),
        )
        held = held_by_dead_nodes(desired, rehearsal.live.index)
        if obstacle := rehearsal.why_none_starts() if rehearsal.cannot_start else held:
            return replace(prospect, running=0, obstacle=obstacle, new_nodes=())
        if reached.stall:
            update = stalled_update(reached.stall)
            rule = update.rule if update and update.end_fits else None
            return replace(prospect, obstacle=self._obstacle(reached, most), old_pods_stay=rule)
        doubts, too_little = list(rehearsal.doubts(reached)), list(self._below_use(requests))
        is_worth_trying = not (self._is_as_now(requests) or too_little or (doubts and rehearsal.stuck))
        change = self._change(requests, reached) if is_worth_trying else None
        return replace(prospect, doubts=[*doubts, *too_little], change=change)

    def _obstacle(self, stalled: RehearsalEnd, most: Sequence[MostOf]) -> Finding:
        """Its fixes keep the size. After the best of them comes the most that fits, if that is no deep cut."""
        finding = self._rehearsal.why(stalled)
        ask_again = say("Then ask again, for the command that resizes it.")
        fixes = [fix for fix in finding.fixes if not _edits_containers(fix, stalled)][:1]
        if not self._is_as_now(self._asked):
            fixes = [fix.with_cost(ask_again) for fix in fixes]
        for resource, amount in most:
            less = {**self._asked, resource: spell(resource, amount or 0)}
            is_mild = 2 * (amount or 0) >= parse(resource, self._asked.get(resource, 0)) > 0
            if is_mild and resource in (CPU, MEMORY) and not self._is_as_now(less) and not any(self._below_use(less)):
                attempt = self._rehearsal.simulate(self._resized(less))
                if attempt.finishes and not any(self._rehearsal.doubts(attempt)):
                    fixes.append(self._change(less, attempt, "if that is enough, request {sizes} instead"))
                    break
        return structs.replace(finding, fixes=tuple(fixes))

    def _change(self, requests: AskedRequests, finished: RehearsalEnd, words: str = "request {sizes}") -> Fix:
        figures = self._figures(requests)
        resources: JsonObject = {"requests": figures.requests}
        if figures.limits:
            resources["limits"] = figures.limits
        is_init = any(each.name == self._container.name for each in self._template.spec.init_containers)
        patch = {
            "initContainers" if is_init else "containers": [{"name": self._container.name, "resources": resources}]
        }
        edit = PatchTemplate(lambda spec: self._edited(spec, requests), patch)
        costs = tuple(self._costs(figures))
        plan = Plan((Proposal(say(words, sizes=sizes_in_words(requests)), changes=(edit,), costs=costs),))
        trial = replace(trial_of(Completes(finished.controller), []), plan=plan, preempted=())
        if self._leaves_pods:
            trial = replace(trial, deleted=())
        [fix] = written([FixOption(plan, Ruling(), trial)], self._rehearsal.pending, Proof())
        return fix

    def _costs(self, figures: Resources) -> Iterator[Phrase]:
        for resource, limit in figures.limits.items():
            if resource in (CPU, MEMORY, EPHEMERAL):
                old = size_in_words(resource, str(self._container.resources.limits[resource]))
                new = size_in_words(resource, str(limit))
                yield say("Its limit of {old} is below that, so it rises to {new} too.", old=old, new=new)
        if self._rehearsal.controller.spec.paused:
            yield say("Its rollout is paused, and has to be resumed.")

    def _below_use(self, requests: AskedRequests) -> Iterator[Phrase]:
        """Memory cannot be throttled, so a pod that uses more than it asks for is the first to be evicted."""
        used = self._rehearsal.pending.observed_use(self._container.name, MEMORY)
        if MEMORY in requests and parse(MEMORY, requests[MEMORY]) < used:
            words = "It has been seen to use {used}, which is more than {asked}, so it could be evicted."
            yield say(words, used=Amount(MEMORY, used), asked=requests[MEMORY])

    def _notes(self, requests: AskedRequests) -> Iterator[Phrase]:
        rehearsal = self._rehearsal
        used = rehearsal.pending.observed_use(self._container.name, CPU)
        if CPU in requests and parse(CPU, requests[CPU]) < used:
            yield say("It has been seen to use {used}, which is more than that.", used=Amount(CPU, used, named=True))
        if self._asked and self._is_as_now(requests):
            yield say("That is what its template asks for now.")
        elif self._leaves_pods:
            strategy = rehearsal.desired.strategy
            rule = ON_DELETE if strategy.type == ON_DELETE else f"partition: {strategy.partition}"
            words = "With {rule}, it leaves pods on the old template. This is for when all are replaced, one by one."
            yield say(words, rule=Code(rule))
        if not rehearsal.desired.pods and not rehearsal.workload.behavior.one_pod_per_node:
            yield say("It has no replicas now, so this is for one.")


def _edits_containers(fix: Fix, stalled: RehearsalEnd) -> bool:
    """Its command would start from a size that the cluster does not have yet."""
    spec = stalled.controller.desired.pods[0].spec
    after = spec_after(spec, fix.changes)
    patched = [change.after for change in fix.changes if isinstance(change, PatchPod)]
    return any(each.all_containers != spec.all_containers for each in (after, *patched))


def _next_above(resource: str, amount: int) -> int:
    """The next figure that a person would write."""
    candidates = range(amount, 2 * amount + 2)
    position = bisect_left(candidates, True, key=lambda each: round_down(resource, each) > amount)
    return amount + position


def _in_full(resource: str, rehearsal: Rehearsal) -> str:
    if resource != ANY_GPU:
        return resource
    for known in (rehearsal.pending.pod.requests, rehearsal.live.index.resources):
        gpus = sorted(name for name in known if name.endswith("/gpu"))
        if len(gpus) > 1:
            raise UsageError(f"gpu could be {' or '.join(gpus)}. Name it in full.")
        if gpus:
            return gpus[0]
    return _USUAL_GPU
