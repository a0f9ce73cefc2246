"""The results of a model's latest prediction job."""

from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import cast

import streamlit as st

from fgar.core.diagnostic import Diagnostic
from fgar.core.observation import Observation
from fgar.core.segment import Segment
from fgar.core.timeline import Timeline
from fgar.datasets.elan_export import format_elan_document
from fgar.datasets.export import encode_predictions, encode_timeline_table
from fgar.jobs.inference import OverlayType, PredictSpec, SegmentSpec
from fgar.jobs.planning import build_file_stem, find_corrections_source, plan_rendering
from fgar.jobs.records import load_specs
from fgar.jobs.spec import JobSpec
from fgar.jobs.uploads import store_upload
from fgar.labelling.store_directories import find_export_path
from fgar.measures.corrections import corrected
from fgar.models.example_clips import locate_example
from fgar.models.model import Model
from fgar.plots.tables import Row, shorten_rows
from fgar.runtime.jobs import Job
from fgar.ui import jobs
from fgar.ui.artifacts import list_model_titles, open_model
from fgar.ui.layout import (
    VIDEOS_PATH_KEY,
    catch_errors,
    get_resources,
    get_workspace,
    navigate_to,
    strip_upload_directories,
)
from fgar.ui.overlay import OverlayPlayer
from fgar.ui.persistent_state import set_state
from fgar.ui.players import play_clip, show_similarity_button
from fgar.ui.summaries import navigate_to_summary, show_summary
from fgar.ui.text import escape_markdown, show_diagnostics, show_download_button
from fgar.ui.timelines import show_timeline
from fgar.ui.uploads import get_display_names, restore_row_paths, restore_upload_path
from fgar.ui.widgets import choose_inline_option, choose_option, choose_row, create_expander

SIMILAR_CLIP_COUNT = 4
MAX_PLAYED_BYTES = 50_000_000  # Streamlit loads the entire video into memory.
_OVERLAY_TITLES = {
    "nothing": "Labels only",
    "trajectories": "With trajectories",
    "evidence": "With evidence",
}


def show_latest_predictions(model_path: Path) -> None:
    """Show the latest finished prediction of this model, unless its file has changed since."""
    for job in Job.find_all(get_workspace().jobs, "prediction"):
        spec = specs[-1] if (specs := load_specs(job)) else None
        if (
            not isinstance(spec, PredictSpec | SegmentSpec)
            or spec.model != model_path
            or (state := job.read_state()).status != "done"
        ):
            continue
        if job.modified_time < model_path.stat().st_mtime:
            return
        st.divider()
        date = f"{datetime.fromtimestamp(job.modified_time):%d %b %H:%M}"
        st.markdown(
            f"Labelled on {date}. Model: **{escape_markdown(list_model_titles()[model_path])}**"
        )
        if isinstance(spec, PredictSpec):
            _show_clip_predictions(spec, state.result, job.directory.name)
        else:
            _show_predicted_timelines(
                spec, list(map(Timeline.from_json, state.result)), job.directory.name
            )
        _show_correction_button(specs, spec, state.result)
        return


def _show_clip_predictions(spec: PredictSpec, rows: list[Row], key: str) -> None:
    observations = list(map(Observation.from_row, rows))
    original_rows = list(map(restore_row_paths, rows))
    names, can_explain = get_display_names(observations), isinstance(open_model(spec.model), Model)
    table = shorten_rows(
        observation.to_row(lambda video: str(restore_upload_path(video)))
        | {name: row[name] for name in ("label", "confidence")}
        | {"remark": strip_upload_directories(row.get("reason") or row["remark"] or "")}
        for observation, row in zip(observations, rows, strict=True)
    )
    st.caption(
        "Select a row to see its evidence. A clip is unfamiliar if it fits none of the model's "
        "classes, and in a new scene if its colours are unlike those of any training video."
        if can_explain
        else "Select a row to play it."
    )
    selected_indices = choose_row(table, key, percent_columns=["confidence"])
    show_download_button(
        "Predictions (CSV)", "predictions.csv", lambda: encode_predictions(original_rows, None)
    )
    labelled_indices = [index for index, row in enumerate(rows) if row["label"] is not None]
    for index in (selected_indices or labelled_indices)[:1]:
        full_segment, name = Segment(observations[index]), names[observations[index]]
        st.subheader(escape_markdown(name), anchor=False)
        if can_explain:
            _show_explanation(OverlayPlayer.from_segment(spec.model, full_segment), name)
        else:
            with st.container(width=480):
                play_clip(full_segment, name)
        show_similarity_button(
            full_segment, _get_source_path(full_segment.observation, spec.videos.paths), key
        )
        _show_render_form(spec, full_segment.observation)


