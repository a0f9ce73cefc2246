"""Mixture statistics for each time step of a recording, and their sliding-window sums."""

import numpy as np

from fgar.cache.records import compute_midpoints
from fgar.core.arrays import FloatArray, IntArray
from fgar.encoding.recordings import Recording
from fgar.encoding.vocabulary import Vocabulary
from fgar.runtime.jit import compile_kernel


def compute_step_statistics(
    vocabulary: Vocabulary, recording: Recording, hop: float, first: int, stop: int
) -> tuple[FloatArray, FloatArray]:
    """Return the statistics of the time steps from `first` up to `stop`.

    These are the counts, (n_steps, n_mixtures), and the centred sums in standard deviations,
    (n_steps, n_mixtures, n_dimensions).
    """
    mixture = vocabulary.timeless_mixture
    counts = np.zeros((stop - first, len(mixture.weights)), np.float32)
    sums = np.zeros((stop - first, *mixture.means.shape), np.float32)
    scales = 1 / np.sqrt(mixture.variances)
    origin = recording.start
    for chunk in recording.read_records(
        vocabulary.descriptor, origin + first * hop, origin + stop * hop
    ):
        points = vocabulary.project_records(chunk)
        step_indices = (
            ((compute_midpoints(chunk) - origin) // hop - first)
            .astype(int)
            .clip(0, len(counts) - 1)
        )
        posteriors = np.ascontiguousarray(mixture.compute_posteriors(points))
        _accumulate_steps(points, posteriors, step_indices, mixture.means, scales, counts, sums)
    return counts, sums


@compile_kernel
def _accumulate_steps(
    points: FloatArray,
    posteriors: FloatArray,
    step_indices: IntArray,
    means: FloatArray,
    scales: FloatArray,
    counts: FloatArray,
    sums: FloatArray,
) -> None:
    for point in range(len(points)):
        for q in range(len(means)):
            posterior = posteriors[point, q]
            if posterior > 1e-3:
                counts[step_indices[point], q] += posterior
                total = sums[step_indices[point], q]
                for d in range(len(total)):
                    total[d] += posterior * (points[point, d] - means[q, d]) * scales[q, d]


@compile_kernel
def compute_window_supervectors(
    counts: FloatArray, sums: FloatArray, width: int, usage_weight: float
) -> tuple[FloatArray, FloatArray]:
    """Return the damped supervector and the record count of each window of `width` time steps.

    A movement that has its own mixture components leaves their centred sums near zero. With a
    positive `usage_weight`, each component therefore also gives the square root of its fraction of
    the records, times that weight.
    """
    n_steps, n_mixtures, n_dimensions = sums.shape
    vectors = np.empty(
        (n_steps - width + 1, n_mixtures, n_dimensions + (usage_weight > 0)), np.float32
    )
    totals = np.empty(len(vectors), np.float32)
    count, total = counts[: width - 1].sum(axis=0), sums[: width - 1].sum(axis=0)
    for start in range(len(vectors)):
        count += counts[start + width - 1]
        totals[start] = np.maximum(count.sum(), 0)
        for q in range(n_mixtures):
            gain = np.float32(1 / np.sqrt((count[q] + 1) * (totals[start] + 1)))
            for d in range(n_dimensions):
                window = total[q, d] + sums[start + width - 1, q, d]
                vectors[start, q, d] = gain * window
                total[q, d] = window - sums[start, q, d]
            if usage_weight > 0:
                vectors[start, q, -1] = usage_weight * np.sqrt(
                    max(count[q], 0) / (totals[start] + 1)
                )
        count -= counts[start]
    return vectors.reshape(len(vectors), -1), totals
