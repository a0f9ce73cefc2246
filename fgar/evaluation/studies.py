"""Cross-validate variants on shared folds: the paper's Table 1 sweep, and the transfer study."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from fgar.cache.resources import Resources
from fgar.core.diagnostic import Diagnostic
from fgar.core.errors import DataError
from fgar.core.formatting import format_count
from fgar.core.prediction import Prediction
from fgar.core.settings import Settings
from fgar.datasets.dataset import Dataset
from fgar.datasets.loading import Labels
from fgar.datasets.titles import compute_fingerprint, get_title
from fgar.datasets.training_labels import select_training_labels
from fgar.encoding.clips import select_usable
from fgar.encoding.transfer import require_compatible
from fgar.evaluation.cross_validation import CrossValidation
from fgar.evaluation.metrics import ConfusionMatrix
from fgar.evaluation.study import STUDY_FILE, Study, SweepRow, TransferRow, VariantPredictions
from fgar.model_selection.descriptor_selector import get_required_descriptors
from fgar.models.method import TrainingContext, load_method_class
from fgar.models.model import Model
from fgar.models.training_setup import plan_training
from fgar.runtime.names import create_timestamped_name, get_timestamp

DEFAULT_MIXTURE_COUNTS = (32, 64, 128, 256, 512)
DEFAULT_RANKS = (10, 25, 50, 100, 200)
CLIPS_PER_CLASS = (1, 2, 5, 10)
FUSED = "fused"
_SETTINGS_ONLY_WARNING = Diagnostic.warning(
    "background_settings_only",
    "A model file has one mixture count, so this sweep used only the background's settings. To "
    "sweep with a background, give its directory of video.",
)


def sweep(
    dataset: Labels,
    settings: Settings | None = None,
    *,
    mixtures: Sequence[int] = DEFAULT_MIXTURE_COUNTS,
    ranks: Sequence[int] = DEFAULT_RANKS,
    background: str | Path | None = None,
    **options: Any,
) -> Study:
    """Cross-validate over mixture counts and ranks, for each descriptor and for their fusion.

    The mixture count varies at `settings.rank`, and the rank at `settings.mixtures`. The best score
    is optimistic, because it is selected on the test clips.

    Args:
        dataset: A `Dataset`, or any source that `load_dataset` accepts.
        settings: The base settings; by default `Settings()`.
        mixtures: The numbers of components of the universal background model.
        ranks: The dimensions of the attribute vector. Other encodings ignore them.
        background: A directory of unlabelled video, as for `Recognizer`. A model file has one
            mixture count, so only its settings are used.
        **options: `workspace`, `jobs`, `scheduler` and `progress`, as for `Recognizer`.

    Returns:
        The study, saved in the workspace. `rows()` lists its scores.

    Raises:
        FgarError: If the data cannot be split into folds, or the method has nothing to sweep.
    """
    dataset, resources = select_training_labels(dataset), Resources.from_directory(**options)
    base = plan_training(settings, background, resources, dataset.observations).settings
    if not issubclass(load_method_class(base), Model):
        raise DataError(f"The method '{base.method}' has no mixtures or rank to sweep.")
    pairs = {(count, base.rank) for count in mixtures}
    pairs |= {(base.mixtures, rank) for rank in ranks if base.encoding == "attribute"}
    if not pairs:
        raise DataError(f"The {base.encoding} encoding has no rank. Sweep its mixtures instead.")
    subsets: dict[str, tuple[str, ...] | None] = {
        name: (name,) for name in get_required_descriptors(base)
    }
    if len(subsets) > 1:
        subsets[FUSED] = base.descriptors
    variants = [
        (name, replace(base, mixtures=count, rank=rank, descriptors=descriptors))
        for count, rank in sorted(pairs)
        for name, descriptors in subsets.items()
    ]
    comparison = VariantComparison(dataset, base, resources)
    directory = background if background and Path(background).is_dir() else None
    trainings = [plan_training(variant, directory, resources) for _, variant in variants]
    results = comparison.score_variants([(training, None) for training in trainings])
    rows = [
        SweepRow(name, variant.mixtures, variant.rank, scores.accuracy, scores.macro_f1, predicted)
        for (name, variant), (scores, predicted) in zip(variants, results, strict=True)
    ]
    warnings = [_SETTINGS_ONLY_WARNING] if background and not directory else []
    background_name = None if background is None else str(background)
    return comparison.save_study("sweep", *warnings, background=background_name, sweep=rows)


def transfer(
    dataset: Labels,
    settings: Settings | None = None,
    *,
    background: str | Path,
    mixtures: Sequence[int] | None = None,
    **options: Any,
) -> Study:
    """Cross-validate without and with a background, at several training set sizes.

    Args:
        dataset: A `Dataset`, or any source that `load_dataset` accepts.
        settings: The base settings. The learning curve uses their mixture count.
        background: A model file or a directory of unlabelled video, as for `Recognizer`.
        mixtures: Other mixture counts, compared on all clips. They need a directory as
            `background`, and then default to 32, 64 and 128.
        **options: `workspace`, `jobs`, `scheduler` and `progress`, as for `Recognizer`.

    Returns:
        The study, saved in the workspace. `rows()` lists the accuracies `before` and `after`
        transfer.

    Raises:
        FgarError: If the data cannot be split into folds, or the background contains a test video
            or is incompatible with the settings.
    """
    dataset, resources = select_training_labels(dataset), Resources.from_directory(**options)
    base = plan_training(settings, background, resources, dataset.observations).settings
    if mixtures is None:
        mixtures = DEFAULT_MIXTURE_COUNTS[:3] if Path(background).is_dir() else ()
    if not Path(background).is_dir():
        for count in mixtures:
            require_compatible(base, replace(base, mixtures=count))
    comparison, after_variants = VariantComparison(dataset, base, resources), []
    first_fold = comparison.validation.plan.folds[0]
    max_class_size = max(
        Counter(dataset.segments[i].label for i in first_fold.train).values(), default=0
    )
    for count in sorted({base.mixtures, *mixtures}):
        training = plan_training(replace(base, mixtures=count), background, resources)
        sizes = [
            size for size in CLIPS_PER_CLASS if size < max_class_size and count == base.mixtures
        ]
        after_variants += [(training, size) for size in (*sizes, None)]
    before_variants = [
        (replace(after, encoder=None, background=None), size) for after, size in after_variants
    ]
    results = comparison.score_variants(before_variants + after_variants)

    def get_recalls(confusion: ConfusionMatrix) -> dict[str, float]:
        recalls = zip(dataset.classes, confusion.recall.tolist(), confusion.totals, strict=True)
        return {label: recall for label, recall, total in recalls if total}

    rows = []
    for index, (training, size) in enumerate(after_variants):
        (before, before_predictions), (after, after_predictions) = results[
            index :: len(after_variants)
        ]
        scores = before.accuracy, after.accuracy, get_recalls(before), get_recalls(after)
        count = training.settings.mixtures
        rows.append(TransferRow(count, size, *scores, before_predictions, after_predictions))
    conclusion = _format_significance(
        [row for row in rows if row.mixtures == base.mixtures], comparison.true_labels
    )
    return comparison.save_study(
        "transfer",
        Diagnostic.warning("transfer_significance", conclusion),
        background=str(background),
        transfer=rows,
    )


def _format_significance(rows: Sequence[TransferRow], true_labels: Sequence[str]) -> str:
    """Return sentences that state at which training set sizes transfer has a significant effect."""
    sizes: dict[str, list[str]] = {"raises": [], "lowers": []}
    for row in rows:
        before, after = (
            np.array(predicted.labels, object) == np.array(true_labels, object)
            for predicted in (row.before_predictions, row.after_predictions)
        )
        # McNemar's test: the null standard deviation is the root of the discordant count.
        if abs(gain := after.sum() - before.sum()) > 2 * np.sqrt((after != before).sum()):
            sizes["raises" if gain > 0 else "lowers"].append(str(row.clips_per_class or "all"))
    sentences = [
        f"Transfer significantly {effect} accuracy at these clips per class: {', '.join(counts)}."
        for effect, counts in sizes.items()
        if counts
    ]
    subject = "Any other difference" if sentences else "Each difference between before and after"
    return " ".join(
        [*sentences, f"{subject} may be chance, on {format_count(len(true_labels), 'test clip')}."]
    )


class VariantComparison:
    """Cross-validates training variants on shared folds, and collects the abstention reasons."""

    def __init__(self, dataset: Dataset, settings: Settings, resources: Resources) -> None:
        self.validation = CrossValidation(dataset, settings, resources)
        segments, folds = self.validation.dataset.segments, self.validation.plan.folds
        self._segments = [segments[row] for fold in folds for row in fold.test]
        self.true_labels = [segment.label for segment in self._segments]
        self._reasons: set[str] = set()

    def score_variants(
        self, variants: Sequence[tuple[TrainingContext, int | None]]
    ) -> list[tuple[ConfusionMatrix, VariantPredictions]]:
        """Cross-validate each (training context, clips per class) pair. None uses all clips."""
        trials = [
            trial for variant in variants for trial in self.validation.create_trials(*variant)
        ]
        predictions = list(chain(*self.validation.run_trials(trials, attrgetter("predictions"))))
        # `validation.diagnostics` already has the reasons of the failed clips.
        segments = {clip.segment for clip in select_usable(self.validation.clips)}
        self._reasons |= {p.reason for p in predictions if p.reason and p.segment in segments}
        size = len(self._segments)
        return [
            self._score_predictions(predictions[i : i + size])
            for i in range(0, len(predictions), size)
        ]

    def save_study(self, study_type: str, *warnings: Diagnostic, **study_fields: Any) -> Study:
        """Save and return a study. `study_type` is the file's suffix."""
        validation, workspace = self.validation, self.validation.resources.workspace
        dataset, title = validation.dataset, get_title(validation.dataset)
        abstentions = [
            Diagnostic.warning("clip_not_labelled", f"Counted as an error: {reason}")
            for reason in sorted(self._reasons)
        ]
        study = Study(
            title,
            compute_fingerprint(dataset.segments),
            get_timestamp(),
            validation.settings,
            validation.plan.method,
            max(Counter(self.true_labels).values()) / len(self._segments),
            [*validation.diagnostics, *abstentions, *warnings],
            self._segments,
            **study_fields,
        )
        STUDY_FILE.save(
            study,
            workspace.studies / f"{create_timestamped_name(title)}.{study_type}",
            workspace.directory,
        )
        return study

    def _score_predictions(
        self, predictions: Sequence[Prediction]
    ) -> tuple[ConfusionMatrix, VariantPredictions]:
        predicted = VariantPredictions(
            [p.label for p in predictions], [p.confidence for p in predictions]
        )
        classes = self.validation.dataset.classes
        return ConfusionMatrix.from_labels(self.true_labels, predicted.labels, classes), predicted
