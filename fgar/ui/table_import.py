"""Preview and import a label table that was edited outside the app."""

import streamlit as st

from fgar.core.errors import DataError
from fgar.core.formatting import format_count, replace_surrogates
from fgar.core.naming import build_display_names
from fgar.core.observation import format_interval
from fgar.datasets.store.label import Label
from fgar.labelling.store import LabelStore
from fgar.labelling.table_import import TableImport
from fgar.setup.session import TABLE_NAME, get_fallback_table_path
from fgar.ui.layout import HAS_TIMER_KEY, format_error, get_workspace
from fgar.ui.text import show_table

POLL_SECONDS = 2


def show_table_import(store: LabelStore) -> None:
    store.refresh()
    st.session_state[HAS_TIMER_KEY] = True
    _rerun_on_change(store, _get_dependencies(store))
    if (digest := store.exporter.edited_digest) is None:
        return
    with st.container(border=True):
        st.markdown(f"**{store.export_path.name} has been changed outside fgar.**")
        preview = None
        try:
            preview = store.exporter.preview_import()
            _show_preview(preview)
        except DataError as error:
            st.error(format_error(error))
        row = st.container(horizontal=True)
        # The key includes the preview's version, so a click on an outdated preview has no effect.
        key, can_import = f"import {preview and preview.version}", preview and not preview.is_empty
        if row.button("Import the table", key, type="primary", disabled=not can_import) and preview:
            store.exporter.apply_import(preview)
            st.rerun()
        if row.button("Discard its changes", f"discard {digest}"):
            store.exporter.discard_edits(digest)
            st.rerun()
        st.caption("An import can be undone. Either way, the edited table is kept as a .bak file.")


@st.fragment(run_every=POLL_SECONDS)
def _rerun_on_change(store: LabelStore, dependencies: object) -> None:
    store.refresh()
    if _get_dependencies(store) != dependencies:
        st.rerun()


def _get_dependencies(store: LabelStore) -> object:
    """Return the state that the page shows and that a key press, tab or program may change."""
    source, digest = store.source, store.exporter.edited_digest
    tables = source, source / TABLE_NAME, get_fallback_table_path(source, get_workspace())
    modification_times = [table.stat().st_mtime_ns for table in tables if table.is_file()]
    return digest and (digest, store.token), modification_times


def _show_preview(preview: TableImport) -> None:
    if preview.is_empty:
        st.caption("No label differs. Subjects, crops and metadata are not read from this table.")
        return
    st.markdown(
        f"Importing it adds {format_count(len(preview.added), 'row')}, changes "
        f"{len(preview.changed):,} and removes {len(preview.removed):,}. It removes any label "
        "given here since the export."
    )
    changes = [
        *(("added", label, "–", _format_label(label)) for label in preview.added),
        *(("changed", new, _format_label(old), _format_label(new)) for old, new in preview.changed),
        *(("removed", label, _format_label(label), "–") for label in preview.removed),
    ]
    names = build_display_names(
        dict.fromkeys(label.segment.observation for _, label, *_ in changes)
    )
    show_table(
        [
            {"change": change, "observation": replace_surrogates(names[label.segment.observation])}
            | {"now": before, "after the import": after}
            for change, label, before, after in changes
        ]
    )


def _format_label(label: Label) -> str:
    segment = label.segment
    has_times = segment.start is not None or segment.end is not None
    times = f" {format_interval(segment.start, segment.end)}" if has_times else ""
    cells = {"group": segment.group, "split": segment.split, **dict(label.notes), "origin": None}
    name = label.name or label.get_note("origin")
    return ", ".join([name + times, *(f"{key} {cell}" for key, cell in cells.items() if cell)])
