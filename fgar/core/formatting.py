"""Formatting of lists, counts and durations for messages."""

from collections.abc import Iterable, Sized
from itertools import islice

_TIME_UNITS = ("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1)


def format_list(values: Iterable[object], max_count: int = 20) -> str:
    """Quote and join the first `max_count` values, as in "'a', 'b' and 3 more"."""
    items = values if isinstance(values, Sized) else list(values)
    suffix = f" and {len(items) - max_count:,} more" if len(items) > max_count else ""
    return ", ".join(f"'{item}'" for item in islice(items, max_count)) + suffix


def format_count(count: int, noun: str, plural_suffix: str = "s") -> str:
    """Return a count with its noun, as in "1 clip" and "1,200 clips"."""
    return f"{count:,} {noun}{'' if count == 1 else plural_suffix}"


def replace_surrogates(text: str) -> str:
    """Replace each lone surrogate with "?". Non-UTF-8 bytes in file names decode to those."""
    return text.encode(errors="replace").decode()


def format_estimated_duration(seconds: float) -> str:
    """Format an estimated duration to at most two significant digits, as in "about 3 minutes"."""
    unit_name, unit_seconds = next(
        (unit for unit in _TIME_UNITS if seconds >= 1.5 * unit[1]), _TIME_UNITS[-1]
    )
    unit_count = max(1, int(float(f"{seconds / unit_seconds:.2g}") + 0.5))
    return f"about {format_count(unit_count, unit_name)}"
