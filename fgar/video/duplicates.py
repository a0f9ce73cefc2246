"""Near-duplicate detection: find copies and excerpts of a video by its `VideoFingerprint`.

Different recordings from one fixed camera have the same mean image, so the comparison is of each
pixel's change over time. Fingerprints have the shape (n_time_steps, n_pixels).
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fgar.core.arrays import FloatArray, Image
from fgar.core.union_find import find_component_roots

PROBE_STEP_COUNT = 6
CANDIDATE_COUNT = 6
MIN_PROBE_CORRELATION, MIN_CORRELATION = 0.6, 0.88
# A copy may differ by compression noise, plus a fraction of the temporal variation for
# misalignment. The sum is capped at MAX_ERROR_FRACTION of the variation.
NOISE_GREY_LEVELS, MISALIGNMENT_FRACTION, MAX_ERROR_FRACTION = 0.8, 0.12, 0.55
QUANTISATION_GREY_LEVELS = 0.3
MIN_COVERAGE = 0.8  # the fraction of a video that must match
WINDOWS_PER_BATCH = 4096


def find_contained_videos(
    queries: Sequence[Image], references: Sequence[Image]
) -> Iterator[tuple[int, int]]:
    """Yield (query index, reference index) where a reference contains `MIN_COVERAGE` of a query."""
    if not (queries and references):
        return
    probe_starts, probes = zip(
        *(_select_probe(_smooth_fingerprint(query)) for query in queries), strict=True
    )
    for query_index, reference_index, window_start in _find_candidates(
        _normalise_windows(np.array(probes)), references
    ):
        query, reference = queries[query_index], references[reference_index]
        if query is reference or _is_match(
            query, reference, window_start - probe_starts[query_index]
        ):
            yield query_index, reference_index


def find_original_indices(fingerprints: Sequence[Image]) -> list[int]:
    """Return each video's original: the lowest index among itself and its full-length copies."""
    copy_pairs = [
        (query_index, reference_index)
        for query_index, reference_index in find_contained_videos(fingerprints, fingerprints)
        if len(fingerprints[query_index]) + 1 >= MIN_COVERAGE * len(fingerprints[reference_index])
    ]
    original_indices = find_component_roots(copy_pairs)
    return [original_indices.get(index, index) for index in range(len(fingerprints))]


def _is_match(query: Image, reference: Image, offset: int) -> bool:
    """Return whether `query` matches `reference` from time step `offset` of the reference."""
    start = max(0, -offset)
    stop = min(max(len(query), PROBE_STEP_COUNT), max(len(reference), PROBE_STEP_COUNT) - offset)
    overlap = _smooth_fingerprint(query)[start:stop]
    aligned = _smooth_fingerprint(reference[max(0, offset) : stop + offset + 1])[: len(overlap)]
    mean_images = _normalise_windows(np.array([overlap.mean(axis=0), aligned.mean(axis=0)]))
    if len(overlap) + 1 < MIN_COVERAGE * len(query) or mean_images[0] @ mean_images[1] < 0.98:
        return False
    # An excerpt rarely starts exactly on a time step, so try fractional shifts, to first order.
    slope = np.gradient(aligned, axis=0)
    shifted = np.array([aligned + shift * slope for shift in np.linspace(-1, 1, 9)])
    correlations = _normalise_windows(shifted) @ _normalise_windows(overlap[None])[0]
    if correlations.max() < MIN_CORRELATION:
        return False
    variation, error = map(_compute_robust_std, (overlap, overlap - shifted[correlations.argmax()]))
    tolerance = min(
        NOISE_GREY_LEVELS + MISALIGNMENT_FRACTION * variation, MAX_ERROR_FRACTION * variation
    )
    return error < max(tolerance, QUANTISATION_GREY_LEVELS)


def _compute_robust_std(values: FloatArray) -> float:
    """Return the median over time of the RMS deviation from the median image.

    With means in place of medians, any two videos that cut to black would match.
    """
    return float(np.median(np.square(values - np.median(values, axis=0)).mean(axis=1))) ** 0.5


def _find_candidates(
    probes: FloatArray, references: Sequence[Image]
) -> Iterator[tuple[int, int, int]]:
    """Yield (probe index, reference index, window start) for each probe's best-matching windows."""
    correlations = np.zeros((len(probes), CANDIDATE_COUNT), np.float32)
    locations = np.zeros((len(probes), CANDIDATE_COUNT, 2), int)
    for reference_index, reference in enumerate(references):
        windows = sliding_window_view(
            _smooth_fingerprint(reference), PROBE_STEP_COUNT, axis=0
        ).swapaxes(1, 2)
        for start in range(0, len(windows), WINDOWS_PER_BATCH):
            products = probes @ _normalise_windows(windows[start : start + WINDOWS_PER_BATCH]).T
            rows = np.flatnonzero(products.max(axis=1) > correlations.min(axis=1))
            worst, best = correlations[rows].argmin(axis=1), products[rows].argmax(axis=1)
            correlations[rows, worst] = products[rows, best]
            locations[rows, worst, 0], locations[rows, worst, 1] = reference_index, start + best
    for probe_index, slot in np.argwhere(correlations > MIN_PROBE_CORRELATION).tolist():
        reference_index, window_start = locations[probe_index, slot].tolist()
        yield probe_index, reference_index, window_start


def _smooth_fingerprint(fingerprint: Image) -> FloatArray:
    """Apply a [1, 2, 1] / 4 filter over time, and pad to at least `PROBE_STEP_COUNT` steps."""
    end_padding = max(1, PROBE_STEP_COUNT + 1 - len(fingerprint))
    padded = np.pad(fingerprint.astype(np.float32), ((1, end_padding), (0, 0)), "edge")
    return (padded[:-2] + 2 * padded[1:-1] + padded[2:]) / 4


def _select_probe(fingerprint: FloatArray) -> tuple[int, FloatArray]:
    """Return the start and the values of the window with the most sustained change."""
    changes = np.log1p(np.linalg.norm(np.diff(fingerprint, axis=0), axis=1))
    start = int(np.convolve(changes, np.ones(PROBE_STEP_COUNT - 1), "valid").argmax())
    return start, fingerprint[start : start + PROBE_STEP_COUNT].copy()


def _normalise_windows(windows: FloatArray) -> FloatArray:
    """Centre each window along its first axis, and flatten it to a unit vector."""
    centred = (windows - windows.mean(axis=1, keepdims=True)).reshape(len(windows), -1)
    return centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-6)
