"""A run's figures, each with its data. The app, the report and `Run.figures` share them."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import plotly.graph_objects as go

from fgar.core.errors import FgarError
from fgar.core.naming import build_display_names
from fgar.evaluation.results import Results
from fgar.evaluation.runs import Run
from fgar.measures.annotations import load_annotations
from fgar.plots.attribute_space import plot_clip_map
from fgar.plots.curves import plot_threshold_curve
from fgar.plots.scores import (
    plot_agreement,
    plot_class_bars,
    plot_confusion_matrix,
    plot_group_bars,
)
from fgar.plots.tables import Row, shorten_rows
from fgar.plots.timelines import plot_ethogram


@dataclass(frozen=True)
class FigureWithData:
    name: str
    figure: go.Figure
    rows: list[Row]


def build_run_figures(run: Run) -> dict[str, go.Figure]:
    results = run.results
    figures = {entry.name: entry.figure for entry in build_result_figures(results)}
    if timelines := [held_out.predicted for held_out in results.timelines]:
        names = build_display_names(timeline.observation for timeline in timelines)
        figures["timelines"] = plot_ethogram(load_annotations(timelines), names, results.classes)
    with suppress(FgarError):  # Only attribute models have an exploration.
        clips, points = run.exploration.outcome_indices, run.exploration.layout
        labels = [results.outcomes[clip].segment.label for clip in clips]
        palette = {name: index for index, name in enumerate(results.classes)}
        figures["attribute-space"] = plot_clip_map(points, clips, labels, palette, labels)
    return figures


def build_result_figures(results: Results) -> list[FigureWithData]:
    entries = [
        build(results)
        for build in (
            build_confusion_figure,
            build_class_figure,
            build_group_figure,
            build_confidence_figure,
        )
    ]
    if results.timeline_scores:
        entries += [
            build_agreement_figure(results, "count"),
            build_agreement_figure(results, "duration"),
        ]
    return entries


def build_confusion_figure(
    results: Results, is_normalised: bool = False, selected_cell: tuple[int, int] | None = None
) -> FigureWithData:
    predicted = [*results.classes, None]
    rows = [
        {
            "true": true,
            "predicted": predicted_label,
            "clips": count,
            "share": count / max(sum(counts), 1),
        }
        for true, counts in zip(results.classes, results.confusion.counts.tolist(), strict=True)
        for predicted_label, count in zip(predicted, counts, strict=True)
    ]
    figure = plot_confusion_matrix(results.confusion, results.classes, is_normalised, selected_cell)
    return FigureWithData("confusion", figure, rows)


def build_class_figure(results: Results) -> FigureWithData:
    return FigureWithData(
        "classes", plot_class_bars(results.confusion, results.classes), results.per_class()
    )


def build_group_figure(results: Results) -> FigureWithData:
    rows = results.per_group()
    return FigureWithData("groups", plot_group_bars(rows, results.confusion.chance), rows)


def build_confidence_figure(results: Results) -> FigureWithData:
    rows = results.per_threshold()
    return FigureWithData("confidence", plot_threshold_curve(rows), rows)


def build_agreement_figure(
    results: Results, measure: Literal["count", "duration"]
) -> FigureWithData:
    rows = shorten_rows(
        results.timeline_scores.to_recording_rows() if results.timeline_scores else []
    )
    return FigureWithData(f"{measure}s", plot_agreement(rows, results.classes, measure), rows)
