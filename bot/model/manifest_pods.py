"""A bare pod of a manifest."""

from bot.model.pods import Pod
from bot.model.templates import ConfigSource


class ManifestPod(Pod, eq=False):
    sources: tuple[ConfigSource, ...] = ()  # what it cannot start without