def _show_explanation(overlay: OverlayPlayer, name: str) -> None:
    evidence_column, similar_column = st.columns([3, 2], gap="large")
    with evidence_column, catch_errors():
        overlay.play_overlay(overlay.choose_evidence(), name)
    similar_column.markdown("**The most similar training clips**")
    examples = overlay.model.find_nearest_examples(overlay.clip, SIMILAR_CLIP_COUNT)
    cells = [cell for _ in range(0, len(examples), 2) for cell in similar_column.columns(2)]
    for index, (cell, example) in enumerate(zip(cells, examples, strict=False)):
        with cell:
            clip_title = f"{example.name} (not found in this workspace)"
            if clip := locate_example(example, overlay.model, get_resources()):
                is_named = example.name != clip.video.name
                clip_title = example.name if is_named else "/".join(clip.video.parts[-2:])
                play_clip(clip, f"similar {index}")
            st.caption(f"**{escape_markdown(example.label)}**, {escape_markdown(clip_title)}")


def _show_corrected_summary(timelines: list[Timeline], output: Path, key: str) -> None:
    table = find_export_path((timeline.observation for timeline in timelines), get_workspace())
    if table:
        st.caption("Your labels of these videos override the predictions here.")
    show_summary(corrected(timelines, table) if table else timelines, key)
    if output.exists() and st.button("Compare subjects", icon=":material/table_chart:"):
        navigate_to_summary(output, table)


def _show_predicted_timelines(spec: SegmentSpec, timelines: list[Timeline], key: str) -> None:
    original_timelines = list(map(_restore_timeline_paths, timelines))
    show_diagnostics(
        Diagnostic.error("no_timeline", timeline.reason)
        for timeline in original_timelines
        if timeline.reason
    )
    if not (valid_timelines := [timeline for timeline in timelines if not timeline.reason]):
        return
    classes = open_model(spec.model).classes
    _show_corrected_summary(timelines, spec.output, key)
    names = get_display_names([timeline.observation for timeline in valid_timelines])
    titles = {index: names[timeline.observation] for index, timeline in enumerate(valid_timelines)}
    index: int = choose_option("Recording", titles, f"recording {key}")
    selected_timeline = valid_timelines[index]
    show_timeline(
        selected_timeline,
        classes,
        _get_source_path(selected_timeline.observation, spec.videos.paths),
        f"{key} {index}",
    )
    with st.container(horizontal=True):
        show_download_button(
            "Label table (CSV)", "timelines.csv", lambda: encode_timeline_table(original_timelines)
        )
        if selected_timeline.segments:
            show_download_button(
                "This recording for ELAN",
                f"{build_file_stem(selected_timeline.observation)}.eaf",
                lambda: format_elan_document(
                    selected_timeline.segments, timeline=selected_timeline
                ).encode(),
            )
    _show_render_form(spec, selected_timeline.observation)


def _show_render_form(prediction: PredictSpec | SegmentSpec, observation: Observation) -> None:
    with create_expander("Export an annotated video", "video export"):
        draw = cast(OverlayType, choose_inline_option("Show", _OVERLAY_TITLES, "overlay type"))
        spec = plan_rendering(prediction, observation, draw, get_workspace())
        if spec.corrections:
            st.caption("Your labels override the predictions.")
        jobs.show_start_button("Render", "rendering", [spec])
        jobs.monitor_job("rendering", is_compact=True)
        if jobs.is_done("rendering", [spec]) and spec.output.exists():
            if spec.output.stat().st_size < MAX_PLAYED_BYTES:
                st.video(spec.output, width=640, alt="The rendered video")
            show_download_button("Video (MP4)", spec.output.name, spec.output.read_bytes)


def _show_correction_button(
    specs: list[JobSpec], spec: PredictSpec | SegmentSpec, rows: list[Row]
) -> None:
    if (output := spec.output) and not output.exists():
        return
    if st.button("Correct them on the Label page", icon=":material/edit:"):
        table = output or store_upload(
            "predictions.csv", encode_predictions(rows, None), get_workspace()
        )
        source = find_corrections_source(specs, spec.videos.paths, table, get_workspace())
        set_state(VIDEOS_PATH_KEY, str(source))
        st.session_state["predictions to correct"] = str(table)
        st.session_state["tab"] = "Timeline" if output else "Review"
        navigate_to("Label")


def _get_source_path(observation: Observation, paths: list[Path]) -> Path:
    """Return the input path that yielded `observation`: its uploaded file, or the last path."""
    return observation.video if observation.video in paths else paths[-1]


def _restore_timeline_paths(timeline: Timeline) -> Timeline:
    """Return `timeline` with the original names of uploaded files."""
    observation = timeline.observation.with_paths(restore_upload_path)
    segments = tuple(replace(segment, observation=observation) for segment in timeline.segments)
    reason = timeline.reason and strip_upload_directories(timeline.reason)
    return replace(timeline, observation=observation, segments=segments, reason=reason)
