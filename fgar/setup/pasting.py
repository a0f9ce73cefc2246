"""Paste a block of cells from a spreadsheet into a draft."""

import csv
import io
from collections.abc import Sequence
from itertools import zip_longest

from fgar.core.errors import DataError
from fgar.core.formatting import format_count, format_list
from fgar.datasets.columns import normalise_column_names
from fgar.datasets.diagnostics import SourceLocation
from fgar.datasets.observation_rows import find_observation_columns
from fgar.datasets.tables import Row, Table, group_by
from fgar.setup.draft import ROLES, Cells, Draft, parse_table
from fgar.setup.edits import add_entries, add_metadata_column, set_cells

_KEY_COLUMNS = "observation", "video", "subject"


def paste_block(draft: Draft, text: str, key: str, columns: Sequence[str]) -> tuple[Draft, str]:
    """Return the draft with the tab-separated `text` applied, and a status message.

    Without a header, the block fills `columns` from the entry `key` downwards. With one, it fills
    the named columns, and matches rows by observation, video or subject where possible.
    """
    try:
        block = list(csv.reader(io.StringIO(text.rstrip("\r\n"), newline=""), delimiter="\t"))
    except csv.Error as error:
        raise DataError(f"That is not a block of cells: {error}.") from error
    block = [[cell.strip() for cell in row] or [""] for row in block]
    if not _has_header(draft, block):
        if (width := max(map(len, block), default=0)) > len(columns):
            raise DataError(f"The block has {width} columns, and there is room for {len(columns)}.")
        return _fill_downwards(draft, [dict(zip(columns, row, strict=False)) for row in block], key)
    draft, rows = _parse_headed_block(draft, block)
    for column in _KEY_COLUMNS:
        existing_values = {entry[column] for entry in draft.entries} - {""}
        has_match = any(row.get(column) in existing_values for row in rows)
        if column in rows[0] and len(rows[0]) > 1 and (has_match or column == "video"):
            return _fill_by_key(draft, rows, column)
    return _fill_downwards(draft, rows, key)


def _has_header(draft: Draft, block: list[list[str]]) -> bool:
    """Return whether a column starts with a column name, and has none (such as "rat") below."""
    metadata_columns = normalise_column_names(draft.metadata_columns)
    for cells in zip_longest(*map(normalise_column_names, block), fillvalue=""):
        first, *others = (
            cell in metadata_columns or bool(find_observation_columns([cell])) for cell in cells
        )
        if first and others and not any(others):
            return True
    return False


def _parse_headed_block(draft: Draft, block: list[list[str]]) -> tuple[Draft, list[Cells]]:
    """Return the draft with any new metadata columns, and the block's rows by column."""
    header, *body = block
    names = normalise_column_names(header)
    rows = [
        Row(SourceLocation(row=row_number), names, cells)
        for row_number, cells in enumerate(body, 2)
    ]
    table = Table(draft.directory / "The block", [], header, names, rows, "\t", SourceLocation())
    headings, parsed_rows = parse_table(table, draft.directory)
    columns = {}
    for heading in headings:
        metadata_columns = dict(
            zip(normalise_column_names(draft.metadata_columns), draft.metadata_columns, strict=True)
        )
        (name,) = normalise_column_names([heading])
        columns[heading] = heading if heading in ROLES else metadata_columns.get(name, "")
        if not columns[heading]:
            draft = add_metadata_column(draft, heading)
            columns[heading] = draft.metadata_columns[-1]
    return draft, [{columns[name]: row.get(name, "") for name in columns} for row in parsed_rows]


def _fill_downwards(draft: Draft, rows: list[Cells], key: str) -> tuple[Draft, str]:
    keys = [entry.key for entry in draft.entries]
    keys = keys[keys.index(draft.get_entry(key).key) :]
    if len(rows) > len(keys):
        raise DataError(
            f"The block has {len(rows):,} rows, but from here down the table has {len(keys):,}. "
            "Draw the other arenas first, or paste higher up."
        )
    changes = dict(zip(keys, rows, strict=False))
    return set_cells(draft, changes), f"Pasted {format_count(len(rows), 'row')}."


def _fill_by_key(draft: Draft, rows: list[Cells], column: str) -> tuple[Draft, str]:
    """Apply `rows` to the entries with the same `column` value: in order, or one row to all."""
    by_value = group_by(draft.entries, lambda entry: entry[column])
    changes, unknown = dict[str, Cells](), []
    for value, matching_rows in group_by(
        (row for row in rows if any(row.values())), lambda row: row[column]
    ).items():
        if not (value and (entries := by_value.get(value))):
            unknown.append(value)
            continue
        if column == "video" and len(entries) == 1:
            draft = add_entries(draft, value, [{}] * (len(matching_rows) - 1))
            entries = draft.find_entries(value)
        if len(matching_rows) == 1 and "observation" not in matching_rows[0]:
            matching_rows *= len(entries)
        if len(matching_rows) != len(entries):
            raise DataError(
                f"The block has {format_count(len(matching_rows), 'row')} of the {column} "
                f"'{value}', but the table has {len(entries)}."
            )
        changes |= {entry.key: row for entry, row in zip(entries, matching_rows, strict=True)}
    warning = f" Left out, as the table has no such {column}: {format_list(unknown, 5)}."
    status = f"Filled in {format_count(len(changes), 'row')} by {column}."
    return set_cells(draft, changes), status + (warning if unknown else "")
