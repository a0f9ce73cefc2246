"""Compare a predicted timeline with the labels of its recording."""

import numpy as np

from fgar.core.time_steps import UNKNOWN, compute_class_mask


def get_labels_at(times, segments, classes):
    mask = compute_class_mask(times, segments, classes)
    return np.where(mask.any(axis=0), mask.argmax(axis=0), UNKNOWN)


def compute_agreement(timeline, dataset):
    """Return the fractions of the recording that have a correct and an incorrect label."""
    times = np.arange(0, timeline.duration, 0.04)
    true = get_labels_at(
        times,
        [segment for segment in dataset.segments if segment.video == timeline.video],
        dataset.classes,
    )
    predicted = get_labels_at(times, timeline.segments, dataset.classes)
    return np.mean(predicted == true), np.mean((predicted != true) & (predicted != UNKNOWN))
