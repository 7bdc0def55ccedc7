"""Going back to an earlier revision: what comes back, what is taken back, and how to do it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.fixes.differences import ChangedField
from bot.fixes.patches import target
from bot.model import kinds
from bot.model.controllers import Controller
from bot.model.managers import ARGO_CD, ManagedBy, manager_of
from bot.model.pods import Pod, refs
from bot.model.proposals import Idea, Proposal, kubectl
from bot.model.revisions import Revision
from bot.model.strategies import RollingUpdate, Strategy
from bot.model.templates import CONFIG_MAP, ConfigSource, SpecWithSources
from bot.model.text import At, Code, Fact, Phrase, joined, listing, say
from bot.model.workloads import Workload
from bot.scheduling.pending_pods import PendingPods
from bot.simulation.desired import DesiredWorkload, WorkloadChange
from bot.simulation.refusals import DEFAULT_ACCOUNT
from bot.simulation.starting import config_map_exists

_VERSION_LABELS = {"helm.sh/chart": "the chart", "app.kubernetes.io/version": "the app version"}
_GENERATED = re.compile(r"[-.](?:[a-z]*\d[a-z\d]*|[bcdfghkmt]{10})$")  # a version, or a hash of the content


@dataclass(frozen=True, eq=False)
class RollBack(WorkloadChange):
    earlier: DesiredWorkload

    def edit_workload(self, desired: DesiredWorkload) -> DesiredWorkload:
        return self.earlier


def rollback_step(
    controller: Controller, revision: Revision, earlier: DesiredWorkload, *, named: Sequence[ChangedField]
) -> Proposal:
    """`named` are the fields for its headline."""
    text = say("roll back to revision {number}", number=str(revision.number))
    comes_back = [say("with {old}", old=listing(old))] if (old := [each.old for each in named if each.old]) else []
    if gone := [each.new for each in named if each.new and not each.old]:
        comes_back.append(say("without {new}", new=listing(gone)))
    if comes_back:
        text = say("{text}, {what}", text=text, what=listing(comes_back))
    behind = behind_partition(earlier)
    doubt = None
    if revision.hash == controller.status.current_revision and all(pod.pending for pod in behind):
        # Behind a partition, a deleted pod comes back as the current revision, so the partition holds nothing back.
        unpartitioned = RollingUpdate(max_unavailable=earlier.strategy.max_unavailable)
        earlier = replace(earlier, strategy=Strategy(earlier.strategy.type, unpartitioned))
    elif stuck := [pod for pod in behind if pod.pending]:
        doubt = say("The update's partition keeps that from reaching {pods}.", pods=refs(stuck))
    step = Proposal(text, idea=Idea.ROLL_BACK, changes=(RollBack(earlier),), doubt=doubt)
    if manager := manager_of(controller):
        return step._replace(costs=(_way_back(manager, controller, revision),), is_manual=True)
    name = target(Workload.of_controller(controller))
    undo = kubectl(controller.namespace, "rollout", "undo", name, f"--to-revision={revision.number}")
    return step._replace(commands=(undo,))


def behind_partition(desired: DesiredWorkload) -> list[Pod]:
    """The outdated pods that a StatefulSet's update does not reach."""
    names = {pod.name for pod in desired.pods[: desired.strategy.partition]}
    return [pod for pod in desired.existing if pod in desired.outdated and pod.name in names]


def doubt_about_sources(
    old: SpecWithSources, present: SpecWithSources, pending: PendingPods, *, is_running: bool
) -> Phrase | None:
    """For new pods of `old`. What only that names may have been pruned, and of these kinds little is in view.

    A running pod vouches for a name that is kept from release to release, but not for one that each release makes anew.
    """
    snapshot, namespace = pending.snapshot, pending.pod.namespace
    named_now = {(source.kind, source.name) for source in present.sources}
    unsure = []
    for kind, name, *_ in old.sources:
        is_there = kind == CONFIG_MAP and config_map_exists(name, namespace, snapshot)
        if (kind, name) not in named_now and not is_there:
            unsure.append(ConfigSource(kind, name))
    account = old.service_account_name
    is_there = snapshot.get(kinds.SERVICE_ACCOUNT, account, namespace) is not None
    if account not in ("", DEFAULT_ACCOUNT, present.service_account_name) and not is_there:
        unsure.append(ConfigSource("ServiceAccount", account))
    if is_running:
        unsure = [source for source in unsure if _GENERATED.search(source.name)]
    if not unsure:
        return None
    words = "New pods would need {sources}, which the template no longer names and which may have been deleted."
    return say(words, sources=listing(source.title for source in dict.fromkeys(unsure)))


def _way_back(manager: ManagedBy, controller: Controller, revision: Revision) -> Phrase:
    """`kubectl rollout undo` would be undone, or leave the tool with a wrong idea of what runs."""
    if manager.is_helm_release:
        return _in_helm_history(manager, controller, revision)
    if manager.tool == ARGO_CD:
        words = "It belongs to {application}: revert the commit, or turn auto-sync off and roll back there."
        return say(words, application=manager.title)
    return say("It belongs to {manager}, so revert the change there.", manager=manager.title)


def _in_helm_history(manager: ManagedBy, controller: Controller, revision: Revision) -> Phrase:
    """Helm numbers its own revisions, and keeps them in Secrets. So the number is never known."""
    namespace = controller.metadata.annotations.helm_release_namespace or controller.namespace
    labels = revision.template.metadata.labels
    signs: list[Fact] = []
    for key, what in _VERSION_LABELS.items():
        if key in labels:
            signs.append(say("{what} {value}", what=what, value=Code(labels[key])))
    signs += [say("the image {image}", image=Code(container.image)) for container in revision.spec.containers[:1]]
    when = say("from about {time}", time=At(revision.created)) if revision.created else None
    words = (
        "It belongs to {release}, whose revisions have other numbers. In {history}, find the one {which}, "
        "and roll the whole release back to that number."
    )
    history = Code(f"helm -n {namespace} history {manager.name}")
    which = joined((when, say("with {signs}", signs=listing(signs))), " ")
    return say(words, release=manager.title, history=history, which=which)
