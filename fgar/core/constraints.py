"""Validation of a dataclass against its annotations, so that each constraint is declared once."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from fgar.core.errors import FgarError


@dataclass(frozen=True)
class Between:
    """The inclusive bounds of a numeric field, as in `Annotated[int, Between(1, 16)]`."""

    minimum: Any
    maximum: Any


def check_fields(instance: Any) -> None:
    """Validate each field of a dataclass, and convert numbers in place to their declared type.

    Raises:
        FgarError: If a value has the wrong type, is out of bounds or is not a valid choice.
    """
    dataclass_type: type = type(instance)
    for name, hint in _get_hints(dataclass_type).items():
        object.__setattr__(instance, name, _validate_value(name, getattr(instance, name), hint))


def get_field_bounds(dataclass_type: type, field_name: str) -> tuple[Any, Any]:
    """Return the minimum and maximum of a field that is annotated with `Between`."""
    _, bounds = get_args(_strip_optional(_get_hints(dataclass_type)[field_name]))
    return bounds.minimum, bounds.maximum


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Raise `FgarError` unless `value` is in `choices`. `name` is the noun for the message."""
    if not isinstance(value, str) or value not in choices:
        raise FgarError(f"There is no {name} '{value}'. Choose from: {', '.join(choices)}.")


def _validate_value(name: str, value: Any, hint: Any) -> Any:
    """Check `value` against the annotation `hint`, and return it as the declared type."""
    if value is None and NoneType in get_args(hint):
        return None
    hint = _strip_optional(hint)
    if get_origin(hint) is Literal:
        require_choice(name, value, get_args(hint))
    elif get_origin(hint) is Annotated:
        number_type, bounds = get_args(hint)
        if not isinstance(value, Real) or not bounds.minimum <= value <= bounds.maximum:
            raise FgarError(
                f"{name} must be from {bounds.minimum} to {bounds.maximum}, not {value!r}."
            )
        if number_type is int and not (isinstance(value, Integral) or float(value).is_integer()):
            raise FgarError(f"{name} must be an integer, not {value}.")
        return number_type(value)
    elif isinstance(hint, type) and not isinstance(value, hint):
        raise FgarError(f"{name} must be a {hint.__name__}, not {value!r}.")
    return value


def _strip_optional(hint: Any) -> Any:
    """Return `hint` without its `| None`."""
    return get_args(hint)[0] if get_origin(hint) in (Union, UnionType) else hint


@cache
def _get_hints(dataclass_type: type) -> dict[str, Any]:
    return get_type_hints(dataclass_type, include_extras=True)
