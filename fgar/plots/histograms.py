"""Plots of descriptor values, as polar histograms where their bins are directions."""

import numpy as np
import plotly.graph_objects as go

from fgar.core.arrays import FloatArray
from fgar.descriptors.protocol import load_descriptor_class
from fgar.descriptors.trajectories.descriptor import Histograms
from fgar.descriptors.trajectories.histograms import DIRECTION_COUNT
from fgar.descriptors.trajectories.patches import CELL_COUNT, TIME_CELL_COUNT
from fgar.plots import style

_TIME_CELL_COLOURS = {"First third": "#9ECAE1", "Middle": "#3F93C9", "Last third": "#0B4F82"}
_ARROWS = "→↘↓↙←↖↑↗"


def plot_descriptors(descriptors: dict[str, FloatArray]) -> go.Figure:
    """Plot a polar chart for each histogram, or a bar chart for any other descriptor."""
    histograms = {}
    for name, values in descriptors.items():
        if not issubclass(descriptor_type := load_descriptor_class(name), Histograms):
            bars = go.Bar(y=values, marker={"color": style.BLUE, "line_width": 0})
            return style.create_figure(
                [bars], 320, title=f"{descriptor_type.title}: {len(values)} values", bargap=0
            )
        for title, part in zip(
            descriptor_type.parts, np.split(values, len(descriptor_type.parts)), strict=True
        ):
            histograms[title.replace("\n", "<br>")] = part
    figure = style.create_figure(
        [], 320, margin={"l": 25, "r": 25, "t": 75, "b": 10}, legend={"orientation": "h"}
    )
    for index, (title, values) in enumerate(histograms.items()):
        # The values are square roots of L1-normalised bins (RootSIFT).
        fractions = (values.reshape(TIME_CELL_COUNT, CELL_COUNT, -1) ** 2).sum(axis=1)
        fractions /= fractions.sum()
        if fractions.shape[1] > DIRECTION_COUNT:
            title = f"{title}<br>({fractions[:, -1].sum():.0%} no motion)"
        _add_polar_histogram(figure, index, len(histograms), title, fractions[:, :DIRECTION_COUNT])
    return figure


def build_descriptor_rows(descriptors: dict[str, FloatArray]) -> list[dict[str, object]]:
    return [
        {"descriptor": name, "position": index, "value": value}
        for name, values in descriptors.items()
        for index, value in enumerate(values.tolist())
    ]


def _add_polar_histogram(
    figure: go.Figure, index: int, count: int, title: str, fractions: FloatArray
) -> None:
    polar, angles = f"polar{index + 1 if index else ''}", np.arange(DIRECTION_COUNT) * 45
    for (name, colour), radii in zip(_TIME_CELL_COLOURS.items(), fractions, strict=True):
        figure.add_barpolar(
            r=radii,
            theta=angles,
            name=name,
            marker_color=colour,
            subplot=polar,
            showlegend=index == 0,
            hovertemplate="%{r:.0%}",
        )
    figure.layout[polar] = {
        "domain": {"x": [(index + 0.1) / count, (index + 0.9) / count]},
        "bgcolor": "rgba(128,128,128,0.08)",
        "radialaxis": {"visible": False},
        "angularaxis": {
            "direction": "clockwise",
            "rotation": 0,
            "tickvals": angles,
            "ticktext": list(_ARROWS),
        },
    }
    position = {"x": (index + 0.5) / count, "y": 1.1, "xref": "paper", "yref": "paper"}
    figure.add_annotation(
        text=title, showarrow=False, xanchor="center", yanchor="bottom", **position
    )
