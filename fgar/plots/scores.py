"""Figures of a run's metrics. Clickable marks identify their data in `customdata`."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import plotly.graph_objects as go

from fgar.core.formatting import format_count
from fgar.evaluation.metrics import ConfusionMatrix
from fgar.plots import style

_MAX_ANNOTATED_CLASSES = 20  # text overlaps with more classes
_MEASURE_TITLES = {"count": "number of bouts", "duration": "total duration (s)"}


def plot_confusion_matrix(
    confusion: ConfusionMatrix,
    classes: Sequence[str],
    is_normalised: bool = False,
    selected_cell: tuple[int, int] | None = None,
) -> go.Figure:
    """Plot the paper's Figure 3, with errors in a second hue. `customdata` is (true, predicted)."""
    predicted = [*classes, "(no label)"] if confusion.counts[:, -1].any() else list(classes)
    counts = confusion.counts[:, : len(predicted)]
    fractions = counts / np.maximum(confusion.totals[:, None], 1)
    strengths = fractions if is_normalised else counts / counts.max(initial=1)
    # The square root keeps a single error visible beside a full diagonal.
    shades = np.where(np.eye(*counts.shape), 1, -1) * np.sqrt(strengths)
    cells = list(np.ndindex(counts.shape))
    is_annotated = len(classes) <= _MAX_ANNOTATED_CLASSES
    heatmap = go.Heatmap(
        z=shades,
        zmin=-1,
        zmax=1,
        colorscale=[[0, style.VERMILION], [0.5, "#EEF0F3"], [1, style.BLUE]],
        showscale=False,
        hoverinfo="skip",
        xgap=1,
        ygap=1,
    )
    targets = go.Scatter(
        x=[column for _, column in cells],
        y=[row for row, _ in cells],
        customdata=cells,
        mode="markers+text" if is_annotated else "markers",
        text=[
            (f"{fractions[cell]:.0%}" if is_normalised else str(counts[cell]))
            if counts[cell]
            else ""
            for cell in cells
        ],
        textfont={
            "color": ["white" if abs(shades[cell]) > 0.7 else "#111" for cell in cells],
            "size": 14 if len(classes) <= 12 else 10,
        },
        hovertext=[
            f"{counts[row, column]} of {confusion.totals[row]} "
            f"<b>{style.escape_text(classes[row])}</b><br>predicted as "
            f"<b>{style.escape_text(predicted[column])}</b>"
            for row, column in cells
        ],
        hoverinfo="text",
        marker={"size": 2, "color": "rgba(0,0,0,0)"},
    )
    figure = style.create_figure(
        [heatmap, targets.update(unselected={"textfont": {"color": "#111"}})],
        height=460 if len(classes) <= 12 else 260 + 14 * len(classes),
        # Each cell has a point, and a click selects the nearest point at any figure size.
        hoverdistance=-1,
        xaxis=style.create_category_axis(predicted, title="Predicted", fixedrange=is_annotated),
        yaxis=style.create_category_axis(
            classes, title="True", fixedrange=is_annotated, range=[len(classes) - 0.5, -0.5]
        ),
    )
    if selected_cell is not None:
        figure.add_shape(
            style.create_selection_outline(selected_cell[1], selected_cell[0], selected_cell[0])
        )
    return figure


def plot_class_bars(confusion: ConfusionMatrix, classes: Sequence[str]) -> go.Figure:
    """Plot the paper's Figure 6: correct and total clips. `customdata` is the class index."""
    counts = zip(classes, confusion.correct, confusion.totals, strict=True)
    trace_options = _create_hover_options(
        {name: f"{correct} of {total} correct" for name, correct, total in counts}
    )
    is_annotated = len(classes) <= _MAX_ANNOTATED_CLASSES
    accuracies = go.Scatter(
        y=[0] * len(classes),
        yaxis="y2",
        mode="text",
        text=[
            f"{100 * recall:.0f}{'%' if is_annotated else ''}" if total else "–"
            for recall, total in zip(confusion.recall, confusion.totals, strict=True)
        ],
        textfont={"size": 13 if is_annotated else 8},
        showlegend=False,
        **trace_options,
    )
    totals = go.Bar(
        y=confusion.totals,
        name="Total",
        **style.create_marker_options(color="#7CC9A6"),
        **trace_options,
    )
    correct = go.Bar(y=confusion.correct, name="Correct", width=0.5, **trace_options)
    return style.create_figure(
        [totals, correct.update(style.create_marker_options(color=style.BLUE)), accuracies],
        height=420 if is_annotated else 520,
        barmode="overlay",
        xaxis=style.create_category_axis(classes, anchor="y2"),
        yaxis={"title": "Clips", "domain": [0.11, 1], "fixedrange": True, "automargin": True},
        yaxis2=style.create_category_axis(["Accuracy"], domain=[0, 0.09], fixedrange=True),
    )


