"""The attribute space of a run."""

from pathlib import Path

import numpy as np
import streamlit as st

from fgar.core.arrays import FloatArray, IntArray
from fgar.evaluation.clip_results import Outcome, build_outcome_row
from fgar.evaluation.exploration import compute_tsne
from fgar.evaluation.results import Results
from fgar.evaluation.runs import Run
from fgar.plots.attribute_space import plot_clip_map
from fgar.ui.artifacts import open_run
from fgar.ui.charts import get_click_data, show_chart
from fgar.ui.mixtures import choose_descriptor
from fgar.ui.players import get_clip_name, show_clip_card, show_clip_grid
from fgar.ui.widgets import choose_inline_option, persist_widget

MAX_PAIR_CLIPS = 400
_OUTCOME_COLOUR_INDICES = {"correct": 0, "for training only": 8, "incorrect": 5}


def show_attribute_space(run: Run) -> None:
    results, exploration = run.results, run.exploration
    with st.container(horizontal=True, gap="medium"):
        projection = choose_inline_option("Projection", ["t-SNE", "First two factors"], "map")
        colouring = choose_inline_option("Colour by", ["Class", "Group", "Error"], "colours")
        pair = st.multiselect(
            "Only a pair of classes",
            results.classes,
            max_selections=2,
            placeholder="All classes",
            **persist_widget(f"pair {run.folder.name}"),
        )
        descriptor = (
            None
            if projection == "t-SNE"
            else choose_descriptor(exploration.exemplars, f"descriptor {run.folder.name}")
        )
    outcomes = [results.outcomes[row] for row in exploration.outcome_indices]
    clip_indices = np.flatnonzero(
        [not pair or outcome.segment.label in pair for outcome in outcomes]
    )
    if not len(clip_indices):
        st.info("No clip of that class could be used.")
        return
    if descriptor:
        points = exploration.exemplars[descriptor].factors[clip_indices]
    elif len(pair) == 2 and len(results.classes) > 2:
        if len(clip_indices) > MAX_PAIR_CLIPS:
            st.caption(f"Showing {MAX_PAIR_CLIPS} of the pair's {len(clip_indices):,} clips.")
            clip_indices = clip_indices[
                np.linspace(0, len(clip_indices) - 1, MAX_PAIR_CLIPS).astype(int)
            ]
        points = _compute_pair_layout(run.folder, tuple(sorted(pair)), clip_indices)
    else:
        points = exploration.layout[clip_indices]

    key = f"space {run.folder.name}"
    clicked_index = get_click_data(key, clip_indices[0])[0]
    selected_index = int(clicked_index if clicked_index in clip_indices else clip_indices[0])
    plotted_outcomes = [outcomes[index] for index in clip_indices]
    categories, palette = _categorise_points(results, plotted_outcomes, colouring)
    captions = [
        f"{outcome.segment.label}\n{get_clip_name(run, outcome.segment)}\npredicted: "
        f"{outcome.predicted or '–'}"
        for outcome in plotted_outcomes
    ]
    chart_column, players_column = st.columns([3, 2], gap="large")
    with chart_column:
        figure = plot_clip_map(points, clip_indices, categories, palette, captions, selected_index)
        figure.layout.meta = [descriptor, *pair]
        show_chart(
            figure,
            "attribute-space",
            lambda: [
                build_outcome_row(outcome) | {"x": x, "y": y}
                for outcome, (x, y) in zip(plotted_outcomes, points.tolist(), strict=True)
            ],
            key,
        )
        st.caption(
            "Positions come from the run's main model. Labels only weigh its descriptors"
            f"{'' if results.head_accuracy is None else ' and tune the network'}. Errors "
            "are those of the held-out predictions. In t-SNE, only local distances are meaningful."
        )
    with players_column:
        show_clip_card(run, int(exploration.outcome_indices[selected_index]), "chosen")
        st.markdown("**Its nearest neighbours**")
        neighbours = exploration.find_neighbours(selected_index, 4, candidates=clip_indices)
        show_clip_grid(run, exploration.outcome_indices[neighbours].tolist(), "near", 2)


def _categorise_points(
    results: Results, outcomes: list[Outcome], colouring: str
) -> tuple[list[str], dict[str, int]]:
    """Return each point's category, and the palette index of each category."""
    if colouring == "Error":
        names = [
            "for training only"
            if outcome.fold is None
            else "correct"
            if outcome.is_correct
            else "incorrect"
            for outcome in outcomes
        ]
        return names, _OUTCOME_COLOUR_INDICES
    if colouring == "Group":
        names = list(map(results.get_group_name, outcomes))
        categories = sorted(set(map(results.get_group_name, results.outcomes)))
    else:
        names, categories = [outcome.segment.label for outcome in outcomes], list(results.classes)
    return names, {name: index for index, name in enumerate(categories)}


@st.cache_data(max_entries=16, show_spinner="Laying out the pair")
def _compute_pair_layout(
    run_directory: Path, pair: tuple[str, ...], _clip_indices: IntArray
) -> FloatArray:
    return compute_tsne(open_run(run_directory).exploration.features[_clip_indices])
