"""Tracking for the Summary page, and figures of the subjects' paths and occupancy."""

from collections.abc import Sequence

import streamlit as st

from fgar.cache.tracks import get_track_path
from fgar.core.errors import VideoError
from fgar.core.observation import Observation
from fgar.core.track import Track
from fgar.jobs.inference import TrackSpec
from fgar.jobs.planning import to_video_arguments
from fgar.measures.annotations import Annotations
from fgar.measures.zone_visits import attach_tracks, needs_track
from fgar.plots.positions import plot_heat_maps, plot_paths
from fgar.ui import jobs
from fgar.ui.charts import show_chart
from fgar.ui.layout import get_resources, get_workspace
from fgar.ui.uploads import get_display_names
from fgar.ui.widgets import paginate_items, persist_widget

PATHS_PER_PAGE = 9


def add_requested_tracks(
    annotation_sets: list[Annotations], key: str
) -> tuple[list[Annotations], bool | None]:
    """Add tracks to `annotation_sets`, if the user requests them and tracking has finished.

    Also return the value for `SummariseSpec.track`: the user's choice, or None if it is the
    default.
    """
    observations = list({annotations.observation: None for annotations in annotation_sets})
    is_default = any(map(needs_track, observations))
    is_requested = st.toggle(
        "Distance, speed and zones", is_default, **persist_widget(f"{key} track {is_default}")
    )
    track_option = None if is_requested == is_default else is_requested
    if is_requested and not all(map(_has_track, observations)):
        specs = [TrackSpec(videos=to_video_arguments(observations, get_workspace()))]
        jobs.monitor_job("tracking", is_compact=True)
        if not jobs.is_done("tracking", specs):
            jobs.show_start_button("Track the subjects", "tracking", specs, shows_commands=False)
            return annotation_sets, track_option
    return attach_tracks(annotation_sets, get_resources(), is_requested), track_option


def show_occupancy(annotation_sets: Sequence[Annotations], key: str) -> None:
    if tracked_sets := [
        annotations for annotations in annotation_sets if isinstance(annotations.track, Track)
    ]:
        st.subheader("Paths and occupancy", anchor=False)
        names = get_display_names(annotations.observation for annotations in tracked_sets)
        page_observations = paginate_items(list(names), PATHS_PER_PAGE, f"{key} paths")
        show_chart(
            plot_paths(
                [
                    annotations
                    for annotations in tracked_sets
                    if annotations.observation in page_observations
                ],
                names,
            ),
            "paths",
            None,
        )
        show_chart(plot_heat_maps(tracked_sets), "places", None)
        st.caption("Seconds at each position, summed over all arenas. Each map has its own scale.")


def _has_track(observation: Observation) -> bool:
    """Return whether the observation's track, or its error, is available without a job."""
    try:
        return (
            bool(observation.tracks) or get_track_path(observation, get_resources().cache).exists()
        )
    except VideoError:
        return True
