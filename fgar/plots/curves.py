"""Line charts of accuracy against a setting, or against the fraction of clips retained."""

from collections.abc import Mapping, Sequence
from typing import Any

import plotly.graph_objects as go

from fgar.evaluation.study import Study
from fgar.plots import style

_DASHES = ("solid", "dash", "dot", "dashdot", "longdash")
Points = dict[str, tuple[float, int]]
"""For each x-axis category, the accuracy and the row index that a click returns."""


def plot_sweep_curves(study: Study, setting: str) -> go.Figure:
    """Plot accuracy against `setting`, "mixtures" or "rank", with the other at its base value."""
    other = "rank" if setting == "mixtures" else "mixtures"
    curves: dict[str, Points] = {}
    for row_index, row in enumerate(study.sweep):
        if getattr(row, other) == getattr(study.settings, other):
            curves.setdefault(row.descriptor, {})[str(getattr(row, setting))] = (
                row.accuracy,
                row_index,
            )
    title = f"{setting.capitalize()}, with {other} at {getattr(study.settings, other)}"
    return _plot_curves(curves, title, style.PALETTE)


def plot_transfer_curves(study: Study, setting: str) -> go.Figure:
    """Plot accuracy against `setting`: "mixtures" (on all clips) or "clips_per_class"."""
    curves: dict[str, Points] = {"Before": {}, "After": {}}
    for row_index, row in enumerate(study.transfer):
        if setting == "mixtures":
            x, is_shown = row.mixtures, row.clips_per_class is None
        else:
            x, is_shown = row.clips_per_class or 0, row.mixtures == study.settings.mixtures
        if is_shown:
            curves["Before"][str(x or "all")] = row.before, row_index
            curves["After"][str(x or "all")] = row.after, row_index
    title = "Mixtures" if setting == "mixtures" else "Labelled clips per class"
    return _plot_curves(curves, title, (style.GREY, style.BLUE))


def plot_learning_curve(rows: Sequence[Mapping[str, Any]]) -> go.Figure:
    points = {
        str(row["clips_per_class"] or "all"): (row["accuracy"], row_index)
        for row_index, row in enumerate(rows)
    }
    return _plot_curves({"Accuracy": points}, "Labelled clips per class", (style.BLUE,))


def plot_threshold_curve(rows: Sequence[Mapping[str, float]]) -> go.Figure:
    """Plot accuracy against the fraction of clips retained, at each confidence threshold."""
    line = go.Scatter(
        x=[row["kept"] for row in rows],
        y=[row["accuracy"] for row in rows],
        text=[f"≥{row['least_confidence']:.0%}" for row in rows],
        mode="lines+markers",
        line={"color": style.BLUE},
        hovertemplate="Confidence %{text}: %{x:.0%} of clips, accuracy %{y:.1%}<extra></extra>",
    )
    return _create_accuracy_figure(
        [line], style.create_percent_axis("Clips retained", range=[0, 1.02])
    )


def _plot_curves(curves: Mapping[str, Points], title: str, colours: Sequence[str]) -> go.Figure:
    lines = [
        go.Scatter(
            x=list(points),
            y=[accuracy for accuracy, _ in points.values()],
            customdata=[[row_index] for _, row_index in points.values()],
            name=name,
            mode="lines+markers",
            line={"color": colours[index], "dash": _DASHES[index % len(_DASHES)]},
            hovertemplate="%{y:.1%}",
            **style.create_marker_options(size=8),
        )
        for index, (name, points) in enumerate(curves.items())
    ]
    return _create_accuracy_figure(lines, {"title": title, "type": "category", "automargin": True})


def _create_accuracy_figure(lines: list[go.Scatter], xaxis: dict[str, object]) -> go.Figure:
    min_accuracy = min((accuracy for line in lines for accuracy in line.y), default=0)
    yaxis = style.create_percent_axis(range=[max(0, min_accuracy - 0.1), 1.01], fixedrange=True)
    return style.create_figure(lines, 360, xaxis=xaxis, yaxis=yaxis)
