"""Finds what a manifest changes of the rules that admit pods. A dry run answers by the rules of today."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from bot.cluster.api import FORBIDDEN, NOT_FOUND, Api
from bot.cluster.decode import without_nulls
from bot.cluster.manifest import OtherKind
from bot.model.errors import ClusterError
from bot.model.meta import Meta, Record, group_of
from bot.model.selectors import LabelSelector, selects

_BUILT_IN = "admissionregistration.k8s.io"
_POLICY_GROUPS = (_BUILT_IN, "kyverno.io", "gatekeeper.sh")  # and those below them
_NOT_RULES = ("apiVersion", "kind", "metadata", "status")


class _ParamKind(Record):
    api_version: str = ""
    kind: str = ""


class _ParamRef(Record):
    name: str = ""
    namespace: str = ""
    selector: LabelSelector | None = None

    def names(self, meta: Meta) -> bool:
        is_named = selects(self.selector.requirements, meta.labels) if self.selector else self.name == meta.name
        return is_named and self.namespace in ("", meta.namespace)


class _PolicySpec(Record):
    """Of a ValidatingAdmissionPolicy, or of its binding."""

    param_kind: _ParamKind | None = None
    policy_name: str = ""
    param_ref: _ParamRef | None = None


def changed_rule(api: Api, brought: Sequence[OtherKind]) -> OtherKind | None:
    """A webhook, a policy, its binding or its parameter. What these credentials may not read is taken to stay."""
    return next((each for each in _rules_for_pods(api, brought) if _is_changed(api, each)), None)


def _rules_for_pods(api: Api, brought: Sequence[OtherKind]) -> Iterator[OtherKind]:
    if not brought:
        return
    policies = {name: spec for name, spec, whole in _listed(api, "validatingadmissionpolicies") if _names_pods(whole)}
    bindings = _listed(api, "validatingadmissionpolicybindings") if policies else ()
    parameters = [
        (kind, binding.param_ref)
        for _, binding, _ in bindings
        if binding.policy_name in policies and binding.param_ref and (kind := policies[binding.policy_name].param_kind)
    ]
    for each in brought:
        group = group_of(each.api_version)
        if f".{group}".endswith(tuple(f".{name}" for name in _POLICY_GROUPS)):
            is_rule = _names_pods(each.whole) or (group == _BUILT_IN and _spec_of(each.whole).policy_name in policies)
        else:
            is_rule = any(
                (kind.kind, group_of(kind.api_version)) == (each.kind, group) and reference.names(each.metadata)
                for kind, reference in parameters
            )
        if is_rule:
            yield each


def _listed(api: Api, plural: str) -> list[tuple[str, _PolicySpec, Any]]:
    try:
        items = api.whole(f"/apis/{_BUILT_IN}/v1/{plural}").get("items") or ()
    except ClusterError as error:
        if error.status not in (FORBIDDEN, NOT_FOUND):
            raise
        return []
    return [(item["metadata"]["name"], _spec_of(item), item) for item in items]


def _spec_of(whole: Any) -> _PolicySpec:
    try:
        return msgspec.convert(without_nulls(whole.get("spec")), _PolicySpec)
    except msgspec.ValidationError:
        return _PolicySpec()


def _names_pods(whole: Any) -> bool:
    text = json.dumps(whole.get("spec") or whole.get("webhooks"))
    return '"pods"' in text or '"Pod"' in text


def _is_changed(api: Api, brought: OtherKind) -> bool:
    try:
        live = api.whole(api.path_of(brought.api_version, brought.kind, brought.metadata))
    except ClusterError as error:
        if error.status not in (FORBIDDEN, NOT_FOUND):
            raise
        return error.status == NOT_FOUND
    written = {key: value for key, value in without_nulls(brought.whole).items() if key not in _NOT_RULES}
    return not _is_within(written, live) or (written.get("data") or None) != live.get("data")


def _is_within(written: Any, live: Any) -> bool:
    """The API server adds defaults, and leaves out what is empty. A chart may make a new CA at each rendering."""
    if not written:
        return not live or written == {}
    if isinstance(written, dict) and isinstance(live, dict | None):
        return all(_is_within(value, (live or {}).get(key)) for key, value in written.items() if key != "caBundle")
    if isinstance(written, list) and isinstance(live, list):
        return len(written) == len(live) and all(map(_is_within, written, live))
    return bool(written == live)
