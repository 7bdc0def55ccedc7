"""A tool for each command that agents may run. Its arguments are the command's own, and go through the same parser."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer
from typer.core import TyperOption

from bot.cli import fit as fit_command
from bot.cli.output import Format, FullAnswer
from bot.cli.reports import ask
from bot.cli.sources import ClusterSource
from bot.commands import grammar, notes
from bot.commands.fit import fit_answer
from bot.commands.parser import build_command, given_options
from bot.commands.questions import Question
from bot.model.errors import InputError, UsageError


def fit(
    manifest: Annotated[str, typer.Argument(help="The YAML or JSON itself, or the path of a file or a folder.")],
    namespace: fit_command.ManifestNamespaceOption = "",
    allow_scale_up: fit_command.AllowScaleUpOption = False,
) -> None:
    """Whether a workload would schedule, before it is applied."""


# What an agent needs beyond a command's line in the help, to know when to call it.
_WHEN_TO_USE: dict[Callable[..., object], str] = {
    grammar.explain: "Use it first when pods are Pending, missing or not ready, or a rollout hangs. "
    "Without a target it covers the cluster.",
    grammar.capacity: "Use it to see how much CPU, memory or GPU room there is, and who holds it.",
    grammar.nodes: "Use it to find nodes that are down, cordoned, tainted or under pressure, and pools that can grow.",
    grammar.quota: "It covers ResourceQuotas, and Kueue's and Volcano's queues.",
    grammar.what_if: 'For example, event "scale" with targets ["shop/web", "20"], "resize" with ["shop/web", '
    '"memory=12Gi"], or "drain" with ["pool=spot"]. Without the number or size, it finds the most that fits.',
    fit: "It steps through each rollout against the cluster's nodes, quotas and admission rules, and applies nothing.",
}


class AgentTool(NamedTuple):
    define: Callable[..., object]

    @property
    def name(self) -> str:
        return grammar.command_name(self.define)

    @property
    def description(self) -> str:
        return f"{self.define.__doc__} {_WHEN_TO_USE[self.define]}"

    @property
    def input_schema(self) -> dict[str, Any]:
        parameters = self._parameters()
        return {
            "type": "object",
            "properties": {name: _schema_of(parameter) for name, parameter in parameters.items()},
            "required": [name for name, parameter in parameters.items() if parameter.required],
            "additionalProperties": False,
        }

    def call(self, arguments: Mapping[str, Any], source: ClusterSource) -> FullAnswer:
        command = build_command(self.define)
        command.takes_paths = True  # so that no argument is read as an option
        with command.make_context(self.name, self._as_words(arguments)) as context:
            if self.define is fit:
                return _fit(source, **context.params)
            question = command.request(context)
            assert isinstance(question, Question)
            option_notes = notes.on_options(question, given_options(context), Format.TEXT)
        return ask(question, source, Format.TEXT, option_notes=option_notes)

    def _parameters(self) -> dict[str, Any]:
        shown = [each for each in build_command(self.define).params if not getattr(each, "hidden", False)]
        return {str(parameter.name): parameter for parameter in shown}

    def _as_words(self, arguments: Mapping[str, Any]) -> list[str]:
        parameters = self._parameters()
        if unknown := sorted(arguments.keys() - parameters.keys()):
            raise UsageError(f"{self.name} has no argument {unknown[0][:60]}. It takes: {', '.join(parameters)}.")
        options: list[str] = []
        positional: list[str] = []
        for name, parameter in parameters.items():
            value = arguments.get(name)
            if parameter.required and not value:
                raise UsageError(f"{self.name} needs the argument {name}.")
            if not isinstance(parameter, TyperOption):
                positional += _texts(name, value)
            elif not parameter.is_flag:
                options += [f"{parameter.opts[-1]}={text}" for text in _texts(name, value)]
            elif not isinstance(value, bool | None):
                raise UsageError(f"{name} must be true or false.")
            elif value:
                options.append(parameter.opts[-1])
        return [*options, "--", *positional]


TOOLS = {tool.name: tool for tool in map(AgentTool, _WHEN_TO_USE)}


def _schema_of(parameter: Any) -> dict[str, Any]:
    value: dict[str, Any] = {"type": "boolean" if getattr(parameter, "is_flag", False) else "string"}
    if choices := parameter.type_descriptor.choices:
        value["enum"] = [str(choice) for choice in choices]
    elif "|" in (parameter.metavar or "") and parameter.nargs == 1:
        value["enum"] = parameter.metavar.split("|")
    if parameter.multiple or (parameter.nargs < 0 and parameter.name.endswith("s")):
        value = {"type": "array", "items": value}
    return {**value, "description": parameter.help}


def _texts(name: str, value: object) -> Iterator[str]:
    """One value will do for a list, and a number for a text."""
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, bool | list | dict):
            raise UsageError(f"{name} must be a text, or a list of texts.")
        if item not in (None, ""):
            yield str(item)


def _fit(source: ClusterSource, *, manifest: str, namespace: str, allow_scale_up: bool) -> FullAnswer:
    if manifest == "-":
        raise UsageError("Give the manifest itself, or its path.")
    if "\n" not in manifest and not manifest.startswith("{"):
        return _judge(manifest, source, namespace=namespace, allow_scale_up=allow_scale_up)
    with tempfile.TemporaryDirectory(prefix="why-pending-") as folder:
        path = Path(folder, "manifest")
        path.write_text(manifest, encoding="utf-8")
        try:
            return _judge(str(path), source, namespace=namespace, allow_scale_up=allow_scale_up)
        except InputError as error:
            raise InputError(str(error).replace(str(path), "the manifest")) from error


def _judge(path: str, source: ClusterSource, *, namespace: str, allow_scale_up: bool) -> FullAnswer:
    """What would stick comes first, since a long answer loses its end."""
    verdict, full = fit_command.judge(path, source, namespace=namespace, allow_scale_up=allow_scale_up)
    worst_first = sorted(verdict.workloads, key=lambda fit: (fit.finding is None, not fit.warnings))
    return replace(full, answer=fit_answer(replace(verdict, workloads=worst_first), full.context))
