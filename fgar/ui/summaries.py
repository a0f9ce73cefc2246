"""The ethogram of all recordings, and the table of counts, durations and latencies."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import streamlit as st

from fgar.datasets.export import encode_csv
from fgar.measures.annotations import (
    Annotations,
    AnnotationSource,
    collect_classes,
    load_annotations,
)
from fgar.measures.subjects import to_wide
from fgar.measures.summary import SummaryRow, drop_uninformative_columns, summarise
from fgar.plots.tables import shorten_rows
from fgar.plots.timelines import plot_ethogram
from fgar.ui.charts import show_chart
from fgar.ui.layout import catch_errors, navigate_to
from fgar.ui.option_labels import OPTION_LABELS
from fgar.ui.persistent_state import set_state
from fgar.ui.text import show_download_button, show_table
from fgar.ui.uploads import get_display_names, restore_row_paths
from fgar.ui.widgets import paginate_items, persist_widget

RECORDINGS_PER_PAGE = 24
SUMMARY_KEY = "summary"
"""Key prefix of the Summary page's data form. The path is stored with the suffix " path"."""


def navigate_to_summary(table: Path, corrections: Path | None) -> None:
    set_state(f"{SUMMARY_KEY} path", str(table))
    set_state(get_corrections_key(table), str(corrections or ""))
    navigate_to("Summary")


def get_corrections_key(table: Path) -> str:
    return f"corrections of {table}"


def show_summary(labels: AnnotationSource, key: str) -> None:
    if annotation_sets := load_annotations(labels):
        show_ethogram(annotation_sets, key)
        bin_seconds = choose_bin_seconds(key)
        with catch_errors():
            show_summary_table(summarise(annotation_sets, bin_seconds, track=False))


def show_ethogram(annotation_sets: Sequence[Annotations], key: str) -> None:
    names = get_display_names(annotations.observation for annotations in annotation_sets)
    page = paginate_items(range(len(annotation_sets)), RECORDINGS_PER_PAGE, f"{key} page")
    figure = plot_ethogram(
        [annotation_sets[index] for index in page], names, list(collect_classes(annotation_sets))
    )
    labels = chain.from_iterable(annotations.labels for annotations in annotation_sets)
    show_chart(figure, "ethogram", lambda: [restore_row_paths(label.to_row()) for label in labels])


def choose_bin_seconds(key: str) -> float | None:
    label, hint = OPTION_LABELS["bin"], "whole recordings"
    return st.number_input(
        label, 0.1, value=None, placeholder=hint, width=240, **persist_widget(f"{key} bin")
    )


def show_summary_table(summary: Sequence[SummaryRow]) -> None:
    rows = list(map(restore_row_paths, summary))
    st.caption(
        "Times are in seconds. Latency is the time from the start to the first bout. Share is the "
        "fraction of the observed and scored time."
    )
    show_table(shorten_rows(drop_uninformative_columns(rows)), percent_columns=["share"])
    with st.container(horizontal=True):
        show_download_button("Summary (CSV)", "summary.csv", lambda: encode_csv(rows))
        show_download_button(
            "A row per observation (CSV)", "summary-wide.csv", lambda: encode_csv(to_wide(rows))
        )
