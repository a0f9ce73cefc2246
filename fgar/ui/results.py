"""The sections of the Results page."""

from collections.abc import Callable
from itertools import chain, islice, zip_longest
from operator import attrgetter

import numpy as np
import streamlit as st

from fgar.core.formatting import format_count, replace_surrogates
from fgar.datasets.export import encode_csv
from fgar.datasets.tables import list_groups
from fgar.evaluation.clip_results import Outcome
from fgar.evaluation.results import Results
from fgar.evaluation.run_description import format_methods_paragraph
from fgar.evaluation.runs import Run
from fgar.plots import catalogue
from fgar.plots.report import render_run_report
from fgar.storage import run_management
from fgar.ui.charts import get_click_data, show_figure_with_data
from fgar.ui.players import show_clip_grid
from fgar.ui.text import escape_markdown, show_diagnostics, show_download_button, show_table
from fgar.ui.thumbnails import show_thumbnails
from fgar.ui.widgets import choose_inline_option

MAX_FIRST_FRAMES = 6
_SCORES = {
    "Accuracy": (
        attrgetter("accuracy"),
        "The fraction of test clips that are classified correctly.",
    ),
    "Chance": (
        attrgetter("confusion.chance"),
        "The accuracy of always predicting the most frequent class.",
    ),
    "Macro F1": (
        attrgetter("macro_f1"),
        "The harmonic mean of precision and recall, averaged with equal weight per class.",
    ),
    "mAP": (
        attrgetter("mean_ap"),
        "Mean average precision: how well each class's clips rank above the others.",
    ),
}


def show_scores(results: Results, baseline: Results | None = None) -> None:
    """Show the main scores, with their differences from `baseline` in percentage points."""
    with st.container(horizontal=True):
        for name, (get_score, hint) in _SCORES.items():
            value, change = get_score(results), None
            if baseline and name != "Chance":
                change = f"{100 * (value - get_score(baseline)):+.1f} points"
            st.metric(name, f"{value:.1%}", change, help=hint, border=True, height="stretch")


def show_result_summary(results: Results) -> None:
    show_scores(results)
    low, high = results.accuracy_interval
    error = results.calibration_error
    calibration = (
        f"Calibration error: {error:.1%}" if results.calibrated else "Confidence is uncalibrated"
    )
    st.caption(
        f"**{escape_markdown(results.title)}**: "
        f"{format_count(len(results.test_outcomes), 'clip')}, {results.folds}. "
        f"The 95% interval of the accuracy is {low:.1%} to {high:.1%}. {calibration}.",
        help="Calibration error is the mean difference between confidence and accuracy.",
    )
    for sentence in results.caveats:
        st.markdown(escape_markdown(sentence))
    if results.head_accuracy is not None:
        st.caption(
            f"Baseline accuracy of the network's classification head: {results.head_accuracy:.1%}."
        )
    show_diagnostics(results.problems)


def show_confusion(run: Run) -> None:
    results, key = run.results, f"confusion {run.folder.name}"
    counts = results.confusion.counts
    error_counts = counts * (1 - np.eye(*counts.shape))
    default_cell = np.unravel_index(
        (error_counts if error_counts.any() else counts).argmax(), counts.shape
    )
    row, column = map(int, get_click_data(key, *default_cell))
    is_narrow = len(results.classes) <= 12
    matrix_column, clips_column = (
        st.columns(2, gap="large") if is_narrow else (st.container(), st.container())
    )
    with matrix_column:
        unit = choose_inline_option(
            "Click a cell to play its clips", {"Counts": "Counts", "Shares": "Fractions"}, "unit"
        )
        show_figure_with_data(
            catalogue.build_confusion_figure(results, unit == "Shares", (row, column)), key
        )
    true_label, predicted_label = results.classes[row], [*results.classes, None][column]
    with clips_column:
        description = (
            "with no label"
            if predicted_label is None
            else f"predicted as **{escape_markdown(predicted_label)}**"
        )
        description = "classified correctly" if row == column else description
        st.markdown(
            f"**{escape_markdown(true_label)}** {description}: {counts[row, column]} of "
            f"{counts[row].sum()}"
        )
        clip_indices = select_test_clips(
            results,
            lambda outcome: (
                (outcome.segment.label, outcome.predicted) == (true_label, predicted_label)
            ),
        )
        show_clip_grid(run, clip_indices, "cell", *((2, 2) if is_narrow else (4, 1)))


