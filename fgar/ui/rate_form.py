"""An input for the frame rate of videos whose header has none."""

from collections.abc import Callable, Sequence
from pathlib import Path

import streamlit as st

from fgar.core.observation import TRUE_RATE_RANGE, Observation
from fgar.jobs.options import VideoArguments
from fgar.jobs.planning import to_video_arguments
from fgar.setup.video_sources import is_rate_missing
from fgar.ui.layout import get_workspace
from fgar.ui.widgets import persist_widget


def ask_missing_rate(
    observations: Sequence[Observation],
    paths: list[Path],
    key: str,
    get_default: Callable[[], float | None],
) -> VideoArguments:
    """Return the arguments that name `observations`: `paths`, if given and sufficient."""
    if not is_rate_missing(observations):
        return VideoArguments(paths) if paths else to_video_arguments(observations, get_workspace())
    label = "True frame rate (fps) of the videos that state none"
    rate = st.number_input(
        label, *TRUE_RATE_RANGE, get_default(), format="%g", **persist_widget(key)
    )
    return to_video_arguments(observations, get_workspace(), paths, rate)