def plot_group_bars(groups: Sequence[Mapping[str, Any]], chance: float) -> go.Figure:
    """Plot each group's accuracy. `customdata` is the group's index."""
    texts = {
        g["group"]: f"{g['accuracy']:.0%} of {format_count(g['clips'], 'clip')}" for g in groups
    }
    accuracies = [row["accuracy"] for row in groups]
    bars = go.Bar(
        y=accuracies,
        **_create_hover_options(texts),
        **style.create_marker_options(color=style.BLUE),
    )
    line = {"dash": "dot", "color": style.GREY}
    return _plot_accuracy_bars([bars], list(texts), 420).add_hline(
        chance, line=line, annotation_text="chance"
    )


def plot_paired_bars(
    first: Mapping[str, float], second: Mapping[str, float], names: tuple[str, str]
) -> go.Figure:
    """Plot two accuracies for each class. `customdata` is the index among the sorted classes."""
    classes, bars = sorted({*first, *second}), []
    for values, name, colour in zip((first, second), names, (style.GREY, style.BLUE), strict=True):
        texts = {label: f"{values.get(label, 0):.0%}" for label in classes}
        bar = go.Bar(
            y=list(map(values.get, classes)),
            name=style.escape_text(name),
            **_create_hover_options(texts),
        )
        bars.append(bar.update(style.create_marker_options(color=colour), hoverinfo="text+name"))
    return _plot_accuracy_bars(
        bars, classes, 400 if len(classes) <= _MAX_ANNOTATED_CLASSES else 520
    )


def plot_agreement(
    rows: Sequence[Mapping[str, Any]], classes: Sequence[str], measure: Literal["count", "duration"]
) -> go.Figure:
    """Plot predicted against true values, from the rows of `TimelineScores.to_recording_rows`."""
    true, predicted = f"true_{measure}", f"predicted_{measure}"
    axis_max = 1.05 * max(1, *(row[key] for row in rows for key in (true, predicted)))
    figure, colours = style.create_figure([], 440), style.assign_class_colours(classes)
    figure.add_trace(style.create_guide_line([0, axis_max], [0, axis_max], dash="dot"))
    for index, (label, name) in enumerate(zip(classes, style.shorten_labels(classes), strict=True)):
        members = [row for row in rows if row["label"] == label]
        figure.add_scatter(
            x=[row[true] for row in members],
            y=[row[predicted] for row in members],
            text=[style.escape_text(row.get("observation", row["video"])) for row in members],
            name=name,
            mode="markers",
            marker={"color": colours[index], "symbol": style.get_symbol(index), "size": 9},
            opacity=0.7,
            hovertemplate="%{text}<br>true %{x:.4g}, predicted %{y:.4g}",
        )
    axis = {"range": [-0.03 * axis_max, axis_max], "automargin": True, "zeroline": False}
    return figure.update_layout(
        xaxis={"title": f"True {_MEASURE_TITLES[measure]}", **axis},
        yaxis={"title": f"Predicted {_MEASURE_TITLES[measure]}", **axis},
    )


def _create_hover_options(texts: Mapping[str, str]) -> dict[str, object]:
    """Return trace options that give each mark its hover text, and its index as `customdata`."""
    return {
        "x": list(range(len(texts))),
        "customdata": [[index] for index in range(len(texts))],
        "hovertext": [
            f"<b>{style.escape_text(name)}</b><br>{text}" for name, text in texts.items()
        ],
        "hoverinfo": "text",
    }


def _plot_accuracy_bars(bars: list[go.Bar], names: Sequence[str], height: int) -> go.Figure:
    yaxis = style.create_percent_axis(range=[0, 1.02], fixedrange=True)
    return style.create_figure(bars, height, xaxis=style.create_category_axis(names), yaxis=yaxis)
