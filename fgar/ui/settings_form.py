"""A form for the preset and advanced settings, with a preview of the model's input."""

from dataclasses import replace
from pathlib import Path
from typing import Any, cast, get_args

import streamlit as st

from fgar.core.constraints import get_field_bounds
from fgar.core.crop import Crop
from fgar.core.errors import VideoError
from fgar.core.registry import DESCRIPTORS
from fgar.core.segment import Segment, group_by_observation
from fgar.core.settings import EncodingName, FollowMode, Kernel, Preset, Settings
from fgar.datasets.dataset import Dataset
from fgar.descriptors.protocol import TunableDescriptor, load_descriptor_class
from fgar.plots.overlays import darken_outside_crop
from fgar.ui.persistent_state import set_state
from fgar.ui.thorough_preset import show_time_estimate
from fgar.ui.thumbnails import get_thumbnail_time
from fgar.ui.widgets import create_expander, persist_widget
from fgar.video.decoding import decode_video
from fgar.video.previews import compute_preview_size
from fgar.video.view import View, find_modal_frame_size

PRESET_CAPTIONS = {
    "default": "Adds appearance features if motion is insufficient.",
    "fast": "Motion features only, with no download.",
    "thorough": "Also tries a large video network. Slow.",
    "paper": "The paper's exact method. Much slower.",
}
_FOLLOW_TITLES: dict[FollowMode, str] = {
    "auto": "If there is one small subject, or a track",
    "off": "No",
    "upright": "Yes, without rotation",
    "head-up": "Yes, rotated head up",
}


def choose_settings(dataset: Dataset | None) -> Settings:
    """Return the selected settings. Cropping is offered only with a `dataset` to preview."""
    name = st.radio(
        "Preset", PRESET_CAPTIONS, format_func=str.capitalize,
        captions=list(PRESET_CAPTIONS.values()), horizontal=True, **persist_widget("preset"),
    )  # fmt: skip
    settings = Settings(preset=cast(Preset, name))
    if dataset is not None:
        if settings.looks != Settings.looks:
            show_time_estimate(dataset.segments, settings)
        with create_expander("Crop and working size", "cropping"):
            settings = _choose_view(dataset, settings)
    with create_expander("Advanced", "advanced"):
        return _choose_advanced_settings(settings)


def copy_crop(source: Path, new_source: Path) -> None:
    """Copy the crop sliders' values from `source` to another label table of the same videos."""
    for axis in "xy":
        if span := st.session_state.get(f"{axis} {source}"):
            set_state(f"{axis} {new_source}", span)


def _choose_view(dataset: Dataset, settings: Settings) -> Settings:
    uncropped = [segment for segment in dataset.segments if not segment.observation.crop]
    controls, frame_column, input_column = st.columns(3)
    with controls:
        if uncropped:
            settings = replace(settings, crop=_choose_crop(uncropped, str(dataset.source)))
        if len(uncropped) < len(dataset.segments):
            st.caption("Arenas are cropped by the table of observations, and get no other crop.")
        size = _choose_number(
            "Working height in pixels", "size", settings, placeholder="The video's own"
        )
        follow = st.selectbox(
            "Follow the subject", _FOLLOW_TITLES, list(_FOLLOW_TITLES).index(settings.follow),
            _FOLLOW_TITLES.__getitem__, **persist_widget(f"follow {settings.preset}"),
        )  # fmt: skip
    settings = replace(settings, size=size or settings.size, follow=follow)
    for segment in uncropped or dataset.segments:
        try:
            frame = next(decode_video(segment.observation, get_thumbnail_time(segment)))
        except VideoError, StopIteration:
            continue
        view = View.from_video(frame.info, settings)
        image = frame.to_image(*compute_preview_size(frame.info, 360), "rgb24")
        frame_column.image(
            darken_outside_crop(image, view),
            "The frame" if uncropped else "The arena",
            width="stretch",
        )
        caption = f"Model input, unless following a subject: {view.width}×{view.height} px"
        input_column.image(view.extract_image(frame, "gray"), caption, width="stretch")
        break
    return settings


def _choose_crop(segments: list[Segment], key: str) -> Crop | None:
    width, height = find_modal_frame_size(group_by_observation(segments))
    st.caption("Crop to where the action is, and small movements get more pixels.")
    left, right = st.slider(
        "Horizontal range (px)", 0, width, (0, width), **persist_widget(f"x {key}")
    )
    top, bottom = st.slider(
        "Vertical range (px)", 0, height, (0, height), **persist_widget(f"y {key}")
    )
    is_full_frame = (left, top, right, bottom) == (0, 0, width, height)
    return None if is_full_frame else Crop(left, top, right - left, bottom - top, width, height)


def _choose_advanced_settings(settings: Settings) -> Settings:
    def persist_for_preset(name: str) -> dict[str, Any]:
        return persist_widget(f"{name} {settings.preset}")

    (first, second, third), changes = st.columns(3), dict[str, Any]()
    with first:
        hint = " ".join(f"{name}: {load_descriptor_class(name).summary}." for name in DESCRIPTORS)
        options = {
            "help": hint,
            "placeholder": "Selected automatically",
            **persist_for_preset("descriptors"),
        }
        descriptors = st.multiselect(
            "Descriptors", list(DESCRIPTORS), settings.descriptors, **options
        )
        encodings = get_args(EncodingName)
        changes["encoding"] = st.selectbox("Encoding", encodings, **persist_for_preset("encoding"))
        label = "Time steps per second: fewer suit slow actions"
        changes["frame_rate"] = _choose_number(
            label, "frame_rate", settings, placeholder="One per frame"
        )
    with second:
        changes["mixtures"] = _choose_number(
            "Mixtures: Gaussian components per descriptor", "mixtures", settings
        )
        changes["rank"] = _choose_number(
            "Rank: attribute vector dimensions per descriptor", "rank", settings
        )
    with third:
        changes["kernel"] = st.selectbox(
            "SVM kernel", get_args(Kernel), **persist_for_preset("kernel")
        )
        changes["seed"] = _choose_number("Seed", "seed", settings)
    if any(issubclass(load_descriptor_class(name), TunableDescriptor) for name in descriptors):
        label = "The network's weights: kinetics, imagenet, or the full path of a file"
        changes["cnn_weights"] = first.selectbox(
            label,
            ["kinetics", "imagenet"],
            accept_new_options=True,
            **persist_for_preset("weights"),
        )
        with second:
            changes["cnn_epochs"] = _choose_number("Epochs of fine-tuning", "cnn_epochs", settings)
    return replace(settings, descriptors=tuple(descriptors) or settings.descriptors, **changes)


def _choose_number(label: str, name: str, settings: Settings, **options: Any) -> Any:
    """Show a number input for the `Settings` field `name`, within that field's limits."""
    (minimum, maximum), value = get_field_bounds(Settings, name), getattr(settings, name)
    options |= persist_widget(f"{name} {settings.preset}")
    return st.number_input(label, minimum, maximum, value, **options)
