"""Sample small training sets, each with a test set from other groups."""

from collections.abc import Iterator, Sequence

import numpy as np

from fgar.core.segment import Segment
from fgar.evaluation.cross_validation import FittedFold
from fgar.model_selection.splitter import Fold

REPEAT_COUNT = 1
MAX_TEST_CLIPS = 300
UNBALANCED = (15, 1)
"""The clip counts of the largest and the smallest class. The others are spaced geometrically."""


def compute_weighted_accuracy(result: FittedFold) -> float:
    """Return the mean recall, with each class weighted by its fraction of the training clips."""
    predicted = np.array([prediction.label for prediction in result.predictions])
    true = np.array([clip.segment.label for clip in result.test_clips])
    recalls = {label: np.mean(predicted[true == label] == label) for label in set(true)}
    return float(
        np.mean(
            [
                recalls[clip.segment.label]
                for clip in result.train_clips
                if clip.segment.label in recalls
            ]
        )
    )


def sample_folds(segments: Sequence[Segment], size_range: tuple[int, int]) -> Iterator[Fold]:
    """Split the groups into random halves, and yield a fold that trains on each half.

    `size_range` holds the clip counts of the largest and the smallest class. A class has fewer if
    its half does not contain that many.
    """
    groups = np.array([segment.group for segment in segments])
    labels = np.array([segment.label for segment in segments])
    for repeat in range(REPEAT_COUNT):
        rng = np.random.default_rng([repeat, *size_range])
        shuffled_groups = rng.permutation(np.unique(groups))
        is_first = np.isin(groups, shuffled_groups[: len(shuffled_groups) // 2])
        for side, is_training in enumerate((is_first, ~is_first)):
            classes = rng.permutation(np.unique(labels))
            counts = np.geomspace(*size_range, len(classes)).round().astype(int)
            train_indices = [
                index
                for label, count in zip(classes, counts, strict=True)
                for index in rng.permutation(np.flatnonzero(is_training & (labels == label)))[
                    :count
                ]
            ]
            test_indices = rng.permutation(np.flatnonzero(~is_training))[:MAX_TEST_CLIPS]
            yield Fold(f"draw {2 * repeat + side}", np.array(train_indices), test_indices)
