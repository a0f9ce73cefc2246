"""Reject a table with an unused time column, whose labels would otherwise cover whole videos."""

import re
from collections import Counter
from itertools import pairwise

from fgar.core.formatting import format_list
from fgar.datasets.columns import TIME_ROLES, infer_column_role
from fgar.datasets.table_reader import COLUMNS_EXAMPLE, DATE_PATTERN, LabelTableReader

_TIME_NAME_PATTERN = re.compile(
    r"start|begin|onset|offset|\bend|stop|d[ée]but|dur[ée]e|dauer|duraci|anfang|ini[cz]io|zeit"
    r"|\b(times?|frames?|fi[nm]|fine|von|bis|temp[so]|tiempo)\b"
)
_TIME_PATTERN = r"\d[\d:.]*\s*(s|sec|ms|min)?"
_TIME_CELL_PATTERN = re.compile(
    rf"\d+:\d\d[\d:;.,]*|\d[\d.,]*\s*(s|sec|ms|min)|\d[\d:.,]*\s*(-|–|to)\s*\d[\d:.,]*"
    rf"|[\[(]{_TIME_PATTERN}[,;]\s*{_TIME_PATTERN}[\])]"
)
_NON_TIME_NAME_PATTERN = re.compile(
    r"\b(id|no|[xy]\d?|age|date|day|year|width|height|weight|size|score|confidence|trial|take)\b"
)


def reject_unused_times(reader: LabelTableReader) -> None:
    if reader.is_self_contained or "" in map(reader.column_mapping.get, TIME_ROLES):
        return
    roles = reader.columns.keys()
    if ("start" in roles and roles & {"end", "duration"}) or roles >= {"time", "event"}:
        _reject_numbered_times(reader)
    elif time_indices := _find_time_columns(reader):
        names = format_list(
            [reader.table.header[column_index] for column_index in sorted(set(time_indices))]
        )
        reader.raise_column_choice(
            f"seems to hold times in {names}, but not as a start with an end or a duration. "
            f"Name those, as in {COLUMNS_EXAMPLE}. If each label is of a whole video, add "
            "--columns start= and if the rows have starts but no ends, --columns end="
        )


def _reject_numbered_times(reader: LabelTableReader) -> None:
    """Reject several bouts per row, as in the header start, end, start 2, end 2."""
    table = reader.table
    numbered = (
        index
        for index in reader.unused_indices
        if re.search(r"\d", table.columns[index]) and table.get_values(index)
    )
    roles = {
        index: infer_column_role(re.sub(r"\d", "", table.columns[index]))[0] for index in numbered
    }
    if "start" in roles.values() and "start" not in reader.column_mapping:
        names = format_list(
            [table.header[index] for index, role in roles.items() if role in TIME_ROLES]
        )
        reader.raise_column_choice(
            f"has more times in {names}. Give each bout a row of its own, or name the ones to "
            "read, as in --columns start=start,end=end."
        )


def _find_time_columns(reader: LabelTableReader) -> list[int]:
    unused, names = reader.unused_indices, reader.table.columns
    eligible = [index for index in unused if not _NON_TIME_NAME_PATTERN.search(names[index])]
    indices = [
        index
        for index in unused
        if _TIME_NAME_PATTERN.search(names[index]) and reader.is_numeric(index)
    ]
    indices += [
        index for index in eligible if reader.is_mostly(index, _TIME_CELL_PATTERN.fullmatch)
    ]
    pairs = (pair for pair in pairwise(unused) if set(pair) <= set(eligible))
    indices += [index for pair in pairs if _is_mostly_increasing(reader, *pair) for index in pair]
    videos = Counter(reader.get_values("video") or [""] * len(reader.table.rows))
    if max(videos.values(), default=0) > 1:
        times = [
            index
            for index in eligible
            if reader.is_numeric(index) or reader.is_mostly(index, DATE_PATTERN.match)
        ]
        times += [reader.columns[role].index for role in TIME_ROLES[1:] if role in reader.columns]
        indices += [
            index for index in times if names[index] and _has_variation_within_video(reader, index)
        ]
    return indices + [column.index for role, column in reader.columns.items() if role == "time"]


def _is_mostly_increasing(reader: LabelTableReader, first: int, second: int) -> bool:
    """Return whether column `first` is below column `second` in over 90% of the numeric rows."""
    pairs = zip(reader.parse_numbers(first), reader.parse_numbers(second), strict=True)
    comparisons = [
        0 <= start < end for start, end in pairs if start is not None and end is not None
    ]
    return sum(comparisons) > 0.9 * len(comparisons)


def _has_variation_within_video(reader: LabelTableReader, index: int) -> bool:
    video = reader.columns.get("video")
    pairs = {
        (video and row.get_raw_cell(video.index), row.get_raw_cell(index))
        for row in reader.table.rows
    }
    return len(pairs) > len({name for name, _ in pairs})
