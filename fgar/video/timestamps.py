"""Read the timestamp file in which a camera's software recorded the time of each frame."""

import re
from datetime import datetime
from pathlib import Path

import numpy as np

from fgar.core.arrays import FloatArray
from fgar.core.errors import VideoError

MAX_MEGABYTES = 500
_SECONDS_PER_UNIT = {"ns|nano": 1e-9, "[uµμ]s|micro": 1e-6, "ms|milli": 1e-3, r"s\b|sec": 1.0}


def read_timestamps(path: Path, header_rate: float) -> FloatArray:
    """Return the single time column of a table or a plain list, in seconds, shape (n_rows,).

    If the column's heading names no unit, use the unit that best matches `header_rate`, the frame
    rate in the video's header.
    """
    rows = _read_rows(path)
    data_start = next((index for index, row in enumerate(rows) if _is_data_row(row)), len(rows))
    headings = rows[data_start - 1] if data_start else []
    increasing_columns = []
    for index, cells in enumerate(zip(*rows[data_start:], strict=False)):
        values = np.array([_parse_cell(cell) for cell in cells])
        steps = np.diff(values)
        heading = headings[index].casefold() if index < len(headings) else ""
        median_step = np.median(steps) if len(steps) else 0.0
        is_counter = median_step == 1 and "time" not in heading
        if median_step > 0 and (steps >= 0).all() and not is_counter:
            increasing_columns.append((heading, values))
    time_columns = [column for column in increasing_columns if "time" in column[0]]
    if len(candidates := time_columns or increasing_columns) != 1:
        raise VideoError(
            f"{path} has {len(candidates) or 'no'} columns of increasing times, and exactly 1 is "
            "expected. Give it a row for each frame, and use a point as the decimal separator."
        )
    ((heading, values),) = candidates
    mean_step = (values[-1] - values[0]) / (len(values) - 1)
    inferred_unit = min(
        _SECONDS_PER_UNIT.values(), key=lambda unit: abs(np.log(mean_step * unit * header_rate))
    )
    heading_units = (
        unit
        for pattern, unit in _SECONDS_PER_UNIT.items()
        if re.search(rf"(?<![a-z])({pattern})", heading)
    )
    return np.asarray(values * next(heading_units, inferred_unit))


def _read_rows(path: Path) -> list[list[str]]:
    try:
        if path.stat().st_size > MAX_MEGABYTES * 1e6:
            raise VideoError(f"{path} exceeds {MAX_MEGABYTES} MB, the limit for a timestamp file.")
        text = path.read_text("utf-8-sig", "replace")
    except OSError as error:
        raise VideoError(f"{path} cannot be read: {error.strerror}.") from error
    lines = [line for line in text.replace('"', "").splitlines() if line.strip(" \t,;|")]
    separator = next((character for character in "\t;|," if lines and character in lines[-1]), None)
    return [[cell.strip() for cell in line.split(separator)] for line in lines]


def _is_data_row(row: list[str]) -> bool:
    return not row[0].startswith("#") and any(np.isfinite(_parse_cell(cell)) for cell in row)


def _parse_cell(cell: str) -> float:
    """Return the cell's number, or the POSIX time of an ISO 8601 date and time, or else NaN."""
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        try:
            return datetime.fromisoformat(cell).timestamp()
        except ValueError:
            return np.nan
