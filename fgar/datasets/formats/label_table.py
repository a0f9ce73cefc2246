"""Read a table with one row per label: fgar's own, Observer XT's, or any with such columns."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from fgar.core.segment import Segment
from fgar.datasets.columns import (
    TIME_ROLES,
    has_mapped_columns,
    is_unambiguous_label,
    parse_column_mapping,
    rank_column_candidates,
)
from fgar.datasets.context import ParseContext
from fgar.datasets.diagnostics import DiagnosticCollector, SourceLocation
from fgar.datasets.errors import RowError
from fgar.datasets.events import Event, pair_markers, parse_status
from fgar.datasets.label_format import LabelFormat, Recogniser
from fgar.datasets.missing_ends import resolve_missing_ends
from fgar.datasets.numbers import parse_seconds
from fgar.datasets.observation_rows import MISSING_VALUES, is_self_contained
from fgar.datasets.options import ReadOptions
from fgar.datasets.origins import SAMPLE_ORIGINS, Origin
from fgar.datasets.parsed import Entries, ParsedLabels, ParsedSegment
from fgar.datasets.special_rows import (
    get_origin,
    is_special_row,
    parse_prediction,
    read_model_columns,
    read_special_row,
)
from fgar.datasets.splits import SplitParser, find_split_name
from fgar.datasets.table_reader import LabelTableReader
from fgar.datasets.tables import (
    HeaderPredicate,
    Row,
    Table,
    group_by,
    has_header,
    read_tables,
    require_non_empty,
)
from fgar.datasets.text import UTF_8
from fgar.datasets.unused_times import reject_unused_times

_TIMED_LABEL_PATTERN = re.compile(r"([^;\[\]]*[^;\[\]\s])\s*(?:\[([^\]]*)\])?")
_RANGE_PATTERN = re.compile(r"\s*(\d[\d:.]*)\s*(?:to|-|–)\s*(\d[\d:.]*)\s*")
_CHARADES_PATTERN = re.compile(r"(?<![^;])(\S+) (\d+\.\d+) (\d+\.\d+)(?![^;])")


def is_header(overrides: dict[str, str], names: list[str]) -> bool:
    """Return whether `names` include a label column, and a video or time column."""
    roles = rank_column_candidates(names, overrides).keys()
    has_video_or_times = roles & {"video", "start", "time"} or roles >= {"duration", "event"}
    return "label" in roles and bool(has_video_or_times) and has_mapped_columns(names, overrides)


def is_supported(path: Path, options: ReadOptions, encoding: str = UTF_8) -> bool:
    return has_header(path, partial(is_header, parse_column_mapping(options.columns)), encoding)


def has_explicit_label_column(path: Path) -> bool:
    """Return whether a column name unambiguously means labels, unlike "state" or "category"."""
    return has_header(
        path, lambda names: is_header({}, names) and any(map(is_unambiguous_label, names))
    )


def can_be_log(path: Path) -> bool:
    """Return whether the table has only a time and a text column, such as "time" and "state"."""
    return not has_header(
        path,
        lambda names: bool(
            rank_column_candidates(names, {}).keys() & {"video", "start", "end", "duration"}
        ),
    )


def read(
    paths: list[Path], context: ParseContext, parsed: ParsedLabels, encoding: str = UTF_8
) -> None:
    header_test = partial(is_header, parse_column_mapping(context.options.columns))
    tables = [
        table
        for path in paths
        for table in read_tables(path, header_test, context.get_relative_name(path), encoding)
    ]
    parse_tables(tables, paths[0] if len(paths) == 1 else context.directory, context, parsed)


def parse_tables(
    tables: list[Table], source: Path, context: ParseContext, parsed: ParsedLabels
) -> None:
    """Add the rows of `tables` to `parsed`. `source` names them in messages."""
    readers = [LabelTableReader(table, context) for table in tables]
    # With several tables, file names such as train.csv and test.csv give the split.
    split_by_reader = {
        reader: find_split_name(context.directory / reader.table.name) if readers[1:] else ""
        for reader in readers
    }
    split_names = [
        name
        for reader in readers
        for name in reader.get_values("split") or [split_by_reader[reader]]
    ]
    splits = SplitParser(split_names, context.diagnostics)
    has_subjects = any(observation.subject for observation in context.table.observations)
    for reader in readers:
        if readers[1:] and not reader.table.rows:
            context.diagnostics.warn(
                "empty_table", reader.table.name, "left out, as it has no rows."
            )
        _resolve_single_time_column(reader, context)
        reject_unused_times(reader)
        first_index = len(parsed.entries)
        _read_rows(reader, splits, split_by_reader[reader], context, parsed)
        parsed.described |= dict.fromkeys(reader.described.values())
        if not (reader.is_self_contained or has_subjects):
            parsed.entries[first_index:] = fill_groups_forward(
                parsed.entries[first_index:], context.diagnostics
            )
        _report_suggested_labels(reader, context.diagnostics)
    has_ends = any(reader.columns.keys() & {"end", "duration"} for reader in readers)
    parsed.entries = resolve_missing_ends(parsed.entries, context, has_ends, source)


def _resolve_single_time_column(reader: LabelTableReader, context: ParseContext) -> None:
    """Treat a single time column as event times if there is a status column, else as onsets."""
    columns, videos = reader.columns, reader.get_values("video") or [""] * len(reader.table.rows)
    if len(roles := columns.keys() & set(TIME_ROLES)) != 1 or roles & {"end", "duration"}:
        return
    if "event" in columns:
        columns["time"] = columns.pop(*roles)
    # With one row per video, "time" could also be the video's duration.
    elif context.options.empty_end or len(set(videos)) < len(videos):
        columns["start"] = columns.pop(*roles)


def _is_scored_without_bouts(
    reader: LabelTableReader, row: Row, diagnostics: DiagnosticCollector
) -> bool:
    """Return whether a row without a label declares a video with no bouts, and count it if so."""
    if any(reader.get_cell(row, role) for role in TIME_ROLES) or not (
        reader.get_values("start") or "event" in reader.columns
    ):
        return False
    diagnostics.count_item(
        "scored_without_bouts",
        row.location.file,
        "video",
        "treated {} with no label or time as scored, with no bouts.",
    )
    return True


def _read_rows(
    reader: LabelTableReader,
    splits: SplitParser,
    default_split: str,
    context: ParseContext,
    parsed: ParsedLabels,
) -> None:
    markers: dict[tuple[Segment, str], list[Event]] = defaultdict(list)
    has_times_in_labels = "start" not in reader.columns and any(
        _RANGE_PATTERN.match(part)
        for label in reader.get_values("label")
        for part in _convert_charades_cell(label).split("[")[1:]
    )
    point_classes = _find_point_classes(reader)

    def read_row(row: Row, full_segment: Segment) -> None:
        status, rater = reader.get_cell(row, "event"), reader.get_rater(row)
        if split := splits.parse_split(reader.get_cell(row, "split") or default_split):
            full_segment = replace(full_segment, split=split)
        read_model_columns(row, full_segment.video, context, parsed)
        if not reader.get_cell(row, "label") and is_special_row(row):
            start, end = (
                reader.parse_seconds_cell(row, role, full_segment.observation)
                for role in ("start", "end")
            )
            interval = replace(full_segment, start=start, end=end)
            read_special_row(row, ParsedSegment(row.location, interval, rater=rater), parsed)
            return
        full_segment = replace(full_segment, prediction=parse_prediction(row))
        if not reader.get_cell(row, "label") and _is_scored_without_bouts(
            reader, row, context.diagnostics
        ):
            parsed.unlabelled_entries.append(ParsedSegment(row.location, full_segment, rater=rater))
            return
        label = require_non_empty(reader.get_cell(row, "label"), "label")
        if has_times_in_labels:
            for part in _parse_timed_labels(label, full_segment, row.location, context.diagnostics):
                parsed.add_label(row.location, part, rater=rater)
        elif reader.columns.keys() & {"time", "event", "start"} == {"time", "event"}:
            require_non_empty(reader.get_cell(row, "time"), "time")
            time = reader.parse_seconds_cell(row, "time", full_segment.observation) or 0.0
            markers[full_segment, rater].append(
                Event(row.location, "", label, _get_modifiers(row), time, time, "", status)
            )
        elif parse_status(status) == "POINT" or label in point_classes:
            require_non_empty(reader.get_cell(row, "start"), "start")
            start = reader.parse_seconds_cell(row, "start", full_segment.observation)
            point = replace(full_segment, label=label, start=start, end=start)
            parsed.add_label(row.location, point, _get_modifiers(row), rater=rater)
        elif parse_status(status) != "STOP" or "end" in reader.columns:
            _add_span(reader, row, replace(full_segment, label=label), context.diagnostics, parsed)

    for row in reader.table.rows:
        with context.diagnostics.catch_row_error(row.location):
            full_segment = reader.parse_segment(row)
            with context.diagnostics.catch_row_error(row.location, full_segment.observation):
                read_row(row, full_segment)
    for (full_segment, rater), events in markers.items():
        for event in pair_markers(events, context.diagnostics, full_segment.observation):
            segment = replace(full_segment, label=event.behaviour, start=event.start, end=event.end)
            parsed.add_label(event.location, segment, event.modifiers, rater=rater)


def _find_point_classes(reader: LabelTableReader) -> set[str]:
    """Return the classes whose end is always "NA" or a dash, which marks a point event."""
    column = reader.columns.get("end") or reader.columns.get("duration")
    if column is None or "start" not in reader.columns:
        return set()
    rows = (row for row in reader.table.rows if row.get_raw_cell(column.index))
    return {
        label
        for label, members in group_by(
            rows, lambda row: row.get_raw_cell(reader.columns["label"].index)
        ).items()
        if all(row.get_raw_cell(column.index) in (*MISSING_VALUES, "-", "–") for row in members)
    }


def _add_span(
    reader: LabelTableReader,
    row: Row,
    full_segment: Segment,
    diagnostics: DiagnosticCollector,
    parsed: ParsedLabels,
) -> None:
    start, end = (
        reader.parse_seconds_cell(row, role, full_segment.observation) for role in ("start", "end")
    )
    if start is not None and end is None and reader.get_cell(row, "duration"):
        end = round(
            start + (reader.parse_seconds_cell(row, "duration", full_segment.observation) or 0.0), 9
        )
    is_sampled = end is not None and get_origin(row) in SAMPLE_ORIGINS
    modifiers = () if reader.is_self_contained else _get_modifiers(row)
    segment = replace(full_segment, start=start, end=end, is_sampled=is_sampled)
    parsed.add_label(
        row.location, segment, modifiers, rater=reader.get_rater(row), origin=get_origin(row)
    )
    if start is None and end is not None:
        diagnostics.warn(
            "empty_start", row.location, "the start is empty, so it is the start of the video."
        )


def _parse_timed_labels(
    cell: str, full_segment: Segment, location: SourceLocation, diagnostics: DiagnosticCollector
) -> Iterator[Segment]:
    """Parse a cell such as "sit[0 to 3.4; 8 to 9]; fall[3.4 to 6]"."""
    for label, ranges in _TIMED_LABEL_PATTERN.findall(_convert_charades_cell(cell)):
        for text in ranges.split(";"):
            with diagnostics.catch_row_error(location, full_segment.observation):
                if not (times := _RANGE_PATTERN.fullmatch(text)):
                    raise RowError(f"'{label.strip()}' has no times such as [2 to 5]. Add them.")
                start, end = map(parse_seconds, times.groups(), ("start", "end"), strict=True)
                yield replace(full_segment, label=label.strip(" ,"), start=start, end=end)


def _convert_charades_cell(cell: str) -> str:
    """Rewrite Charades' "sit 0.0 3.4;fall 3.4 6.0" with bracketed ranges."""
    return _CHARADES_PATTERN.sub(r"\1[\2 to \3]", cell)


