"""Inspection of the components of a run's Gaussian mixtures."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import streamlit as st

from fgar.core.arrays import FloatArray, Image
from fgar.core.errors import FgarError
from fgar.core.formatting import format_list
from fgar.core.segment import Segment
from fgar.descriptors.protocol import load_descriptor_class
from fgar.evaluation.exploration import ComponentExemplars
from fgar.evaluation.runs import Run
from fgar.models.model import Model
from fgar.plots.attribute_space import plot_attribute_weights
from fgar.plots.histograms import build_descriptor_rows, plot_descriptors
from fgar.plots.overlays import mark_trajectory, render_patch
from fgar.ui.charts import get_click_data, show_chart
from fgar.ui.layout import catch_errors
from fgar.ui.players import PLAYER_HEIGHT_PIXELS, play_clip, show_clip_card, show_grid
from fgar.ui.text import escape_markdown
from fgar.ui.widgets import choose_inline_option, persist_widget
from fgar.video.decoding import probe_video
from fgar.video.previews import iter_preview_frames, read_still_frame
from fgar.video.view import View

EXEMPLAR_MARGIN_SECONDS = 0.8  # played before and after an exemplar


def show_components(run: Run) -> None:
    st.caption(
        "An attribute is one component of the Gaussian mixture, or universal background model: a "
        "recurring local motion pattern."
    )
    descriptor = choose_descriptor(run.exploration.exemplars, f"descriptor {run.folder.name}")
    exemplars = run.exploration.exemplars[descriptor]
    weights_by_class = _compute_class_weights(run, descriptor)
    classes, weights = list(weights_by_class), np.array(list(weights_by_class.values()))
    lifts = weights / weights.mean(axis=0)
    key = f"attribute {run.folder.name} {descriptor}"
    attribute = int(get_click_data(key, lifts.max(axis=0).argmax())[0])
    rows = [
        {"label": label, "attribute": attribute_number, "weight": weight}
        for label, class_weights in weights_by_class.items()
        for attribute_number, weight in enumerate(class_weights.tolist(), 1)
    ]
    show_chart(plot_attribute_weights(weights, classes, attribute), "attributes", rows, key)
    if static_classes := sorted(set(run.results.classes) - set(classes)):
        st.caption(
            "Omitted, since most of their clips have no motion: "
            f"{escape_markdown(format_list(static_classes))}."
        )
    top_class = lifts[:, attribute].argmax()
    st.markdown(
        f"**Attribute {attribute + 1}** is used most by **{escape_markdown(classes[top_class])}**, "
        f"{lifts[top_class, attribute]:.1f}× as much as by the average class. Click another column."
    )
    histograms, patches = st.columns([2, 3], gap="large")
    with histograms:
        values = {descriptor: exemplars.descriptors[attribute]}
        show_chart(
            plot_descriptors(values), f"attribute-{attribute + 1}", build_descriptor_rows(values)
        )
    with patches:
        _show_exemplars(run, exemplars, attribute)


def choose_descriptor(names: Iterable[str], key: str) -> str:
    """Ask for one of the descriptors `names`. Raise `FgarError` if there is none."""
    by_weight = sorted(names, key=lambda name: -load_descriptor_class(name).fusion_weight)
    if not (titles := {name: load_descriptor_class(name).title for name in by_weight}):
        raise FgarError("This model has no Gaussian mixture: it uses no trajectory descriptors.")
    return choose_inline_option("Descriptor", titles, key)


def _compute_class_weights(run: Run, descriptor: str) -> dict[str, FloatArray]:
    """Return each class's component weights: the median over clips, which is robust to outliers.

    Static clips are excluded, since their adapted weights equal the prior.
    """
    weights = run.exploration.exemplars[descriptor].weights
    prior = (
        Model.require_attribute_model(run.model)
        .features.encoder.vocabularies[descriptor]
        .mixture.weights
    )
    is_moving = np.abs(weights / prior - 1).max(axis=1) > 0.02
    labels = np.array(
        [run.results.outcomes[row].segment.label for row in run.exploration.outcome_indices], object
    )
    moving_classes = [
        label for label in sorted(set(labels)) if is_moving[labels == label].mean() >= 0.5
    ]
    if not moving_classes:
        raise FgarError("These clips have too little motion to estimate attribute weights.")
    return {
        label: np.median(weights[is_moving & (labels == label)], axis=0) for label in moving_classes
    }


def _show_exemplars(run: Run, exemplars: ComponentExemplars, attribute: int) -> None:
    st.caption("The patches with the strongest response, one per clip, with their trajectories.")
    ranks = np.flatnonzero(exemplars.exemplar_clips[attribute] >= 0)
    if not len(ranks):
        st.info("No trajectory belongs mainly to this attribute.")
    rows = run.exploration.outcome_indices[exemplars.exemplar_clips[attribute, ranks]].tolist()
    with catch_errors(), st.container(horizontal=True):
        for rank, row in zip(ranks, rows, strict=True):
            segment, exemplar_index = run.results.outcomes[row].segment, (attribute, rank)
            _, image = read_still_frame(
                segment.observation, float(exemplars.exemplar_times[exemplar_index]), 360
            )
            view = View.from_video(probe_video(segment.observation), run.results.settings)
            points = exemplars.exemplar_points[exemplar_index]
            scale = exemplars.exemplar_scales[exemplar_index]
            st.image(
                render_patch(image, view, points, scale), escape_markdown(segment.label), width=130
            )

    def show_card(index: int) -> None:
        exemplar_index = attribute, ranks[index]
        time = float(exemplars.exemplar_times[exemplar_index])
        points = exemplars.exemplar_points[exemplar_index]
        player = partial(_play_with_marker, time, points)
        show_clip_card(run, rows[index], "exemplars", player=player)

    if rows and st.toggle("Play their clips", **persist_widget("play exemplars")):
        st.caption("The ring marks the attribute's position, and is orange while it is active.")
        show_grid(range(len(rows)), show_card, f"exemplars {attribute}", column_count=2)


def _play_with_marker(
    exemplar_time: float, points: FloatArray, segment: Segment, title: str
) -> None:
    def draw_frames() -> Iterator[tuple[float, Image]]:
        width = probe_video(segment.observation).width
        span = (
            max(0, exemplar_time - EXEMPLAR_MARGIN_SECONDS),
            exemplar_time + EXEMPLAR_MARGIN_SECONDS,
        )
        for time, image in iter_preview_frames(segment.observation, *span, PLAYER_HEIGHT_PIXELS):
            yield (
                time,
                mark_trajectory(
                    image, points * image.shape[1] / width, abs(time - exemplar_time) < 0.3
                ),
            )

    play_clip(segment, title, draw_frames, exemplar_time, points.tobytes())
