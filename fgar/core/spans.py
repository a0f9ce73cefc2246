"""Set operations on time. A set is an array of sorted, disjoint spans, of shape (n_spans, 2)."""

from collections.abc import Iterable

import numpy as np

from fgar.core.arrays import FloatArray

ROUNDING_TOLERANCE_SECONDS = 0.002  # the apparent overlap of adjacent bouts with rounded times
POINT_TOLERANCE_SECONDS = 0.5  # the maximum distance between two raters' marks of one point event

Span = tuple[float, float]


def merge_spans(spans: Iterable[Span] | FloatArray, min_overlap: float = 0.0) -> FloatArray:
    """Return the union of `spans`. Those that overlap by at most `min_overlap` stay separate."""
    merged: list[list[float]] = []
    for start, end in sorted(map(tuple, spans)):
        if merged and start < merged[-1][1] - min_overlap:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            start = max(start, merged[-1][1]) if merged else start
            merged.append([start, max(start, end)])
    return np.array(merged, float).reshape(-1, 2)


def subtract_spans(spans: Iterable[Span] | FloatArray, excluded: FloatArray) -> FloatArray:
    """Return the parts of each span that are outside `excluded`."""
    parts = []
    for start, end in spans:
        first = np.searchsorted(excluded[:, 1], start, "right")
        stop = np.searchsorted(excluded[:, 0], end)
        edges = np.concatenate([[start], excluded[first:stop].ravel(), [end]]).reshape(-1, 2)
        parts += edges[edges[:, 0] < edges[:, 1]].tolist()
    return np.array(parts, float).reshape(-1, 2)


def intersect_spans(spans: Iterable[Span] | FloatArray, others: FloatArray) -> FloatArray:
    """Return the parts of each span that `others` cover. A point is kept if they contain it."""
    parts = []
    for start, end in spans:
        first = np.searchsorted(others[:, 1], start, "right")
        stop = np.searchsorted(others[:, 0], end, "right" if start == end else "left")
        parts += others[first:stop].clip(start, end).tolist()
    return np.array(parts, float).reshape(-1, 2)


def sum_durations_by_bin(spans: FloatArray, edges: FloatArray) -> FloatArray:
    """Return the duration of `spans` between consecutive `edges`, shape (n_edges - 1,)."""
    totals = np.cumsum(lengths := np.diff(spans).ravel())
    cumulative = np.column_stack([totals - lengths, totals]).ravel()
    return np.diff(np.interp(edges, spans.ravel(), cumulative)) if len(spans) else 0 * edges[1:]


def sum_durations(spans: FloatArray) -> float:
    return float(np.diff(spans).sum())
