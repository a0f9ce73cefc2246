"""Colours, text escaping and layout that all figures share."""

import html
import math
import os
from collections import Counter
from collections.abc import Sequence
from itertools import cycle

import plotly.graph_objects as go
from plotly.subplots import make_subplots

from fgar.core.formatting import replace_surrogates
from fgar.datasets.gaps import NO_ACTION

# Okabe and Ito's colours for colour-blind readers, then four more that work on light and dark.
PALETTE = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00"),
    *("#BBAA22", "#8866CC", "#888888", "#AA4466"),
)
BLUE, ORANGE, VERMILION, GREY = (PALETTE[index] for index in (0, 1, 5, 8))
MAX_COLUMNS, PANEL_HEIGHT = 3, 280  # pixels
MAX_NAME_LENGTH = 30  # characters
SELECTION_NAME = "chosen"
"""The name of shapes and annotations that only mark the current selection."""
_SYMBOLS = ("circle", "diamond", "square", "triangle-up", "cross", "x", "star")


def get_colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


def assign_class_colours(classes: Sequence[str]) -> list[str]:
    """Return each class's colour, independent of the order of `classes`. `no action` is grey."""
    colours = cycle(hue for hue in PALETTE if hue != GREY or NO_ACTION not in classes)
    by_name = {name: GREY if name == NO_ACTION else next(colours) for name in sorted(classes)}
    return [by_name[name] for name in classes]


def get_symbol(index: int) -> str:
    """Return a marker symbol that distinguishes classes that share a colour."""
    return _SYMBOLS[index // len(PALETTE) % len(_SYMBOLS)]


def escape_text(name: object) -> str:
    """Escape user text for the HTML subset that Plotly renders."""
    return html.escape(replace_surrogates(str(name)), quote=False)


def shorten_labels(names: Sequence[str]) -> list[str]:
    """Return distinct escaped names. Long names drop the common prefix, and then their middle."""
    length, half = MAX_NAME_LENGTH, (MAX_NAME_LENGTH - 1) // 2
    prefix = os.path.commonprefix(list(names))  # noqa: RUF071
    prefix_length = prefix.rfind(" ") + 1 if len(names) > 1 else 0
    labels = [
        f"…{name[prefix_length:]}" if prefix_length and len(name) > length else name
        for name in names
    ]
    labels = [
        label if len(label) <= length else f"{label[:half]}…{label[-half:]}" for label in labels
    ]
    counts = Counter(labels)
    return [
        escape_text(label if counts[label] == 1 else f"{label} ({i})")
        for i, label in enumerate(labels, 1)
    ]


def create_category_axis(names: Sequence[str], **options: object) -> dict[str, object]:
    """Return axis options with ticks by index, so that a name such as 007 stays text."""
    return {
        "tickvals": list(range(len(names))),
        "ticktext": shorten_labels(names),
        "tickfont": {"size": 13 if len(names) <= 20 else 10},
        "range": [-0.5, len(names) - 0.5],
        "showgrid": False,
        "zeroline": False,
        "automargin": True,
        **options,
    }


def create_figure(traces: Sequence[object], height: int, **layout: object) -> go.Figure:
    defaults = {
        "margin": {"l": 10, "r": 10, "t": 30, "b": 10},
        "legend": {"orientation": "h", "y": 1, "yanchor": "bottom"},
        "hovermode": "closest",
        "height": height,
    }
    return go.Figure(list(traces), defaults | layout)


def create_panels(titles: Sequence[str]) -> tuple[go.Figure, list[tuple[int, int]]]:
    """Return an empty figure with a subplot for each HTML title, and their (row, column)."""
    column_count = min(len(titles), MAX_COLUMNS)
    row_count = math.ceil(len(titles) / column_count)
    empty = create_figure(
        [], PANEL_HEIGHT * row_count + 40, margin={"l": 10, "r": 10, "t": 60, "b": 10}
    )
    make_subplots(
        row_count,
        column_count,
        figure=empty,
        subplot_titles=titles,
        vertical_spacing=0.4 / row_count,
    )
    empty.update_annotations(font_size=14, yshift=4).update_layout(
        legend={"y": -0.3 / row_count, "yanchor": "top"}
    )
    return empty, [(n // column_count + 1, n % column_count + 1) for n in range(len(titles))]


def apply_print_style(figure: go.Figure) -> go.Figure:
    """Return a black-on-white copy of `figure` at page width, without selection marks."""
    copy = go.Figure(figure).update_layout(
        template="simple_white",
        font={"family": "Arial, Helvetica, sans-serif", "size": 14, "color": "black"},
        width=720,
    )
    copy.layout.shapes = [shape for shape in copy.layout.shapes if shape.name != SELECTION_NAME]
    copy.layout.annotations = [
        annotation for annotation in copy.layout.annotations if annotation.name != SELECTION_NAME
    ]
    return copy.update_xaxes(automargin=True).update_yaxes(automargin=True)


def create_marker_options(**marker: object) -> dict[str, object]:
    """Return trace options for markers that keep their opacity when another is selected."""
    opacity = marker.get("opacity", 1)
    return {"marker": marker, "unselected": {"marker": {"opacity": opacity}}}


def create_percent_axis(title: str = "Accuracy", **options: object) -> dict[str, object]:
    return {"title": title, "tickformat": ".0%", "automargin": True, **options}


def create_guide_line(x: object, y: object, **line: object) -> go.Scatter:
    """Return a thin grey line without a legend entry or hover text."""
    line = {"color": GREY, "width": 1} | line
    return go.Scatter(x=x, y=y, mode="lines", line=line, showlegend=False, hoverinfo="skip")


def create_selection_outline(column: int, first_row: int, last_row: int) -> dict[str, object]:
    """Return a rectangle around the selected cells of a heat map."""
    box = {"x0": column - 0.5, "x1": column + 0.5, "y0": first_row - 0.5, "y1": last_row + 0.5}
    return box | {"type": "rect", "name": SELECTION_NAME, "line": {"color": "#111", "width": 3}}
