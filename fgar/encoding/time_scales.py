"""The durations of the labelled actions, from which window and step sizes are derived."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fgar.core.arrays import FloatArray
from fgar.datasets.gaps import NO_ACTION
from fgar.encoding.recordings import Recording

MIN_BRIEF_RATIO = 3.0
"""A class is brief if the typical class's mean bout is over this many times its own."""


@dataclass(frozen=True)
class TimeScales:
    """Statistics of bout durations, in seconds."""

    short_bout: float
    median_bout: float
    typical_class: float
    """The median over classes of the mean bout duration."""
    actions: dict[str, float]
    """The mean bout duration by class, except `no action`, whose bouts may be tiny gaps."""

    @classmethod
    def from_recordings(cls, recordings: Sequence[Recording]) -> Self:
        durations = defaultdict(list)
        for recording in recordings:
            cached = recording.cached
            for segment in recording.segments:
                start, end = segment.span
                durations[segment.label].append(
                    max(min(end, cached.span[1]) - start, cached.step_seconds)
                )
        short, median = np.quantile(np.concatenate(list(durations.values())), [0.2, 0.5]).tolist()
        means = {name: float(np.mean(seconds)) for name, seconds in durations.items()}
        actions = {name: mean for name, mean in means.items() if name != NO_ACTION}
        return cls(short, median, float(np.median(list(means.values()))), actions)

    @property
    def shortest_class(self) -> float:
        return min(self.actions.values())

    def compute_duration_ratios(self, classes: Sequence[str]) -> FloatArray:
        """Return `typical_class` over each class's mean duration, and at least 1.

        As a weight on time steps, it gives a brief bout the total weight of a typical one.
        """
        means = np.array([self.actions.get(name, np.inf) for name in classes])
        return np.maximum(self.typical_class / means, 1.0)
