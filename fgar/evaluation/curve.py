"""The learning curve: accuracy by the number of labelled clips per class."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fgar.cache.resources import Resources
from fgar.core.diagnostic import Diagnostic
from fgar.core.settings import Settings
from fgar.datasets.dataset import Dataset
from fgar.datasets.training_labels import select_training_labels
from fgar.evaluation.studies import VariantComparison
from fgar.models.training_setup import plan_training

CLIP_COUNTS = (1, 2, 3, 5, 10, 20, 50, 100, 200)


@dataclass(frozen=True)
class LearningCurve:
    """A learning curve.

    Attributes:
        points: The rows that `rows` returns.
        holds_for: A sentence that states the data to which the scores generalise.
        problems: Errors and warnings about the data and the folds.
    """

    points: list[dict[str, Any]]
    holds_for: str
    problems: list[Diagnostic]

    def rows(self) -> list[dict[str, Any]]:
        """Return a row for each training set size.

        The keys are `clips_per_class` (None for all clips), `clips` (the mean number of training
        clips per fold), `accuracy` and `macro_f1`.
        """
        return self.points


def curve(
    dataset: Dataset | str | Path,
    settings: Settings | None = None,
    *,
    background: str | Path | None = None,
    **options: Any,
) -> LearningCurve:
    """Cross-validate with at most 1, 2, 3, 5… training clips per class, and with all clips.

    Args:
        dataset: A `Dataset`, or any source that `load_dataset` accepts.
        settings: The model's settings; by default `Settings()`.
        background: A model file or a directory of unlabelled video, as for `Recognizer`.
        **options: `workspace`, `jobs`, `scheduler` and `progress`, as for `Recognizer`.

    Returns:
        The learning curve, which is not saved.

    Raises:
        FgarError: If the data cannot be read or split into folds.
    """
    dataset, resources = select_training_labels(dataset), Resources.from_directory(**options)
    training = plan_training(settings, background, resources, dataset.observations)
    # Nested encoders serve only calibration, which does not change the predicted labels.
    training = replace(training, settings=replace(training.settings, most_nested=0))
    comparison = VariantComparison(dataset, training.settings, resources)
    validation = comparison.validation
    segments, folds = validation.dataset.segments, validation.plan.folds
    by_fold = (Counter(segments[row].label for row in fold.train) for fold in folds)
    counts = [count for per_class in by_fold for count in per_class.values()]
    sizes = [*(size for size in CLIP_COUNTS if size < max(counts, default=0)), None]
    results = comparison.score_variants([(training, size) for size in sizes])
    points = [
        {
            "clips_per_class": size,
            "clips": round(sum(min(n, size or n) for n in counts) / len(folds)),
            "accuracy": confusion.accuracy,
            "macro_f1": confusion.macro_f1,
        }
        for size, (confusion, _) in zip(sizes, results, strict=True)
    ]
    return LearningCurve(points, validation.plan.holds_for, validation.diagnostics)
