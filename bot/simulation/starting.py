"""What is known to keep any pod from starting: an image that does not exist, or a Secret or ConfigMap that does not."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from bot.model import kinds
from bot.model.causes import Cause
from bot.model.pods import Pod, ref
from bot.model.slips import meant_by
from bot.model.snapshot import Snapshot
from bot.model.spec import Container, PodSpec
from bot.model.templates import CONFIG_MAP, ConfigSource
from bot.model.text import Code, Phrase, say
from bot.signals.kubelet import StartupFailure, startup_failure

_NO_SUCH_IMAGE = re.compile(r"not ?found|manifest unknown|InvalidImageName|invalid reference", re.I)


class Lack(NamedTuple):
    cause: Cause
    what: Phrase  # such as "the ConfigMap settings"
    how_known: Phrase  # a clause that follows "which"
    meant: str | None = None  # a name for which it may be a slip


def is_no_such_image(failure: StartupFailure) -> bool:
    return failure.cause == Cause.IMAGE_PULL and bool(_NO_SUCH_IMAGE.search(f"{failure.reason} {failure.message}"))


def is_about(failure: StartupFailure, container: Container) -> bool:
    return failure.container == container.name if failure.container else f'"{container.image}"' in failure.message


def config_map_exists(name: str, namespace: str, snapshot: Snapshot) -> bool | None:
    """None where nobody asked, as in the bot."""
    known = snapshot.get(kinds.CONFIG_MAP_NAMES, namespace)
    return name in known.names if known else None


class Lacks:
    """For one cluster. What its Pending pods show is read once."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    def may_know_of(self, namespace: str) -> bool:
        return namespace in self._snapshot.pending or self._snapshot.get(kinds.CONFIG_MAP_NAMES, namespace) is not None

    def of(self, spec: PodSpec, sources: Iterable[ConfigSource], namespace: str) -> Iterator[Lack]:
        for container in spec.all_containers:
            if pod := self._seen.get((namespace, container.image)):
                image = say("the image {name}", name=Code(container.image))
                yield Lack(Cause.IMAGE_PULL, image, say("{pod} cannot find in its registry", pod=ref(pod)))
        for source in sources:
            whole = ConfigSource(source.kind, source.name)
            exists = config_map_exists(source.name, namespace, self._snapshot) if source.kind == CONFIG_MAP else None
            if exists is False:
                known = self._snapshot.get(kinds.CONFIG_MAP_NAMES, namespace)
                meant = meant_by(source.name, known.names) if known else None
                yield Lack(Cause.CONTAINER_CONFIG, whole.title, say("does not exist"), meant)
            elif not exists and (pod := self._seen.get((namespace, whole))):
                yield Lack(Cause.CONTAINER_CONFIG, whole.title, say("{pod} cannot find", pod=ref(pod)))

    @cached_property
    def _seen(self) -> dict[tuple[str, str | ConfigSource], Pod]:
        """By namespace, and by image or source. Another namespace may pull with other credentials."""
        seen: dict[tuple[str, str | ConfigSource], Pod] = {}
        for namespace, pods in self._snapshot.pending.items():
            for pod in pods:
                if not pod.node or pod.deleted:
                    continue
                failure = startup_failure(pod, self._snapshot)
                seen |= {(namespace, source): pod for source in failure.missing}
                if is_no_such_image(failure):
                    images = [container.image for container in pod.spec.all_containers if is_about(failure, container)]
                    seen |= {(namespace, image): pod for image in images}
        return seen
