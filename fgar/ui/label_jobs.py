"""The Label page's jobs: the learning curve, evaluation and prediction."""

from pathlib import Path

import streamlit as st

from fgar.core.formatting import format_count, format_list
from fgar.core.observation import Observation
from fgar.jobs.planning import get_store_model_path, plan_label_jobs
from fgar.jobs.records import load_specs
from fgar.jobs.training import TrainingSpec
from fgar.labelling.edits import declare_coverage
from fgar.labelling.store import LabelStore
from fgar.plots.curves import plot_learning_curve
from fgar.runtime.jobs import Job, JobState
from fgar.setup.video_sources import find_undeclared_recordings
from fgar.ui import jobs
from fgar.ui.charts import show_chart
from fgar.ui.collection import VideoCollection
from fgar.ui.dataset_cache import read_dataset, read_overview
from fgar.ui.layout import get_workspace, navigate_to_model, navigate_to_run
from fgar.ui.text import escape_markdown, show_diagnostics, show_table

MIN_ACCURACY_GAIN = 0.02  # over the curve's last two steps; less counts as a plateau
MIN_CURVE_POINTS = 6  # the curve then extends past 10 training clips per class
_BUTTONS = {
    "curve": ("Plot learning curve", "Alt+D"),
    "evaluation": ("Train and evaluate", "Alt+T"),
    "prediction": ("Label everything", "Alt+L"),
}


def show_label_jobs(collection: VideoCollection) -> None:
    store = collection.session.store
    # The workbench changes labels without a rerun, so read them at the rerun that a click causes.
    store.refresh()
    specs_by_type = plan_label_jobs(
        store, collection.videos, collection.session.settings, get_workspace()
    )
    row, question_key = st.container(horizontal=True), f"asks coverage {store.directory}"
    for job_type, (title, shortcut) in _BUTTONS.items():
        if row.button(
            title, shortcut=shortcut, disabled=jobs.find_running_job(job_type) is not None
        ):
            store.exporter.write()
            if store.export_error:
                st.warning(escape_markdown(store.export_error))
            elif find_undeclared_recordings(store, read_dataset):
                st.session_state[question_key] = True
            elif not store.counts or len(read_dataset(store.export_path).classes) < 2:
                st.warning("Label at least two classes first. “No action” can be one of them.")
            else:
                jobs.start_and_rerun(job_type, specs_by_type[job_type])
    if st.session_state.get(question_key):
        recordings = st.session_state[question_key] = find_undeclared_recordings(
            store, read_dataset
        )
        if recordings:
            _ask_coverage(store, recordings)
    if final_state := _monitor_job_for_table("evaluation", store.export_path):
        navigate_to_run(final_state.result["run"])
    if _monitor_job_for_table("prediction", store.export_path):
        navigate_to_model(get_store_model_path(store, get_workspace()))
    _monitor_job_for_table("curve", store.export_path)
    _show_learning_curve(store.export_path)
    with st.expander("Label table and commands"):
        st.caption("Commands take this path. If you edit the table, this page offers to import it.")
        st.code(str(store.export_path), language=None, wrap_lines=True)
        jobs.show_command_lines([spec for specs in specs_by_type.values() for spec in specs])


def _find_job_for_table(job_type: str, table: Path) -> Job | None:
    """Return the latest job of `job_type`, if it trains on `table`."""
    specs = load_specs(job) if (job := jobs.find_latest_job(job_type)) else []
    return (
        job
        if any(isinstance(spec, TrainingSpec) and spec.data == table for spec in specs)
        else None
    )


def _monitor_job_for_table(job_type: str, table: Path) -> JobState | None:
    """Monitor the latest job only if it trains on `table`, so no other job causes navigation."""
    return (
        jobs.monitor_job(job_type, is_compact=True)
        if _find_job_for_table(job_type, table)
        else None
    )


def _ask_coverage(store: LabelStore, recordings: list[Observation]) -> None:
    """Offer to declare `recordings` finished or partly labelled, as one undoable change."""
    names = escape_markdown(format_list([recording.short_name for recording in recordings], 8))
    # The key includes the recordings, so a click applies only to the recordings shown.
    key = f"coverage {store.directory} {[str(recording) for recording in recordings]}"
    with st.container(border=True):
        st.markdown(
            f"**First: is every bout labelled in {format_count(len(recordings), 'recording')}?** "
            f"{names}"
        )
        row = st.container(horizontal=True)
        titles = {True: "Yes: the rest is no action", False: "No: the rest was not scored"}
        for is_exhaustive, title in titles.items():
            if row.button(title, f"{key} {is_exhaustive}"):
                store.apply_change(declare_coverage(recordings, is_exhaustive))
                st.rerun()
        st.caption(
            "Yes finishes them, so that no prediction counts in them. To finish only some, press F "
            "in each one's timeline first."
        )


def _show_learning_curve(table: Path) -> None:
    if (job := _find_job_for_table("curve", table)) is None or job.read_state().status != "done":
        return
    rows, overview = job.read_state().result, read_overview(table)
    if table.stat().st_mtime > job.record_path.stat().st_mtime:
        st.caption("The labels have changed since this curve was drawn.")
    chart_column, table_column = st.columns([3, 2], gap="large")
    with chart_column:
        show_chart(plot_learning_curve(rows), "learning-curve", rows)
    with table_column:
        score = f"Held-out accuracy on the labelled clips: {rows[-1]['accuracy']:.0%}."
        st.markdown(f"**{score}** {_describe_trend([row['accuracy'] for row in rows])}")
        st.caption(overview.plan.holds_for if overview.plan else "")
        show_table(overview.to_class_rows())
    show_diagnostics(overview.diagnostics)


def _describe_trend(accuracies: list[float]) -> str:
    if len(accuracies) < MIN_CURVE_POINTS:
        return "With so few labels this is a rough estimate. More labels should help."
    has_levelled = accuracies[-1] - accuracies[-3] < MIN_ACCURACY_GAIN
    return "The curve has levelled off." if has_levelled else "More labels should help."
