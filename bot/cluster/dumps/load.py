"""Makes a cluster of what some dumps hold."""

from collections.abc import Sequence
from datetime import datetime

from bot.cluster.decode import Decoder
from bot.cluster.dumps.files import Files
from bot.cluster.dumps.stream import Advance
from bot.model import kinds
from bot.model.builder import Builder
from bot.model.gaps import Gaps
from bot.model.kinds import Availability
from bot.model.pods import Pod
from bot.model.snapshot import Key

GOOD_DUMP = (
    "Make one with: kubectl get "
    "pods,nodes,events,ns,pvc,pv,sc,csinodes,csidrivers,csistoragecapacities,volumeattachments,"
    "limits,quota,sa,priorityclasses,runtimeclasses,pdb,deploy,rs,sts,ds,jobs,cronjobs,controllerrevisions -A -o json "
    "(where pods claim devices, add resourceslices,deviceclasses,resourceclaims,resourceclaimtemplates; "
    "where Kueue or Volcano runs, add its kinds)"
)


class Dumps:
    """The cluster that some files describe. A kind that none of them holds is unknown, not empty."""

    def __init__(self, decoder: Decoder | None = None) -> None:
        self.builder = Builder()
        self.pending_in_order: dict[Key, None] = {}
        self._decoder = decoder or Decoder()
        self._decoder.keeps_versions = True
        self._files = Files(self._decoder, GOOD_DUMP)

    @property
    def now(self) -> datetime:
        return self._decoder.newest

    def read(self, paths: Sequence[str], advance: Advance = lambda _: None) -> "Dumps":
        """Each path is a file, a folder, an archive or `-`. Of two states of an object, the newer counts."""
        for path in paths:
            for kind, item in self._files.read(path, advance):
                if self.builder.has_newer(kind, item):
                    continue
                self.builder.put(kind, item)
                if isinstance(item, Pod) and item.pending:
                    self.pending_in_order[item.namespace, item.name] = None
        self._note_what_is_missing()
        return self

    def _note_what_is_missing(self) -> None:
        snapshot = self.builder.publish()
        coverage = self._files.coverage
        for kind in kinds.ALL:
            availability = Availability.CURRENT if coverage.knows(kind, snapshot) else Availability.NOT_IN_DUMP
            self.builder.set_availability(kind, availability)
        self.builder.note_lone_namespace()
        self.builder.set_gaps(Gaps(coverage.only_namespaces(snapshot), self._files.strays, tuple(self._files.damaged)))
