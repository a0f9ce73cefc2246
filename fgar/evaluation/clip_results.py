"""Per-clip predictions of an evaluation, and the metrics computed from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fgar.core.arrays import BoolArray, FloatArray
from fgar.core.dataframes import DataFrame, build_dataframe
from fgar.core.segment import Segment
from fgar.datasets.tables import list_groups
from fgar.evaluation.metrics import (
    ConfusionMatrix,
    compute_average_precision,
    compute_calibration_error,
)

CONFIDENCE_THRESHOLDS = (0.0, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


@dataclass(frozen=True)
class Outcome:
    """A segment, and the prediction of the fold that tested it."""

    segment: Segment
    fold: int | None = None
    """Zero-based index of the test fold, or None for a segment used only in training."""
    predicted: str | None = None
    confidence: float | None = None
    reason: str | None = None

    @property
    def is_correct(self) -> bool:
        return self.predicted == self.segment.label

    @property
    def cluster(self) -> str:
        """The group, or else the video: the independent unit of confidence intervals."""
        return self.segment.group or str(self.segment.video)


@dataclass(frozen=True, kw_only=True)
class ClipResults:
    """The outcome of every segment, and the clip-level metrics of the tested segments.

    All metrics are fractions from 0 to 1. A clip without a predicted label counts as an error.
    """

    fold_names: list[str]
    classes: list[str]
    outcomes: list[Outcome]
    scores: FloatArray
    """Class scores, shape (n_segments, n_classes); −∞ where there is no score."""

    @cached_property
    def test_outcomes(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.fold is not None]

    @cached_property
    def error_indices(self) -> list[int]:
        """The indices of the misclassified outcomes, by descending confidence."""
        indices = [
            i for i, o in enumerate(self.outcomes) if o.fold is not None and not o.is_correct
        ]
        return sorted(indices, key=lambda index: -(self.outcomes[index].confidence or 0))

    @cached_property
    def confusion(self) -> ConfusionMatrix:
        true = [outcome.segment.label for outcome in self.test_outcomes]
        return ConfusionMatrix.from_labels(
            true, [o.predicted for o in self.test_outcomes], self.classes
        )

    @cached_property
    def average_precisions(self) -> FloatArray:
        """The one-vs-rest average precision of each class, shape (n_classes,)."""
        scores = self.scores[[outcome.fold is not None for outcome in self.outcomes]]
        true = np.array([outcome.segment.label for outcome in self.test_outcomes], object)
        pairs = zip(self.classes, scores.T, strict=True)
        return np.array(
            [compute_average_precision(true == label, column) for label, column in pairs]
        )

    @property
    def accuracy(self) -> float:
        """The fraction of test clips that are classified correctly."""
        return self.confusion.accuracy

    @property
    def macro_f1(self) -> float:
        """The mean F1 score over the classes that have test clips."""
        return self.confusion.macro_f1

    @property
    def mean_ap(self) -> float:
        """The mean average precision over the classes that have test clips."""
        return float(self.average_precisions[self.confusion.totals > 0].mean())

    @property
    def calibration_error(self) -> float:
        """The expected calibration error of the clips that have a confidence."""
        is_labelled = self._confidences > 0
        return compute_calibration_error(
            self._is_correct[is_labelled], self._confidences[is_labelled]
        )

    def per_class(self) -> list[dict[str, Any]]:
        """Return a row for each class.

        The keys are `label`, `clips`, `correct`, `recall`, `precision`, `f1` and
        `average_precision`.
        """
        confusion = self.confusion
        columns = {
            "label": np.array(self.classes, object),
            "clips": confusion.totals,
            "correct": confusion.correct,
            "recall": confusion.recall,
            "precision": confusion.precision,
            "f1": confusion.f1,
            "average_precision": self.average_precisions,
        }
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def per_threshold(self) -> list[dict[str, Any]]:
        """Return a row for each confidence threshold that at least one clip reaches.

        The keys are `least_confidence` (the threshold), `kept` (the fraction of clips that reach
        the threshold) and `accuracy` (on those clips).
        """
        masks = ((threshold, self._confidences >= threshold) for threshold in CONFIDENCE_THRESHOLDS)
        return [
            {
                "least_confidence": threshold,
                "kept": float(is_retained.mean()),
                "accuracy": float(self._is_correct[is_retained].mean()),
            }
            for threshold, is_retained in masks
            if is_retained.any()
        ]

    def get_group_name(self, outcome: Outcome) -> str:
        """Return the group of `outcome`, or its fold's name if it has no group."""
        fold = "training" if outcome.fold is None else self.fold_names[outcome.fold]
        return outcome.segment.group or fold

    def per_group(self) -> list[dict[str, Any]]:
        """Return a row for each tested group, with the keys `group`, `clips` and `accuracy`."""
        return [
            {
                "group": self.get_group_name(outcomes[0]),
                "clips": len(outcomes),
                "accuracy": sum(outcome.is_correct for outcome in outcomes) / len(outcomes),
            }
            for outcomes in list_groups(
                sorted(self.test_outcomes, key=self.get_group_name), self.get_group_name
            )
        ]

    def per_clip(self) -> list[dict[str, Any]]:
        """Return a row for each test clip.

        The keys are the segment's columns, `predicted`, `confidence`, `reason` and `fold`.
        """
        return [
            build_outcome_row(outcome) | {"fold": self.fold_names[outcome.fold or 0]}
            for outcome in self.test_outcomes
        ]

    def to_frame(self) -> DataFrame:
        """Return the rows of `per_clip` as a DataFrame, with the additional column `is_right`."""
        rows = [
            row | {"is_right": outcome.is_correct}
            for row, outcome in zip(self.per_clip(), self.test_outcomes, strict=True)
        ]
        return build_dataframe(rows, list(rows[0]))

    @cached_property
    def _confidences(self) -> FloatArray:
        return np.array([outcome.confidence or 0.0 for outcome in self.test_outcomes])

    @cached_property
    def _is_correct(self) -> BoolArray:
        return np.array([outcome.is_correct for outcome in self.test_outcomes])


def build_outcome_row(outcome: Outcome) -> dict[str, Any]:
    """Return the segment's columns, with the predicted label, confidence and abstention reason."""
    return outcome.segment.to_row() | {
        "predicted": outcome.predicted,
        "confidence": outcome.confidence,
        "reason": outcome.reason,
    }
