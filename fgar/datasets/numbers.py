"""Parse times and frame numbers in common notations: 62.5, 62,5, 1:02.5 or 1m 2.5s."""

import math
import re
import unicodedata
from decimal import Decimal

from fgar.core.observation import TRUE_RATE_RANGE, is_valid_frame_rate
from fgar.datasets.columns import SECONDS_PER_UNIT
from fgar.datasets.errors import RowError

_NUMBER_PATTERN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_CLOCK_PATTERN = re.compile(r"(?:(\d{1,4}):(?=[0-5]?\d:))?(\d{1,6}):([0-5]?\d(?:\.\d*)?)")
MILLISECONDS_PATTERN = re.compile(r"(\d+:\d+:\d+):(\d{3})")  # Datavyu's notation
_UNITS_PATTERN = re.compile(
    "".join(rf"(?:(\d+\.?\d*) ?(?:{unit}) ?)?" for unit in ("h", "m|min", "s|sec", "ms"))
)
_AMBIGUOUS_THOUSANDS_PATTERN = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_THOUSANDS_SEPARATOR_PATTERN = re.compile(r"(?<=\d)(?:[ '](?=\d{3}\b)|,(?=\d{3}\.)|\.(?=\d{3},))")


def infer_decimal_mark(times: list[str], separator: str) -> str:
    """Return the decimal mark of a table's `times`, inferred from the unambiguous values."""
    evidence = "".join(time for time in times if not _AMBIGUOUS_THOUSANDS_PATTERN.fullmatch(time))
    # Spreadsheets separate with semicolons where the comma is the decimal mark.
    if separator == ";" and not re.search("[.,]", evidence):
        evidence = "".join(times)
    return "," if evidence.count(",") > evidence.count(".") else "."


def parse_seconds(text: str, name: str, mark: str | None = None) -> float:
    """Parse a time in the column `name`. 1,234 is a decimal unless `mark` is the other mark."""
    if mark and mark not in text and _AMBIGUOUS_THOUSANDS_PATTERN.fullmatch(text):
        digits = re.sub("[.,]", "", text)
        raise RowError(
            f"the {name} '{text}' could be a fraction or thousands. Write {text}0 or {digits}."
        )
    number = _normalise_number(text).removesuffix("s").strip()
    if milliseconds_match := MILLISECONDS_PATTERN.fullmatch(number):
        number = ".".join(milliseconds_match.groups())
    if clock_match := _CLOCK_PATTERN.fullmatch(number):
        hours, minutes, seconds = (Decimal(part or 0) for part in clock_match.groups())
        return float(3600 * hours + 60 * minutes + seconds)
    if (value := parse_number(number)) is not None:
        return value
    if (units_match := _UNITS_PATTERN.fullmatch(_normalise_number(text))) and any(
        units_match.groups()
    ):
        parts = zip(units_match.groups("0"), ("3600", "60", "1", "0.001"), strict=True)
        return float(sum(Decimal(part) * Decimal(unit) for part, unit in parts))
    raise RowError(
        f"the {name} '{text}' is not a time. Write seconds (62.5) or h:mm:ss (0:01:02.5)."
    )


def parse_time(text: str, name: str, unit: str, mark: str | None) -> float:
    """Return seconds. A plain number is in the column's `unit`; other notations have their own."""
    seconds = parse_seconds(text, name, mark)
    is_scaled = unit != "s" and parse_number(text) is not None
    return round(seconds * SECONDS_PER_UNIT[unit], 9) if is_scaled else seconds


def parse_timecode(text: str, name: str, rate: float) -> float:
    """Parse hh:mm:ss:ff, or drop-frame hh:mm:ss;ff, at `rate` frames per second to seconds."""
    parts, nominal_rate = re.split("[:;]", text), round(rate)
    if (
        not all(part.isdecimal() and len(part) < 5 for part in parts)
        or int(parts[3]) >= nominal_rate
    ):
        raise RowError(
            f"the {name} '{text}' is not a timecode at {rate:g} frames a second. Write "
            "hh:mm:ss:ff, or fractions of a second after a point."
        )
    hours, minutes, seconds, frames = map(int, parts)
    minutes += 60 * hours
    # Drop-frame counting skips two numbers in thirty at each minute but the tenth.
    dropped_count = (minutes - minutes // 10) * nominal_rate // 15 if ";" in text else 0
    return ((60 * minutes + seconds) * nominal_rate + frames - dropped_count) / rate


def parse_number(text: str) -> float | None:
    """Return the finite number that `text` consists of, or None."""
    number = _normalise_number(text)
    return (
        float(number)
        if _NUMBER_PATTERN.fullmatch(number) and math.isfinite(float(number))
        else None
    )


def parse_rate(text: str) -> float:
    low, high = TRUE_RATE_RANGE
    if not is_valid_frame_rate(rate := parse_number(text) or 0.0):
        raise RowError(f"the true_rate is '{text}'. Give {low} to {high:,.0f} frames a second.")
    return rate


def parse_integer(text: str, name: str) -> int:
    number = _normalise_number(text)
    is_unambiguous = _NUMBER_PATTERN.fullmatch(
        number
    ) and not _AMBIGUOUS_THOUSANDS_PATTERN.fullmatch(number)
    if not (is_unambiguous and float(number).is_integer()):
        raise RowError(f"the {name} '{text}' is not a whole number in plain digits. Correct it.")
    return int(float(number))


def _normalise_number(text: str) -> str:
    number = _THOUSANDS_SEPARATOR_PATTERN.sub("", unicodedata.normalize("NFKC", text))
    return number.replace(",", ".").replace("−", "-")
