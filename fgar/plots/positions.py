"""Plots of subjects' paths, and of the positions at which each action occurs."""

from collections.abc import Mapping, Sequence

import numpy as np
import plotly.graph_objects as go

from fgar.core.arrays import FloatArray
from fgar.core.observation import Arena, Observation
from fgar.core.track import Track
from fgar.measures.annotations import Annotations, collect_classes
from fgar.measures.zone_visits import ANYWHERE
from fgar.plots import style
from fgar.video.decoding import probe_video

MAX_PATH_POINTS = 3000
CELLS_PER_SIDE = 24  # along the longer side of a heat map


def plot_paths(
    annotation_sets: Sequence[Annotations], names: Mapping[Observation, str]
) -> go.Figure:
    """Plot a panel for each tracked observation, with its path and zones in its arena."""
    tracks = {s.observation: s.track for s in annotation_sets if isinstance(s.track, Track)}
    figure, cells = style.create_panels(
        style.shorten_labels([names[observation] for observation in tracks])
    )
    for (observation, track), cell in zip(tracks.items(), cells, strict=True):
        arena = _get_arena(observation)
        x, y = track.position[:: len(track.time) // MAX_PATH_POINTS + 1].round(1).T
        figure.add_trace(style.create_guide_line(x, y, color=style.BLUE), *cell)
        for zone in observation.zones:
            x, y = np.vstack([zone.vertices, zone.vertices[:1]]).T
            outline = style.create_guide_line(x, y, color=style.ORANGE, width=2)
            figure.add_trace(
                outline.update(name=style.escape_text(zone.name), hoverinfo="name"), *cell
            )
        _configure_axes(figure, cell, arena)
    return figure


def plot_heat_maps(annotation_sets: Sequence[Annotations]) -> go.Figure:
    """Plot each action's seconds by position, summed over arenas scaled to the first one's size."""
    tracked = [
        (s, s.track, _get_arena(s.observation))
        for s in annotation_sets
        if isinstance(s.track, Track)
    ]
    classes = [ANYWHERE, *collect_classes(annotation_sets)]
    shape = Arena(0, 0, *tracked[0][2][2:])
    cell_counts = np.ceil(np.divide(shape[2:], max(shape[2:])) * CELLS_PER_SIDE).astype(int)
    x, y = ((np.arange(n) + 0.5) * side / n for n, side in zip(cell_counts, shape[2:], strict=True))
    figure, cells = style.create_panels(style.shorten_labels(classes))
    for name, cell in zip(classes, cells, strict=True):
        seconds = np.zeros(cell_counts)
        for annotations, track, arena in tracked:
            bouts = (
                np.array([annotations.span]) if name == ANYWHERE else annotations.get_bouts(name)
            )
            positions = (_select_positions(track, bouts) - arena[:2]) / arena[2:]
            seconds += (
                np.histogramdd(positions, cell_counts, [(0, 1), (0, 1)])[0] / track.frame_rate
            )
        heat_map = go.Heatmap(
            x=x,
            y=y,
            z=seconds.T.round(2),
            zmin=0,
            zmax=max(seconds.max(), 1e-9),
            colorscale="Blues",
            showscale=False,
            hovertemplate="%{z} s<extra></extra>",
        )
        figure.add_trace(heat_map, *cell)
        _configure_axes(figure, cell, shape)
    return figure


def _select_positions(track: Track, bouts: FloatArray) -> FloatArray:
    """Return the tracked positions during `bouts`, shape (n, 2). A point event has one frame."""
    frames = [slice(a, max(b, a + 1)) for a, b in np.searchsorted(track.time, bouts)]
    positions = np.concatenate([np.empty((0, 2)), *(track.position[part] for part in frames)])
    return positions[np.isfinite(positions[:, 0])]


def _get_arena(observation: Observation) -> Arena:
    info = probe_video(observation)
    return observation.crop or Arena(0, 0, info.width, info.height)


def _configure_axes(figure: go.Figure, cell: tuple[int, int], arena: Arena) -> None:
    """Set the panel's axes to `arena`, with square pixels and y downwards as in the video."""
    axis_style = {
        "showticklabels": False,
        "showgrid": False,
        "zeroline": False,
        "constrain": "domain",
        "showline": True,
        "mirror": True,
        "linecolor": style.GREY,
        "ticks": "",
    }
    panel = figure.get_subplot(*cell)
    panel.xaxis.update(axis_style, range=[arena.x, arena.x + arena.width])
    panel.yaxis.update(
        axis_style, range=[arena.y + arena.height, arena.y], scaleanchor=panel.yaxis.anchor
    )
