"""Read tracks from a generic table with one row for each subject and frame or time."""

import re
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import numpy as np
import pandas as pd

from fgar.core.arrays import FloatArray
from fgar.core.errors import VideoError
from fgar.core.formatting import format_list
from fgar.tracking.poses import estimate_positions
from fgar.tracking.positions import Positions

# Column names are matched without case, spaces or punctuation.
_COORDINATE_PATTERN = (
    "{0}|(pos|position|c|cent(er|re|roid)){0}|{0}(pos|position|cent(er|re|roid)|coord(inate)?)"
)
_PATTERNS_BY_ROLE = {
    "frame": "frames?(idx|index|id|no|nr|num|number)?",
    "time": "(time|t|timestamp|trialtime)(s|sec|seconds|ms)?|seconds",
    "x": f"({_COORDINATE_PATTERN.format('x')})(px|pixels?)?",
    "y": f"({_COORDINATE_PATTERN.format('y')})(px|pixels?)?",
    "name": "(track|name|individual|identity|subject|animal|observation|fly|mouse)(id|name)?|id",
    "heading": "heading(deg|degrees|rad|radians)?",
    "size": "(size|bodylength)(px|pixels)?",
    "video": "video",
}


def read_table(path: Path, separator: str, video: Path) -> dict[str, Positions]:
    """Return the tracks of `video` by name.

    Instead of `x` and `y`, the table may have keypoint columns such as `head.x` and `head.y`, as
    SLEAP's CSV files do.
    """
    if path.suffix.lower() == ".xlsx":
        table = pd.read_excel(path, dtype=str)
    else:
        table = pd.read_csv(path, sep=separator, dtype=str, skipinitialspace=True, index_col=False)
    table = table.dropna(how="all").rename(columns=str)
    columns = {
        role: column
        for column in reversed(table.columns)
        for role, pattern in _PATTERNS_BY_ROLE.items()
        if re.fullmatch(pattern, re.sub(r"[\W_]", "", column.casefold()))
    }
    keypoint_columns = {
        x_column[:-2]: (x_column, y_column)
        for x_column in table.columns
        if re.fullmatch(r".+[._ ]x", x_column) and (y_column := f"{x_column[:-1]}y") in table
    }
    if "x" in columns and "y" in columns:
        keypoint_columns = {"centre": (columns["x"], columns["y"])}
    if not (keypoint_columns and (time_column := columns.get("frame") or columns.get("time"))):
        raise VideoError(
            f"{path} has the columns {format_list(table.columns, 8)}. A table of tracks needs "
            "'frame' or 'time' in seconds, and 'x' and 'y' in the video's pixels."
        )
    if "video" in columns:
        stems = table[columns["video"]].map(lambda name: PureWindowsPath(str(name)).stem)
        table = table if stems.nunique() == 1 else table[stems == video.stem]
    names = table[columns["name"]].str.strip() if "name" in columns else ["subject"] * len(table)
    return {
        str(name): _parse_positions(path, rows, time_column, keypoint_columns, columns)
        for name, rows in table.groupby(np.asarray(names), sort=False)
    }


def _parse_positions(
    path: Path,
    rows: pd.DataFrame,
    time_column: str,
    keypoint_columns: dict[str, tuple[str, str]],
    columns: dict[str, str],
) -> Positions:
    """Parse one subject's `rows`. `columns` maps each role to the name of its column."""
    times = _parse_numbers(path, rows[time_column]) / (
        1000 if re.search(r"ms\W*$", time_column) else 1
    )
    if np.isnan(times).any() or len(np.unique(times)) < len(times):
        raise VideoError(
            f"{path} has an empty or repeated {time_column}. Give each subject one row per "
            f"{time_column}, and name the subjects in a column 'track'."
        )
    rows = rows.iloc[order := np.argsort(times)]
    keypoints = {
        keypoint: np.column_stack([_parse_numbers(path, rows[column]) for column in xy_columns])
        for keypoint, xy_columns in keypoint_columns.items()
    }
    positions = estimate_positions(times[order], keypoints, has_frame_indices="frame" in columns)
    if heading_column := columns.get("heading"):
        angles = _parse_numbers(path, rows[heading_column])
        max_angle = np.abs(angles[np.isfinite(angles)]).max(initial=0)
        is_radians = "rad" in heading_column.casefold() or 1.5 < max_angle <= 6.3
        is_radians &= "deg" not in heading_column.casefold()
        positions = replace(positions, headings=angles if is_radians else np.radians(angles))
    if "size" in columns and ((sizes := _parse_numbers(path, rows[columns["size"]])) > 0).any():
        positions = replace(positions, body_length=float(np.median(sizes[sizes > 0])))
    return positions


def _parse_numbers(path: Path, cells: pd.Series) -> FloatArray:
    """Parse a column. Empty cells, and the "-" or infinity that mark a lost subject, give NaN."""
    cells = cells.str.replace(",", ".").str.strip()
    numbers = pd.to_numeric(cells, errors="coerce").to_numpy(float)
    if len(invalid_cells := cells[np.isnan(numbers) & cells.notna() & ~cells.isin(["", "-"])]):
        raise VideoError(
            f"{path}, row {invalid_cells.index[0] + 2}: the {cells.name} "
            f"'{invalid_cells.iloc[0]}' is not a number. Correct it, or leave the cell empty."
        )
    return np.where(np.isfinite(numbers), numbers, np.nan)