def show_class_scores(run: Run) -> None:
    results, key = run.results, f"classes {run.folder.name}"
    show_figure_with_data(catalogue.build_class_figure(results), key)
    recalls = np.where(results.confusion.totals, results.confusion.recall, np.inf)
    label = results.classes[get_click_data(key, recalls.argmin())[0]]
    st.markdown(
        f"Clips of **{escape_markdown(label)}**, errors first. Click a bar for another class."
    )
    show_clip_grid(
        run,
        select_test_clips(results, lambda outcome: outcome.segment.label == label),
        "class",
        row_count=1,
    )
    show_table(
        results.per_class(), percent_columns=("recall", "precision", "f1", "average_precision")
    )


def show_group_scores(run: Run) -> None:
    results, key = run.results, f"groups {run.folder.name}"
    rows = results.per_group()
    show_figure_with_data(catalogue.build_group_figure(results), key)
    name = rows[get_click_data(key, np.argmin([row["accuracy"] for row in rows]))[0]]["group"]
    st.markdown(
        f"Clips of **{escape_markdown(name)}**, errors first. Click a bar for another group."
    )
    show_clip_grid(
        run,
        select_test_clips(results, lambda outcome: results.get_group_name(outcome) == name),
        "group",
        row_count=1,
    )


def show_first_frames(run: Run) -> None:
    st.caption(
        "The first frames of each class, from different groups. If you can tell the classes apart "
        "here by anything but the action, so can the model."
    )
    for label in run.results.classes:
        clips = (
            outcome.segment for outcome in run.results.outcomes if outcome.segment.label == label
        )
        by_group = list_groups(clips, lambda clip: clip.group or clip.observation)
        interleaved = filter(None, chain.from_iterable(zip_longest(*by_group)))
        st.markdown(f"**{escape_markdown(label)}**")
        show_thumbnails(
            ((clip, clip.group or "") for clip in islice(interleaved, MAX_FIRST_FRAMES)), phase=0
        )


def show_errors(run: Run) -> None:
    if not run.results.error_indices:
        st.success("Every test clip was classified correctly.")
        return
    st.caption("The most confident first. These often turn out to be mistakes in the labels.")
    show_clip_grid(run, run.results.error_indices, "errors")


def show_confidence(run: Run) -> None:
    results = run.results
    st.caption(
        "For each confidence threshold: the fraction of predictions that reach it, and their "
        "accuracy. Review the other predictions by hand."
    )
    chart_column, table_column = st.columns([3, 2], gap="large")
    with chart_column:
        show_figure_with_data(catalogue.build_confidence_figure(results))
    with table_column:
        show_table(
            results.per_threshold(), percent_columns=("least_confidence", "kept", "accuracy")
        )


def show_exports(run: Run) -> None:
    results, display_name = run.results, run_management.read_display_name(run.folder)
    files = {
        "Predictions (CSV)": ("predictions.csv", lambda: encode_csv(results.per_clip())),
        "Classes (CSV)": ("classes.csv", lambda: encode_csv(results.per_class())),
        "Report (HTML)": (
            "report.html",
            lambda: replace_surrogates(render_run_report(results, display_name)).encode(),
        ),
    }
    with st.container(horizontal=True):
        for label, (name, content) in files.items():
            show_download_button(label, name, content)
    st.caption("For a methods section:")
    st.code(replace_surrogates(format_methods_paragraph(results)), language=None, wrap_lines=True)
    st.caption("The run's directory has its settings, versions, vectors and models:")
    st.code(str(run.folder), language=None, wrap_lines=True)


def select_test_clips(results: Results, predicate: Callable[[Outcome], bool]) -> list[int]:
    """Return the indices of test clips that satisfy `predicate`: errors first, by confidence."""
    outcomes = {
        index: outcome
        for index, outcome in enumerate(results.outcomes)
        if outcome.fold is not None and predicate(outcome)
    }
    return sorted(
        outcomes, key=lambda index: (outcomes[index].is_correct, -(outcomes[index].confidence or 0))
    )
