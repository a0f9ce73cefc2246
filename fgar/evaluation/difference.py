"""A paired comparison of two runs, with a confidence interval for the accuracy difference."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fgar.core.segment import Segment
from fgar.core.student_t import compute_critical_t
from fgar.evaluation.clip_results import Outcome
from fgar.evaluation.metrics import compute_clustered_variance
from fgar.evaluation.results import Results

_DIFFERENT_FOLDS_WARNING = " The folds also differ, which may explain the difference."


@dataclass(frozen=True)
class RunComparison:
    first: Results
    second: Results

    @cached_property
    def pairs(self) -> dict[int, Outcome]:
        """The second run's outcome for each clip that both tested, by index in the first run."""
        by_label = {
            (*_get_clip_key(o.segment), o.segment.label): o for o in self.second.test_outcomes
        }
        by_clip = {key[:2]: outcome for key, outcome in by_label.items()}
        matches = {
            index: by_label.get((*clip_key, outcome.segment.label)) or by_clip.get(clip_key)
            for index, outcome in enumerate(self.first.outcomes)
            if outcome.fold is not None and (clip_key := _get_clip_key(outcome.segment))
        }
        return {index: outcome for index, outcome in matches.items() if outcome}

    @property
    def is_same_task(self) -> bool:
        """Whether both runs tested the same clips, with the same true labels."""
        matching_count = sum(
            first.segment.label == second.segment.label for first, second in self._paired_outcomes
        )
        return matching_count == len(self.first.test_outcomes) == len(self.second.test_outcomes)

    @property
    def disagreement_indices(self) -> list[int]:
        """The indices, in the first run, of the clips whose predicted labels differ."""
        return [n for n, o in self.pairs.items() if o.predicted != self.first.outcomes[n].predicted]

    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95% cluster-robust interval of the first run's accuracy minus the second's.

        None if there are fewer than two groups.
        """
        differences = np.array(
            [first.is_correct - second.is_correct for first, second in self._paired_outcomes]
        )
        groups = [first.cluster for first, _ in self._paired_outcomes]
        if (group_count := len(set(groups))) < 2:
            return None
        # Few clusters can underestimate the variance, so that of independent clips is its floor.
        variance = max(compute_clustered_variance(differences, groups), np.abs(differences).sum())
        mean = differences.mean()
        radius = compute_critical_t(group_count - 1) * (np.sqrt(variance) / len(groups))
        return max(float(mean - radius), -1.0), min(float(mean + radius), 1.0)

    @property
    def conclusion(self) -> str:
        first, second = self.first, self.second
        if not self.is_same_task:
            shared = f" They share {len(self.pairs):,}, perhaps under other labels."
            return (
                "These runs had different tasks, so their scores cannot be compared: this one "
                f"has {len(first.test_outcomes):,} clips in {len(first.classes)} classes, and the "
                f"other {len(second.test_outcomes):,} in "
                f"{len(second.classes)}.{shared if self.pairs else ''}"
            )
        if not self.disagreement_indices:
            return "The two runs give every clip the same label."
        folds = _DIFFERENT_FOLDS_WARNING if first.folds != second.folds else ""
        if self.interval is None:
            return f"A significance test needs at least 2 test groups, but there is only 1.{folds}"
        low, high = self.interval
        significance = "is not significant" if low <= 0 <= high else "is significant"
        return (
            f"The difference in accuracy {significance}: its 95% interval is {100 * low:+.1f} to "
            f"{100 * high:+.1f} percentage points.{folds}"
        )

    @property
    def _paired_outcomes(self) -> list[tuple[Outcome, Outcome]]:
        return [(self.first.outcomes[index], second) for index, second in self.pairs.items()]


def _get_clip_key(segment: Segment) -> tuple[object, tuple[float, float]]:
    """Return a key that identifies a clip across runs, even after its metadata is corrected."""
    observation = segment.observation
    return (observation.videos, observation.crop, observation.subject), segment.span
