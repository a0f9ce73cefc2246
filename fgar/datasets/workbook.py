"""Read the cells of an Excel workbook as the text that the user entered."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Collection, Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any

from fgar.core.errors import DataError
from fgar.datasets.text import check_file_size, read_bytes

MAX_SHEET_ROWS = 2**20
MAX_CELLS = 20_000_000
MAX_COMPRESSION_RATIO = 100  # Spreadsheet programs reach about 20.
UNCALCULATED_FORMULA = "=(no value)"
"""The placeholder for a formula that was saved without its value."""

Cells = dict[int, dict[int, str]]
"""The text of the non-empty cells, by 1-based row and column."""


def read_sheets(
    path: Path, max_rows: int = MAX_SHEET_ROWS, titles: Collection[str] = ()
) -> dict[str, list[list[str]]]:
    """Return up to `max_rows` rows of each visible sheet, without its empty columns.

    If `titles` is not empty, only those sheets are read.
    """
    sheets, cell_count = {}, 0
    try:
        with warnings.catch_warnings(action="ignore"):
            for sheet in _open_worksheets(path):
                if sheet.sheet_state != "visible" or (titles and sheet.title not in titles):
                    continue
                cells = dict(takewhile(lambda row: row[0] <= max_rows, _iterate_rows(sheet)))
                columns = sorted({column for row in cells.values() for column in row})
                row_numbers = range(
                    1, max((index for index, row in cells.items() if row), default=0) + 1
                )
                if (cell_count := cell_count + len(row_numbers) * len(columns)) > MAX_CELLS:
                    raise DataError(
                        f"{path} spans more than {MAX_CELLS:,} cells, which is the limit. "
                        "Delete what lies outside the table, or split it."
                    )
                _fill_merged_cells(cells, sheet)
                sheets[sheet.title] = [
                    [row.get(column, "") for column in columns] if (row := cells.get(index)) else []
                    for index in row_numbers
                ]
    except DataError:
        raise
    except Exception as error:  # openpyxl propagates any exception of its parsers.
        raise DataError(f"{path} is not a readable workbook. Save it again as .xlsx.") from error
    return sheets


def _open_worksheets(path: Path) -> list[Any]:
    import openpyxl  # Slow to import, and most tables are text.

    content = read_bytes(path)
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_file_size(path, size := sum(member.file_size for member in archive.infolist()))
    if size > MAX_COMPRESSION_RATIO * len(content):
        raise DataError(
            f"{path} unpacks to more than {MAX_COMPRESSION_RATIO} times its size, which is the "
            "limit. Save it again as .xlsx, or as CSV."
        )
    return list(openpyxl.load_workbook(io.BytesIO(content), read_only=True).worksheets)


def _iterate_rows(sheet: Any) -> Iterator[tuple[int, dict[int, str]]]:
    """Yield rows from openpyxl's parser: `iter_rows` pads each row to its last formatted cell."""
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

    class Parser(WorkSheetParser):  # type: ignore[misc]
        def parse_cell(self, element: Any) -> tuple[int, str]:
            cell = ReadOnlyCell(sheet, **super().parse_cell(element))
            # A formula that gave an empty text has the type "str".
            if cell.value is None and cell.data_type != "str":
                is_formula = element.find(FORMULA_TAG) is not None
                return cell.column, UNCALCULATED_FORMULA if is_formula else ""
            return cell.column, _format_as_entered(cell.value, cell.number_format)

    book = sheet.parent
    formats = book.epoch, book._date_formats, book._timedelta_formats
    with sheet._get_source() as file:
        for row_number, row in Parser(file, sheet._shared_strings, True, *formats).parse():
            yield row_number, {column: text for column, text in row if text}


def _fill_merged_cells(cells: Cells, sheet: Any) -> None:
    """Copy the text of each vertically merged cell to all of its rows."""
    from openpyxl.utils import range_boundaries

    # openpyxl reports merged cells only after it has parsed every row.
    with sheet._get_source() as file:
        areas = re.findall(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"', file.read())
    last_row, filled_to = max(cells, default=0), dict[int, int]()
    for column, top, _, bottom in sorted(range_boundaries(area.decode()) for area in areas):
        if top > filled_to.get(column, 0) and (text := cells.get(top, {}).get(column)):
            filled_to[column] = bottom
            for row in filter(None, map(cells.get, range(top, min(bottom, last_row) + 1))):
                row[column] = text


def _format_as_entered(value: object, number_format: str) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() if set(number_format) == {"0"}:
            return str(value).zfill(len(number_format))
        case datetime.time() if "s" not in number_format.lower():
            # Excel stores a typed 1:02 as hours and minutes, but shows and exports it as typed.
            return f"{value.hour}:{value.minute:02}"
        case datetime.timedelta():
            return str(value.total_seconds())
    return str(value)
