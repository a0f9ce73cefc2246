"""Query strategies for active learning, and nearest-neighbour search."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np

from fgar.core.arrays import BoolArray, FloatArray, IntArray
from fgar.core.segment import Segment
from fgar.labelling.active_learner import ActiveLearner
from fgar.labelling.candidate_windows import CandidateWindows
from fgar.labelling.index import SimilarityIndex
from fgar.model_selection.out_of_fold import encode_labels

COLD_START_LABEL_COUNT = 12
"""With fewer labels than this, suggestions come from k-means, not from the classifier."""
MAX_CLUSTERED_WINDOWS, MAX_CLUSTER_COUNT = 3000, 200
MAX_CANDIDATE_COUNT, MAX_GREEDY_PICKS = 1600, 200
UNCERTAINTY_WEIGHT = 4.0  # a window has weight exp(this × its uncertainty)
NEW_RECORDING_BONUS = 1.3  # multiplies the gains in a recording without labels
RARE_CLASS_PERIOD = 4  # every fourth suggestion is predicted to be of the rarest class
RANDOM_PERIOD = 2
"""In recordings, every second suggestion is random, so that a timeline learns the class priors."""


def compute_available_mask(windows: CandidateWindows, excluded: Iterable[Segment]) -> BoolArray:
    """Return a mask of the windows that no `excluded` segment covers by more than a quarter."""
    is_available = np.ones(len(windows), bool)
    for segment in excluded:
        rows, fractions = windows.find_overlapping_rows(segment)
        # An entire clip has an infinite end, so any overlap excludes it.
        is_available[rows[(fractions > 0.25) | np.isinf(windows.spans[rows, 1])]] = False
    return is_available


def cluster_windows(index: SimilarityIndex, count: int, seed: int = 0) -> list[IntArray]:
    """Return the rows of each k-means cluster by distance to its centre, the largest first."""
    from sklearn.cluster import KMeans

    sample = np.random.default_rng(seed).permutation(len(index.vectors))[:MAX_CLUSTERED_WINDOWS]
    kmeans = KMeans(min(count, len(sample)), n_init=3, random_state=seed)
    # KMeans warns when motionless windows, which are identical, leave a cluster empty.
    with warnings.catch_warnings(action="ignore"):
        distances = kmeans.fit(index.vectors[sample]).transform(index.vectors)
    assignments = distances.argmin(axis=1)
    order = np.argsort(distances.min(axis=1), kind="stable")
    return sorted(
        (order[assignments[order] == cluster] for cluster in np.unique(assignments)),
        key=len,
        reverse=True,
    )


def select_next_rows(
    learner: ActiveLearner, is_available: BoolArray, count: int, seed: int = 0
) -> IntArray:
    """Return the rows of up to `count` non-overlapping windows to label, the best first."""
    is_available, selected = is_available.copy(), list[int]()
    # The generators are lazy, so each sees the updates of `is_available` and `selected`.
    candidates = chain(
        _iter_cluster_centres(learner, is_available, count, seed),
        islice(_iter_facility_locations(learner, is_available, selected, seed), MAX_GREEDY_PICKS),
        np.argsort(-_compute_uncertainties(learner), kind="stable").tolist(),
    )
    for row in islice(_suppress_overlaps(candidates, learner.index.windows, is_available), count):
        selected.append(row)
    return np.array(selected, int)


def find_nearest_rows(
    index: SimilarityIndex, vector: FloatArray, count: int, excluded: Sequence[Segment]
) -> list[tuple[int, float]]:
    """Return the rows and cosine similarities of the non-overlapping windows nearest `vector`."""
    cosines, is_available = index.vectors @ vector, compute_available_mask(index.windows, excluded)
    rows = _suppress_overlaps(
        np.argsort(-cosines, kind="stable").tolist(), index.windows, is_available
    )
    return [(row, min(float(cosines[row]), 1.0)) for row in islice(rows, count)]


def _suppress_overlaps(
    rows: Iterable[int], windows: CandidateWindows, is_available: BoolArray
) -> Iterator[int]:
    """Apply non-maximum suppression: yield each available row, and mask the rows it overlaps."""
    for row in filter(is_available.__getitem__, rows):
        is_available[windows.find_overlapping_rows(windows[row])[0]] = False
        yield row


def _iter_cluster_centres(
    learner: ActiveLearner, is_available: BoolArray, count: int, seed: int
) -> Iterator[int]:
    """During the cold start, yield the most central window of each cluster without a label."""
    if len(learner.labels) < COLD_START_LABEL_COUNT or learner.scores is None:
        cluster_count = min(
            max(COLD_START_LABEL_COUNT, len(learner.labels) + count), MAX_CLUSTER_COUNT
        )
        for rows in cluster_windows(learner.index, cluster_count, seed):
            if not np.isin(rows, learner.rows).any():
                yield from rows[is_available[rows]][:1].tolist()


def _iter_facility_locations(
    learner: ActiveLearner, is_available: BoolArray, selected: list[int], seed: int
) -> Iterator[int]:
    """Yield rows by greedy facility location, weighted by uncertainty.

    Uncertainty sampling alone selects outliers, whose labels do not generalise to other windows.
    """
    index, rows = learner.index, np.flatnonzero(is_available)
    uncertainty = _compute_uncertainties(learner)
    rng = np.random.default_rng([seed, len(learner.labels)])
    if len(rows) > MAX_CANDIDATE_COUNT:
        rows = rng.permutation(rows)
        uncertain_rows = rows[
            np.argsort(-uncertainty[rows], kind="stable")[: MAX_CANDIDATE_COUNT // 4]
        ]
        rows = np.union1d(rows[: MAX_CANDIDATE_COUNT * 3 // 4], uncertain_rows)
    vectors, covered_rows = index.vectors[rows], [*learner.rows.tolist(), *selected]
    similarity = np.maximum(vectors @ vectors.T, 0) ** 2
    coverage = (vectors @ index.vectors[covered_rows].T).max(axis=1, initial=0) ** 2
    np.fill_diagonal(similarity, 0)
    weights = np.exp(UNCERTAINTY_WEIGHT * uncertainty[rows], dtype=np.float32)
    observation_indices = index.windows.observation_indices
    is_rare = np.zeros(len(rows), bool)
    if learner.scores is not None:
        rarest = np.bincount(encode_labels(learner.labels)[1]).argmin()
        is_rare = learner.scores[rows].argmax(axis=1) == rarest
    while (is_eligible := is_available[rows]).any():
        pick_index = len(learner.labels) + len(selected)
        if (
            pick_index % RARE_CLASS_PERIOD == RARE_CLASS_PERIOD - 1
            and (is_eligible & is_rare).any()
        ):
            is_eligible &= is_rare
        if pick_index % RANDOM_PERIOD == 0 and index.windows.are_in_recordings:
            gains = rng.random(len(rows))
        else:
            bonus = np.where(
                np.isin(observation_indices[rows], observation_indices[covered_rows]),
                1,
                NEW_RECORDING_BONUS,
            )
            gains = np.maximum(similarity - coverage, 0) @ weights * bonus
        best = np.where(is_eligible, gains, -1).argmax()
        coverage = np.maximum(coverage, similarity[best])
        covered_rows.append(int(rows[best]))
        yield covered_rows[-1]


def _compute_uncertainties(learner: ActiveLearner) -> FloatArray:
    """Return each window's negated top-two margin, minus half of its top score."""
    if learner.scores is None:
        return np.zeros(len(learner.index.vectors))
    second, best = np.partition(learner.scores, -2, axis=1)[:, -2:].T
    return second - best - best / 2