def _get_modifiers(row: Row) -> tuple[str, ...]:
    return tuple(
        row.get_cell_at(i) for i, name in enumerate(row.columns) if name.startswith("modifier")
    )


def _report_suggested_labels(reader: LabelTableReader, diagnostics: DiagnosticCollector) -> None:
    rows = reader.table.rows if "origin" in reader.table.columns else []
    if suggested_count := sum(row.get_cell("origin") == Origin.SUGGESTED for row in rows):
        diagnostics.warn(
            "suggested_labels",
            reader.table.name,
            f"{suggested_count:,} of its {len(rows):,} labels are of clips that fgar suggested for "
            "being hard. A score on them is likely to be lower than on the rest of the video.",
        )


def fill_groups_forward(entries: Entries, diagnostics: DiagnosticCollector) -> Entries:
    """Forward-fill blank groups, if each group appears only on the first of its rows."""
    groups = [entry.segment.group for entry in entries if entry.segment.group]
    is_each_unique = 1 < len(groups) == len(set(groups)) <= len(entries) / 2
    if is_each_unique and (previous := entries[0].segment).group:
        for index, entry in enumerate(entries := entries.copy()):
            previous = entry.segment if entry.segment.group else previous
            observation = entry.segment.observation
            if observation.is_plain and previous.observation.subject == previous.group:
                observation = replace(observation, subject=previous.group)
            entries[index] = entry.replace_segment_fields(
                group=previous.group, observation=observation
            )
        diagnostics.warn(
            "groups_filled_down",
            entries[0].location,
            "each group appears once, and is applied to the blank rows below it.",
        )
    return entries


