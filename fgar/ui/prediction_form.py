"""A form that starts a prediction job on uploaded or named videos."""

from pathlib import Path

import streamlit as st

from fgar.datasets.dataset import collect_observations
from fgar.jobs.inference import BoutOptions, PredictSpec, SegmentSpec
from fgar.jobs.planning import build_timelines_path
from fgar.jobs.uploads import store_uploads
from fgar.models.method import TimelineMethod
from fgar.models.model import Model
from fgar.setup.video_sources import require_videos
from fgar.ui import jobs
from fgar.ui.artifacts import open_model
from fgar.ui.layout import get_workspace
from fgar.ui.paths import choose_path
from fgar.ui.rate_form import ask_missing_rate
from fgar.ui.widgets import choose_inline_option, persist_widget
from fgar.video.files import VIDEO_SUFFIXES
from fgar.video.tiff import TIFF_SUFFIXES

_TASKS = {"predict": "One label per clip", "segment": "A timeline per recording"}


def show_prediction_form(model_path: Path) -> None:
    task = _choose_task(model_path)
    upload_column, path_column = st.columns(2, gap="large")
    suffixes = sorted({*VIDEO_SUFFIXES, *TIFF_SUFFIXES})
    uploads = upload_column.file_uploader("Drop clips", suffixes, accept_multiple_files=True)
    with path_column:
        label = "Or enter a video, a directory or an observations.csv"
        path = choose_path(label, "predict path", "Files of any size")
    paths = store_uploads(((upload.name, upload.getvalue()) for upload in uploads), get_workspace())
    if path:
        require_videos(path)
        paths.append(path)
    if not paths:
        return
    videos = ask_missing_rate(
        collect_observations(paths), paths, "predict rate", lambda: open_model(model_path).true_rate
    )
    output = build_timelines_path(model_path, paths[0], get_workspace())
    spec = (
        SegmentSpec(
            model=model_path,
            videos=videos,
            output=output,
            bout_options=_choose_bout_options(model_path),
        )
        if task == "segment"
        else PredictSpec(model=model_path, videos=videos)
    )
    jobs.show_start_button("Label", "prediction", [spec])


def _choose_task(path: Path) -> str:
    """Ask for "predict" or "segment". The default is the task that the model was trained for."""
    if not isinstance(model := open_model(path), TimelineMethod):
        return "predict"
    if isinstance(model, Model) and model.timeline:
        st.session_state.setdefault(f"task {path}", "segment")
    return choose_inline_option("Output", _TASKS, f"task {path}")


def _choose_bout_options(model_path: Path) -> BoutOptions:
    left, right = st.columns(2, gap="large")
    hint = "Less confident bouts get no label."
    min_confidence = left.slider(
        "Minimum confidence",
        0.0,
        1.0,
        0.0,
        0.05,
        help=hint,
        **persist_widget(f"min confidence {model_path}"),
    )
    min_bout_seconds = right.number_input(
        "Minimum bout duration (s)",
        0.0,
        step=0.1,
        format="%g",
        **persist_widget(f"min bout seconds {model_path}"),
    )
    return BoutOptions(min_confidence, min_bout_seconds)
