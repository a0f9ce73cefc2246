"""Convert between nested dataclasses and command-line arguments, using their annotations."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import fields, is_dataclass
from functools import cache, wraps
from typing import Annotated, Any, get_args

import typer

from fgar.core.settings import Settings
from fgar.datasets.options import format_flag


def expand_option_groups(command: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap `command` for Typer, recursively replacing each dataclass parameter by its fields."""

    @wraps(command, updated=())
    def call_command(**values: Any) -> Any:
        return _call_with_groups(command, values)

    parameters = list(_flatten_parameters(command))
    call_command.__annotations__ = {item.name: item.annotation for item in parameters}
    call_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return call_command


def parse_arguments[T](group_type: Callable[..., T], arguments: list[str]) -> T:
    """Parse `arguments` into a `group_type` dataclass: the inverse of `format_arguments`."""
    return _build_parser(group_type).main(arguments, standalone_mode=False)


def format_arguments(group: Any) -> Iterator[str]:
    """Yield an argument for each field of the dataclass `group` that differs from its default."""
    parameters = {parameter.name: parameter for parameter in _build_parser(group.__class__).params}
    for field in fields(group):
        if (value := getattr(group, field.name)) == field.default:
            continue
        if isinstance(value, Settings):
            yield from group.format_settings(value)
        elif is_dataclass(value):
            yield from format_arguments(value)
        else:
            parameter = parameters[field.name]
            name, *_ = parameter.secondary_opts if value is False else parameter.opts
            prefix = f"{name}=" if name.startswith("-") else ""
            items = value if isinstance(value, list | tuple) else [value]
            yield from (name if isinstance(item, bool) else f"{prefix}{item}" for item in items)


@cache
def _build_parser(group_type: Any) -> Any:
    (app := typer.Typer(add_completion=False)).command()(expand_option_groups(group_type))
    return typer.main.get_command(app)


def _get_group_type(parameter: inspect.Parameter) -> Any:
    """Return the annotation of `parameter`, or its first union member, if that is a dataclass."""
    first_type, *_ = get_args(parameter.annotation) or [parameter.annotation]
    return first_type if is_dataclass(first_type) else None


def _flatten_parameters(function: Any) -> Iterator[inspect.Parameter]:
    for parameter in inspect.signature(function).parameters.values():
        group_type = _get_group_type(parameter)
        yield from (
            _flatten_parameters(group_type) if group_type else [_to_typer_parameter(parameter)]
        )


def _call_with_groups(function: Any, values: dict[str, Any]) -> Any:
    """Call `function` with the flat `values`, rebuilding each of its dataclass parameters."""
    arguments = {
        name: _call_with_groups(group_type, values)
        if (group_type := _get_group_type(parameter))
        else values[name]
        for name, parameter in inspect.signature(function).parameters.items()
    }
    return function(**arguments)


def _to_typer_parameter(parameter: inspect.Parameter) -> inspect.Parameter:
    """Return `parameter` as keyword-only, converting a help string annotation to a Typer option.

    The fields of `ReadOptions` are annotated with plain strings, so as not to import Typer.
    """
    annotation, metadata = get_args(parameter.annotation)
    if isinstance(metadata, str):
        option = typer.Option(
            format_flag(parameter.name), description=metadata, rich_help_panel="Reading labels"
        )
        if parameter.default == ():
            annotation, parameter = list[str] | None, parameter.replace(default=None)
        parameter = parameter.replace(annotation=Annotated[annotation, option])
    return parameter.replace(kind=parameter.KEYWORD_ONLY)
