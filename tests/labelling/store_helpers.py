"""Edit and inspect the label store of the fixture `store`."""

import csv
import io

from fgar.core.segment import Segment
from fgar.labelling import edits
from fgar.labelling.store import LabelStore


def reopen_store(store):
    return LabelStore(store.directory, store.source)


def mark_bout(store, label, start, end):
    store.refresh()
    store.apply_change(
        edits.mark_bout(store.labels, Segment(store.source / "a.mp4", label, None, start, end))
    )


def list_bouts(store):
    return sorted((*label.segment.span, label.segment.label) for label in store.labels)


def read_export_rows(store):
    return list(csv.reader(io.StringIO(store.export_path.read_text("utf-8-sig"))))


def save_as_excel(store, rows):
    """Save `rows` in a German locale: semicolons, decimal commas, and no trailing zeros."""
    cells = (
        [c.removesuffix(".0").replace(".", ",") if c[:1].isdigit() else c for c in row]
        for row in rows
    )
    store.export_path.write_text("".join(";".join(row) + "\r\n" for row in cells), "utf-8-sig")
    store.refresh()
