"""Read a table with one row per frame, as DeepEthogram, SimBA and Solomon Coder write.

The table has either one column of labels, or one binary column per behaviour.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import dropwhile, pairwise
from operator import itemgetter
from pathlib import Path
from statistics import median_low

from fgar.core import spans
from fgar.core.formatting import format_list
from fgar.core.observation import Observation
from fgar.core.segment import PredictionMetadata, Segment
from fgar.core.timeline import UnobservedReason
from fgar.datasets.clocks import FrameTimes
from fgar.datasets.columns import (
    FRAMES,
    SECONDS_PER_UNIT,
    has_mapped_columns,
    mask_column_names,
    normalise_column_names,
    parse_column_mapping,
    rank_column_candidates,
)
from fgar.datasets.context import ParseContext
from fgar.datasets.diagnostics import DiagnosticCollector, SourceLocation
from fgar.datasets.errors import RowError
from fgar.datasets.gaps import MIN_GAP_SECONDS
from fgar.datasets.label_format import LabelFormat
from fgar.datasets.normalisation import normalise_unicode
from fgar.datasets.numbers import parse_integer, parse_number, parse_seconds
from fgar.datasets.observation_rows import MISSING_VALUES
from fgar.datasets.options import ReadOptions
from fgar.datasets.parsed import ParsedLabels, ParsedSegment
from fgar.datasets.splits import SplitParser
from fgar.datasets.table_reader import COLUMNS_EXAMPLE, DATE_PATTERN, LabelTableReader
from fgar.datasets.tables import (
    Row,
    Rows,
    Table,
    iter_header_candidates,
    read_first_rows,
    read_tables,
    require_non_empty,
)
from fgar.video.info import ASSUMED_FRAME_RATE

MAX_STEP_SECONDS = 1.0  # sparser rows could be point events or action onsets
MAX_EQUAL_STEPS_BY_CHANCE = 5  # between consecutive onsets
_ON, _OFF, _UNOBSERVED = "on", "off", "unseen"
_FLAG_STATES = {
    **dict.fromkeys(("1", "1.0", "1,0", "true"), _ON),
    **dict.fromkeys(("0", "0.0", "0,0", "false", ""), _OFF),
    **dict.fromkeys(("-1", "-1.0", "-1,0"), _UNOBSERVED),
}
MAX_MISSING_FRAME_FRACTION = 0.1  # where the row index is the frame index
_BACKGROUND = "background"  # DeepEthogram's class for frames with no other
_PREDICTION_SUFFIX = "_predictions"  # of the stem of DeepEthogram's prediction files
_SIMBA_LAST_FEATURE = "low prob detections"  # a count that can pass for a flag
_SIMBA_ZONES = (" in zone", " facing")  # features that may follow it

TimeConverter = Callable[[float], float]
PositionsByLabel = dict[str | None, list[tuple[float, SourceLocation]]]
"""Each row's position and source location, by label. Unobserved frames have the key None."""


def is_supported(path: Path, options: ReadOptions) -> bool:
    return _find_header(path, options) is not None


def read(paths: list[Path], context: ParseContext, parsed: ParsedLabels) -> None:
    for path in paths:
        header = set(_find_header(path, context.options) or ()) - {""}
        for table in read_tables(path, header.issubset, context.get_relative_name(path)):
            if table.rows:
                _read_table(table, context, parsed)


def _find_header(path: Path, options: ReadOptions) -> list[str] | None:
    overrides = parse_column_mapping(options.columns)
    for rows in read_first_rows(path).values():
        for row_index, names in enumerate(iter_header_candidates(rows)):
            roles = _find_column_roles(rows[row_index:], overrides)
            if roles & {"start", "end", "duration"} or not has_mapped_columns(names, overrides):
                continue
            if "time" in roles and "event" not in roles and sum(map(bool, names)) > 1:
                if "label" in roles and (
                    options.empty_end or _are_onsets(rows[row_index:], overrides)
                ):
                    return None
                if (
                    "label" in roles
                    or "video" not in roles
                    or _find_flag_columns(rows[row_index:], overrides)
                ):
                    return names
            elif "label" not in roles and "video" not in roles and _is_numeric(rows[row_index:]):
                return names
    return None


def _find_column_roles(rows: Rows, overrides: dict[str, str]) -> set[str]:
    """Return the header's roles, excluding a time column of dates and a class named "stop"."""
    if not rank_column_candidates(names := normalise_column_names(rows[0]), overrides):
        return set()
    by_role = rank_column_candidates(
        mask_column_names(names, _find_flag_columns(rows, overrides)), overrides
    )
    cells = rows[1][by_role["time"][0].index :] if "time" in by_role and rows[1:] else []
    return by_role.keys() - {"time"} if cells and DATE_PATTERN.match(cells[0]) else set(by_role)


