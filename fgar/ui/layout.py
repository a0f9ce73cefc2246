"""The layout of every page: title, navigation, job notices and error handling.

With `pages/` beside `app.py`, Streamlit runs a deep-linked page without `app.py`, so each page
draws the layout itself.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

import streamlit as st

from fgar.cache.resources import Resources
from fgar.core.errors import FgarError
from fgar.jobs.inference import PredictSpec, SegmentSpec
from fgar.jobs.records import load_specs
from fgar.runtime.jobs import Job
from fgar.storage.workspace import Workspace
from fgar.ui.option_labels import replace_flags
from fgar.ui.persistent_state import restore_state, set_state
from fgar.ui.server import WORKSPACE_VARIABLE
from fgar.ui.text import FILE_PREFIX_KEY, escape_markdown

WORKFLOW_PAGES = {
    "Set up": ("pages/set_up.py", "crop"),
    "Label": ("pages/label.py", "edit"),
    "Train": ("app.py", "play_circle"),
    "Results": ("pages/results.py", "grid_on"),
    "Predict": ("pages/predict.py", "label"),
    "Summary": ("pages/summary.py", "table_chart"),
}
INSPECTION_PAGES = {
    "Trajectories": ("pages/trajectories.py", "gesture"),
    "Attribute space": ("pages/attribute_space.py", "scatter_plot"),
    "Mixtures": ("pages/mixtures.py", "category"),
    "Transfer": ("pages/transfer.py", "move_up"),
}
PAGES = WORKFLOW_PAGES | INSPECTION_PAGES
NEXT_STEP_BY_STAGE = {
    "Observations": "choose your videos under Set up or Label, or your labels under Train.",
    "Labels": "label a few examples under Label.",
    "A model": "press Train and evaluate under Label.",
    "Predictions": "apply the model to your videos under Predict.",
    "The table": "check the predictions under Predict, and export your table under Summary.",
}
"""The stages of the workflow, each with the instruction that completes it."""
VIDEOS_PATH_KEY = "videos to label"
"""State key of the path on Set up and Label. Other pages set it before navigating there."""
HAS_TIMER_KEY = "has timer"
"""State key of whether this session has shown a fragment that reruns on a timer."""
JOB_NOTICES = {
    "evaluation": ("The training", "Results"),
    "prediction": ("The labelling of your videos", "Predict"),
    "sweep": ("The sweep", "Mixtures"),
    "transfer": ("The comparison", "Transfer"),
}
"""The name and result page of each job type whose completion is announced."""
# Streamlit would fetch a named icon for the tab from the internet.
_ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16"><circle cx="13" cy="4" r="2.5" '
    'fill="#E69F00"/><path d="M2 14C2 2 9 16 12 6" fill="none" stroke="#0072B2" stroke-width="2"/>'
    "</svg>"
)
# In a narrow window, stack the columns that contain a figure or a wide control.
_STYLE = """<style>
[data-testid=stMainBlockContainer] { padding: 3rem min(3vw, 4rem); }
[data-testid=stElementContainer]:has(script) { display: none; }
@media (max-width: 1000px) {
  [data-testid=stHorizontalBlock]:has(.stPlotlyChart, .stButtonGroup, .stFileUploader) > .stColumn {
    min-width: 100%;
  }
}
</style>"""
_ACKNOWLEDGE_SCRIPT = (
    "export default function ({ setTriggerValue }) {\n  setTriggerValue('acknowledged', true);\n}"
)


@contextmanager
def render_page(title: str, description: str) -> Iterator[None]:
    """Draw the layout, and show any `FgarError` from the block as an error message."""
    st.set_page_config(f"{title} · fgar", _ICON, layout="wide", initial_sidebar_state=220)
    st.html(_STYLE)
    restore_state(get_workspace().ui_state)
    with st.sidebar:
        st.header("fgar", anchor=False)
        for heading, pages in {
            "Workflow": WORKFLOW_PAGES,
            "Inspect the model": INSPECTION_PAGES,
        }.items():
            st.caption(heading)
            for page_name in pages:
                show_page_link(page_name)
        _show_progress()
    st.header(title, anchor=False)
    st.caption(description)
    st.session_state[FILE_PREFIX_KEY] = ""
    if (previous_title := st.session_state.get("page")) != title:
        st.session_state.update(
            {"previous page": previous_title, "page": title, "pending navigation": None}
        )
    if st.session_state["pending navigation"]:
        _navigate_after_round_trip(*st.session_state["pending navigation"])
    with st.container():
        _announce_finished_jobs(title)
    with catch_errors():
        yield


@contextmanager
def catch_errors() -> Iterator[None]:
    """Show an `FgarError` from the block as an error message, and continue after the block."""
    try:
        yield
    except FgarError as error:
        st.error(format_error(error))


def format_error(error: object) -> str:
    """Return the message of `error` as Markdown, without upload directories or flags."""
    return escape_markdown(replace_flags(strip_upload_directories(str(error))))


def strip_upload_directories(text: str) -> str:
    """Replace the stored path of each uploaded file in `text` with its file name."""
    return re.sub(re.escape(str(get_workspace().uploads)) + r"[/\\]\w+[/\\]", "", text)


def show_page_link(page_name: str, label: str | None = None) -> None:
    script, icon = PAGES[page_name]
    st.page_link(script, label=label or page_name, icon=f":material/{icon}:")


def navigate_to(page_name: str, /, **query_params: str) -> NoReturn:
    """Switch to `page_name`, with `query_params` in its URL."""
    if st.session_state.pop(HAS_TIMER_KEY, False):
        st.session_state["pending navigation"] = page_name, query_params
        st.rerun()
    st.switch_page(PAGES[page_name][0], query_params=query_params)


def navigate_to_run(directory: str) -> NoReturn:
    navigate_to("Results", run=Path(directory).name)


def navigate_to_model(path: Path) -> NoReturn:
    navigate_to("Predict", model=to_query_value(path))


def to_query_value(path: Path) -> str:
    """Return `path` as it appears in a URL: relative to the workspace, if inside it."""
    return path.as_posix().removeprefix(f"{get_workspace().directory.as_posix()}/")


def get_workspace() -> Workspace:
    return Workspace(os.environ.get(WORKSPACE_VARIABLE, "."))


def get_resources() -> Resources:
    """Return single-process resources for the short computations that run in a page."""
    return Resources(get_workspace(), jobs=1)


def _show_progress() -> None:
    """Show the workflow's stages. A stage is done if it or a later stage has left output."""
    workspace = get_workspace()
    prediction_job = Job.find_latest(workspace.jobs, "prediction")
    has_output = [
        workspace.setup_drafts.exists() or Job.find_latest(workspace.jobs, "index") is not None,
        any(workspace.labels.glob("*/*.csv")),
        any(workspace.models.glob("*.fgar")) or any(workspace.runs.glob("*/*.fgar")),
        prediction_job is not None and prediction_job.read_state().status == "done",
    ]
    done_count = max((count for count, is_done in enumerate(has_output, 1) if is_done), default=0)
    stages = [
        f"{'✓' if index < done_count else '○'} {stage}"
        for index, stage in enumerate(NEXT_STEP_BY_STAGE)
    ]
    st.caption("This workspace")
    st.caption("  \n".join(stages))
    st.caption(f"**Next:** {list(NEXT_STEP_BY_STAGE.values())[done_count]}")


