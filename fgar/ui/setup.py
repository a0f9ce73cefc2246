"""The Set up page: source selection, tracking and navigation."""

from collections.abc import Sequence
from pathlib import Path

import streamlit as st

from fgar.core.errors import DataError
from fgar.jobs.inference import TrackSpec
from fgar.jobs.planning import to_video_arguments
from fgar.labelling.store_directories import list_store_sources
from fgar.setup.session import SetupSession
from fgar.setup.video_sources import resolve_setup_source
from fgar.storage.workspace import Workspace
from fgar.ui import jobs
from fgar.ui.layout import VIDEOS_PATH_KEY, get_workspace, navigate_to, show_page_link
from fgar.ui.paths import choose_path
from fgar.ui.persistent_state import set_state
from fgar.ui.text import escape_markdown, show_download_button


def choose_setup() -> SetupSession | None:
    """Ask for the videos, in a path input that the Label page shares, and open their setup."""
    if VIDEOS_PATH_KEY not in st.session_state and (
        sources_by_directory := list_store_sources(get_workspace())
    ):
        set_state(VIDEOS_PATH_KEY, str(next(iter(sources_by_directory.values()))))
    path = choose_path(
        "Videos", VIDEOS_PATH_KEY, "A directory of recordings, or an observations.csv"
    )
    if path is None:
        show_page_link("Label", "No videos yet? The Label page has synthetic ones")
        return None
    setup = _open_setup(resolve_setup_source(path), get_workspace().directory)
    setup.refresh()
    if not setup.draft.entries:
        raise DataError(f"{path} holds no videos.")
    if setup.table.parent != setup.directory:
        st.info(
            f"The table is stored in the workspace, as {escape_markdown(setup.table)}, since "
            "this directory is not writable. The Label page uses it. Under Predict and in "
            "commands, enter its path instead of the directory."
        )
    return setup


def start_tracking(setup: SetupSession, keys: Sequence[str]) -> None:
    """Track the observations `keys` as drafted, so that an arena can be tested before saving."""
    valid_observations = setup.draft.observations
    if jobs.find_running_job("tracking"):
        st.toast("Tracking is already running. Try again when it has finished.")
    elif observations := [valid_observations[key] for key in keys if key in valid_observations]:
        jobs.start_and_rerun(
            "tracking", [TrackSpec(videos=to_video_arguments(observations, get_workspace()))]
        )


def show_setup_buttons(setup: SetupSession) -> None:
    with st.container(horizontal=True):
        is_clicked = st.button("Continue to Label", icon=":material/edit:")
        show_download_button(
            "Download a copy", "observations.csv", lambda: setup.draft.to_csv(None)
        )
    if is_clicked and not setup.is_saved:
        st.warning("Save the table first, or discard the changes.")
    elif is_clicked:
        navigate_to("Label")


@st.cache_resource(show_spinner="Opening the videos")
def _open_setup(source: Path, workspace_directory: Path) -> SetupSession:
    """Return a `SetupSession` that all tabs share, so that no tab overwrites another's changes."""
    return SetupSession(source, Workspace(workspace_directory))