def _are_onsets(rows: Rows, overrides: dict[str, str]) -> bool:
    """Return whether the rows are too far apart to be frames, and too irregular to be samples."""
    column = rank_column_candidates(normalise_column_names(rows[0]), overrides)["time"][0]
    times = []
    for row in rows[1:]:
        with suppress(RowError, IndexError):
            times.append(parse_seconds(row[column.index], "time"))
    steps = [later - earlier for earlier, later in pairwise(times) if later > earlier]
    unit = 1 / ASSUMED_FRAME_RATE if column.unit == FRAMES else SECONDS_PER_UNIT[column.unit]
    median_step = median_low(steps or [0])
    equal_count = sum(math.isclose(step, median_step) for step in steps)
    is_irregular = equal_count <= max(MAX_EQUAL_STEPS_BY_CHANCE, 0.8 * len(steps))
    return is_irregular and unit * median_step > MAX_STEP_SECONDS


def _is_numeric(rows: Rows) -> bool:
    """Return whether a text header precedes mostly numeric rows, with flags in the last columns."""
    header, *body = rows
    cells = [cell for row in body[:5] for cell in row if cell]
    numeric_count = sum(
        parse_number(cell) is not None or cell.casefold() in _FLAG_STATES for cell in cells
    )
    return (
        0.6 * len(cells) < numeric_count
        and all(parse_number(name) is None for name in header)
        and all(sum(map(bool, row)) <= sum(map(bool, header)) + 1 for row in body[:5])
        and bool(_find_flag_columns(rows, {}))
    )


def _find_flag_columns(rows: Rows, overrides: dict[str, str]) -> list[int]:
    """Return the indices of the trailing binary columns, each of which is a class.

    The result is empty if the table has a column of labels.
    """
    names, body = normalise_column_names(rows[0]), rows[1:]
    roles = {
        column.index: role
        for role, columns in rank_column_candidates(names, overrides).items()
        for column in columns
    }
    is_simba = any(name.startswith(_SIMBA_LAST_FEATURE) for name in names)
    assigned_names, flag_columns = normalise_column_names(list(overrides.values())), list[int]()
    times = [
        cell for i, role in roles.items() if role == "time" for cell in _get_column_values(body, i)
    ]
    are_stacked = 2 < len(set(times)) < len(times) == len(body)
    for column_index, name in reversed(list(enumerate(names))):
        cell_counts = Counter(_get_column_values(body, column_index))
        non_flags = cell_counts.keys() - _FLAG_STATES.keys()
        # A column such as "mouse" is an identifier if it is always 1, or if frames repeat.
        is_identifier = are_stacked or (
            cell_counts.total() == len(body) and set(map(_FLAG_STATES.get, cell_counts)) == {_ON}
        )
        has_role = name in assigned_names or (
            column_index in roles and (non_flags or is_identifier)
        )
        if has_role or not name or name.startswith("probability"):
            continue
        is_zone = is_simba and name.endswith(_SIMBA_ZONES)
        if (
            is_zone
            or name.startswith(_SIMBA_LAST_FEATURE)
            or any(parse_number(cell) is not None for cell in non_flags)
        ):
            break
        # Skip a column of comments. An isolated word among flags is an error in its row.
        if 2 * sum(cell_counts[cell] for cell in non_flags) < cell_counts.total():
            flag_columns.insert(0, column_index)
    flag_columns = list(
        dropwhile(lambda i: roles.get(i) in ("label", "time", "video"), flag_columns)
    )
    return (
        []
        if "label" in rank_column_candidates(mask_column_names(names, flag_columns), overrides)
        else flag_columns
    )


def _get_column_values(body: Rows, column_index: int) -> list[str]:
    return [
        row[column_index].casefold()
        for row in body
        if column_index < len(row) and row[column_index]
    ]


