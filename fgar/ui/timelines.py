"""Browse a recording's timeline, predicted and true."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import streamlit as st

from fgar.core.naming import build_display_names, format_clip_name
from fgar.core.segment import Segment
from fgar.core.timeline import ClassMetrics, Timeline
from fgar.datasets.export import encode_csv
from fgar.evaluation.results import Results
from fgar.evaluation.runs import Run
from fgar.measures.summary import SummaryRow, summarise
from fgar.plots import catalogue
from fgar.plots.timelines import plot_timeline
from fgar.ui.charts import get_click_data, show_chart, show_figure_with_data
from fgar.ui.players import play_clip, show_similarity_button
from fgar.ui.summaries import show_summary
from fgar.ui.text import escape_markdown, show_download_button, show_table
from fgar.ui.widgets import choose_inline_option, choose_option, persist_widget

PLAYED_SECONDS = 3.0
PLAYER_WIDTH_PIXELS, TABLE_WIDTH_PIXELS = 400, 620
_SCORES = {
    "frame_accuracy": (
        "Frame accuracy",
        "The fraction of labelled frames that are classified correctly.",
    ),
    "frame_macro_f1": ("Frame macro F1", "F1 over frames, averaged with equal weight per class."),
    "edit": (
        "Edit score",
        "One minus the normalised edit distance between the predicted and true sequences of "
        "actions. It ignores timing.",
    ),
    **{
        f"f1_{overlap}": (
            f"F1 at {overlap}%",
            "F1 over bouts. A predicted bout is correct if its intersection over union with a "
            f"true bout is at least {overlap}%.",
        )
        for overlap in (10, 25, 50)
    },
}


def show_held_out_timelines(run: Run) -> None:
    results, key = run.results, f"timeline {run.folder.name}"
    with st.container(horizontal=True):
        for name, value in results.timeline_metrics.items():
            st.metric(_SCORES[name][0], f"{value:.1%}", help=_SCORES[name][1])
    if results.timeline_choice:
        st.caption(escape_markdown(results.timeline_choice))
    views = {
        "One recording": _show_one_recording,
        "All recordings": _show_all_recordings,
        "Counts and durations": _show_count_agreement,
    }
    views[choose_inline_option("Show", list(views), "timelines", label_visibility="collapsed")](
        results, key
    )


def show_timeline(
    timeline: Timeline,
    classes: Sequence[str],
    source: Path,
    key: str,
    true_segments: Sequence[Segment] = (),
) -> None:
    """Show a zoomable timeline with a player. `source` is the path for similarity searches."""
    if timeline.reason:
        st.error(escape_markdown(timeline.reason))
        return
    classes = sorted({*classes, *(segment.label for segment in timeline.segments)})
    full_span = float(timeline.span[0]), round(timeline.span[1], 2)
    span = st.slider("Zoom", *full_span, full_span, 0.1, "%.1f s", **persist_widget(f"{key} zoom"))
    (selected_time,) = get_click_data(key, span[0])
    figure = plot_timeline(
        timeline, true_segments, classes, span if span[0] < span[1] else full_span, selected_time
    )
    sides = {"predicted": timeline.segments, "true": true_segments}
    bouts = [(side, bout) for side, segments in sides.items() for bout in segments]
    show_chart(
        figure, "timeline", lambda: [{"side": side} | bout.to_row() for side, bout in bouts], key
    )
    if timeline.warning_text:
        st.info(escape_markdown(timeline.warning_text))
    # At 800 pixels, the table goes below the player, where all of its columns fit.
    with st.container(horizontal=True, gap="large"):
        with st.container(width=PLAYER_WIDTH_PIXELS):
            start = max(
                full_span[0], round(min(selected_time, full_span[1] - PLAYED_SECONDS / 3), 1)
            )
            end = min(start + PLAYED_SECONDS, timeline.observation.span[1])
            window = Segment(timeline.observation, start=start, end=end)
            play_clip(window, f"window: {format_clip_name(window, {})}")
            st.caption(f"From {start:g} s. Click the timeline to play from another time.")
            show_similarity_button(window, source, key)
        with st.container(width=TABLE_WIDTH_PIXELS):
            _show_totals(timeline, true_segments, classes)


def _show_one_recording(results: Results, key: str) -> None:
    titles = build_display_names(held_out.predicted.observation for held_out in results.timelines)
    names = []
    for held_out in results.timelines:
        fold = results.fold_names[results.outcomes[held_out.segment_indices[0]].fold or 0]
        title = titles[held_out.predicted.observation]
        names.append(title if fold.endswith(title) else f"{title} ({fold})")
    index: int = choose_option("Recording", dict(enumerate(names)), f"{key} recording")
    selected_timeline = results.timelines[index]
    true_segments = [
        results.outcomes[clip_index].segment for clip_index in selected_timeline.segment_indices
    ]
    show_timeline(
        selected_timeline.predicted,
        results.classes,
        results.source,
        f"{key} {index}",
        true_segments,
    )


def _show_all_recordings(results: Results, key: str) -> None:
    timelines = [held_out.predicted for held_out in results.timelines]
    if len({timeline.observation for timeline in timelines}) < len(timelines):
        st.info(
            "Several folds predicted the same recording, each trained on a part of it. Select One "
            "recording to view each."
        )
    else:
        classes: ClassMetrics = {name: {} for name in results.classes}
        show_summary([replace(timeline, classes=classes) for timeline in timelines], key)


def _show_count_agreement(results: Results, _key: str) -> None:
    assert results.timeline_scores is not None
    rows, per_class = results.timeline_scores.to_recording_rows(), results.metrics["agreement"]
    count_column, duration_column = st.columns(2)
    with count_column:
        show_figure_with_data(catalogue.build_agreement_figure(results, "count"))
    with duration_column:
        show_figure_with_data(catalogue.build_agreement_figure(results, "duration"))
    st.caption(
        "Each point is one class in one recording, within its labelled time. A bias is predicted "
        "minus true, averaged over recordings, in bouts or seconds. Kappa is Cohen's, over frames."
    )
    show_table(per_class)
    with st.container(horizontal=True):
        show_download_button("Per class (CSV)", "agreement.csv", lambda: encode_csv(per_class))
        show_download_button("Per recording (CSV)", "recordings.csv", lambda: encode_csv(rows))


def _show_totals(
    timeline: Timeline, true_segments: Sequence[Segment], classes: Sequence[str]
) -> None:
    rows: dict[str, SummaryRow] = {}
    sides = (
        {"": timeline.segments, "true ": tuple(true_segments)}
        if true_segments
        else {"": timeline.segments}
    )
    for prefix, segments in sides.items():
        for row in summarise([replace(timeline, segments=segments)], classes=classes, track=False):
            cells = rows.setdefault(row["label"], {"action": row["label"]})
            cells[f"{prefix}count"] = row["count"]
            cells |= {f"{prefix}{name} (s)": row[name] for name in ("total", "mean")}
    show_table(list(rows.values()))
