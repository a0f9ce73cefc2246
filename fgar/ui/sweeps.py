"""Start a hyperparameter sweep from a run, and show its results."""

from dataclasses import replace

import streamlit as st

from fgar.core.formatting import format_count
from fgar.core.registry import DESCRIPTORS
from fgar.datasets.titles import compute_fingerprint
from fgar.descriptors.protocol import load_descriptor_class
from fgar.evaluation.results import Results
from fgar.evaluation.runs import Run
from fgar.evaluation.study import SELECTION_BIAS_WARNING, Study
from fgar.jobs.training import SweepSpec
from fgar.plots.curves import plot_sweep_curves
from fgar.runtime.jobs import Job
from fgar.ui import jobs
from fgar.ui.artifacts import choose_study
from fgar.ui.charts import get_click_data
from fgar.ui.layout import get_workspace
from fgar.ui.studies import show_misclassified_clips, show_study_curves
from fgar.ui.text import escape_markdown, show_table


def show_sweep_section(run: Run) -> None:
    results = run.results
    jobs.monitor_job("sweep")
    sweep_jobs = Job.find_all(get_workspace().jobs, "sweep")
    own_results = [
        job.read_state().result
        for job in sweep_jobs
        if job.page_context.get("run") == run.folder.name
    ]
    # A sweep started from this run belongs to it, even if the labels have changed since.
    if study := choose_study(
        "sweep",
        lambda candidate: candidate.rows() in own_results or _is_sweep_of(candidate, results),
    ):
        if not _is_sweep_of(study, results):
            st.info(
                "The labels or videos have changed since this run. The sweep tested "
                f"{format_count(len(study.segments), 'clip')}, and the run "
                f"{len(results.test_outcomes):,}."
            )
        _show_sweep_results(study)
    else:
        st.info(
            "A sweep repeats the evaluation with 32 to 512 mixtures and with several ranks, for "
            "each descriptor. It takes about as long as twenty runs."
        )
    jobs.show_start_button("Start a sweep", "sweep", [SweepSpec.from_results(results)])


def _is_sweep_of(study: Study, results: Results) -> bool:
    """Return whether `study` has the run's labels and differs only in the swept settings."""
    if study.fingerprint != compute_fingerprint(outcome.segment for outcome in results.outcomes):
        return False
    run_settings, study_settings = results.settings, study.settings
    run_observations = {outcome.segment.observation for outcome in results.test_outcomes}
    study_observations = {segment.observation for segment in study.segments}
    is_same_data = (
        study_observations == run_observations
        if study_observations
        else study.title == results.title
    )
    is_same_setup = (
        replace(study_settings, mixtures=run_settings.mixtures, rank=run_settings.rank)
        == run_settings
    )
    return is_same_data and is_same_setup and study.background == results.background


def _show_sweep_results(study: Study) -> None:
    st.caption(
        escape_markdown(
            f"Accuracy, {study.folds}; chance is {study.chance:.1%}. {SELECTION_BIAS_WARNING}"
        )
    )
    key = show_study_curves(study, plot_sweep_curves, ("mixtures", "rank"), study.rows, "sweep")
    best_index = max(range(len(study.sweep)), key=lambda index: study.sweep[index].accuracy)
    row = study.sweep[get_click_data(key, best_index)[0]]
    title = f"{row.descriptor}, {row.mixtures} mixtures, rank {row.rank}"
    show_misclassified_clips(study, title, {"": row.predictions})
    names = {row.descriptor for row in study.sweep}
    titles = {
        name: load_descriptor_class(name).title if name in DESCRIPTORS else name for name in names
    }
    table = [
        {titles.get(column, column): cell for column, cell in cells.items()}
        for cells in study.to_display_rows()
    ]
    show_table(table, percent_columns=titles.values(), height="content")
    st.caption("The rank in use is always below the number of training clips.")
