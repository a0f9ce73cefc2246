"""A label store of the Label page. Its database is authoritative; `labels.csv` is an export."""

from dataclasses import replace
from pathlib import Path

from fgar.core.errors import FgarError
from fgar.datasets.context import ParseContext
from fgar.datasets.formats import label_table
from fgar.datasets.parsed import ParsedLabels
from fgar.datasets.store.history import LabelHistory
from fgar.datasets.store.label import build_table_rows
from fgar.datasets.tables import create_table
from fgar.storage.label_database import DATABASE_NAME, EXPORT_NAME, ExportState, get_export_state


def find_table(path: Path) -> Path | None:
    """Return the path of a store's export, if `path` is its directory, database or export."""
    directory = path.parent if path.name in (EXPORT_NAME, DATABASE_NAME) else path
    return directory / EXPORT_NAME if (directory / DATABASE_NAME).is_file() else None


def read(paths: list[Path], context: ParseContext, parsed: ParsedLabels) -> None:
    """Read the export while it equals the database, and otherwise the database."""
    (path,) = paths
    try:
        state = get_export_state(path.parent)
    except FgarError as error:
        context.diagnostics.warn("unreadable_label_database", path, f"it may lack labels. {error}")
        state = ExportState.CURRENT
    if state is ExportState.CURRENT:
        label_table.read(paths, context, parsed)
        return
    if state is ExportState.EDITED:
        context.diagnostics.warn(
            "edited_export_ignored",
            path,
            f"it was edited outside fgar, and the labels in {DATABASE_NAME} are used instead. "
            "Import it on the Label page, or copy it to another name to read it as it is.",
        )
    rows = build_table_rows(LabelHistory.from_database(path.parent), path.parent)
    label_table.parse_tables([create_table(path, rows)], path, context, parsed)


FORMAT = replace(label_table.FORMAT, read=read)
