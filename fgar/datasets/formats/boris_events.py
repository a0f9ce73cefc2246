"""Parse the observations in the four table layouts that BORIS exports."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from fgar.datasets.columns import is_rater_column, normalise_column_names
from fgar.datasets.context import ParseContext
from fgar.datasets.diagnostics import DiagnosticCollector
from fgar.datasets.errors import RowError
from fgar.datasets.events import Event, pair_markers
from fgar.datasets.numbers import parse_number, parse_seconds
from fgar.datasets.parsed import ParsedLabels
from fgar.datasets.tables import Row, Table, read_tables

NO_SUBJECT = "No focal subject"
_MEDIA_COLUMNS = ("media file name", "media file path", "media file")
_MISSING_VALUES = {"", "na", "not found"}


@dataclass(eq=False)
class BorisObservation:
    """An observation as BORIS stores it. All times are on the clock of player 1."""

    file: Path
    name: str
    events: list[Event]
    videos: list[str]
    """The files of player 1. Empty if the export names only each event's file."""
    lengths: list[float] = field(default_factory=list)
    rates: list[float] = field(default_factory=list)
    total_length: float | None = None
    other_videos: list[str] = field(default_factory=list)
    """The files of the other players."""
    start: float = 0.0
    end: float | None = None
    variables: dict[str, str] = field(default_factory=dict)
    rater: str = ""

    @property
    def subjects(self) -> list[str]:
        return list(dict.fromkeys(event.subject for event in self.events))


def is_header(columns: list[str]) -> bool:
    has_times = "time" in columns or ("start" in columns and "stop" in columns)
    has_status = "status" in columns or "behavior type" in columns
    has_source = not {"observation id", *_MEDIA_COLUMNS}.isdisjoint(columns)
    is_boris = "subject" in columns or "observation id" in columns
    return "behavior" in columns and has_times and has_status and has_source and is_boris


def read_export(path: Path, context: ParseContext, parsed: ParsedLabels) -> list[BorisObservation]:
    tables = read_tables(path, is_header, context.get_relative_name(path))
    return [
        scoring for table in tables for scoring in _parse_observations(table, context.diagnostics)
    ]


def _parse_observations(table: Table, diagnostics: DiagnosticCollector) -> list[BorisObservation]:
    columns = _mask_variable_columns(table.columns)
    table_name = next(iter(_get_preamble_values(table, "observation id")), Path(table.name).stem)
    table_offset = next(iter(_get_preamble_values(table, "time offset")), "0")
    rater_columns = [i for i, name in enumerate(table.columns) if is_rater_column(name)]
    preamble_rater = next(
        (cells[1] for cells in table.preamble if cells[1:] and is_rater_column(cells[0])), ""
    )
    events, first_rows, offsets = defaultdict(list), dict[tuple[str, str], Row](), {}
    for row in (replace(row, columns=columns) for row in table.rows):
        with diagnostics.catch_row_error(row.location):
            row.check_width()
            name = row.get_cell("observation id") or table_name
            with diagnostics.catch_row_error(row.location, name):
                offset = parse_seconds(row.get_cell("time offset") or table_offset, "time offset")
                rater = row.get_cell_at(rater_columns[0]) if rater_columns else preamble_rater
                events[name, rater].append(_parse_event(row, offset))
                first_rows.setdefault((name, rater), row)
                offsets[name] = offset
    variable_columns = [
        i
        for i, name in enumerate(table.columns)
        if name and not columns[i] and i not in rater_columns
    ]
    return [
        BorisObservation(
            table.path,
            name,
            events[name, rater]
            if "stop" in columns
            else pair_markers(events[name, rater], diagnostics, name),
            _parse_player_videos(row.get_cell("source"), "1")
            or _get_preamble_values(table, "player #1"),
            _parse_numbers(row.get_cell("media duration")),
            _parse_numbers(row.get_cell("fps", "fps (frame/s)")),
            parse_number(row.get_cell("total length")),
            _parse_player_videos(row.get_cell("source"), "[2-9]")
            or _get_preamble_values(table, "player #2"),
            start=max(0.0, -offsets[name]),
            variables={
                table.header[i]: row.get_raw_cell(i)
                for i in variable_columns
                if row.get_raw_cell(i)
            },
            rater=rater,
        )
        for (name, rater), row in first_rows.items()
    ]


def _mask_variable_columns(columns: list[str]) -> list[str]:
    """Blank the names of the user's variables, which lie between the frame rate and the subject."""
    rate_index = next((i for i, name in enumerate(columns) if name.startswith("fps")), len(columns))
    subject_index = max((i for i, name in enumerate(columns) if name == "subject"), default=0)
    is_exported = "observation date" in columns
    return [
        "" if is_exported and rate_index < i < subject_index else name
        for i, name in enumerate(columns)
    ]


def _get_preamble_values(table: Table, name: str) -> list[str]:
    rows = (cells for cells in table.preamble if normalise_column_names(cells)[0] == name)
    return [cell for cells in rows for cell in cells[1:] if cell]


def _parse_event(row: Row, offset: float) -> Event:
    status = row.get_cell("behavior type", "status").upper()
    end_column = "start" if status == "POINT" else "stop"
    time_columns = ("start", end_column) if "stop" in row.columns else ("time", "time")
    if "UNPAIRED" in (status, row.get_cell("stop").upper()):
        raise RowError(f"'{row.get_cell('behavior')}' is unpaired. Fix unpaired events in BORIS.")
    start, end = (round(parse_seconds(row.require_cell(n), n) - offset, 6) for n in time_columns)
    cells = (
        row.get_cell_at(n) for n, name in enumerate(row.columns) if name.startswith("modifier")
    )
    modifiers = tuple(part for cell in cells for part in cell.split("|"))
    video = "" if (cell := row.get_cell(*_MEDIA_COLUMNS)).casefold() in _MISSING_VALUES else cell
    subject = row.get_cell("subject") or NO_SUBJECT
    return Event(
        row.location, subject, row.require_cell("behavior"), modifiers, start, end, video, status
    )


def _parse_player_videos(cell: str, player_pattern: str) -> list[str]:
    """Return the matching players' videos in a cell such as "player #1:a.mp4;b.mp4|player #2:c"."""
    playlists = re.findall(rf"player #{player_pattern}:([^|]*)", cell, re.IGNORECASE)
    return [name.strip() for names in playlists for name in names.split(";") if name.strip()]


def _parse_numbers(cell: str) -> list[float]:
    first_player = cell.partition("|")[0].rpartition(":")[2]
    return list(map(float, re.findall(r"\d+\.?\d*", first_player.replace(",", "."))))
