"""The Summary page: select predictions or labels, and compare their subjects."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from os.path import getmtime
from pathlib import Path

import streamlit as st

from fgar.core.formatting import format_count
from fgar.core.segment import Segment
from fgar.datasets.dataset import Dataset
from fgar.datasets.export import encode_csv
from fgar.datasets.loading import load_raters
from fgar.datasets.provenance import has_predictions
from fgar.jobs.tables import SummariseSpec
from fgar.labelling.store_directories import find_export_path
from fgar.measures.agreement import compute_pairwise_agreement
from fgar.measures.annotations import Annotations, collect_classes
from fgar.measures.corrections import corrected
from fgar.measures.subjects import (
    average_by_subject,
    compare,
    filter_by_zone,
    get_subject,
    list_measures,
    list_metadata_columns,
)
from fgar.measures.summary import SummaryRow, build_identity_cells, summarise
from fgar.measures.zone_visits import iter_row_groups, list_zone_names
from fgar.plots.subjects import format_condition, get_measure_title, plot_subjects, plot_time_course
from fgar.ui.charts import get_click_data, show_chart
from fgar.ui.data_form import choose_labels
from fgar.ui.layout import get_workspace, show_page_link
from fgar.ui.paths import choose_path
from fgar.ui.persistent_state import set_state
from fgar.ui.players import play_clip, show_grid
from fgar.ui.summaries import SUMMARY_KEY, choose_bin_seconds, get_corrections_key
from fgar.ui.text import escape_markdown, show_diagnostics, show_download_button, show_table
from fgar.ui.widgets import choose_option, persist_widget

POINT_EVENT_MARGIN_SECONDS = 1.0  # played before and after a point event


def choose_summary_data() -> tuple[dict[str, Dataset], SummariseSpec] | None:
    """Return each rater's data set with corrections applied, and the equivalent job spec."""
    if f"{SUMMARY_KEY} path" not in st.session_state:
        workspace = get_workspace()
        tables = [*workspace.directory.glob("timelines/*.csv")] or [
            *workspace.labels.glob("*/labels.csv")
        ]
        set_state(f"{SUMMARY_KEY} path", str(max(tables, key=getmtime, default="")))
    if (overview := choose_labels(SUMMARY_KEY, "Predictions, or people's labels")) is None:
        st.info("Enter a table from the Predict page, or a label file in any format.")
        show_page_link("Predict", "Go to Predict")
        return None
    dataset = overview.dataset
    spec = SummariseSpec(table=dataset.source, read_options=dataset.options)
    if len(dataset.options.rater) > 1:
        return load_raters(dataset.source, **asdict(dataset.options)), spec
    if has_predictions(dataset) and (table := _choose_corrections(dataset)):
        title = "These labels cover their recordings from start to end"
        is_finished = st.checkbox(
            title, **persist_widget(f"{get_corrections_key(dataset.source)} finished")
        )
        spec = replace(spec, corrections=table, finished=is_finished)
        dataset = corrected(dataset, table, is_finished)
    return {"": dataset}, spec


def show_agreement(datasets: dict[str, Dataset]) -> None:
    if len(datasets) > 1:
        st.subheader("Inter-rater agreement", anchor=False)
        rows, diagnostics = compute_pairwise_agreement(datasets)
        show_table(rows)
        show_diagnostics(diagnostics)
        show_download_button("Agreement (CSV)", "agreement.csv", lambda: encode_csv(rows))


def show_subjects(
    annotation_sets: Sequence[Annotations], spec: SummariseSpec, key: str
) -> tuple[list[SummaryRow], SummariseSpec]:
    """Show the comparison of subjects. Return the binned rows, and `spec` with the selections."""
    unbinned_rows = summarise(annotation_sets, track=False)
    zones = list_zone_names(annotation_sets)
    left, middle, right, *zone_column = st.columns(3 + bool(zones))
    zone = (
        zone_column[0].selectbox(
            "Zone", zones, None, placeholder="anywhere", **persist_widget(f"{key} zone")
        )
        if zones
        else None
    )
    with left:
        titles = {
            measure: get_measure_title(measure, unbinned_rows)
            for measure in list_measures(unbinned_rows)
        }
        measure = choose_option("Measure", titles, f"{key} measure")
    metadata_names = [name for name in list_metadata_columns(unbinned_rows) if name != "rater"]
    hint = "all subjects together" if metadata_names else "no metadata: add it under Set up"
    group_by = middle.multiselect(
        "Compare by", metadata_names, placeholder=hint, **persist_widget(f"{key} by")
    )
    with right:
        bin_seconds = choose_bin_seconds(key)
    zone_rows = filter_by_zone(unbinned_rows, zone)
    show_chart(
        plot_subjects(zone_rows, measure, group_by),
        f"{measure} by subject",
        average_by_subject(zone_rows, group_by),
        f"{key} dots",
    )
    st.caption(
        "A dot is a subject, averaged over its observations; click it to play its bouts. A square "
        "is the mean over subjects, with its 95% interval. Kappa and bias are the model's, on "
        "held-out labels."
    )
    _play_bouts(annotation_sets, group_by, key)
    rows = summarise(annotation_sets, bin_seconds, track=False) if bin_seconds else unbinned_rows
    if bin_seconds:
        show_chart(
            plot_time_course(filter_by_zone(rows, zone), measure, group_by),
            f"{measure} over time",
            None,
        )
    with st.expander("Means and 95% confidence intervals"):
        means = compare(rows, group_by)
        show_table([row for row in means if row["measure"] == measure], digits=3)
        show_download_button("Means (CSV)", "means.csv", lambda: encode_csv(means))
    return rows, replace(spec, by=group_by or None, bin_seconds=bin_seconds)


def _choose_corrections(predictions: Dataset) -> Path | None:
    key = get_corrections_key(predictions.source)
    if key not in st.session_state:
        set_state(key, str(find_export_path(predictions.observations, get_workspace()) or ""))
    return choose_path("Corrections", key, "None: the model's predictions alone")


def _play_bouts(annotation_sets: Sequence[Annotations], group_by: Sequence[str], key: str) -> None:
    """Play the bouts of the subject and class whose dot was last clicked."""
    label, subject, condition = get_click_data(f"{key} dots", None, None, None)
    selected_sets = [
        annotations
        for annotations, identity in zip(
            annotation_sets, build_identity_cells(annotation_sets), strict=True
        )
        if (get_subject(identity), format_condition(identity, group_by)) == (subject, condition)
    ]
    if not selected_sets:
        return
    classes, zones = list(collect_classes(annotation_sets)), list_zone_names(annotation_sets)
    parts = [
        part.annotations
        for annotations in selected_sets
        for part in iter_row_groups(annotations, classes, zones)
    ]
    bouts = [
        (annotations.observation, start, end)
        for annotations in parts
        for start, end in annotations.get_bouts(label).tolist()
    ]

    def show_card(index: int) -> None:
        observation, start, end = bouts[index]
        margin = POINT_EVENT_MARGIN_SECONDS if start == end else 0.0
        clip_start = max(start - margin, observation.span[0])
        play_clip(Segment(observation, start=clip_start, end=end + margin), f"{label} {index}")
        st.caption(f"{escape_markdown(observation.short_name)}, {start:.1f} to {end:.1f} s")

    st.markdown(
        f"**{escape_markdown(subject)}: {format_count(len(bouts), 'bout')} of "
        f"{escape_markdown(label)}**"
    )
    show_grid(range(len(bouts)), show_card, f"{key} bouts {subject} {label}", row_count=1)