def _read_table(table: Table, context: ParseContext, parsed: ParsedLabels) -> None:
    overrides = parse_column_mapping(context.options.columns)
    flag_columns = _find_flag_columns([table.header, *(row.cells for row in table.rows)], overrides)
    reader = LabelTableReader(table, context, flag_columns)
    splits = SplitParser(reader.get_values("split"), context.diagnostics)
    label_column = reader.columns["label"].index if "label" in reader.columns else None
    if label_column is None and not flag_columns:
        label_column = _find_label_column(reader)
    _report_unused_columns(reader, flag_columns, label_column, context.diagnostics, parsed)
    row_indices = _compute_row_indices(reader, flag_columns)
    is_by_frame = "time" not in reader.columns or reader.columns["time"].unit == FRAMES
    positions: dict[tuple[Segment, str], PositionsByLabel] = defaultdict(lambda: defaultdict(list))
    for row_index, row in zip(row_indices, table.rows, strict=True):
        with context.diagnostics.catch_row_error(row.location):
            full_segment = replace(
                reader.parse_segment(row), split=splits.parse_split(reader.get_cell(row, "split"))
            )
            with context.diagnostics.catch_row_error(row.location, full_segment.observation):
                position = _parse_position(reader, row, row_index, full_segment.observation)
                for name in (
                    _parse_flags(reader, row, flag_columns)
                    if label_column is None
                    else [_parse_label(row, label_column)]
                ):
                    positions[full_segment, reader.get_rater(row)][name].append(
                        (position, row.location)
                    )
    parsed.described |= dict.fromkeys(reader.described.values())
    for (full_segment, rater), by_label in positions.items():
        frames = context.clocks.get_frame_times(full_segment.observation) if is_by_frame else None
        with context.diagnostics.catch_row_error(table.name, full_segment.observation):
            if frames and "time" not in reader.columns and table.columns[0] and len(positions) == 1:
                _require_row_per_frame(row_indices, frames, full_segment.video)
            scored = ParsedSegment(SourceLocation(table.name), full_segment, rater=rater)
            _add_runs(reader, scored, by_label, partial(_to_seconds, frames), parsed)


def _report_unused_columns(
    reader: LabelTableReader,
    flag_columns: list[int],
    label_column: int | None,
    diagnostics: DiagnosticCollector,
    parsed: ParsedLabels,
) -> None:
    header, location = reader.table.header, reader.table.name
    unused = [
        i for i in reader.unused_indices if header[i] and i not in (*flag_columns, label_column)
    ]
    classes = [header[i] for i in flag_columns if reader.table.columns[i] != _BACKGROUND]
    parsed.classes.update(classes)
    if flag_columns and unused:
        unused_names = format_list([header[i] for i in unused[::-1]], 3)
        diagnostics.warn(
            "columns_not_classes",
            location,
            f"the classes are {format_list(classes, 10)}, and not {unused_names}.",
        )
    elif text_columns := [
        header[i] for i in unused if reader.table.get_values(i) and not reader.is_numeric(i)
    ]:
        diagnostics.warn(
            "unread_columns",
            location,
            f"{format_list(text_columns, 3)} is not read. "
            f"--columns 'label={text_columns[0]}' reads that.",
        )


def _compute_row_indices(reader: LabelTableReader, flag_columns: list[int]) -> Sequence[int]:
    """Return each row's index. If the table leaves zeros blank, empty rows count as frames too."""
    table = reader.table
    if flag_columns and all(
        _FLAG_STATES.get(cell.casefold()) == _ON
        for i in flag_columns
        for cell in table.get_values(i)
    ):
        return [
            (row.location.row or 0) - (table.header_location.row or 0) - 1 for row in table.rows
        ]
    return range(len(table.rows))


def _require_row_per_frame(row_indices: Sequence[int], frames: FrameTimes, video: Path) -> None:
    row_count, frame_count = row_indices[-1] + 1, len(frames.times)
    is_contiguous = row_count == len(row_indices)
    if is_contiguous and row_count < (1 - MAX_MISSING_FRAME_FRACTION) * frame_count:
        raise RowError(
            f"there are {row_count:,} rows, and {video.name} has {frame_count:,} frames. "
            "Give the rows per second with --label-rate, or name a time column, as in "
            "--columns time=Zeit."
        )


def _parse_label(row: Row, column_index: int) -> str:
    return (
        "" if (cell := row.get_cell_at(column_index)) in MISSING_VALUES else normalise_unicode(cell)
    )


