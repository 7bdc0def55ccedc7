"""VolumeRestrictions: a ReadWriteOncePod claim serves one pod at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

from bot.model import kinds
from bot.model.causes import Cause
from bot.model.findings import Finding
from bot.model.pods import Pod, refs
from bot.model.proposals import Proposal
from bot.model.snapshot import Snapshot
from bot.model.storage import Claim
from bot.model.text import Code, Fact, Phrase, say
from bot.scheduling.blocker import Blocker, BlockerContext, Weight
from bot.scheduling.moves import move
from bot.scheduling.state import Placed, SchedulerState


def check(pod: Pod, state: SchedulerState) -> Iterator[Blocker]:
    for name, users in _claims_in_use(pod, state, "ReadWriteOncePod"):
        yield ClaimInUse(state.all_nodes, Cause.PVC, claim=name, users=[user for user, _ in users])


def nodes_holding_claims(pod: Pod, state: SchedulerState) -> Iterator[tuple[str, int]]:
    """Each of the pod's ReadWriteOnce claims that is in use, and the position of the node that has it.

    The scheduler does not look at this, so neither does the replay. Elsewhere the pod is placed, but never starts.
    """
    for name, users in _claims_in_use(pod, state, "ReadWriteOnce"):
        _, at = min(users, key=lambda user: user[0].pending)  # one that has started has the volume
        yield name, at


def is_attached(claim: Claim, snapshot: Snapshot) -> bool:
    """Only attaching keeps a ReadWriteOnce volume to one node. A volume that is not in view is taken to need it."""
    volume = snapshot.get(kinds.VOLUME, claim.spec.volume_name)
    if volume:
        if volume.source is None:
            return not (volume.spec.nfs or volume.spec.host_path)
        name = volume.source.driver
    elif storage_class := snapshot.get(kinds.STORAGE_CLASS, claim.class_name):
        name = storage_class.provisioner
        if "/" in name and not name.startswith("kubernetes.io/"):  # no CSI driver: it makes NFS or local volumes
            return False
    else:
        return True
    driver = snapshot.get(kinds.CSI_DRIVER, name)
    return driver is None or driver.spec.attach_required


def held_elsewhere(pod: Pod, state: SchedulerState) -> Iterator[Phrase]:
    for name, at in nodes_holding_claims(pod, state):
        words = "The claim {name} is ReadWriteOnce and in use on {node}: on another node the pod could not mount it."
        yield say(words, name=Code(name), node=state.nodes[at].name)


def diagnose_held_claim(pod: Pod, state: SchedulerState) -> Finding | None:
    """For a simulated pod that the scheduler would place, and that yet would not start."""
    held = next(held_elsewhere(pod, state), None)
    if held is None:
        return None
    own_claims = Proposal(say("give each pod its own claim, or use one that is ReadWriteMany"))
    return Finding(Cause.VOLUME_MOUNT, held, proposals=(own_claims,))


def _claims_in_use(pod: Pod, state: SchedulerState, mode: str) -> Iterator[tuple[str, list[Placed]]]:
    """The pod's claims of this access mode that other pods hold, with those pods."""
    for claim in state.snapshot.claims_of(pod):
        if claim.spec.access_modes == (mode,):
            tag = ("claim", claim.namespace, claim.name)
            if users := [(user, at) for user, at in state.find([tag], lambda shape: True) if user is not pod]:
                yield claim.name, users


@dataclass(eq=False)
class ClaimInUse(Blocker):
    claim: str
    users: list[Pod]

    weight = Weight.EVERY_NODE
    blocks_every_node = True

    def label(self) -> Fact:
        return say("claim {name} is in use", name=Code(self.claim))

    def summary(self, context: BlockerContext) -> Phrase:
        words = "The claim {name} allows one pod at a time (ReadWriteOncePod), and {users} has it."
        return say(words, name=Code(self.claim), users=refs(self.users))

    def advice(self, context: BlockerContext) -> Iterator[Proposal]:
        yield Proposal(say("give each pod its own claim, or run one replica with the Recreate strategy"))

    def fix_steps(self, context: BlockerContext) -> Iterator[Proposal]:
        return move(self.users, context.pending)
