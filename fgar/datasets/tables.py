"""Find and parse a table in a text file or a workbook."""

import csv
import io
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from statistics import median_high
from typing import Any

from fgar.core.errors import DataError
from fgar.core.formatting import format_list
from fgar.datasets.columns import infer_column_role, normalise_column_names
from fgar.datasets.diagnostics import SourceLocation
from fgar.datasets.errors import RowError
from fgar.datasets.text import UTF_8, read_prefix, read_text
from fgar.datasets.workbook import UNCALCULATED_FORMULA, read_sheets

MAX_ROWS = 500_000
MAX_ROWS_ABOVE_HEADER = 200
SEPARATORS = ",;\t|"
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
TABLE_SUFFIXES = (".csv", ".tsv", *WORKBOOK_SUFFIXES)
# A spreadsheet evaluates such a cell as a formula, unless it has a leading apostrophe.
FORMULA_PATTERN = re.compile(r"'*\s*[=+\-@]")

HeaderPredicate = Callable[[list[str]], bool]
Rows = list[list[str]]


@dataclass(frozen=True)
class Row:
    """The cells of one row, by column name."""

    location: SourceLocation
    columns: list[str]
    cells: list[str]

    def get_cell(self, *names: str) -> str:
        """Return the cell of the first of `names` that is a column, or ""."""
        return next(
            (self.get_cell_at(self.columns.index(name)) for name in names if name in self.columns),
            "",
        )

    def get_cell_at(self, index: int) -> str:
        """Return the cell at `index`. Raise a `RowError` for a formula without a stored value."""
        if (cell := self.get_raw_cell(index)) == UNCALCULATED_FORMULA:
            raise RowError(
                f"the {self.columns[index]} is a formula without a stored value. "
                "Open the workbook in a spreadsheet program, and save it."
            )
        return cell

    def get_raw_cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""

    def require_cell(self, name: str) -> str:
        return require_non_empty(self.get_cell(name), name)

    def check_width(self) -> None:
        if surplus := [cell for cell in self.cells[len(self.columns) :] if cell]:
            raise RowError(
                f"there are more cells than columns ({format_list(surplus)}). "
                "Put quotes around any value that holds the separator."
            )


@dataclass(frozen=True)
class Table:
    """A header, the rows below it and the `preamble` above it. Empty rows are omitted."""

    path: Path
    preamble: Rows
    header: list[str]
    columns: list[str]
    """The header, after `normalise_column_names`."""
    rows: list[Row]
    layout: str
    """The sheet's title, or the separator."""
    header_location: SourceLocation

    @property
    def name(self) -> str:
        """The file's display name, with the sheet's title if there are several."""
        return self.header_location.file

    def get_values(self, index: int) -> list[str]:
        """Return the non-empty cells of the column at `index`."""
        return [cell for row in self.rows if (cell := row.get_raw_cell(index))]


def require_non_empty(cell: str, name: str) -> str:
    if not cell:
        raise RowError(f"the {name} is empty. Fill it in, or delete the row.")
    return cell


