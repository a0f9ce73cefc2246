"""The sections of the Trajectories page."""

import numpy as np
import streamlit as st

from fgar.descriptors.trajectories.descriptor import HISTOGRAMS
from fgar.descriptors.trajectories.extraction import compute_flow_at
from fgar.evaluation.clip_results import Outcome
from fgar.evaluation.runs import Run
from fgar.plots.histograms import build_descriptor_rows, plot_descriptors
from fgar.plots.overlays import FrameOverlay, plot_image, plot_selectable_frame, render_flow
from fgar.ui.charts import get_click_data, show_chart
from fgar.ui.mixtures import choose_descriptor
from fgar.ui.overlay import OVERLAY_HEIGHT_PIXELS, OverlayPlayer
from fgar.ui.players import format_outcome, get_clip_name
from fgar.ui.widgets import choose_inline_option, choose_option, persist_widget
from fgar.video.previews import read_still_frame

_COLOUR_MODE_CAPTIONS = {
    "Direction": "Hue is the direction of travel, as on the wheel in the flow image below.",
    "Scale": "Points are tracked at each scale of an image pyramid: :blue[●] the finest, "
    ":orange[●] the next, and so on.",
    "Mixture": "Trajectories of the same attribute share a colour. Ten colours are reused.",
    "Evidence": "Each trajectory's or region's contribution to the decision between two classes.",
}


def choose_clip(run: Run) -> OverlayPlayer:
    """Ask for a clip, and open it with the model of the fold that held it out."""
    outcomes = run.results.outcomes
    names = [
        f"{_format_labels(outcome)} · {get_clip_name(run, outcome.segment)}" for outcome in outcomes
    ]
    key = f"clip {run.folder.name}"
    predicted_indices = (
        index
        for index in (*run.results.error_indices, *range(len(names)))
        if outcomes[index].predicted
    )
    st.session_state.setdefault(key, next(predicted_indices, 0))
    outcome = outcomes[choose_option("Clip", dict(enumerate(names)), key)]
    st.markdown(format_outcome(outcome))
    model_path = run.model_path(outcome.fold if outcome.predicted else None)
    return OverlayPlayer.from_segment(model_path, outcome.segment)


def _format_labels(outcome: Outcome) -> str:
    true_label, predicted_label = outcome.segment.label, outcome.predicted
    return (
        true_label if predicted_label in (None, true_label) else f"{true_label} → {predicted_label}"
    )


def choose_colouring(overlay: OverlayPlayer) -> FrameOverlay:
    mode = choose_inline_option("Colour by", list(_COLOUR_MODE_CAPTIONS), "colour by")
    st.caption(_COLOUR_MODE_CAPTIONS[mode])
    if mode == "Direction":
        return overlay.colour_by_direction()
    if mode == "Scale":
        return overlay.colour_by_scale()
    if mode == "Mixture":
        vocabularies = overlay.model.features.encoder.vocabularies
        return overlay.colour_by_component(choose_descriptor(vocabularies, "coloured descriptor"))
    return overlay.choose_evidence()


def show_frame_inspector(overlay: OverlayPlayer, frame_overlay: FrameOverlay) -> None:
    clip, (start, end) = overlay.clip, overlay.span
    step_seconds = clip.cached.step_seconds
    last_index = max(1, round((end - start) / step_seconds) - 1)
    frame_index = st.slider(
        "Frame", 0, last_index, last_index // 2, **persist_widget(f"frame {clip.identity}")
    )
    time, image = read_still_frame(
        clip.segment.observation, start + (frame_index - 0.25) * step_seconds, OVERLAY_HEIGHT_PIXELS
    )
    tails = frame_overlay.compute_tails(time, image.shape[1])
    key = f"trajectory {overlay.widget_key}"
    (selected_index,) = get_click_data(
        key, max(tails, key=lambda index: np.ptp(tails[index], axis=0).sum(), default=None)
    )
    frame_column, flow_column = st.columns(2)
    with frame_column:
        show_chart(
            plot_selectable_frame(frame_overlay.draw(image, time), tails, selected_index),
            "trajectories",
            None,
            key,
        )
        st.caption(f"At {time:.2f} s. Click the head of a trajectory to see its histograms.")
    with flow_column:
        flow_field = compute_flow_at(
            clip.segment, time, overlay.model.settings, clip.cached.create_frame_transform()
        )
        show_chart(plot_image(render_flow(flow_field)), "flow", None)
        st.caption("The optical flow. Hue is direction, and brightness is speed.")
    if selected_index is not None:
        trajectory = overlay.trajectories[selected_index : selected_index + 1]
        start, end = trajectory["start"][0], trajectory["end"][0]
        st.markdown(f"**The white trajectory**, from {start:.2f} to {end:.2f} s")
        values = {
            name: HISTOGRAMS[name].get_values(trajectory)[0] for name in ("hof", "mbh", "hog")
        }
        show_chart(plot_descriptors(values), "histograms", build_descriptor_rows(values))
