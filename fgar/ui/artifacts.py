"""Select, rename and delete the workspace's runs, models and studies."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from os.path import getmtime
from pathlib import Path
from typing import Any, NoReturn

import streamlit as st

from fgar.core.errors import FormatError
from fgar.core.flags import format_settings_flags
from fgar.evaluation.run_description import list_non_default_flags
from fgar.evaluation.runs import Run
from fgar.evaluation.study import STUDY_FILE, Study
from fgar.jobs.uploads import sanitise_name
from fgar.models.method import MODEL_FILE, Method
from fgar.runtime.names import list_newest_first
from fgar.storage import run_management
from fgar.ui import jobs
from fgar.ui.layout import catch_errors, get_workspace, show_page_link, to_query_value
from fgar.ui.persistent_state import set_query_parameter, set_state
from fgar.ui.text import FILE_PREFIX_KEY, escape_markdown, format_timestamp
from fgar.ui.widgets import choose_option


@dataclass(frozen=True)
class RunEntry:
    """The summary of a run that selectors display."""

    title: str
    details: str
    videos: frozenset[Path] = frozenset()


def choose_run() -> Run:
    """Return the selected run, which all pages share. Stop the page if there is no run."""
    if not (runs := list_run_titles()) and "run" not in st.query_params:
        stop_until_trained(
            "There is no run to show yet. The synthetic demo makes one in about a minute."
        )
    with st.container(horizontal=True, vertical_alignment="bottom", wrap=False):
        name = _choose_from_query("run", runs, str, label_visibility="collapsed")
        _show_rename_and_delete(get_workspace().runs / name, "run")
    if st.session_state.get("run of the model") != name:
        set_state("run of the model", name)
        _set_default_model(Run(get_workspace().runs / name).model_path())
    run = open_run(get_workspace().runs / name)
    evaluation_job = jobs.find_latest_job("evaluation")
    if (
        evaluation_job
        and Path((evaluation_job.read_state().result or {}).get("run", "")) == run.folder
    ):
        jobs.dismiss_notice(evaluation_job)
    st.session_state[FILE_PREFIX_KEY] = (
        sanitise_name(run_management.read_display_name(run.folder)) or name
    )
    sentences = [
        f"This run: {format_timestamp(run.results.created)}.",
        *list_non_default_flags(run.results),
    ]
    st.sidebar.caption(escape_markdown(" ".join(sentences)))
    return run


def stop_until_trained(message: str) -> NoReturn:
    """Stop a page that lacks a run or model, showing the running job or else `message`."""
    if jobs.find_running_job("evaluation"):
        st.info("The first training is under way. This page loads when it finishes.")
    else:
        st.info(message)
        show_page_link("Train", "Go to Train")
    if jobs.monitor_job("evaluation"):
        st.rerun()
    st.stop()


def list_run_titles() -> dict[str, str]:
    """Return each run's description by its directory name, newest first."""
    return {
        directory.name: (
            f"{run_management.read_display_name(directory) or entry.title} · {entry.details}"
        )
        for directory, entry in load_run_entries().items()
    }


def load_run_entries() -> dict[Path, RunEntry]:
    directories = list_newest_first(get_workspace().runs)
    return {
        directory: _load_run_entry(directory)
        for directory in directories
        if (directory / "results.fgar").exists()
    }


@st.cache_resource(max_entries=4, show_spinner=False)
def open_run(directory: Path) -> Run:
    return Run(directory)


def list_model_titles() -> dict[Path, str]:
    """Return descriptions by path: model files, then each run's model trained on all its data."""
    paths = list_newest_first(get_workspace().models)
    files = {path: path.name for path in paths if path.is_file() and path.suffix != ".bak"}
    runs = {
        Run(get_workspace().runs / name).model_path(): text
        for name, text in list_run_titles().items()
    }
    return files | {path: f"From the run {text}" for path, text in runs.items() if path.exists()}


def choose_model() -> Path | None:
    """Return the selected model's path, or None if there is no model.

    The default is the model that was selected or trained last. Selecting a run selects its model.
    """
    if not (models := list_model_titles()):
        return None
    is_first_visit, newest = "model" not in st.query_params, max(models, key=getmtime)
    if is_first_visit and newest.stat().st_mtime > st.session_state.get("newest model time", 0):
        _set_default_model(newest)
    return _choose_from_query("model", models, to_query_value, _set_default_model)


def open_model(path: Path) -> Method:
    return _open_model(path, path.stat().st_mtime_ns if path.exists() else 0)


