"""Draw trajectories and flow over video frames."""

import zlib
from dataclasses import dataclass, replace
from typing import cast

import cv2
import numpy as np
import plotly.express as px
import plotly.graph_objects as go

from fgar.cache.records import compute_midpoints
from fgar.core.arrays import FloatArray, Image, IntArray, RecordArray
from fgar.descriptors.trajectories.patches import PATCH_SIDE
from fgar.descriptors.trajectories.tracking import TRAJECTORY_STEPS
from fgar.plots import style
from fgar.video.view import View

MAX_DRAWN_TRAJECTORIES = 500
POSITIVE_COLOUR, NEGATIVE_COLOUR, NEUTRAL_COLOUR = (255, 150, 0), (40, 150, 255), (150, 150, 150)
_SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class RegionHeatMap:
    """Stationary records of one extractor, drawn as a heat map."""

    source: str
    records: RecordArray
    colours: Image  # (n, 3)
    strengths: FloatArray  # from 0 to 1
    max_spacing: float = np.inf  # source pixels
    weight: float = 1.0
    """The opacity is proportional to this weight over the overlay's largest weight."""

    def draw(self, image: Image, time: float, zoom: float, max_weight: float) -> None:
        """Blend the records nearest to `time` into `image`, as Gaussians sized by their spacing."""
        distances = np.abs(compute_midpoints(self.records) - time)
        is_nearest = distances == distances.min()
        centres = zoom * self.records["points"][is_nearest, 0]
        gaps = np.linalg.norm(centres - centres[:, None], axis=2)
        std = 0.55 * gaps[gaps > 0].min(initial=min(image.shape[0] / 4, zoom * self.max_spacing))
        x_weights, y_weights = (
            np.exp(-(((np.arange(size) - coordinates[:, None]) / std) ** 2) / 2)
            for size, coordinates in zip(image.shape[1::-1], centres.T, strict=True)
        )
        opaque = np.column_stack([self.colours[is_nearest], np.ones(len(centres))])
        weighted_colours = self.weight / max_weight * self.strengths[is_nearest, None] * opaque
        mixed = np.einsum("ny,nx,nc->yxc", y_weights, x_weights, weighted_colours, optimize=True)
        colours, opacity = mixed[..., :3] / (mixed[..., 3:] + 1e-9), 0.55 * np.tanh(mixed[..., 3:])
        image[:] = image * (1 - opacity) + colours * opacity


@dataclass(frozen=True)
class FrameOverlay:
    """Coloured trajectories and heat maps. A frame shows the most important trajectories."""

    trajectories: RecordArray
    colours: Image  # (n, 3)
    importance: FloatArray  # (n,); zero hides a trajectory
    source_width: int
    heat_maps: tuple[RegionHeatMap, ...] = ()

    @property
    def fingerprint(self) -> int:
        """A checksum that distinguishes the overlays of one clip."""
        arrays = self.colours, self.importance, *(heat_map.colours for heat_map in self.heat_maps)
        return zlib.crc32(b"".join(array.tobytes() for array in arrays))

    def select_heat_maps(self, source: str) -> FrameOverlay:
        """Return an overlay with only the heat maps of `source`, and no trajectories."""
        heat_maps = tuple(heat_map for heat_map in self.heat_maps if heat_map.source == source)
        return replace(self, heat_maps=heat_maps, importance=np.zeros_like(self.importance))

    def find_active(self, time: float) -> IntArray:
        """Return the indices of the trajectories to draw at `time`, by ascending importance."""
        starts, ends = self.trajectories["start"], self.trajectories["end"]
        indices = np.flatnonzero((starts < time) & (time <= ends + 1e-6))
        return indices[np.argsort(self.importance[indices])[-MAX_DRAWN_TRAJECTORIES:]]

    def compute_tails(self, time: float, width: int) -> dict[int, FloatArray]:
        """Return each active trajectory's points up to `time`, scaled to an image of `width`."""
        indices = self.find_active(time)
        tracks = self.trajectories[indices]
        ages = np.rint(
            TRAJECTORY_STEPS * (time - tracks["start"]) / (tracks["end"] - tracks["start"])
        ).astype(int)
        points = tracks["points"] * (width / self.source_width)
        return {int(i): path[: age + 1] for i, path, age in zip(indices, points, ages, strict=True)}

    def draw(self, image: Image, time: float) -> Image:
        canvas = desaturate_image(image)
        max_weight = max([1e-12, *(heat_map.weight for heat_map in self.heat_maps)])
        for heat_map in self.heat_maps:
            heat_map.draw(canvas, time, image.shape[1] / self.source_width, max_weight)
        for index, tail in self.compute_tails(time, image.shape[1]).items():
            if self.importance[index]:
                _draw_path(canvas, tail, self.colours[index].tolist())
        return canvas


def desaturate_image(image: Image) -> Image:
    """Return a low-contrast grey copy of `image`, against which every colour is visible."""
    grey = cv2.convertScaleAbs(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), alpha=0.6, beta=25)
    return cast(Image, cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB))


def mark_trajectory(image: Image, points: FloatArray, is_active: bool) -> Image:
    """Return `image` with a ring around a trajectory, and with its path if `is_active`."""
    canvas, centre = image.copy(), np.rint(points.mean(axis=0)).astype(int).tolist()
    radius = round(np.ptp(points, axis=0).max() / 2 + len(image) / 12)
    cv2.circle(
        canvas, centre, radius, POSITIVE_COLOUR if is_active else (255, 255, 255), 2, cv2.LINE_AA
    )
    if is_active:
        _draw_path(canvas, points, list(POSITIVE_COLOUR))
    return canvas


