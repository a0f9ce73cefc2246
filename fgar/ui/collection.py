"""Select the videos to label, index them, and import existing labels."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import streamlit as st

from fgar.core.diagnostic import Diagnostic
from fgar.core.formatting import format_count, format_list
from fgar.core.segment import Segment, group_by_observation
from fgar.core.settings import Preset, Settings
from fgar.datasets.provenance import has_predictions
from fgar.datasets.store.history import LabelHistory
from fgar.datasets.store.label import Label
from fgar.jobs.data import DemoSpec
from fgar.jobs.options import VideoArguments
from fgar.jobs.training import SuggestSpec
from fgar.labelling import edits
from fgar.labelling.index import add_appearance_descriptors, get_index_path
from fgar.labelling.queries import mark_as_clips, normalise_segments
from fgar.labelling.session import LabellingSession
from fgar.labelling.store import LabelStore, read_last_true_rate
from fgar.labelling.store_directories import (
    AmbiguousStoreError,
    choose_store,
    find_changed_videos,
    find_export_path,
    list_store_sources,
)
from fgar.runtime.jobs import JobState
from fgar.setup import video_sources
from fgar.setup.session import get_draft_path
from fgar.storage.label_database import DatabaseSetting
from fgar.ui import jobs
from fgar.ui.data_form import choose_labels
from fgar.ui.dataset_cache import read_dataset
from fgar.ui.layout import (
    HAS_TIMER_KEY,
    VIDEOS_PATH_KEY,
    format_error,
    get_resources,
    get_workspace,
    show_page_link,
)
from fgar.ui.paths import choose_path
from fgar.ui.persistent_state import set_query_parameter, set_state
from fgar.ui.rate_form import ask_missing_rate
from fgar.ui.settings_form import PRESET_CAPTIONS
from fgar.ui.summaries import navigate_to_summary
from fgar.ui.text import escape_markdown, show_diagnostics
from fgar.ui.thorough_preset import show_time_estimate

_DEMO_DIRECTORIES = {
    "Try it on synthetic clips": "kitchen",
    "On synthetic recordings": "recordings",
}


@dataclass(frozen=True)
class VideoCollection:
    session: LabellingSession
    videos: VideoArguments
    labels_full_videos: bool
    """Whether each video is labelled as one clip, although it is as long as a recording."""


def choose_collection() -> VideoCollection | None:
    """Ask for the videos and open their label store. Return None while input is missing."""
    sources_by_directory = list_store_sources(get_workspace(), errors := list[str]())
    show_diagnostics(
        Diagnostic.error("unreadable_label_store", reason) for reason in dict.fromkeys(errors)
    )
    sources_by_name = {directory.name: source for directory, source in sources_by_directory.items()}
    store_name = st.query_params.get("labels", "")
    linked_source = sources_by_name.get(store_name) or st.session_state.get(
        f"videos of {store_name}"
    )
    if jobs.monitor_job("demo"):
        set_state(VIDEOS_PATH_KEY, st.session_state.get("demo directory", ""))
    elif linked_source and store_name != st.session_state.get("open labels"):
        set_state(VIDEOS_PATH_KEY, str(linked_source))
    elif VIDEOS_PATH_KEY not in st.session_state and sources_by_directory:
        set_state(VIDEOS_PATH_KEY, str(next(iter(sources_by_directory.values()))))
    path = choose_path(
        "Videos", VIDEOS_PATH_KEY, "A directory of clips or recordings, or an observations.csv"
    )
    if path is None:
        _show_demo_buttons()
        return None
    source = video_sources.resolve_source(path, sources_by_directory)
    source, observations, labels = video_sources.load_source(
        source, sources_by_directory.values(), read_dataset
    )
    observations, paths = video_sources.resolve_observations(source, observations, get_workspace())
    if get_draft_path(source, get_workspace()).exists():
        show_page_link(
            "Set up", "These videos have unsaved changes under Set up. Save them to apply them."
        )
    try:
        default_rate = partial(read_last_true_rate, source, get_workspace(), observations)
        videos = ask_missing_rate(observations, paths, f"label rate {source}", default_rate)
        segments = normalise_segments(videos.paths, videos.true_rate)
        identity = str(get_index_path(segments, None, Settings(), get_resources().cache))
        store = _open_store(source, identity, segments)
    except AmbiguousStoreError as error:
        _choose_label_store(error)
        return None
    if labels and path.is_file() and not store.revision:
        st.session_state.setdefault(f"existing {source} path", str(path))
    labels_full_videos = video_sources.are_labelled_as_clips(
        segments, store.sample_segments or labels
    )
    preset = video_sources.get_preset(store, get_workspace())
    session = _open_session(source, identity, labels_full_videos, preset, segments, store)
    set_state(f"videos of {store.directory.name}", source)  # The store may not be on disk yet.
    set_state("open labels", store.directory.name)
    set_query_parameter("labels", store.directory.name)
    if not labels_full_videos and video_sources.are_untimed_recordings(segments):
        st.info("Enter the frame rate first: the times of all labels depend on it.")
        return None
    return VideoCollection(session, videos, labels_full_videos)


def _choose_label_store(error: AmbiguousStoreError) -> None:
    st.warning(escape_markdown(error))
    for directory in error.directories:
        label_count = LabelHistory.from_database(directory).counts.total()
        title = f"Use {escape_markdown(directory.name)} ({format_count(label_count, 'row')})"
        st.button(title, on_click=choose_store, args=(directory, error.directories))


def choose_preset(collection: VideoCollection) -> None:
    """Ask for the preset, which is stored with the labels and applies to all jobs on this page."""
    session, presets = collection.session, [name for name in PRESET_CAPTIONS if name != "paper"]
    current_preset = session.settings.preset
    preset = st.radio(
        "Preset",
        presets,
        presets.index(current_preset),
        str.capitalize,
        horizontal=True,
        captions=[PRESET_CAPTIONS[name] for name in presets],
        key=f"preset {session.store.directory} {current_preset}",
    )
    if preset != current_preset:
        session.store.write_setting(DatabaseSetting.PRESET, preset)
        st.rerun()
    if session.index and session.settings.looks != Settings.looks:
        windows = session.index.windows
        _, first_rows = np.unique(windows.observation_indices, return_index=True)
        show_time_estimate([windows[row] for row in first_rows], session.settings)


def warn_about_orphaned_labels(session: LabellingSession) -> None:
    """Warn about labels whose observation is absent, or whose video has been modified."""
    if orphans := set(session.store.observations).difference(session.observations):
        names = escape_markdown(
            format_list(sorted(observation.short_name for observation in orphans), 3)
        )
        st.warning(
            f"The labels of {names} are stored but hidden: no such observation is among these "
            "videos. Restore the video or its row. If the video has several rows, save the table "
            "under Set up, which asks for each label's observation."
        )
    if modified_videos := find_changed_videos(session.store.directory):
        st.warning(
            f"{escape_markdown(format_list([video.name for video in modified_videos], 3))} "
            "changed after being labelled. If this is different footage, the labels do not apply: "
            "move it to another directory."
        )


def ensure_index(collection: VideoCollection) -> None:
    """Start the indexing job, unless the index exists or that job failed or was cancelled."""
    session, labels_full_videos = collection.session, collection.labels_full_videos
    spec = SuggestSpec(
        videos=collection.videos, settings=session.settings, clips=labels_full_videos
    )
    if not (
        jobs.find_running_job("index")
        or session.index
        or _find_previous_state("index", spec, session)
    ):
        jobs.launch_job("index", [spec])
    jobs.monitor_job("index", is_compact=True)
    if index := session.index:
        if index.failure_reasons:
            with st.expander(
                f"{format_count(len(index.failure_reasons), 'clip')} cannot be suggested"
            ):
                st.text("\n".join(index.failure_reasons[:100]))
        if not index.settings.descriptors:
            _ensure_appearance_features(
                session, replace(spec, settings=add_appearance_descriptors(session.settings))
            )
    elif not jobs.find_running_job("index") and st.button(
        "Index the videos", help="Enables predictions and search."
    ):
        jobs.start_and_rerun("index", [spec])


def _find_previous_state(
    job_type: str, spec: SuggestSpec, session: LabellingSession
) -> JobState | None:
    """Return the state of the latest job with `spec`, or None if the job should be started.

    This prevents a failed or cancelled job from restarting at every rerun.
    """
    if (job := jobs.find_latest_job(job_type, [spec])) is None:
        return None
    # A job that finished before the videos or their table changed built a different index.
    is_outdated = job.record_path.stat().st_mtime < session.opened_at
    return None if is_outdated and job.read_state().status == "done" else job.read_state()


def _ensure_appearance_features(session: LabellingSession, spec: SuggestSpec) -> None:
    """Extract appearance features in the background if motion features are insufficient."""
    previous_state = _find_previous_state("looks", spec, session)
    if not (previous_state or jobs.find_running_job("looks")) and session.needs_appearance:
        jobs.launch_job("looks", [spec])
    if jobs.find_running_job("looks"):
        st.caption(
            "Motion features are insufficient, so appearance features are being extracted. "
            "Continue labelling."
        )
        jobs.monitor_job("looks", is_compact=True)
    elif previous_state:
        st.caption(f"Predictions use motion features only. {format_error(previous_state.message)}")
        if st.button("Add appearance features"):
            jobs.start_and_rerun("looks", [spec])
    else:
        st.session_state[HAS_TIMER_KEY] = True
        _watch_labels(session, session.store.token)


@st.fragment(run_every=10)
def _watch_labels(session: LabellingSession, token: str) -> None:
    """Poll the label store, since the workbench changes labels without a rerun."""
    if session.store.token != token and session.needs_appearance:
        st.rerun()


def show_label_import(session: LabellingSession) -> None:
    """Offer to copy existing labels into the store, or to load predictions for review."""
    key = f"existing {session.store.source}"
    if predictions_path := st.session_state.pop("predictions to correct", None):
        st.session_state[f"{key} path"] = predictions_path
    is_open = bool(st.session_state.get(f"{key} path"))
    with st.expander("Correct existing labels or predictions", is_open):
        overview, predictions = choose_labels(key), []
        if overview:
            dataset = overview.dataset
            labels = session.match_dataset_labels(dataset)
            show_diagnostics(dataset.problems)
            if skipped_count := len(dataset.segments) - sum(bool(label.name) for label in labels):
                st.warning(
                    "Skipped, since they belong to other videos: "
                    f"{format_count(skipped_count, 'label')}."
                )
            if has_predictions(dataset):
                predictions = [label.segment for label in labels if label.name]
                st.caption("These are shown as predictions. Each is a label once you accept it.")
                if st.button("Summarise them, with my corrections"):
                    session.store.exporter.write()
                    navigate_to_summary(
                        dataset.source, find_export_path(dataset.observations, get_workspace())
                    )
            elif labels:
                _show_copy_button(session.store, labels, dataset.source)
        session.import_predictions(predictions)


def _show_copy_button(store: LabelStore, labels: list[Label], source: Path) -> None:
    with store.lock:
        change = edits.import_labels(store.labels, labels)
        if change.added and st.button(f"{change.title} into my table"):
            store.apply_change(change)
            st.rerun()
    if len(change.added) < len(labels):
        st.caption("Videos that already have labels in your table keep them.")
    st.caption(f"{escape_markdown(source.name)} is never changed.")


def _show_demo_buttons() -> None:
    with st.container(horizontal=True):
        for title, directory_name in _DEMO_DIRECTORIES.items():
            if st.button(title, disabled=jobs.find_running_job("demo") is not None):
                set_state("demo directory", str(get_workspace().demo / directory_name))
                jobs.start_and_rerun("demo", [DemoSpec(directory=get_workspace().demo)])


@st.cache_resource(max_entries=4, show_spinner="Opening the videos")
def _open_store(source: Path, identity: str, _segments: list[Segment]) -> LabelStore:
    """Open the label store. `identity` changes with the workspace, observations and files."""
    return LabelStore.from_source(source, get_workspace(), group_by_observation(_segments))


@st.cache_resource(max_entries=4, show_spinner=False)
def _open_session(
    source: Path,
    identity: str,
    labels_full_videos: bool,
    preset: Preset,
    _segments: list[Segment],
    _label_store: LabelStore,
) -> LabellingSession:
    return LabellingSession(
        mark_as_clips(_segments) if labels_full_videos else _segments,
        _label_store,
        get_resources(),
        Settings.of(preset),
    )
