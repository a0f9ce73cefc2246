"""Comparison of two runs."""

import streamlit as st

from fgar.evaluation.clip_results import Outcome
from fgar.evaluation.difference import RunComparison
from fgar.evaluation.run_description import describe_setup
from fgar.evaluation.runs import Run
from fgar.plots.scores import plot_paired_bars
from fgar.ui.artifacts import list_run_titles, load_run_entries, open_run
from fgar.ui.charts import clear_click, get_click_data, show_chart
from fgar.ui.layout import get_workspace
from fgar.ui.players import format_outcome, show_clip_card, show_grid
from fgar.ui.results import select_test_clips, show_scores
from fgar.ui.text import escape_markdown, show_table
from fgar.ui.widgets import choose_option


def show_comparison(run: Run) -> None:
    entries, names = load_run_entries(), list_run_titles()
    other_directories = [directory for directory in entries if directory.name != run.folder.name]
    if not other_directories:
        st.info("Start a second run, for example with another preset, to compare it with this one.")
        return
    results = run.results
    videos = {outcome.segment.video for outcome in results.outcomes}
    other_directories.sort(key=lambda directory: -len(entries[directory].videos & videos))
    titles = {other.name: names[other.name] for other in other_directories}
    name = choose_option("Compare with", titles, f"other {run.folder.name}")
    other_results = open_run(get_workspace().runs / name).results
    difference = RunComparison(results, other_results)
    if difference.is_same_task:
        show_scores(results, other_results)
    (st.info if difference.is_same_task else st.warning)(escape_markdown(difference.conclusion))
    setups = zip(
        describe_setup(results).items(), describe_setup(other_results).values(), strict=True
    )
    differences = [
        {"setting": setting, "other run": old, "this run": new}
        for (setting, new), old in setups
        if new != old
    ]
    if differences:
        show_table(differences)
    before, after = (
        {row["label"]: row["recall"] for row in side.per_class()}
        for side in (other_results, results)
    )
    key, labels = f"compare {run.folder.name} {name}", sorted({*before, *after})
    rows = [
        {"label": label, "other_run": before.get(label), "this_run": after.get(label)}
        for label in labels
    ]
    show_chart(plot_paired_bars(before, after, ("Other run", "This run")), "comparison", rows, key)
    row_container = st.container(horizontal=True, vertical_alignment="center")
    if selected_labels := [labels[index] for index in get_click_data(key)]:
        row_container.markdown(
            f"Clips of **{escape_markdown(selected_labels[0])}** in this run, errors first."
        )
        row_container.button("Back to the disagreements", on_click=clear_click, args=[key])
        clip_indices = select_test_clips(
            results, lambda outcome: outcome.segment.label in selected_labels
        )
    else:
        clip_indices = difference.disagreement_indices
        if difference.pairs:
            row_container.markdown(
                f"The runs disagree on {len(clip_indices)} of their shared clips."
            )
    show_grid(
        clip_indices,
        lambda index: show_clip_card(
            run, index, "compared", _format_other_outcome(difference.pairs.get(index))
        ),
        key,
        4,
        1,
    )


def _format_other_outcome(outcome: Outcome | None) -> str:
    return f"The other run: {format_outcome(outcome)}" if outcome else ""