def compute_direction_colours(trajectories: RecordArray) -> Image:
    """Colour each trajectory by the direction of its farthest point, as `render_flow` does."""
    offsets = trajectories["points"] - trajectories["points"][:, :1]
    farthest = offsets[np.arange(len(offsets)), np.linalg.norm(offsets, axis=2).argmax(axis=1)]
    return _map_to_colour_wheel(farthest[None], np.ones((1, len(farthest))))[0]


def get_palette_colours(indices: IntArray) -> Image:
    palette = np.array([list(bytes.fromhex(colour[1:])) for colour in style.PALETTE], np.uint8)
    return palette[indices % len(palette)]


def compute_evidence_colours(contributions: FloatArray) -> Image:
    """Return orange for positive contributions and blue for negative, fading to grey near 0."""
    strengths = np.minimum(
        np.abs(contributions) / (np.quantile(np.abs(contributions), 0.9) + 1e-12), 1
    )[:, None]
    saturated = np.where(contributions[:, None] > 0, POSITIVE_COLOUR, NEGATIVE_COLOUR)
    return (strengths * saturated + (1 - strengths) * np.array(NEUTRAL_COLOUR)).astype(np.uint8)


def render_flow(flow: FloatArray) -> Image:
    """Render `flow` with hue for direction and value for speed, and a colour wheel in a corner."""
    speeds = np.linalg.norm(flow, axis=2)
    image = _map_to_colour_wheel(
        flow, np.minimum(speeds / np.maximum(np.quantile(speeds, 0.99), 0.5), 1)
    )
    radius = min(flow.shape[:2]) // 12
    offsets = np.moveaxis(np.mgrid[-radius : radius + 1, -radius : radius + 1][::-1], 0, -1)
    distances = np.linalg.norm(offsets, axis=2) / radius
    image[: 2 * radius + 1, : 2 * radius + 1] = _map_to_colour_wheel(
        offsets, distances * (distances <= 1)
    )
    return image


def plot_selectable_frame(
    image: Image, tails: dict[int, FloatArray], selected_index: int | None
) -> go.Figure:
    """Plot `image` with a clickable marker at each trajectory's head; `customdata` is its index."""
    heads = np.array([tail[-1] for tail in tails.values()]).reshape(-1, 2)
    figure = plot_image(image)
    figure.add_scatter(
        x=heads[:, 0],
        y=heads[:, 1],
        customdata=[[index] for index in tails],
        mode="markers",
        hovertemplate="Trajectory %{customdata[0]}<extra></extra>",
        **style.create_marker_options(size=9, color="rgba(0,0,0,0)"),
    )
    if selected_index in tails:
        x, y = tails[selected_index].T
        marker = {"size": [0] * (len(x) - 1) + [12], "color": "white", "opacity": 1}
        line = {"color": "white", "width": 4}
        figure.add_scatter(
            x=x, y=y, mode="lines+markers", line=line, marker=marker, hoverinfo="skip"
        )
    return figure


def plot_image(image: Image) -> go.Figure:
    figure = px.imshow(image, binary_format="jpg")
    figure.update_traces(hoverinfo="skip", hovertemplate=None)
    height, width = image.shape[:2]
    return figure.update_layout(
        margin={"l": 0, "r": 0, "t": 0, "b": 0},
        height=min(380, 450 * height // width),
        showlegend=False,
        xaxis={"visible": False, "range": [0, width]},
        yaxis={"visible": False, "range": [height, 0]},
    )


def render_patch(image: Image, view: View, points: FloatArray, scale: float) -> Image:
    """Return the patch around a trajectory, with its path drawn. `image` may have any size."""
    side = 160
    points = points * (image.shape[1] / view.source_size[0])
    patch_width = PATCH_SIDE * scale * image.shape[1] / view.resized_size[0]
    zoom = side / max(1.5 * patch_width, 1.2 * np.ptp(points, axis=0).max())
    shift = side / 2 - zoom * (points.min(axis=0) + points.max(axis=0)) / 2
    shift = np.minimum(np.maximum(shift, side - zoom * np.array(image.shape[1::-1])), 0)
    transform = np.array([[zoom, 0, shift[0]], [0, zoom, shift[1]]], float)
    patch = cast(Image, cv2.warpAffine(image, transform, (side, side), flags=cv2.INTER_CUBIC))
    _draw_path(patch, zoom * points + shift, list(POSITIVE_COLOUR), thickness=2)
    return patch


def darken_outside_crop(image: Image, view: View) -> Image:
    """Return `image`, darkened outside the crop of `view`."""
    zoom = image.shape[1] / view.resized_size[0]
    left, top = round(view.left * zoom), round(view.top * zoom)
    inside = np.s_[top : top + round(view.height * zoom), left : left + round(view.width * zoom)]
    darkened = image // 3
    darkened[inside] = image[inside]
    return darkened


def _draw_path(image: Image, points: FloatArray, colour: list[int], thickness: int = 1) -> None:
    fixed_point = np.rint(points * 2**_SUBPIXEL_BITS).astype(np.int32)
    cv2.polylines(image, [fixed_point], False, colour, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)
    radius = (thickness + 1) << _SUBPIXEL_BITS
    cv2.circle(image, fixed_point[-1].tolist(), radius, colour, -1, cv2.LINE_AA, _SUBPIXEL_BITS)


def _map_to_colour_wheel(vectors: FloatArray, brightness: FloatArray) -> Image:
    hue = np.degrees(np.arctan2(vectors[..., 1], vectors[..., 0])) % 360 / 2
    hsv = np.stack([hue, np.full_like(hue, 200), 255 * brightness], axis=-1).astype(np.uint8)
    return cast(Image, cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB))
