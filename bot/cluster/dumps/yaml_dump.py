"""Reads YAML dumps item by item, so that a large List streams."""

from collections.abc import Iterator

import msgspec

from bot.cluster.decode import Decoded, Decoder
from bot.cluster.dumps.stream import Stream, Unreadable
from bot.cluster.dumps.yaml_values import yaml_objects


def read_yaml(stream: Stream, decoder: Decoder) -> Iterator[Decoded]:
    for value, kind in yaml_objects(stream):
        if not isinstance(value, dict):
            raise Unreadable("it holds text or numbers, not Kubernetes objects")
        yield from decoder.any_object(msgspec.json.encode(value), kind)
