"""A table of observations being edited. Its cells are text, and may be invalid."""

import secrets
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from itertools import zip_longest
from operator import itemgetter
from pathlib import Path
from typing import Self

from fgar.core.errors import DataError
from fgar.core.observation import Observation
from fgar.datasets.columns import infer_column_role, normalise_column_names
from fgar.datasets.diagnostics import SourceLocation
from fgar.datasets.errors import RowError, add_error_location
from fgar.datasets.export import encode_csv, format_portable_path
from fgar.datasets.numbers import infer_decimal_mark, parse_time
from fgar.datasets.observation_rows import (
    MISSING_VALUES,
    OBSERVATION_COLUMNS,
    ObservationTable,
    assign_unique_names,
    find_observation_columns,
)
from fgar.datasets.tables import Row, Table, group_by, list_groups
from fgar.datasets.video_finder import VideoFinder, normalise_path

FILE_SEPARATOR = " | "
ROLES = tuple(name.replace(" ", "_") for name in OBSERVATION_COLUMNS)
"""The columns that fgar interprets. Every other column is metadata."""
TIME_COLUMNS = "start", "end"
_PER_FILE_COLUMNS = "video", "timestamps"
_PATH_COLUMNS = *_PER_FILE_COLUMNS, "tracks"
_REQUIRED_COLUMNS = ROLES[:5]
"""Always written, or a metadata column such as "mouse" would be read as one of them."""

Cells = dict[str, str]


@dataclass(frozen=True)
class DraftEntry:
    """One observation's cells. Paths are relative to the draft's directory."""

    cells: Cells
    key: str = field(default_factory=partial(secrets.token_hex, 6), compare=False)
    """An identifier that is stable across edits, so that labels can follow the entry."""

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    @property
    def title(self) -> str:
        return self["observation"] or self["video"]

    def list_files(self, column: str = "video") -> list[str]:
        return list(filter(None, self[column].split(FILE_SEPARATOR)))

    def with_cells(self, changes: Mapping[str, str]) -> Self:
        cells = {**self.cells, **changes}
        return replace(self, cells={column: cell for column, cell in cells.items() if cell})


@dataclass(frozen=True)
class Draft:
    directory: Path
    entries: Sequence[DraftEntry] = ()
    headings: dict[str, str] = field(default_factory=dict)
    """The heading of each column as the file spells it, in the file's order."""
    label_targets: dict[str, str] = field(default_factory=dict)
    """The key of the entry selected to receive each earlier observation's labels, by its id."""

    @classmethod
    def from_table(cls, table: Table, directory: Path) -> Self:
        """Create a draft. Rows with the same name become one entry, unless their cells conflict."""
        columns, rows = parse_table(table, directory)
        entry_groups = list_groups(map(DraftEntry, rows), lambda row: row["observation"] or row.key)
        entries = [entry for files in entry_groups for entry in _merge_entries(files)]
        return cls(directory, entries, columns)

    @property
    def metadata_columns(self) -> list[str]:
        return [column for column in self.headings if column not in ROLES]

    def get_entry(self, key: str) -> DraftEntry:
        if key not in self._by_key:
            raise DataError("That observation has been changed meanwhile.")
        return self._by_key[key]

    def find_entries(self, video: str) -> list[DraftEntry]:
        return [entry for entry in self.entries if entry["video"] == video]

    def with_videos(self, videos: Iterable[str]) -> Self:
        """Return the draft with a blank entry for each of `videos` that it does not list."""
        listed_files = {file for entry in self.entries for file in entry.list_files()}
        new_entries = [
            DraftEntry({"video": video}) for video in videos if video not in listed_files
        ]
        return replace(self, entries=[*self.entries, *new_entries])

    @cached_property
    def errors(self) -> dict[str, str]:
        """The error message of each invalid entry, by key."""
        errors = {key: result for key, result in self._parsed.items() if isinstance(result, str)}
        counts = Counter(map(_get_identity, self.entries))
        for entry in self.entries:
            if counts[_get_identity(entry)] > 1:
                errors.setdefault(entry.key, "It needs a name that no other observation has.")
        return errors

    @cached_property
    def observations(self) -> dict[str, Observation]:
        """The observation of each valid entry, by key."""
        valid = {
            key: result
            for key, result in self._parsed.items()
            if isinstance(result, Observation) and key not in self.errors
        }
        named = assign_unique_names(valid.values())
        return {key: named[observation] for key, observation in valid.items()}

    def to_csv(self, destination: Path | None) -> bytes:
        """Return the table, with paths relative to the directory `destination` if it is set."""
        used = {column for entry in self.entries for column in entry.cells}.union(_REQUIRED_COLUMNS)
        roles = {role: role for role in ROLES if role in used and role not in self.headings}
        headings = self.headings | roles if "video" in self.headings else roles | self.headings

        def format_cell(column: str, text: str) -> str:
            return (
                format_portable_path(self.directory / text, destination)
                if text and column in _PATH_COLUMNS
                else text
            )

        rows = (row for entry in self.entries for row in _split_by_file(entry))
        return encode_csv(
            [
                {name: format_cell(column, row[column]) for column, name in headings.items()}
                for row in rows
            ]
        )

    @cached_property
    def _by_key(self) -> dict[str, DraftEntry]:
        return {entry.key: entry for entry in self.entries}

    @cached_property
    def _parsed(self) -> dict[str, Observation | str]:
        return {
            entry.key: _parse_entry(self.directory, *entry.cells.items()) for entry in self.entries
        }


