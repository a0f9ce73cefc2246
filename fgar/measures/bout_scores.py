"""Scores of one sequence of bouts against another (Lea et al., 2017)."""

from collections.abc import Sequence

import numpy as np

from fgar.core.arrays import FloatArray

Bouts = Sequence[tuple[int, float, float]]
"""A (class index, start, end) per bout, in any unit of time."""


def compute_correlation(first: FloatArray, second: FloatArray) -> float | None:
    """Return Pearson's r, or None for fewer than three pairs or a constant input."""
    if len(first) < 3 or min(np.ptp(first), np.ptp(second)) < 1e-9:
        return None
    return float(np.corrcoef(first, second)[0, 1])


def compute_edit_score(true: Bouts, predicted: Bouts) -> float:
    """Return 1 minus the Levenshtein distance of the label sequences over the longer length."""
    predicted_labels = np.array([label for label, _, _ in predicted])
    insertions = np.arange(len(predicted_labels) + 1)
    costs = insertions
    for row, (label, _, _) in enumerate(true, 1):
        best = np.r_[row, np.minimum(costs[1:] + 1, costs[:-1] + (predicted_labels != label))]
        costs = np.minimum.accumulate(best - insertions) + insertions
    return 1 - float(costs[-1]) / max(len(true), len(predicted), 1)


def count_matches(true: Bouts, predicted: Bouts, min_iou: float) -> int:
    """Return how many `true` bouts are a predicted bout's best match, with IoU >= `min_iou`."""
    if not true:
        return 0
    labels, starts, stops = np.array(sorted(true, key=lambda bout: bout[1])).T
    max_stops, matched = np.maximum.accumulate(stops), set()
    for label, start, stop in predicted:
        window = slice(np.searchsorted(max_stops, start), np.searchsorted(starts, stop))
        intersections = np.minimum(stops[window], stop) - np.maximum(starts[window], start)
        unions = np.maximum(stops[window], stop) - np.minimum(starts[window], start)
        ious = (labels[window] == label) * intersections / unions
        if ious.max(initial=0) >= min_iou:
            matched.add(window.start + ious.argmax())
    return len(matched)
