"""A form that selects a labelled data set, and an overview of its contents."""

from collections import Counter
from dataclasses import replace
from typing import Any

import streamlit as st

from fgar.datasets.dataset import Dataset
from fgar.datasets.detection import get_format_options
from fgar.datasets.discovery import USE_DIRECTORY_NAMES
from fgar.datasets.errors import ChoiceNeededError
from fgar.datasets.options import ReadOptions, get_option_choices
from fgar.evaluation.overview import DatasetOverview
from fgar.ui.columns_form import choose_columns
from fgar.ui.dataset_cache import read_overview
from fgar.ui.layout import catch_errors, format_error
from fgar.ui.option_labels import CHECKBOX_LABELS, INPUT_LABELS, OPTION_LABELS
from fgar.ui.paths import choose_path, get_entered_path
from fgar.ui.scenes import show_scenes
from fgar.ui.summaries import show_summary
from fgar.ui.text import escape_markdown, show_diagnostics, show_table
from fgar.ui.thumbnails import show_thumbnails
from fgar.ui.widgets import create_expander, create_tabs, persist_widget

MAX_THUMBNAILS = 12


def choose_labels(key: str, label: str = "Directory or label file") -> DatasetOverview | None:
    """Ask for a path and the options that its format requires. Return None until all are set."""
    hint = "A directory per class, a label table, BORIS, ELAN, Label Studio…"
    path = choose_path(label, f"{key} path", hint)
    if path is None:
        return None
    key, options = f"{key} {path}", dict[str, Any]()
    while True:
        try:
            overview = read_overview(path, ReadOptions(**options))
            break
        except ChoiceNeededError as error:
            if error.option in options:
                raise
            if error.table:
                st.info(f"Assign the columns of {escape_markdown(error.table.name)}.")
                options["columns"] = choose_columns(error.table, key, is_required=True)
                if error.table != path and st.checkbox(
                    "Ignore this table: use directory names as labels",
                    **persist_widget(f"{key} directory names"),
                ):
                    options = {"use": USE_DIRECTORY_NAMES}
                    continue
            else:
                st.info(format_error(error))
                options[error.option] = _ask_option(error.option, error.choices, key)
            if not options[error.option]:
                return None
    if overview.dataset.has_missing_frame_rate:
        options["true_rate"] = _ask_option("true_rate", [], key)
        overview = read_overview(path, ReadOptions(**options))
    return overview


def choose_data(key: str) -> DatasetOverview | None:
    """Extend `choose_labels` with options that adjust the labels and declare their coverage."""
    if (overview := choose_labels(key)) is None:
        return None
    path = get_entered_path(f"{key} path") or overview.dataset.source
    key = f"{key} {path}"
    with create_expander("Adjust the labels", f"{key} adjusting"):
        overview = read_overview(path, _adjust_options(overview.dataset, key))
        dataset = overview.dataset
        trusts_predictions = any(
            segment.prediction for segment in dataset.segments
        ) and st.checkbox(
            OPTION_LABELS["trust_predictions"], **persist_widget(f"{key} predictions")
        )
        if not overview.undeclared_fraction:
            no_action = st.checkbox(OPTION_LABELS["no_action"], **persist_widget(f"{key} gaps"))
            coverage = {"no_action": no_action}
    if overview.undeclared_fraction:
        coverage = _ask_coverage(overview.undeclared_fraction, key)
    changes: dict[str, Any] = coverage | {"trust_predictions": trusts_predictions}
    return read_overview(path, replace(dataset.options, **changes))


def show_overview(overview: DatasetOverview, path_key: str | None) -> None:
    """Show the data set and its evaluation plan. `path_key` is the key of an editable path."""
    st.markdown(f"**{escape_markdown(overview.headline)}**")
    if overview.plan:
        st.caption(f"Evaluation plan: {overview.plan.method}. {overview.plan.holds_for}")
    show_diagnostics(overview.diagnostics)
    dataset, tab_names = overview.dataset, ["Examples", "Classes", "Groups", "Scenes", "Folds"]
    if not all(observation.is_plain for observation in dataset.observations):
        tab_names.append("Observations")
    if overview.has_recordings:
        tab_names.append("Timelines")
    tab_by_name = create_tabs(tab_names, "overview")
    if "Observations" in tab_names:
        with tab_by_name["Observations"]:
            _show_observations(dataset)
    if overview.has_recordings:
        with tab_by_name["Timelines"], catch_errors():
            show_summary(dataset.present, f"summary {dataset.source}")
    with tab_by_name["Examples"]:
        _show_examples(dataset.present)
    with tab_by_name["Classes"]:
        show_table(overview.to_class_rows())
    with tab_by_name["Groups"]:
        st.caption(
            "A group is a person, animal or recording. Each is held out in turn for testing."
        )
        if overview.dataset.groups:
            show_table(overview.to_group_rows())
    if overview.plan:
        with tab_by_name["Scenes"]:
            show_scenes(overview, path_key)
        with tab_by_name["Folds"]:
            show_table(overview.to_fold_rows())