def _navigate_after_round_trip(page_name: str, query_params: dict[str, str]) -> NoReturn:
    """Switch pages after a round trip to the browser, with no fragment timers on the page.

    A timer's request that arrived after the switch would leave the app empty.
    """
    show_page_link(page_name, f"Continue to {page_name}")
    acknowledge = st.components.v2.component("fgar_acknowledge", js=_ACKNOWLEDGE_SCRIPT)
    if acknowledge(key="round trip", on_acknowledged_change=lambda: None).get("acknowledged"):
        st.switch_page(PAGES[page_name][0], query_params=query_params)
    st.stop()


def _announce_finished_jobs(title: str) -> None:
    """Show a notice for each job that ended while no tab was monitoring it."""
    for job_type, (job_name, page_name) in JOB_NOTICES.items():
        job = Job.find_latest(get_workspace().jobs, job_type)
        if (
            job is None
            or job.is_acknowledged
            or (state := job.read_state()).status in ("running", "cancelled")
        ):
            continue
        if st.session_state.get(f"watching {job_type}") == [job.directory, title]:
            continue  # This page is about to show the result.
        row = st.container(horizontal=True, vertical_alignment="center", border=True)
        is_done = state.status == "done"
        outcome = "has finished." if is_done else f"failed. {format_error(state.message)}"
        row.markdown(f"{job_name} {outcome}", width="stretch")
        if is_done and row.button(f"Open {page_name}", key=f"open {job_type}", type="primary"):
            job.mark_acknowledged()
            if job_type == "evaluation":
                navigate_to_run(state.result["run"])
            for spec in load_specs(job):
                if isinstance(spec, PredictSpec | SegmentSpec):
                    navigate_to_model(spec.model)
            if job_type == "sweep":
                set_state("mixtures tab", "Sweep")
            navigate_to(page_name, **job.page_context)
        row.button("Dismiss", key=f"dismiss {job_type}", on_click=job.mark_acknowledged)
