"""Plots of the attribute space: clips as points, and attribute weights by class."""

from collections.abc import Mapping, Sequence

import numpy as np
import plotly.graph_objects as go

from fgar.core.arrays import FloatArray, IntArray
from fgar.plots import style


def plot_clip_map(
    points: FloatArray,
    clips: IntArray,
    categories: Sequence[str],
    palette: Mapping[str, int],
    captions: Sequence[str],
    selected_index: int | None = None,
) -> go.Figure:
    """Plot the paper's Figures 4 and 5. `customdata` is the clip's index.

    `palette` maps each of `categories` to its colour index.
    """
    members: dict[str, list[int]] = {category: [] for category in palette}
    for index, category in enumerate(categories):
        members[category].append(index)
    names = dict(zip(palette, style.shorten_labels(list(palette)), strict=True))
    marker = {
        "size": 11 if len(points) <= 300 else 8 if len(points) <= 1500 else 5,
        "opacity": 0.85,
    }
    traces = [
        go.Scatter(
            x=points[indices, 0],
            y=points[indices, 1],
            customdata=clips[indices, None].tolist(),
            hovertext=[
                "<br>".join(map(style.escape_text, captions[i].splitlines())) for i in indices
            ],
            hoverinfo="text",
            name=names[category],
            mode="markers",
            **style.create_marker_options(
                color=style.get_colour(n := palette[category]), symbol=style.get_symbol(n), **marker
            ),
        )
        for category, indices in members.items()
        if indices
    ]
    hidden_axis = {"showticklabels": False, "showgrid": False, "zeroline": False}
    legend = {"itemsizing": "constant"}
    figure = style.create_figure(
        traces, 580, xaxis=hidden_axis, yaxis=hidden_axis, legend=legend, showlegend=True
    )
    arrow = {"ax": -24, "ay": -24, "arrowhead": 2, "arrowwidth": 2, "standoff": 6}
    for x, y in points[clips == selected_index]:
        figure.add_annotation(
            arrow, name=style.SELECTION_NAME, x=x, y=y, text="", arrowcolor=style.GREY
        )
    return figure


def plot_attribute_weights(
    weights: FloatArray, classes: Sequence[str], selected_index: int
) -> go.Figure:
    """Plot `weights`, shape (n_classes, n_mixtures), relative to their mean over the classes.

    `customdata` is the attribute's index.
    """
    lifts = weights / weights.mean(axis=0)
    order = np.lexsort((-lifts.max(axis=0), lifts.argmax(axis=0)))
    heatmap = go.Heatmap(
        z=lifts[:, order],
        colorscale=[[0, "#EEF0F3"], [1, style.BLUE]],
        zmin=min(float(lifts.min()), 1),
        zmax=float(np.quantile(lifts, 0.995)),
        colorbar={"title": "Relative<br>weight", "ticksuffix": "×", "thickness": 12},
        hoverinfo="skip",
    )
    top_classes = lifts.argmax(axis=0)[order]
    # A bar as tall as the map makes the whole column a target for a click.
    columns = go.Bar(
        y=[len(classes)] * len(order),
        base=-0.5,
        width=1,
        customdata=order[:, None].tolist(),
        hovertext=[
            f"Attribute {attribute + 1}<br><b>{style.escape_text(classes[row])}</b>: "
            f"{lifts[row, attribute]:.1f}× the mean weight over classes"
            for attribute, row in zip(order, top_classes, strict=True)
        ],
        hoverinfo="text",
        **style.create_marker_options(color="rgba(0,0,0,0)", line={"width": 0}),
    )
    title = "Attributes, ordered by the class with the highest weight"
    return style.create_figure(
        [heatmap, columns],
        shapes=[
            style.create_selection_outline(
                order.tolist().index(selected_index), 0, len(classes) - 1
            )
        ],
        height=120 + len(classes) * (30 if len(classes) <= 12 else 14),
        xaxis={"title": title, "showticklabels": False, "showgrid": False, "zeroline": False},
        yaxis=style.create_category_axis(
            classes, range=[len(classes) - 0.5, -0.5], fixedrange=True
        ),
    )
