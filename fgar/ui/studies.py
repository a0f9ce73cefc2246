"""Sections that sweeps and transfer studies share: curves, and the clips behind a point."""

from collections.abc import Callable, Mapping, Sequence
from itertools import repeat

import streamlit as st
from plotly.graph_objects import Figure

from fgar.core.naming import build_display_names, format_clip_name
from fgar.evaluation.clip_results import Outcome
from fgar.evaluation.study import Study, VariantPredictions
from fgar.ui.charts import Rows, show_chart
from fgar.ui.players import format_outcome, play_clip, show_grid
from fgar.ui.text import escape_markdown, show_diagnostics


def show_study_curves(
    study: Study,
    plot: Callable[[Study, str], Figure],
    settings: Sequence[str],
    get_rows: Callable[[], Rows],
    name: str,
) -> str:
    """Show the study's diagnostics and a figure for each of the varied `settings`.

    Return the key under which the figures share their last click.
    """
    show_diagnostics(study.problems)
    key = f"{name} {study.created} {study.fingerprint}"
    for column, setting in zip(st.columns(len(settings)), settings, strict=True):
        with column:
            show_chart(plot(study, setting), f"{name}-{setting}", get_rows, f"{key} {setting}", key)
    return key


def show_misclassified_clips(
    study: Study, title: str, variants: Mapping[str, VariantPredictions], label: str | None = None
) -> None:
    """Show the clips that any of `variants` misclassified, those on which they disagree first.

    `variants` maps a caption to that variant's predictions. `label` restricts the clips to one
    class.
    """
    if not study.segments:
        st.caption("This study was saved without per-clip predictions.")
        return
    outcomes = {
        variant: list(
            map(Outcome, study.segments, repeat(0), predictions.labels, predictions.confidences)
        )
        for variant, predictions in variants.items()
    }
    correct_counts = [
        sum(outcome.is_correct for outcome in clip) for clip in zip(*outcomes.values(), strict=True)
    ]
    candidates = (index for index, clip in enumerate(study.segments) if label in (None, clip.label))
    clip_indices = sorted(
        (index for index in candidates if correct_counts[index] < len(variants)),
        key=lambda index: -correct_counts[index],
    )
    names = build_display_names(segment.observation for segment in study.segments)

    def show_card(index: int) -> None:
        name = format_clip_name(study.segments[index], names)
        play_clip(study.segments[index], f"misclassified {index}: {name}")
        outcome_lines = (
            f"{variant} {format_outcome(variant_outcomes[index])}"
            for variant, variant_outcomes in outcomes.items()
        )
        with st.container(gap=None):
            st.markdown("  \n".join(outcome_lines))
            st.caption(escape_markdown(name))

    st.markdown(
        f"**{escape_markdown(title)}**: {len(clip_indices)} misclassified. Click a figure for "
        "other clips."
    )
    show_grid(clip_indices, show_card, f"misclassified {study.created} {title}", row_count=1)
