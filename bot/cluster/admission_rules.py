"""Finds what a manifest changes of the rules that admit pods. A dry run answers by the rules of today."""

import json
from typing import Any, NamedTuple

import msgspec

from bot.cluster.api import FORBIDDEN, NOT_FOUND, Api
from bot.cluster.decode import without_nulls
from bot.cluster.manifest import OtherKind
from bot.model.errors import ClusterError
from bot.model.meta import Meta, Record, group_of, is_built_in
from bot.model.selectors import LabelSelector, selects
from bot.model.templates import CONFIG_MAP
from bot.signals.refusal import AdmissionError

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

    def may_name(self, meta: Meta) -> bool:
        return self.name in ("", meta.name) and self.namespace in ("", meta.namespace)

    def selects(self, labels: object) -> bool:
        return not self.selector or selects(self.selector.requirements, labels if isinstance(labels, dict) else {})


class _PolicySpec(Record):
    """Of a ValidatingAdmissionPolicy, or of its binding."""

    param_kind: _ParamKind | None = None
    policy_name: str = ""
    param_ref: _ParamRef | None = None


class ChangedRule(NamedTuple):
    """A webhook, a policy, its binding or its parameter."""

    kind: str
    name: str
    policy: str = ""  # the ValidatingAdmissionPolicy that it is a part of
    only_adds: bool = False  # it can refuse more, and never less

    def may_end(self, refusal: AdmissionError) -> bool:
        return not self.only_adds and self.policy in ("", refusal.name)


class AdmissionRules:
    """Those that bear on pods. What these credentials may not read is taken to stay as it is."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self.are_hidden = False
        self._policies = {
            each["metadata"]["name"]: _spec_of(each)
            for each in self._listed("validatingadmissionpolicies")
            if _names_pods(each)
        }
        bindings = map(_spec_of, self._listed("validatingadmissionpolicybindings") if self._policies else ())
        self._bindings = [each for each in bindings if each.policy_name in self._policies]

    def changed_by(self, brought: OtherKind) -> list[ChangedRule]:
        """It counts if it bears on pods before the change, or after it."""
        if not brought.metadata.name or not (_is_policy(brought) or self._taking(brought)):
            return []
        try:
            live = self._api.whole(self._api.path_of(brought.api_version, brought.kind, brought.metadata))
        except ClusterError as error:
            if error.status == FORBIDDEN:
                self.are_hidden = True
                return []
            if error.status != NOT_FOUND:
                raise
            live = {}
        written = without_nulls(brought.whole)
        before = self._policies_of(brought, live) if live else set()
        after = self._policies_of(brought, written)
        policies = before ^ after if live and _says_the_same(written, live) else before | after
        only_adds = not live and brought.kind.startswith("Validating")
        return [ChangedRule(brought.kind, brought.metadata.name, policy, only_adds) for policy in sorted(policies)]

    def _policies_of(self, brought: OtherKind, state: dict[str, Any]) -> set[str]:
        """Those for pods of which this state of the object is a part. Any other rule for pods has an empty name."""
        if not _is_policy(brought):
            labels = state["metadata"].get("labels")
            return {policy for policy, reference in self._taking(brought) if reference.selects(labels)}
        if brought.kind == "ValidatingAdmissionPolicyBinding":
            return {_spec_of(state).policy_name} & self._policies.keys()
        if not _names_pods(state):
            return set()
        return {brought.metadata.name if brought.kind == "ValidatingAdmissionPolicy" else ""}

    def _taking(self, brought: OtherKind) -> list[tuple[str, _ParamRef]]:
        """The policies that may take it as a parameter, whatever its labels."""
        found = []
        for binding in self._bindings:
            kind, reference = self._policies[binding.policy_name].param_kind, binding.param_ref
            is_of_kind = kind and (kind.kind, group_of(kind.api_version)) == (brought.kind, brought.group)
            if is_of_kind and reference and reference.may_name(brought.metadata):
                found.append((binding.policy_name, reference))
        return found

    def _listed(self, plural: str) -> list[Any]:
        try:
            return self._api.whole(f"/apis/{_BUILT_IN}/v1/{plural}").get("items") or []
        except ClusterError as error:
            if error.status not in (FORBIDDEN, NOT_FOUND):
                raise
            self.are_hidden = error.status == FORBIDDEN
            return []


def may_be_rule(brought: OtherKind) -> bool:
    """Parameters are ConfigMaps or custom resources."""
    return brought.kind == CONFIG_MAP or _is_policy(brought) or not is_built_in(brought.group)


def _is_policy(brought: OtherKind) -> bool:
    return any(f".{brought.group}".endswith(f".{group}") for group in _POLICY_GROUPS)


def _spec_of(whole: Any) -> _PolicySpec:
    try:
        return msgspec.convert(without_nulls(whole.get("spec")), _PolicySpec)
    except msgspec.ValidationError:
        return _PolicySpec()


def _names_pods(whole: Any) -> bool:
    text = json.dumps(whole.get("spec") or whole.get("webhooks"))
    return '"pods"' in text or '"Pod"' in text


def _says_the_same(written: dict[str, Any], live: dict[str, Any]) -> bool:
    rules = {key: value for key, value in written.items() if key not in _NOT_RULES}
    return _is_within(rules, live) and (rules.get("data") or None) == live.get("data")


def _is_within(written: Any, live: Any) -> bool:
    """The API server adds defaults, and leaves out what is empty. A chart may make a new CA at each rendering."""
    if not written:
        return not live or written == {}
    if isinstance(written, dict) and isinstance(live, dict | None):
        return all(_is_within(value, (live or {}).get(key)) for key, value in written.items() if key != "caBundle")
    if isinstance(written, list) and isinstance(live, list):
        return len(written) == len(live) and all(map(_is_within, written, live))
    return bool(written == live)
