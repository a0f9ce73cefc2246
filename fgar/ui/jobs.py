"""Start and monitor background jobs. Their state is on disk, so they outlive the tab."""

import os
import shlex
import subprocess
import time
from collections.abc import Callable, Sequence
from typing import NoReturn

import streamlit as st

from fgar.core.formatting import format_estimated_duration
from fgar.jobs.options import ComputeOptions
from fgar.jobs.records import load_specs, start_job
from fgar.jobs.spec import JobSpec
from fgar.runtime.jobs import Job, JobState
from fgar.ui.layout import HAS_TIMER_KEY, JOB_NOTICES, format_error, get_workspace
from fgar.ui.persistent_state import get_page_parameters, set_state


def find_latest_job(job_type: str, specs: Sequence[JobSpec] | None = None) -> Job | None:
    """Return the latest job of `job_type`, or None if `specs` is given and differs from its own."""
    job = Job.find_latest(get_workspace().jobs, job_type)
    return job if job and (specs is None or load_specs(job) == specs) else None


def find_running_job(job_type: str) -> Job | None:
    job = find_latest_job(job_type)
    return job if job and job.read_state().status == "running" else None


def is_done(job_type: str, specs: Sequence[JobSpec] | None = None) -> bool:
    job = find_latest_job(job_type, specs)
    return job is not None and job.read_state().status == "done"


def launch_job(job_type: str, specs: Sequence[JobSpec]) -> None:
    """Start a job without a rerun, which would discard a pending click lower on the page."""
    job = start_job(
        job_type, specs, ComputeOptions(get_workspace().directory), **get_page_parameters()
    )
    set_state(f"watching {job_type}", [job.directory, st.session_state["page"]])


def start_and_rerun(job_type: str, specs: Sequence[JobSpec]) -> NoReturn:
    launch_job(job_type, specs)
    st.rerun()


def show_start_button(
    label: str, job_type: str, specs: Sequence[JobSpec], shows_commands: bool = True
) -> None:
    if st.button(
        label,
        type="primary",
        disabled=find_running_job(job_type) is not None,
        key=f"start {job_type}",
    ):
        start_and_rerun(job_type, specs)
    if shows_commands:
        show_command_lines(specs)


def show_command_lines(specs: Sequence[JobSpec]) -> None:
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    commands = (
        ["fgar", *spec.to_command_line(ComputeOptions(get_workspace().directory))] for spec in specs
    )
    st.caption("Equivalent command:")
    st.code("\n".join(map(join, commands)), language=None, wrap_lines=True)


def monitor_job(
    job_type: str, draw_stage: Callable[[str], None] | None = None, is_compact: bool = False
) -> JobState | None:
    """Show the progress or failure of the latest job of `job_type`.

    Return its state if it has just succeeded, or else None. `draw_stage` receives the running job's
    stage. A job that belongs to another run, model or label store is announced by a notice instead.
    """
    if (job := find_latest_job(job_type)) is None:
        return None
    state, watch_id = job.read_state(), [job.directory, st.session_state["page"]]
    belongs_to_page = all(
        job.page_context.get(parameter, value) == value
        for parameter, value in get_page_parameters().items()
    )
    if state.status == "running":
        set_state(f"watching {job_type}", watch_id if belongs_to_page else None)
        st.session_state[HAS_TIMER_KEY] = True
        _show_job_progress(job, draw_stage, is_compact)
    if state.status == "running" or not belongs_to_page:
        return None
    if has_just_ended := st.session_state.pop(f"watching {job_type}", None) == watch_id:
        job.mark_acknowledged()
    elif (
        job_type in JOB_NOTICES
        and JOB_NOTICES[job_type][1] == watch_id[1]
        and job.page_context == get_page_parameters()
    ):
        dismiss_notice(job)
    if state.status == "failed" and (job.is_acknowledged or job_type not in JOB_NOTICES):
        st.error(f"The last job failed. {format_error(state.message)}")
    elif state.status == "cancelled" and has_just_ended:
        st.info("Cancelled. Features that were already extracted stay in the cache.")
    return state if has_just_ended and state.status == "done" else None


def dismiss_notice(job: Job) -> None:
    """Remove the notice of `job`, for a page that shows the job's result itself."""
    if not job.is_acknowledged:
        job.mark_acknowledged()
        st.rerun()


@st.fragment(run_every=1)
def _show_job_progress(
    job: Job, draw_stage: Callable[[str], None] | None, is_compact: bool
) -> None:
    state = job.read_state()
    if state.status != "running":
        st.rerun()
    with st.container(border=not is_compact, horizontal=is_compact, wrap=not is_compact):
        if draw_stage:
            draw_stage(state.stage)
        st.progress(
            state.fraction,
            "Cancelling" if job.is_cancelling else state.stage + _format_time_left(state),
        )
        st.button(
            "Cancel", on_click=job.cancel, disabled=job.is_cancelling, key=f"cancel {job.directory}"
        )
        if not is_compact:
            st.caption("You can leave this page or close the tab. The job continues.")
            show_command_lines(load_specs(job))


def _format_time_left(state: JobState) -> str:
    stage_seconds, total_seconds = (
        (end or 0) - time.time() for end in (state.expected_end, state.expected_finish)
    )
    if total_seconds > 2 * max(stage_seconds, 0):
        return f": {format_estimated_duration(total_seconds)} left"
    return (
        f": {format_estimated_duration(stage_seconds)} left in this stage"
        if stage_seconds >= 1
        else ""
    )
