"""The distance that a tracked subject travels, and its visits to zones."""

import math
from collections.abc import Sequence

import numpy as np

from fgar.core.arrays import FloatArray
from fgar.core.time_steps import find_runs
from fgar.core.track import Track, apply_gaussian_filter
from fgar.core.zones import Zone

SMOOTHING_SECONDS = 0.08  # the standard deviation of the Gaussian filter
JITTER_BODY_LENGTHS = 0.2
"""A smaller displacement is tracker noise or a change of posture."""


def compute_step_lengths(track: Track) -> FloatArray:
    """Return the pixels travelled at each frame, shape (n_frames,), with 0 across track gaps.

    A displacement counts once it exceeds the jitter, so a still subject accumulates no distance.
    """
    lengths, min_length = np.zeros(len(track.time)), JITTER_BODY_LENGTHS * track.size
    for first, stop in find_runs(track.is_found):
        anchor, *others = _smooth_positions(track, first, stop).tolist()
        for frame, position in enumerate(others, first + 1):
            if (length := math.dist(position, anchor)) >= min_length:
                lengths[frame], anchor = length, position
    return lengths


def sum_by_bin(
    track: Track, values: FloatArray, spans: FloatArray, edges: FloatArray
) -> FloatArray:
    """Sum per-frame `values` over the frames in `spans`, per bin: shape (n_edges - 1,)."""
    is_within = np.searchsorted(spans.ravel(), track.time + 1e-6) % 2
    totals = np.append(0, np.cumsum(values * is_within))
    return np.diff(totals[np.searchsorted(track.time + 1e-6, edges)])


def find_visits(track: Track, zones: Sequence[Zone]) -> FloatArray:
    """Return the spans in which the subject is in any of `zones`, shape (n_visits, 2).

    Crossings have hysteresis: one counts, from its own time, once the subject is past the border by
    more than the jitter. A track gap that starts and ends in a zone is part of the visit.
    """
    detected_frames = np.flatnonzero(track.is_found)
    positions = np.concatenate(
        [_smooth_positions(track, *run) for run in find_runs(track.is_found)]
    )
    depths = np.max([compute_signed_distances(zone, positions) for zone in zones], axis=0)
    is_inside = depths > 0
    # Cap the margin, or a narrow zone could never be entered.
    margin = min(JITTER_BODY_LENGTHS * track.size, *map(_estimate_half_inradius, zones))
    run_starts = np.append(0, np.flatnonzero(np.diff(is_inside)) + 1)
    is_clear = np.maximum.reduceat(np.abs(depths), run_starts) >= margin
    deciding_runs = np.maximum.accumulate(np.arange(len(run_starts)) * is_clear)
    is_inside = np.repeat(
        is_inside[run_starts[deciding_runs]], np.diff(run_starts, append=len(depths))
    )
    times = np.append(track.time, track.time[-1] + 1 / track.frame_rate)
    first, stop = find_runs(is_inside).T
    return np.column_stack([times[detected_frames[first]], times[detected_frames[stop - 1] + 1]])


def compute_signed_distances(zone: Zone, points: FloatArray) -> FloatArray:
    """Return each point's distance to the zone's border, positive inside: shape (n_points,)."""
    if len(zone.coordinates) == 3:
        return zone.coordinates[2] - np.linalg.norm(points - zone.coordinates[:2], axis=1)
    distances, is_inside = np.full(len(points), np.inf), np.zeros(len(points), bool)
    for start, end in np.array(zone.edges):
        edge, offsets = end - start, points - start
        projections = (offsets @ edge / max(edge @ edge, 1e-9)).clip(0, 1)
        distances = np.minimum(distances, np.hypot(*(offsets - projections[:, None] * edge).T))
        # Even-odd rule: from inside, a ray to the right crosses an odd number of edges.
        is_level = (offsets[:, 1] >= 0) != (points[:, 1] >= end[1])
        is_left = (offsets[:, 0] * edge[1] < offsets[:, 1] * edge[0]) == (edge[1] > 0)
        is_inside ^= is_level & is_left
    return np.where(is_inside, distances, -distances)


def _smooth_positions(track: Track, first: int, stop: int) -> FloatArray:
    std_frames = SMOOTHING_SECONDS * track.frame_rate
    return np.column_stack(
        [apply_gaussian_filter(values[first:stop], std_frames) for values in (track.x, track.y)]
    )


def _estimate_half_inradius(zone: Zone) -> float:
    """Return area / perimeter, which is half the inradius of a circle or a square."""
    return zone.area / sum(math.dist(*edge) for edge in zone.edges)
