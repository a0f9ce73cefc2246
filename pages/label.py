import streamlit as st

from fgar.ui.collection import (
    choose_collection,
    choose_preset,
    ensure_index,
    show_label_import,
    warn_about_orphaned_labels,
)
from fgar.ui.label_jobs import show_label_jobs
from fgar.ui.layout import render_page, show_page_link
from fgar.ui.table_import import show_table_import
from fgar.ui.workbench.component import show_workbench

with render_page(
    "Label", "Label a few examples, and fgar suggests the most informative ones to label next."
):
    if collection := choose_collection():
        # Fixed containers prevent the workbench from being remounted when messages change.
        progress, workbench_container, controls = st.container(), st.container(), st.container()
        with progress:
            ensure_index(collection)
            warn_about_orphaned_labels(collection.session)
        with controls:
            show_table_import(collection.session.store)
            choose_preset(collection)
            show_label_jobs(collection)
            show_label_import(collection.session)
            show_page_link(
                "Set up", "Set up subjects, arenas, start times and metadata. Your labels are kept."
            )
        with workbench_container:
            search_segment = st.session_state.pop("search segment", None)
            tab = st.session_state.pop("tab", None)
            show_workbench(collection.session, search_segment, tab)
