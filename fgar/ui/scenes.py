"""The detected scenes, and an editor that turns them into groups."""

import math
from itertools import groupby

import pandas as pd
import streamlit as st

from fgar.core.formatting import format_count
from fgar.core.naming import build_display_names
from fgar.core.observation import Observation
from fgar.datasets.dataset import Dataset
from fgar.datasets.formats.name_pattern import parse_groups
from fgar.datasets.regrouping import write_regrouped
from fgar.evaluation.overview import DatasetOverview
from fgar.ui.layout import catch_errors, get_workspace
from fgar.ui.persistent_state import set_state
from fgar.ui.settings_form import copy_crop
from fgar.ui.thumbnails import show_thumbnails
from fgar.ui.widgets import compute_checksum, paginate_items, persist_widget

SCENES_PER_PAGE, MAX_CLIPS_PER_SCENE = 4, 5


def show_scenes(overview: DatasetOverview, path_key: str | None) -> None:
    """Show thumbnails of each scene. `path_key` is the key of the data's path, if editable."""
    dataset, scenes = overview.dataset, overview.plan.scenes if overview.plan else {}
    first_segments = {segment.observation: segment for segment in reversed(dataset.segments)}
    by_scene = groupby(sorted(scenes, key=scenes.__getitem__), scenes.__getitem__)
    clips_by_scene = {
        scene: [first_segments[observation] for observation in observations]
        for scene, observations in by_scene
    }
    st.caption(
        f"Videos with similar colours form a scene: {format_count(len(clips_by_scene), 'scene')} "
        "here. If the labels name no groups, each scene stays on one side of every fold."
    )
    names = build_display_names(scenes)
    noun = "video" if all(observation.is_plain for observation in scenes) else "observation"
    for scene in paginate_items(list(clips_by_scene), SCENES_PER_PAGE, f"scenes {dataset.source}"):
        clips = clips_by_scene[scene]
        count_text = format_count(len(clips), noun)
        class_count = len({clip.label for clip in clips})
        st.markdown(f"**{scene.capitalize()}**: {count_text} of {class_count} of the classes")
        sampled_clips = clips[:: math.ceil(len(clips) / MAX_CLIPS_PER_SCENE)]
        show_thumbnails((segment, names[segment.observation]) for segment in sampled_clips)
    label = "Edit the groups, or derive them from file names"
    if (
        path_key
        and clips_by_scene
        and st.toggle(label, **persist_widget(f"regroup {dataset.source}"))
    ):
        groups = {
            observation: first_segments[observation].group or scene
            for observation, scene in scenes.items()
        }
        with catch_errors():
            _edit_groups(dataset, groups, path_key)


def _edit_groups(dataset: Dataset, groups: dict[Observation, str], path_key: str) -> None:
    label, hint = "Pattern of the group in file names", "Such as {group}_* or {group}/*"
    pattern = st.text_input(
        label, placeholder=hint, **persist_widget(f"groups {dataset.source}")
    ).strip()
    matched_groups = {}
    if pattern:
        groups_by_video = parse_groups((observation.video for observation in groups), pattern)
        matched_groups = {
            observation: groups_by_video[observation.video]
            for observation in groups
            if observation.video in groups_by_video
        }
        st.caption(
            f"The pattern matches {len(matched_groups)} of {format_count(len(groups), 'video')}."
        )
    names, suggested_groups = build_display_names(groups), list((groups | matched_groups).values())
    state = st.session_state
    key = f"editor {dataset.source} {compute_checksum([*names.values(), *suggested_groups])}"
    # The editor's input must stay constant while it is shown, or it would apply its edits again.
    if key not in state:
        state[f"{key} initial"] = state.get(f"{key} edited", suggested_groups)
    initial_groups = state[f"{key} initial"]

    def get_edited_groups() -> list[str]:
        edits = {row: cells["Group"] for row, cells in state[key]["edited_rows"].items()}
        return [(edits.get(row, group) or "").strip() for row, group in enumerate(initial_groups)]

    def save_groups() -> None:
        with catch_errors():
            path = write_regrouped(
                dataset, dict(zip(groups, get_edited_groups(), strict=True)), get_workspace()
            )
            copy_crop(dataset.source, path)
            set_state(path_key, str(path))

    st.caption("Videos that may show the same person or location should have the same group.")
    table = pd.DataFrame({"Video": list(names.values()), "Group": initial_groups})
    st.data_editor(table, hide_index=True, disabled=["Video"], key=key)
    set_state(f"{key} edited", get_edited_groups())
    st.button(
        "Use these groups",
        on_click=save_groups,
        help="Saves a new label table. Yours is not modified.",
    )