def _read_observer(
    paths: list[Path], context: ParseContext, parsed: ParsedLabels, encoding: str = UTF_8
) -> None:
    read(paths, context, parsed, encoding)
    parsed.entries = [replace(entry, is_exhaustive=True) for entry in parsed.entries]


def _build_recogniser(header_test: HeaderPredicate, encoding: str = UTF_8) -> Recogniser:
    return lambda path, options: (
        has_header(path, header_test, encoding) and is_supported(path, options, encoding)
    )


def _is_observer_header(names: list[str]) -> bool:
    return any(name.startswith("time relative") for name in names)


FORMAT = LabelFormat(
    "label table",
    read,
    ("videos", "columns", "subject", "label_rate", "modifiers", "empty_end"),
    is_supported,
)
# Metadata columns in fgar's own output may have the names that identify another format.
SELF_CONTAINED_FORMAT = replace(FORMAT, recognises=_build_recogniser(is_self_contained))
OBSERVER_FORMAT = replace(
    FORMAT,
    name="Observer XT",
    read=_read_observer,
    recognises=_build_recogniser(_is_observer_header),
    is_per_observation=True,
)
# Observer's "Unicode text" export is UTF-16.
OBSERVER_TEXT_FORMAT = replace(
    OBSERVER_FORMAT,
    read=partial(_read_observer, encoding="utf-16"),
    recognises=_build_recogniser(_is_observer_header, "utf-16"),
)