def choose_study(
    study_type: str,
    predicate: Callable[[Study], bool] = lambda _: True,
    selects_newest: bool = True,
) -> Study | None:
    """Ask for one of the "sweep" or "transfer" studies that satisfy `predicate`.

    The default is the newest if `selects_newest`, or else None.
    """
    studies = {}
    for path in (
        file
        for file in list_newest_first(get_workspace().studies)
        if file.suffix == f".{study_type}"
    ):
        with catch_errors():
            if predicate(study := _open_study(path)):
                studies[path] = study
    if not studies:
        return None
    names = {path: _describe_study(path, study) for path, study in studies.items()}
    key = f"study {next(iter(names))} {selects_newest}"
    with st.container(horizontal=True, vertical_alignment="bottom", wrap=False):
        default_index = 0 if selects_newest else None
        path = choose_option(
            "Study", names, key, index=default_index, placeholder="Earlier studies"
        )
        if path:
            _show_rename_and_delete(path, key)
    return studies.get(path)


def _choose_from_query[Key: Hashable](
    parameter: str,
    names: Mapping[Key, str],
    format_value: Callable[[Key], str],
    on_choice: Callable[[Key], None] = lambda _: None,
    **options: Any,
) -> Key:
    """Show a selector that is synchronised with the query parameter `parameter`.

    Without the parameter, the last choice applies. Stop the page if the named item does not exist.
    """

    def store_choice() -> None:
        if choice := st.session_state[parameter]:
            set_query_parameter(parameter, format_value(choice))
            on_choice(choice)

    query_value, last_choice = st.query_params.get(parameter), st.session_state.get(parameter)
    if query_value is None:
        selected = last_choice if last_choice in names else next(iter(names))
    else:
        selected = next((key for key in names if format_value(key) == query_value), None)
    st.session_state[parameter] = selected
    choose_option(parameter.capitalize(), names, parameter, on_change=store_choice, **options)
    if selected is None:
        st.warning(
            f"This workspace has no {parameter} {escape_markdown(query_value)}. It may have been "
            "deleted."
        )
        st.stop()
    set_query_parameter(parameter, format_value(selected))
    return selected


def _set_default_model(model: Path) -> None:
    """Make `model` the default until a newer model is saved."""
    set_state("newest model time", max(map(getmtime, list_model_titles()), default=0))
    set_state("model", model)


def _show_rename_and_delete(path: Path, key: str) -> None:
    """Show controls that rename or delete `path`. `key` is the key of its selector."""

    def rename_item() -> None:
        run_management.write_display_name(path, st.session_state[f"name {path}"])

    def delete_item() -> None:
        with catch_errors():
            run_management.delete_run_or_study(path)
            st.session_state.pop(key, None)
            st.query_params.pop(key, None)

    with st.popover("Rename or delete", key=f"manage {path}"):
        name = run_management.read_display_name(path)
        st.text_input("Name", name, 80, f"name {path}", on_change=rename_item)
        description = "this run and its models" if path.is_dir() else "this study"
        is_confirmed = st.checkbox(
            f"Delete {description} permanently", key=f"confirm deletion {path}"
        )
        st.button("Delete", f"delete {path}", disabled=not is_confirmed, on_click=delete_item)


def _describe_study(path: Path, study: Study) -> str:
    background = [f"from {Path(study.background).name}"] if study.background else []
    flags = " ".join([*background, *format_settings_flags(study.settings)])
    parts = (
        run_management.read_display_name(path) or study.title,
        flags,
        format_timestamp(study.created),
    )
    return " · ".join(filter(None, parts))


@st.cache_resource(max_entries=4, show_spinner=False)
def _open_model(path: Path, version: int) -> Method:
    return MODEL_FILE.load(path)


@st.cache_resource(show_spinner=False)
def _open_study(path: Path) -> Study:
    return STUDY_FILE.load(path, get_workspace().directory)


@st.cache_resource(show_spinner=False)
def _load_run_entry(directory: Path) -> RunEntry:
    try:
        results = Run(directory).results
    except FormatError:
        return RunEntry(directory.name, "unreadable")
    parts = (
        f"{results.accuracy:.0%}",
        " ".join(list_non_default_flags(results)),
        format_timestamp(results.created),
    )
    videos = frozenset(outcome.segment.video for outcome in results.outcomes)
    return RunEntry(results.title, " · ".join(filter(None, parts)), videos)