def _ask_option(option: str, choices: list[str], key: str) -> Any:
    label, widget_options = INPUT_LABELS[option], persist_widget(f"{key} {option}")
    if choices and option in ("tier", "use", "rater"):
        return tuple(st.multiselect(label, choices, **widget_options))
    if choices:
        return st.selectbox(label, choices, None, **widget_options)
    if option.endswith("_rate"):
        return st.number_input(label, min_value=0.1, value=None, **widget_options)
    example = "Such as {group}_{label}_{n}.avi" if option == "pattern" else None
    return st.text_input(label, placeholder=example, **widget_options).strip() or None


def _ask_coverage(fraction: float, key: str) -> dict[str, bool]:
    """Ask what unlabelled time means, and return the matching `ReadOptions` field, if answered."""
    question = f"**{fraction:.0%} of the recordings' time has no label. What is that time?**"
    box = st.container(border=True)
    answer = box.radio(
        question,
        ["no_action", "partial"],
        None,
        OPTION_LABELS.__getitem__,
        **persist_widget(f"{key} coverage"),
    )
    if answer is None:
        box.caption("Until you answer, fgar can score the labelled clips but learns no timeline.")
    elif answer == "partial":
        box.caption("Excluded time is not learned, so a timeline assigns a class to any movement.")
    return {answer: True} if answer else {}


def _adjust_options(dataset: Dataset, key: str) -> ReadOptions:
    options, changes = dataset.options, dict[str, Any]()
    format_options = get_format_options(dataset.format)
    is_table = "columns" in format_options and options.columns is None and dataset.source.is_file()
    if is_table and st.toggle(OPTION_LABELS["columns"], **persist_widget(f"{key} columns")):
        changes["columns"] = choose_columns(dataset.source, key, is_required=False)
    for option in format_options:
        if option in INPUT_LABELS and getattr(options, option) is None:
            changes[option] = _ask_option(option, list(get_option_choices(option)), key)
    if "videos" in format_options:
        changes["videos"] = choose_path(OPTION_LABELS["videos"], f"{key} videos", "A directory")
    changes["observations"] = choose_path("Table of observations", f"{key} table", "A CSV file")
    for option, label in CHECKBOX_LABELS.items():
        if option in format_options:
            changes[option] = st.checkbox(label, **persist_widget(f"{key} {option}"))
    if any(changes.values()):
        dataset = read_overview(dataset.source, replace(options, **changes)).dataset
    dropped_classes = st.multiselect(
        OPTION_LABELS["drop"], dataset.classes, **persist_widget(f"{key} drop")
    )
    remaining_classes = [label for label in dataset.classes if label not in dropped_classes]
    left, right = st.columns(2)
    merged_classes = left.multiselect(
        OPTION_LABELS["merge"], remaining_classes, **persist_widget(f"{key} merge")
    )
    target_class = right.text_input("Into", **persist_widget(f"{key} into")).strip()
    merges = tuple(f"{label}={target_class}" for label in merged_classes if target_class)
    return replace(options, **changes, drop=tuple(dropped_classes), merge=merges)


def _show_observations(dataset: Dataset) -> None:
    label_counts = Counter(segment.observation for segment in dataset.segments)
    rows = [
        observation.to_full_row(lambda path: path.name) | {"labels": label_counts[observation]}
        for observation in dataset.observations
    ]
    nonempty_columns = {name for row in rows for name, cell in row.items() if cell is not None}
    show_table(
        [{name: cell for name, cell in row.items() if name in nonempty_columns} for row in rows]
    )


def _show_examples(dataset: Dataset) -> None:
    first_segments = {segment.label: segment for segment in reversed(dataset.segments)}
    show_thumbnails((first_segments[label], label) for label in dataset.classes[:MAX_THUMBNAILS])
    if len(first_segments) > MAX_THUMBNAILS:
        st.caption(f"The first {MAX_THUMBNAILS} of {len(first_segments)} classes.")
