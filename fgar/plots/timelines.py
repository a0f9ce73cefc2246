"""Stacked timelines. Classes that can overlap are drawn in separate rows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
import plotly.graph_objects as go

from fgar.core.arrays import FloatArray
from fgar.core.class_groups import ClassGroups
from fgar.core.naming import deduplicate_names
from fgar.core.observation import Observation
from fgar.core.segment import Segment
from fgar.core.spans import Span, subtract_spans
from fgar.core.timeline import Timeline
from fgar.measures.annotations import Annotations
from fgar.plots import style

TIME_STEP_COUNT = 500
"""The number of hoverable and clickable time steps in view, for any duration."""
ROW_HEIGHT = 26  # pixels, in an ethogram


class _TimelineRow(NamedTuple):
    """The segments of one class group of one timeline."""

    name: str
    segments: list[Segment]


def plot_timeline(
    timeline: Timeline,
    truth: Sequence[Segment],
    classes: Sequence[str],
    span: Span,
    selected_time: float | None = None,
) -> go.Figure:
    """Plot one recording's timeline and the model's confidence. `customdata` is the time."""
    rows = {"Predicted": timeline.segments} | ({"True": truth} if truth else {})
    timeline_rows = _split_into_rows(rows)
    times = (
        np.linspace(*span, TIME_STEP_COUNT, endpoint=False)
        + (span[1] - span[0]) / TIME_STEP_COUNT / 2
    )
    hover_texts = _collect_hover_texts(times, timeline)
    traces = _create_bout_traces(timeline_rows, classes, span, 1.0)
    legend_entry_count = len(traces)
    for row, timeline_row in enumerate(timeline_rows):
        is_predicted = row < len(timeline_rows) // len(rows)
        traces.append(
            _create_hover_trace(times, row, timeline_row, hover_texts if is_predicted else {})
        )
    traces.append(_create_confidence_trace(times, timeline))
    height = 190 + 60 * len(timeline_rows) + 20 * (legend_entry_count // 6)
    confidence_fraction = 110 / height
    figure = style.create_figure(
        traces,
        height=height,
        showlegend=True,
        hoverdistance=30,
        xaxis={"title": "Time (s)", "range": span, "anchor": "y2", "automargin": True},
        yaxis=_create_row_axis(timeline_rows, domain=[confidence_fraction + 0.04, 1]),
        yaxis2=style.create_percent_axis(
            "Confidence", domain=[0, confidence_fraction - 0.03], range=[0, 1.05], fixedrange=True
        ),
    )
    if selected_time is not None:
        figure.add_vline(selected_time, name=style.SELECTION_NAME, line={"color": style.GREY})
    return figure


def plot_ethogram(
    annotation_sets: Sequence[Annotations], names: Mapping[Observation, str], classes: Sequence[str]
) -> go.Figure:
    """Plot several recordings, aligned at their starts. A thin line marks the scored time."""
    duplicate_counts = Counter(
        (annotations.observation, annotations.rater) for annotations in annotation_sets
    )

    def format_title(annotations: Annotations) -> str:
        group = (
            annotations.group
            if duplicate_counts[annotations.observation, annotations.rater] > 1
            else None
        )
        return ", ".join(filter(None, [names[annotations.observation], group, annotations.rater]))

    titles = deduplicate_names(dict(enumerate(map(format_title, annotation_sets)))).values()
    timeline_rows = _split_into_rows(
        {name: _shift_to_start(s) for name, s in zip(titles, annotation_sets, strict=True)}
    )
    row_annotations = [
        annotations
        for annotations in annotation_sets
        for _ in range(len(timeline_rows) // len(annotation_sets))
    ]
    ends = [annotations.span[1] - annotations.span[0] for annotations in row_annotations]
    span = 0.0, max(*ends, 1.0)
    observed = [
        (row, interval)
        for row, annotations in enumerate(row_annotations)
        for interval in (
            subtract_spans([annotations.span], annotations.unobserved) - annotations.span[0]
        ).tolist()
    ]
    observed_lines = style.create_guide_line(
        [x for _, interval in observed for x in (*interval, None)],
        [y for row, _ in observed for y in (row, row, None)],
    )
    return style.create_figure(
        [
            observed_lines,
            *_create_bout_traces(timeline_rows, classes, span, 0.42, ends),
            _create_novelty_trace(timeline_rows),
        ],
        height=110 + ROW_HEIGHT * len(timeline_rows) + 20 * (len(classes) // 6),
        showlegend=True,
        xaxis={"title": "Time from start (s)", "range": span, "automargin": True},
        yaxis=_create_row_axis(timeline_rows),
    )


def _shift_to_start(annotations: Annotations) -> list[Segment]:
    start, end = annotations.span
    return [
        replace(label, start=label.span[0] - start, end=min(label.span[1], end) - start)
        for label in annotations.labels
    ]


def _create_novelty_trace(timeline_rows: list[_TimelineRow]) -> go.Scatter:
    novel_bouts = [
        (row, bout.span)
        for row, timeline_row in enumerate(timeline_rows)
        for bout in timeline_row.segments
        if bout.prediction and bout.prediction.is_novel
    ]
    return go.Scatter(
        x=[x for _, span in novel_bouts for x in (*span, None)],
        y=[y for row, _ in novel_bouts for y in (row, row, None)],
        name="unfamiliar",
        mode="lines",
        line={"color": "black", "width": 3, "dash": "dot"},
        hoverinfo="skip",
    )


def _split_into_rows(rows: Mapping[str, Sequence[Segment]]) -> list[_TimelineRow]:
    # A placeholder observation per row keeps predicted and true labels from counting as overlaps.
    placeholders = (Observation.from_video(str(index)) for index in range(len(rows)))
    class_groups = ClassGroups.from_segments(
        replace(segment, observation=placeholder)
        for placeholder, segments in zip(placeholders, rows.values(), strict=True)
        for segment in segments
    )
    names = [
        {class_groups.classes[index] for index in class_group}
        for class_group in class_groups.members
    ] or [set()]
    return [
        _TimelineRow("" if group_index else row, [s for s in segments if s.label in labels])
        for row, segments in rows.items()
        for group_index, labels in enumerate(names)
    ]


def _create_row_axis(timeline_rows: list[_TimelineRow], **options: object) -> dict[str, object]:
    named = {
        row: timeline_row.name
        for row, timeline_row in enumerate(timeline_rows)
        if timeline_row.name
    }
    y_range = [len(timeline_rows) - 0.5, -0.5]
    return style.create_category_axis(
        list(named.values()), tickvals=list(named), range=y_range, fixedrange=True, **options
    )


def _create_bout_traces(
    timeline_rows: list[_TimelineRow],
    classes: Sequence[str],
    span: Span,
    thickness: float,
    ends: Sequence[float] = (),
) -> list[go.Scatter]:
    strokes: dict[str, list[tuple[float | None, int | None]]] = {name: [] for name in classes}
    for row, timeline_row in enumerate(timeline_rows):
        last = ends[row] if ends else span[1]
        for segment in timeline_row.segments:
            start, end = max(segment.span[0], span[0]), min(segment.span[1], last)
            if segment.is_point:
                end = start + (span[1] - span[0]) / TIME_STEP_COUNT
            if start < end:
                strokes[segment.label] += [(start, row), (end, row), (None, None)]
    colours, names = style.assign_class_colours(classes), style.shorten_labels(classes)
    # One line trace per class renders thousands of segments much faster than a bar chart.
    return [
        go.Scatter(
            x=[x for x, _ in points],
            y=[y for _, y in points],
            name=names[index],
            mode="lines",
            # The width distinguishes classes that share a colour.
            line={
                "color": colours[index],
                "width": thickness * (44 / (1 + index // len(style.PALETTE))),
            },
            hoverinfo="name+x" if ends else "skip",
        )
        for index, points in enumerate(strokes.values())
        if points
    ]


def _collect_hover_texts(times: FloatArray, timeline: Timeline) -> dict[int, str]:
    """Return extra hover text by time step: the abstention reason, or the novelty flag."""
    spans = [((gap.start, gap.end), f", as {gap.reason}") for gap in timeline.unlabelled]
    spans += [(s.span, ", unfamiliar") for s in compress(timeline.segments, timeline.unfamiliar)]
    return {n: text for span, text in spans for n in range(*np.searchsorted(times, span))}


def _create_hover_trace(
    times: FloatArray, row: int, timeline_row: _TimelineRow, hover_texts: dict[int, str]
) -> go.Scatter:
    names = np.full(len(times), "unlabelled", object)
    for segment in timeline_row.segments:
        names[slice(*np.searchsorted(times, segment.span))] = style.escape_text(segment.label)
    return go.Scatter(
        x=times,
        y=[row] * len(times),
        customdata=times[:, None].tolist(),
        text=[f"<b>{name}</b>{hover_texts.get(index, '')}" for index, name in enumerate(names)],
        hovertemplate="%{text}<br>%{x:.2f} s<extra></extra>",
        mode="markers",
        showlegend=False,
        **style.create_marker_options(color="rgba(0,0,0,0)"),
    )


def _create_confidence_trace(times: FloatArray, timeline: Timeline) -> go.Scatter:
    """Return the confidence trace. Where labels overlap, it is their minimum."""
    values = np.full(len(times), np.nan)
    for segment, confidence in zip(timeline.segments, timeline.confidences, strict=True):
        within = slice(*np.searchsorted(times, segment.span))
        values[within] = np.fmin(values[within], confidence)
    return style.create_guide_line(times, values, shape="hvh", width=1.5).update(yaxis="y2")
