"""Parse observations from a table of observations, or from a self-contained label table."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from fgar.core.diagnostic import Diagnostic
from fgar.core.errors import DataError
from fgar.core.observation import DETAIL_COLUMNS, RESERVED_COLUMNS, Observation
from fgar.core.zones import parse_zones
from fgar.datasets.columns import FRAMES, infer_column_role, is_subject_column
from fgar.datasets.errors import RowError, add_error_location
from fgar.datasets.numbers import infer_decimal_mark, parse_rate, parse_seconds, parse_time
from fgar.datasets.tables import Row, Table, list_groups, require_non_empty
from fgar.datasets.text import get_name_key, get_similarity_key

OBSERVATION_COLUMNS = (
    *("observation", "video", "subject", "start", "end", "crop", "true rate", "timestamps"),
    *("tracks", "track", "zones", "ruler"),
)
MISSING_VALUES = ("NA", "N/A", "#N/A", "NaN", "nan")  # as R, Excel and pandas write an empty cell

PathResolver = Callable[[str], Path]


def find_observation_columns(names: list[str]) -> dict[str, int]:
    """Return the index in `names` of each of `OBSERVATION_COLUMNS`, or of a common synonym."""
    roles = {name: names.index(name) for name in OBSERVATION_COLUMNS if name in names}
    for index, name in enumerate(names):
        role, unit, _ = infer_column_role(name)
        if name.startswith("observation") and role == "video":
            roles.setdefault("observation", index)
        elif is_subject_column(name):
            roles.setdefault("subject", index)
        elif role and role in OBSERVATION_COLUMNS and unit != FRAMES:
            roles.setdefault(role, index)
    return roles


class ObservationTable:
    """A parser of observations. Rows with the same name are one observation's files, in order.

    Any other value may be on any one of those rows.
    """

    def __init__(self, table: Table, find_path: PathResolver) -> None:
        self._table = table
        self._find_path = find_path
        self._roles = find_observation_columns(table.columns)
        if duplicates := [name for name in table.columns if name and table.columns.count(name) > 1]:
            raise DataError(f"{table.path} has more than one column '{duplicates[0]}'. Keep one.")
        self._metadata_indices = [
            index
            for index, name in enumerate(table.columns)
            if name and index not in self._roles.values()
        ]
        times = [self._get_cell(row, role) for row in table.rows for role in ("start", "end")]
        self._decimal_mark = infer_decimal_mark(times, table.layout) if table.layout else None

    def parse_observations(self) -> list[Observation]:
        """Return the observations. Raise a `DataError` that lists the invalid rows."""
        observations, errors = [], []
        for rows in list_groups(self._table.rows, self._get_observation_key):
            try:
                observations.append(self._parse_observation(rows))
            except DataError as error:
                errors.append(str(error))
        if errors:
            raise DataError("\n".join(errors[:20]))
        return list(assign_unique_names(observations).values())

    def find_warnings(self, location: str) -> Iterator[Diagnostic]:
        table = self._table
        name_indices = [index for role, index in self._roles.items() if role == "observation"]
        for index in (*name_indices, *self._metadata_indices):
            for first, *others in list_groups(
                dict.fromkeys(table.get_values(index)),
                lambda value: get_name_key(get_similarity_key(value)),
            ):
                if others:
                    message = f"'{first}' and '{others[0]}' are distinct values. Is one misspelt?"
                    yield Diagnostic.warning("similar_values", message, location)
        for index in self._metadata_indices:
            name = table.columns[index]
            if infer_column_role(name)[0] in ("start", "end", "duration", "rate") or name in (
                "x",
                "roi",
            ):
                yield Diagnostic.warning(
                    "column_is_only_metadata",
                    f"'{table.header[index]}' is only metadata. The analysed video is set by "
                    "the columns start and end (in seconds), crop and true_rate.",
                    location,
                )

    def _get_cell(self, row: Row, role: str) -> str:
        cell = row.get_raw_cell(self._roles[role]) if role in self._roles else ""
        return "" if cell in MISSING_VALUES else cell

    def _get_observation_key(self, row: Row) -> object:
        roles = "video", "subject", "start", "end", "crop", "track"
        return self._get_cell(row, "observation") or tuple(
            self._get_cell(row, role) for role in roles
        )

    def _parse_observation(self, rows: list[Row]) -> Observation:
        videos, timestamps = [], []
        for row in rows:
            with add_error_location(row.location):
                row.check_width()
                videos.append(
                    self._find_path(
                        require_non_empty(row.get_cell_at(self._roles["video"]), "video")
                    )
                )
                if name := self._get_cell(row, "timestamps"):
                    timestamps.append(self._find_path(name))
        values: dict[str, Any] = {
            role: _parse_common_value(rows, index, partial(self._parse_cell, role))
            for role, index in self._roles.items()
            if role not in ("video", "timestamps")
        }
        metadata = {
            self._table.header[column_index]: _parse_common_value(rows, column_index, str)
            for column_index in self._metadata_indices
        }
        with add_error_location(rows[0].location):
            return Observation(
                tuple(dict.fromkeys(videos)),
                values.get("observation"),
                subject=values.get("subject"),
                start=values.get("start"),
                end=values.get("end"),
                crop=values.get("crop"),
                true_rate=values.get("true rate"),
                timestamps=tuple(dict.fromkeys(timestamps)),
                facts={name: value for name, value in metadata.items() if value is not None},
                tracks=self._find_path(values["tracks"]) if values.get("tracks") else None,
                track=values.get("track"),
                zones=parse_zones(values.get("zones")),
                ruler=values.get("ruler"),
            )

    def _parse_cell(self, role: str, text: str) -> Any:
        if text in MISSING_VALUES:
            return None
        if role in ("start", "end"):
            _, unit, _ = infer_column_role(self._table.columns[self._roles[role]])
            return parse_time(text, role, unit, self._decimal_mark)
        if role == "crop":
            return text.strip("()[]").replace(";", ",")
        return parse_rate(text) if role == "true rate" else text


def is_self_contained(names: list[str]) -> bool:
    """Return whether `names` is the header of a label table with a full observation on each row."""
    return {"observation", "video", "observation start"}.issubset(names)


def parse_described_observations(table: Table, find_path: PathResolver) -> dict[str, Observation]:
    """Return the observations of a self-contained label table, keyed by the `observation` cell.

    A row that a user adds needs only that cell. A column that varies within an observation
    describes its labels, and so is not metadata.
    """
    names = [name.replace(" ", "_") for name in table.columns]
    named = list_groups(
        (row for row in table.rows if row.get_cell("observation")),
        lambda row: row.get_cell("observation"),
    )
    row_groups = [[row for row in rows if row.get_cell("video")] for rows in named]
    metadata_indices = [
        index
        for index, name in enumerate(names)
        if name and name not in RESERVED_COLUMNS
        if all(_is_constant([row.get_raw_cell(index) for row in rows]) for rows in row_groups)
    ]
    parsers: dict[str, Callable[[str], Any]] = {
        **dict.fromkeys(("observation", "video", "subject", *DETAIL_COLUMNS), str),
        **dict.fromkeys(DETAIL_COLUMNS[:2], lambda text: parse_seconds(text, "observation's time")),
        "true_rate": parse_rate,
    }
    described = {}
    for rows in filter(None, row_groups):
        values = {
            table.header[column_index]: max(row.get_raw_cell(column_index) for row in rows) or None
            for column_index in metadata_indices
        }
        values |= {
            name: _parse_common_value(rows, index, parsers[name])
            for index, name in enumerate(names)
            if name in parsers
        }
        with add_error_location(rows[0].location):
            described[rows[0].get_cell("observation")] = Observation.from_row(values, find_path)
    return described


def assign_unique_names(observations: Iterable[Observation]) -> dict[Observation, Observation]:
    """Map each observation to one with a unique name, by appending its subject, file or number."""
    named = {observation: observation for observation in observations}
    numbers = {observation: number for number, observation in enumerate(named, 1)}
    qualifiers: tuple[Callable[[Observation], object], ...] = (
        lambda observation: observation.subject,
        lambda observation: Path(*observation.video.parts[-2:]).as_posix(),
        numbers.get,
    )
    for qualifier in qualifiers:
        for duplicates in list_groups(named, lambda observation: named[observation].id):
            if len(set(map(qualifier, duplicates))) > 1:
                for observation in filter(qualifier, duplicates):
                    name = named[observation].short_name
                    name += f" ({qualifier(observation)})"
                    named[observation] = replace(observation, name=name)
    return named


def _is_constant(cells: list[str]) -> bool:
    """Return whether most `cells` have one value and the rest are empty.

    Rows that a user added may be empty, but a comment on a few rows is not a constant.
    """
    values = list(filter(None, cells))
    return not values or (len(set(values)) == 1 and 2 * len(values) > len(cells))


def _parse_common_value(rows: list[Row], index: int, parse: Callable[[str], Any]) -> Any:
    """Return the value of column `index` in `rows`, or None. Raise if the rows disagree."""
    common_value, first_row = None, rows[0]
    for row in rows:
        with add_error_location(row.location):
            if not row.get_cell_at(index) or (value := parse(row.get_cell_at(index))) is None:
                continue
            if common_value is None:
                common_value, first_row = value, row
            elif value != common_value:
                raise RowError(
                    f"the {row.columns[index]} is '{row.get_cell_at(index)}', but "
                    f"'{first_row.get_cell_at(index)}' for the same observation in "
                    f"{first_row.location}. Keep one value, or give the rows different names in "
                    "the column 'observation'."
                )
    return common_value
