"""Start a transfer learning study, and show its results."""

from pathlib import Path
from typing import Any

import streamlit as st

from fgar.core.formatting import format_count
from fgar.core.settings import Settings
from fgar.evaluation.overview import DatasetOverview
from fgar.evaluation.study import Study
from fgar.jobs.data import DemoSpec
from fgar.jobs.training import TransferSpec
from fgar.plots.curves import plot_transfer_curves
from fgar.plots.scores import plot_paired_bars
from fgar.ui import jobs
from fgar.ui.artifacts import list_model_titles, load_run_entries
from fgar.ui.charts import get_click_data, show_chart
from fgar.ui.data_form import choose_data
from fgar.ui.layout import get_workspace
from fgar.ui.paths import choose_path
from fgar.ui.studies import show_misclassified_clips, show_study_curves
from fgar.ui.text import escape_markdown, show_table
from fgar.ui.widgets import choose_inline_option, choose_option, persist_widget


def show_transfer_form() -> None:
    demo = get_workspace().demo
    if (
        choose_inline_option("Data", ["Synthetic demo", "My own"], "transfer source")
        == "Synthetic demo"
    ):
        st.caption(
            "Four workshop actions, with a universal background model learned from the kitchen "
            "videos."
        )
        # The fast preset downloads nothing.
        spec = TransferSpec(
            data=demo / "workshop", settings=Settings.of("fast"), background=demo / "kitchen"
        )
        jobs.show_start_button("Compare", "transfer", [DemoSpec(directory=demo), spec])
    elif (overview := choose_data("transfer")) and (background := _choose_background(overview)):
        dataset = overview.dataset
        spec = TransferSpec(
            data=dataset.source, read_options=dataset.options, background=background
        )
        jobs.show_start_button("Compare", "transfer", [spec])


def show_transfer_results(study: Study) -> None:
    configurations = [(row.mixtures, row.clips_per_class) for row in study.transfer]
    main_index = configurations.index((study.settings.mixtures, None))
    main_row, options = study.transfer[main_index], dict[str, Any](border=True, height="stretch")
    with st.container(horizontal=True):
        st.metric(
            "Before",
            f"{main_row.before:.1%}",
            help="Accuracy from the labelled clips alone.",
            **options,
        )
        change = f"{100 * (main_row.after - main_row.before):+.1f} points"
        st.metric(
            "After",
            f"{main_row.after:.1%}",
            change,
            help="Accuracy with the universal background model from other videos.",
            **options,
        )
        st.metric("Chance", f"{study.chance:.1%}", **options)
    st.caption(
        escape_markdown(
            f"{study.title}, {study.folds}, with the background model from {study.background}."
        )
    )
    varied_settings = ["clips_per_class"]
    if len({row.mixtures for row in study.transfer}) > 1:
        varied_settings.append("mixtures")
    key = show_study_curves(
        study, plot_transfer_curves, varied_settings, study.to_display_rows, "transfer"
    )
    before, after = main_row.before_per_class, main_row.after_per_class
    rows = [
        {"label": name, "before": before[name], "after": after[name]} for name in sorted(before)
    ]
    bars = plot_paired_bars(before, after, ("Before", "After"))
    bars.update_traces(customdata=[[main_index, class_index] for class_index in range(len(rows))])
    show_chart(bars, "transfer-classes", rows, f"{key} classes", key)
    row_index, *class_indices = get_click_data(key, main_index)
    row = study.transfer[row_index]
    label = sorted(before)[class_indices[0]] if class_indices else None
    size_text = (
        f"{format_count(row.clips_per_class, 'clip')} per class"
        if row.clips_per_class
        else "all clips"
    )
    title = f"{label or 'All classes'}, {size_text}, {row.mixtures} mixtures"
    show_misclassified_clips(
        study, title, {"Before:": row.before_predictions, "After:": row.after_predictions}, label
    )
    show_table(study.to_display_rows(), percent_columns=("before", "after"), height="content")


def _choose_background(overview: DatasetOverview) -> Path | None:
    st.caption(escape_markdown(overview.headline))
    sources = ["A model", "A directory of unlabelled video"]
    if (
        st.radio(
            "Universal background model from",
            sources,
            horizontal=True,
            **persist_widget("background source"),
        )
        != sources[0]
    ):
        return choose_path(
            "Directory", "background path", "Video that is not among the labelled clips"
        )
    # The job rejects a model that was trained on any of these videos.
    videos = set(overview.dataset.videos)
    overlapping_runs = {
        directory for directory, entry in load_run_entries().items() if entry.videos & videos
    }
    models = {
        path: name
        for path, name in list_model_titles().items()
        if path.parent not in overlapping_runs
    }
    model = choose_option(
        "Model", models, "background", index=None, placeholder="A model of other videos"
    )
    st.caption("A model comes with one number of mixtures. From a directory, several are compared.")
    return Path(model) if model else None
