"""Timelines as arrays over evenly spaced time steps."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from fgar.core.arrays import BoolArray, FloatArray, IntArray
from fgar.core.segment import Segment

UNKNOWN = -1
"""The class index of a time step without a label."""
Bout = tuple[int, int, int]
"""A class index, a start step (inclusive) and an end step (exclusive)."""


def find_label_bouts(labels: IntArray) -> list[Bout]:
    """Return the runs of equal values in `labels`, (n_time_steps,), except runs of UNKNOWN."""
    edges = [0, *(np.flatnonzero(np.diff(labels)) + 1).tolist(), len(labels)] if len(labels) else []
    return [
        (int(labels[start]), start, end)
        for start, end in pairwise(edges)
        if labels[start] != UNKNOWN
    ]


def find_runs(mask: BoolArray) -> IntArray:
    """Return the start and exclusive end of each run of True in `mask`, shape (n_runs, 2)."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def compute_class_mask(
    times: FloatArray, segments: Sequence[Segment], classes: Sequence[str]
) -> BoolArray:
    """Return which classes are active at each of the sorted `times`, shape (n_classes, n_times)."""
    mask = np.zeros((len(classes), len(times)), bool)
    for segment in segments:
        mask[classes.index(segment.label), slice(*np.searchsorted(times, segment.span))] = True
    return mask


def find_mask_bouts(mask: BoolArray) -> list[Bout]:
    """Return the bouts of all classes in `mask`, (n_classes, n_time_steps), sorted by start."""
    bouts = (
        (class_index, start, end)
        for class_index, row in enumerate(mask)
        for start, end in find_runs(row).tolist()
    )
    return sorted(bouts, key=lambda bout: bout[1])


def compute_cohens_kappa(true: float, predicted: float, both: float, total: float) -> float | None:
    """Return Cohen's kappa for one class, or None if it is undefined.

    The arguments are counts of time steps: with the class as the true label, with it as the
    predicted label, with it as both, and in total.
    """
    chance_errors = true * (total - predicted) + predicted * (total - true)
    return 1 - total * (true + predicted - 2 * both) / chance_errors if chance_errors else None