def group_by[Item, Key](items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Return the items with each key, in the order in which the keys first occur."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def list_groups[Item](items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    """Return the groups of `group_by` without their keys."""
    return list(group_by(items, key).values())


def is_data_frame(value: object) -> bool:
    return hasattr(value, "columns") and hasattr(value, "to_dict")


def convert_data_frame(frame: Any) -> Table:
    """Return a DataFrame as a table of text cells."""
    header = list(map(str, frame.columns))
    columns = normalise_column_names(header)
    values = frame.astype(object).where(frame.notna(), None)
    rows = [
        Row(SourceLocation(parts=(f"row {name}",)), columns, list(map(format_cell, cells)))
        for name, *cells in values.itertuples(name=None)
    ]
    return Table(Path("The DataFrame"), [], header, columns, rows, "", SourceLocation())


def create_table(path: Path, rows: Sequence[Mapping[str, Any]]) -> Table:
    """Return the table that reading `rows` from the CSV file `path` would give."""
    header = list(rows[0] if rows else ("video", "label"))
    columns = normalise_column_names(header)
    body = [
        Row(
            SourceLocation(path.name, row=row_number), columns, list(map(format_cell, row.values()))
        )
        for row_number, row in enumerate(rows, 2)
    ]
    return Table(path, [], header, columns, body, ",", SourceLocation(path.name, row=1))


def format_cell(value: Any) -> str:
    """Return `value` as text. 1.0 becomes "1": pandas casts integer columns with NaN to float."""
    value = value.total_seconds() if hasattr(value, "total_seconds") else value
    is_integer = isinstance(value, float) and value.is_integer()
    return "" if value is None else f"{value:.0f}" if is_integer else str(value).strip()


def has_header(path: Path, is_header: HeaderPredicate, encoding: str = UTF_8) -> bool:
    return bool(_find_layouts(path, is_header, encoding))


def read_preview(path: Path) -> Rows:
    """Return the first rows of a table, from the row that is most likely its header."""
    layouts = (rows for rows in read_first_rows(path).values() if rows)
    rows = max(layouts, key=lambda rows: (median_high(map(len, rows)), len(rows[0])), default=[])
    # A column of row numbers has no name.
    widths = [sum(map(bool, row[1:])) for row in rows[:10]]
    return rows[widths.index(max(widths)) :] if rows else []


def read_table(path: Path, is_header: HeaderPredicate, name: str) -> Table:
    """Read the table whose column names `is_header` accepts. `name` is the file's display name."""
    if len(tables := read_tables(path, is_header, name)) > 1:
        raise _create_multiple_sheets_error(tables)
    return tables[0]


def read_tables(
    path: Path, is_header: HeaderPredicate, name: str, encoding: str = UTF_8
) -> list[Table]:
    """Like `read_table`, but accept a workbook with several sheets that have similar columns."""
    tables = []
    for layout, rows in read_rows(path, is_header, name, encoding).items():
        index = next(
            row_index
            for row_index, (_, cells) in enumerate(rows)
            if is_header(normalise_column_names(cells))
        )
        header_location, header = rows[index]
        columns = normalise_column_names(header)
        # Concatenated files repeat their header.
        body = [
            Row(location, columns, cells) for location, cells in rows[index:] if cells != header
        ]
        preamble = [cells for _, cells in rows[:index]]
        tables.append(Table(path, preamble, header, columns, body, layout, header_location))
    column_sets = [set(filter(None, table.columns)) for table in tables]
    # Programs leave out a column that a sheet does not need, such as a second modifier.
    if not all(
        2 * len(names & column_sets[0]) > len(names | column_sets[0]) for names in column_sets
    ):
        raise _create_multiple_sheets_error(tables)
    return tables


def read_rows(
    path: Path, is_header: HeaderPredicate, name: str, encoding: str = UTF_8
) -> dict[str, list[tuple[SourceLocation, list[str]]]]:
    """Return the location and cells of each row, for each layout that contains a header.

    A layout is a separator or a sheet's title. Several sheets are named like a directory's files.
    """
    layouts = _find_layouts(path, is_header, encoding)
    if path.suffix.lower() not in WORKBOOK_SUFFIXES:
        return {
            layouts[0]: _locate_non_empty_rows(
                path, name, _split_cells(_read_table_text(path, encoding), layouts[0])
            )
        }
    return {
        title: _locate_non_empty_rows(path, f"{name}/{title}" if layouts[1:] else name, rows)
        for title, rows in read_sheets(path, titles=layouts).items()
    }


def _create_multiple_sheets_error(tables: list[Table]) -> DataError:
    return DataError(
        f"{tables[0].path} has tables on several sheets: "
        f"{format_list(table.layout for table in tables)}. Move them to one sheet, or hide the "
        "others."
    )


def read_first_rows(path: Path, encoding: str = UTF_8) -> dict[str, Rows]:
    """Return the first rows of each sheet, or of the text split by each separator."""
    status = path.stat()
    encoding = UTF_8 if path.suffix.lower() in WORKBOOK_SUFFIXES else encoding
    return _read_first_rows_cached(
        path, encoding, (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    )


def iter_header_candidates(rows: Rows) -> Iterator[list[str]]:
    """Yield the column names that each row would give, down to the first unmistakable header.

    That is a row of full width which names two roles. The rows below it are data, even where a
    cell such as "time" or "file" looks like the name of a column.
    """
    full_width = median_high(sum(map(bool, row)) for row in rows) if rows else 0
    for names in map(normalise_column_names, rows):
        yield names
        roles = {infer_column_role(name)[0] for name in names} - {None}
        if len(roles) > 1 and sum(map(bool, names)) >= full_width:
            return


def _find_layouts(path: Path, is_header: HeaderPredicate, encoding: str) -> list[str]:
    layouts = read_first_rows(path, encoding).items()
    return [key for key, rows in layouts if any(map(is_header, iter_header_candidates(rows)))]


@lru_cache(maxsize=4)  # Each format's recogniser reads the same file.
def _read_first_rows_cached(path: Path, encoding: str, _version: object) -> dict[str, Rows]:
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        layouts = read_sheets(path, MAX_ROWS_ABOVE_HEADER)
    else:
        start = io.StringIO(read_prefix(path, encoding), newline="")
        lines = "".join(islice(start, MAX_ROWS_ABOVE_HEADER))
        layouts = {separator: [] for separator in SEPARATORS}
        for separator, head in layouts.items():
            with suppress(csv.Error):
                head.extend(_split_cells(lines, separator, strict=False))
    return {layout: list(filter(any, map(_clean_cells, rows))) for layout, rows in layouts.items()}


def _split_cells(text: str, separator: str, strict: bool = True) -> Iterator[list[str]]:
    # The quotes in comments above the header need not come in pairs.
    text = re.sub(r"\A(#.*\n)+", lambda comments: comments[0].replace('"', ""), text)
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _read_table_text(path: Path, encoding: str) -> str:
    text = read_text(path, encoding).rstrip()
    _check_row_count(path, text.count("\n"))
    # Strict parsing rejects spaces after a closing quote, which are common in edited files.
    return re.sub(r'" +(?=\r|\n)', '"', text)


def _check_row_count(path: Path, row_count: int) -> None:
    if row_count > MAX_ROWS:
        raise DataError(f"{path} has more than {MAX_ROWS:,} rows, which is the limit. Split it.")


def _locate_non_empty_rows(
    path: Path, name: str, rows: Iterable[list[str]]
) -> list[tuple[SourceLocation, list[str]]]:
    located_rows: list[tuple[SourceLocation, list[str]]] = []
    row_number = 0
    try:
        for row_number, row in enumerate(rows, 1):
            if any(cells := _clean_cells(row)):
                _check_row_count(path, len(located_rows))
                located_rows.append((SourceLocation(name, row=row_number), cells))
    except csv.Error as error:
        raise DataError(
            f"{path}, row {row_number + 1} cannot be split into cells ({error}). "
            "Check that its quotation marks come in pairs around whole cells."
        ) from error
    return located_rows


def _clean_cells(row: list[str]) -> list[str]:
    cells = map(str.strip, row)
    return [cell[1:] if cell[:1] == "'" and FORMULA_PATTERN.match(cell) else cell for cell in cells]