def _add_runs(
    reader: LabelTableReader,
    entry: ParsedSegment,
    positions_by_label: PositionsByLabel,
    to_seconds: TimeConverter,
    parsed: ParsedLabels,
) -> None:
    # A table that lists only labelled frames is not exhaustive.
    is_exhaustive = "" in positions_by_label or None in positions_by_label
    prediction = (
        PredictionMetadata() if reader.table.path.stem.endswith(_PREDICTION_SUFFIX) else None
    )
    full_segment = replace(entry.segment, prediction=prediction)
    positions = sorted({position for rows in positions_by_label.values() for position, _ in rows})
    step, observed = _infer_step(reader, positions, to_seconds), []
    for label, rows in positions_by_label.items():
        for location, first, stop in (
            _iter_runs(sorted(rows, key=itemgetter(0)), step) if label is not None else ()
        ):
            observed.append(
                replace(
                    full_segment, label=label or "", start=to_seconds(first), end=to_seconds(stop)
                )
            )
            if label:
                parsed.add_label(
                    location, observed[-1], rater=entry.rater, is_exhaustive=is_exhaustive
                )
    if positions_by_label.keys() == {""}:
        parsed.unlabelled_entries.append(replace(entry, is_exhaustive=True))
    # Frames that the table omits are unscored.
    if is_exhaustive:
        for start, end in spans.subtract_spans(
            [(full_segment.span[0], math.inf)], spans.merge_spans(s.span for s in observed)
        ):
            if end - start >= MIN_GAP_SECONDS:
                times = {"start": float(start), "end": None if end == math.inf else float(end)}
                interval = entry.replace_segment_fields(label=UnobservedReason.UNSCORED, **times)
                parsed.unknown.append(replace(interval, interval_type="unseen"))


def _to_seconds(frames: FrameTimes | None, position: float) -> float:
    return frames.get_time(round(position)) if frames else round(position, 6)


def _find_label_column(reader: LabelTableReader) -> int:
    """Return the only unused text column. Solomon Coder names it after the behaviour category."""
    table = reader.table
    other_columns = [i for i in reader.unused_indices if table.header[i] and table.get_values(i)]
    if len(other_columns) != 1 or parse_number(table.get_values(other_columns[0])[0]) is not None:
        reader.raise_column_choice(
            "has a row for each frame. Specify which of "
            f"{format_list(filter(None, table.header), 10)} holds the labels, as in --columns "
            "label=Posture."
        )
    return other_columns[0]


def _parse_position(
    reader: LabelTableReader, row: Row, row_index: int, observation: Observation
) -> float:
    """Return the row's zero-based frame or its time in seconds, or else `row_index`."""
    if "time" not in reader.columns:
        if reader.table.columns[0]:
            return row_index
        first_value = parse_number(reader.table.rows[0].get_raw_cell(0))
        return parse_integer(require_non_empty(row.get_cell_at(0), "frame"), "frame") - (
            first_value == 1
        )
    text = require_non_empty(reader.get_cell(row, "time"), "time")
    if reader.columns["time"].unit == FRAMES:
        return parse_integer(text, "frame") - reader.first_frame
    return reader.parse_seconds_cell(row, "time", observation) or 0.0


def _parse_flags(reader: LabelTableReader, row: Row, flag_columns: list[int]) -> list[str | None]:
    """Return the classes that are on in `row`: [""] for no action, or [None] if unobserved."""
    states = {}
    for column_index in (
        flag for flag in flag_columns if reader.table.columns[flag] != _BACKGROUND
    ):
        if (cell := row.get_cell_at(column_index)).casefold() not in _FLAG_STATES:
            raise RowError(f"the {reader.table.header[column_index]} is '{cell}'. Write 0 or 1.")
        states[column_index] = _FLAG_STATES[cell.casefold()]
    labels: list[str | None] = [reader.table.header[i] for i in states if states[i] == _ON]
    return labels or [None if _UNOBSERVED in states.values() else ""]


def _infer_step(
    reader: LabelTableReader, positions: list[float], to_seconds: TimeConverter
) -> float:
    gaps = [later - earlier for earlier, later in pairwise(positions)]
    step = median_low(gaps or [0])
    regular_count = sum(abs(gap - step) < step / 3 for gap in gaps)
    if 2 * regular_count <= len(gaps) or (
        to_seconds(step) - to_seconds(0) > MAX_STEP_SECONDS and step != 1
    ):
        name = reader.table.header[reader.columns["time"].index if "time" in reader.columns else 0]
        reader.raise_column_choice(
            f"has times in '{name}', but no ends or durations, and not a row for each frame. Add "
            f"them, or name them as in {COLUMNS_EXAMPLE}. Add --empty-end point for point events, "
            "--empty-end next if each lasts until the next, "
            "or --columns start= for whole videos."
        )
    return step


def _iter_runs(
    rows: list[tuple[float, SourceLocation]], step: float
) -> Iterator[tuple[SourceLocation, float, float]]:
    """Yield the source location, start and end of each run of consecutive rows."""
    start, location = rows[0]
    for (position, _), (next_position, next_location) in pairwise([*rows, (math.inf, location)]):
        if next_position - position > 1.5 * step:
            yield location, start, position + step
            start, location = next_position, next_location


FORMAT = LabelFormat(
    "per-frame table", read, ("videos", "columns", "subject", "label_rate"), is_supported
)
