from dataclasses import replace

import streamlit as st

from fgar.measures.annotations import collect_classes, collect_diagnostics, load_annotations
from fgar.measures.summary import check_annotations
from fgar.ui import jobs
from fgar.ui.layout import render_page, show_page_link
from fgar.ui.occupancy import add_requested_tracks, show_occupancy
from fgar.ui.subjects import choose_summary_data, show_agreement, show_subjects
from fgar.ui.summaries import show_ethogram, show_summary_table
from fgar.ui.text import show_diagnostics

with render_page("Summary", "The count, duration and latency of each action, per subject."):
    if selection := choose_summary_data():
        datasets, spec = selection
        key = f"summary {spec.table}"
        annotation_sets, track = add_requested_tracks(load_annotations(datasets), key)
        show_diagnostics(
            [*check_annotations(annotation_sets), *collect_diagnostics(datasets.values())]
        )
        if any(dataset.outdated for dataset in datasets.values()):
            show_page_link("Predict", "Redo the outdated predictions")
        if collect_classes(annotation_sets) or any(
            annotations.track for annotations in annotation_sets
        ):
            show_ethogram(annotation_sets, key)
            rows, spec = show_subjects(annotation_sets, replace(spec, track=track), key)
            show_occupancy(annotation_sets, key)
            st.subheader("Summary table", anchor=False)
            show_summary_table(rows)
            show_agreement(datasets)
            with st.expander("Command line"):
                jobs.show_command_lines([spec])
