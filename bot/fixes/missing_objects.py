"""For a ServiceAccount, PriorityClass or RuntimeClass that a pod names and that does not exist."""

from bot.model import kinds
from bot.model.kinds import AnyKind
from bot.model.meta import Meta, Object
from bot.model.policies import PriorityClass
from bot.model.proposals import Command, Idea, JsonObject, Proposal, kubectl
from bot.model.slips import elsewhere, is_own_name, meant_object
from bot.model.spec import PodSpec
from bot.model.text import Code, say
from bot.scheduling.pending_pods import PendingPods
from bot.simulation.objects import PutObject
from bot.simulation.refusals import DEFAULT_ACCOUNT, names_in

_FIELDS: dict[AnyKind, str] = {
    kinds.SERVICE_ACCOUNT: "serviceAccountName",
    kinds.PRIORITY_CLASS: "priorityClassName",
    kinds.RUNTIME_CLASS: "runtimeClassName",
}


def mend(kind: AnyKind, name: str, pending: PendingPods) -> tuple[Proposal, JsonObject]:
    """With its patch to the pod's spec. A name that live pods have is no slip: what it named has been deleted."""
    snapshot, namespace = pending.snapshot, pending.pod.namespace
    shapes = snapshot.shapes([("namespace", namespace)]) if kind.namespaced else snapshot.members
    user = pending.once(
        ("a pod that names", kind, name, namespace),
        lambda: next((shape.needs.spec for shape in shapes if names_in(shape.needs.spec)[kind] == name), None),
    )
    meant = None if user else meant_object(name, kind, snapshot, namespace if kind.namespaced else "")
    if meant and not (kind is kinds.SERVICE_ACCOUNT and _is_another_s(meant, name, pending)):
        correct = Proposal(say("correct the {kind} to {name}", kind=kind.name, name=Code(meant)), idea=Idea.CORRECT)
        if kind is kinds.SERVICE_ACCOUNT and meant not in _accounts_in_use(pending):
            correct = correct.with_cost(say("It then has all the rights of {name}.", name=Code(meant)))
        return correct, {_FIELDS[kind]: meant}
    if kind is kinds.SERVICE_ACCOUNT:
        return _create_account(name, pending), {}
    if kind is kinds.PRIORITY_CLASS and user:
        return _create_priority_class(user), {}
    remove = Proposal(say("remove its {field}", field=_FIELDS[kind]), idea=Idea.RELAX)
    if kind is kinds.PRIORITY_CLASS:
        return remove.with_cost(say("It then has the default priority.")), {_FIELDS[kind]: None}
    doubt = say("It then runs without whatever that runtime gives it, such as a sandbox or a GPU.")
    return remove._replace(doubt=doubt), {_FIELDS[kind]: None}


def _accounts_in_use(pending: PendingPods) -> set[str]:
    return {pod.spec.service_account_name for pod in pending.workload_pods if pod.ready}


def _is_another_s(account: str, written: str, pending: PendingPods) -> bool:
    """An identity is never borrowed on a likeness: not against the workload's own name, nor one named after another."""
    workload = pending.workload
    if account in _accounts_in_use(pending) or account == workload.name:
        return False
    has_namesake = any(pending.snapshot.get(kind, account, workload.namespace) for kind in kinds.CONTROLLERS)
    return is_own_name(written, account, workload.name) or (has_namesake and account not in workload.name)


def ask_for(kind: AnyKind, name: str) -> Proposal:
    """For a class of which nothing shows what it should hold. Doing without a runtime is the greater risk."""
    text = say("create the {kind} {name}", kind=kind.name, name=Code(name))
    return Proposal(text, "platform", Idea.REPAIR if kind is kinds.RUNTIME_CLASS else Idea.OTHER)


def _create_account(name: str, pending: PendingPods) -> Proposal:
    """An account that the serving pods still use has rights that a new one lacks, so to go back to it comes first."""
    snapshot, namespace = pending.snapshot, pending.pod.namespace
    costs = [say("A new account has no cloud identity or pull secrets, and only the roles already bound to its name.")]
    costs += elsewhere(name, kinds.SERVICE_ACCOUNT, snapshot)
    return Proposal(
        say("create the ServiceAccount {name}", name=Code(name)),
        idea=Idea.BRING_BACK if _accounts_in_use(pending) - {"", DEFAULT_ACCOUNT, name} else Idea.COMPLY,
        changes=(PutObject(kinds.SERVICE_ACCOUNT, Object(Meta(name, namespace))),),
        costs=tuple(costs),
        commands=(kubectl(namespace, "create", "serviceaccount", name),),
    )


def _create_priority_class(like: PodSpec) -> Proposal:
    name, policy = like.priority_class_name, like.preemption_policy
    flags = [f"--value={like.priority}", *([f"--preemption-policy={policy}"] if policy == "Never" else [])]
    words = "create the PriorityClass {name} again, with the value {value} that its pods still have"
    return Proposal(
        say(words, name=Code(name), value=str(like.priority)),
        "platform",
        Idea.COMPLY,
        changes=(PutObject(kinds.PRIORITY_CLASS, PriorityClass(Meta(name), like.priority, preemption_policy=policy)),),
        commands=(Command(("kubectl", "create", "priorityclass", name, *flags)),),
    )