def parse_table(table: Table, directory: Path) -> tuple[dict[str, str], list[Cells]]:
    """Return the headings by column, and the rows with seconds and `directory`-relative paths."""
    finder = VideoFinder(None, table.path.parent)
    ObservationTable(table, Path)  # Raises if two columns have the same name.
    roles = {
        index: role.replace(" ", "_")
        for role, index in find_observation_columns(table.columns).items()
    }
    columns, headings = {}, {}
    for column_index, heading in enumerate(table.header):
        if heading or table.get_values(column_index):
            column = columns[column_index] = (
                roles.get(column_index) or heading or f"note {column_index + 1}"
            )
            # Times are converted to seconds, so a heading like "Start (min)" must go.
            keeps_heading = column in ("video", "subject") or _is_spelling(heading, column)
            headings[column] = heading if keeps_heading else column
    times = [
        cell
        for index, role in roles.items()
        if role in TIME_COLUMNS
        for cell in table.get_values(index)
    ]
    decimal_separator = infer_decimal_mark(times, table.layout)

    def parse_cell(row: Row, column_index: int) -> str:
        text, role = row.get_cell_at(column_index), roles.get(column_index)
        if not text or (role not in (None, "video") and text in MISSING_VALUES):
            return ""
        if role in TIME_COLUMNS:
            return normalise_time(
                text, infer_column_role(table.columns[column_index])[1], decimal_separator
            )
        return (
            format_portable_path(finder.find_video(table.path, text), directory)
            if role in _PATH_COLUMNS
            else text
        )

    rows = []
    for row in table.rows:
        with add_error_location(row.location):
            row.check_width()
            rows.append(
                {name: text for index, name in columns.items() if (text := parse_cell(row, index))}
            )
    return headings, rows


def normalise_time(text: str, unit: str = "s", decimal_separator: str | None = None) -> str:
    """Return `text` as seconds with a decimal point. Invalid text is returned unchanged."""
    with suppress(RowError):
        return f"{round(parse_time(text, 'time', unit, decimal_separator), 9):.15g}"
    return text


def _is_spelling(heading: str, column: str) -> bool:
    return len(set(normalise_column_names([heading, column]))) == 1


def _merge_entries(entries: list[DraftEntry]) -> list[DraftEntry]:
    columns = group_by((cell for entry in entries for cell in entry.cells.items()), itemgetter(0))
    values = {column: dict.fromkeys(text for _, text in cells) for column, cells in columns.items()}
    if any(len(cells) > 1 for column, cells in values.items() if column not in _PER_FILE_COLUMNS):
        return entries
    return [DraftEntry({column: FILE_SEPARATOR.join(cells) for column, cells in values.items()})]


def _split_by_file(entry: DraftEntry) -> Iterator[DraftEntry]:
    """Yield one entry per file of `entry`."""
    for files in zip_longest(*map(entry.list_files, _PER_FILE_COLUMNS), fillvalue=""):
        yield entry.with_cells(dict(zip(_PER_FILE_COLUMNS, files, strict=True)))


def _get_identity(entry: DraftEntry) -> object:
    """Return the key by which the table reader merges rows into one observation."""
    columns = "video", "subject", *TIME_COLUMNS, "crop", "track"
    return entry["observation"] or tuple(entry[column] for column in columns)


@lru_cache(maxsize=50_000)
def _parse_entry(directory: Path, *cells: tuple[str, str]) -> Observation | str:
    """Return the observation that the table reader builds from `cells`, or its error message."""
    entry = DraftEntry(dict(cells))
    if not entry.list_files():
        return "It needs a video."
    if len(entry.list_files()) > 1 and not entry["observation"]:
        return "It needs a name, as it has several files."
    columns = normalise_column_names(
        header := list(dict.fromkeys([*_REQUIRED_COLUMNS, *entry.cells]))
    )
    rows = [
        Row(SourceLocation(), columns, [row[name] for name in header])
        for row in _split_by_file(entry)
    ]
    table = Table(directory, [], header, columns, rows, "", SourceLocation())
    try:
        return ObservationTable(
            table, lambda path: normalise_path(directory / path)
        ).parse_observations()[0]
    except DataError as error:
        return str(error)[:1].upper() + str(error)[1:]
