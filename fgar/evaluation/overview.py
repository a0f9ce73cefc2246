"""A summary of a loaded data set and its folds, which needs no feature extraction."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fgar.cache.directory import Cache
from fgar.core.diagnostic import Diagnostic
from fgar.core.errors import DataError
from fgar.core.formatting import format_count
from fgar.core.segment import has_timeline_labels
from fgar.datasets.dataset import Dataset
from fgar.datasets.titles import get_title
from fgar.datasets.training_labels import compute_undeclared_fraction, select_training_labels
from fgar.evaluation.plan import EvaluationPlan, plan_evaluation


@dataclass(frozen=True)
class DatasetOverview:
    dataset: Dataset
    cache: Cache | None = None

    @property
    def plan(self) -> EvaluationPlan | None:
        """The evaluation plan, or None if the data cannot be split into folds."""
        return self._plan_and_warnings[0]

    @property
    def diagnostics(self) -> list[Diagnostic]:
        diagnostics = [
            *self.dataset.problems,
            *self.dataset.point_event_warnings,
            *self._plan_and_warnings[1],
        ]
        if len(self.dataset.classes) + bool(self.dataset.scored.gaps) < 2:
            diagnostics += [
                Diagnostic.warning("too_few_classes", "Training needs at least two classes.")
            ]
        return diagnostics

    @cached_property
    def _plan_and_warnings(self) -> tuple[EvaluationPlan | None, list[Diagnostic]]:
        try:
            plan = plan_evaluation(select_training_labels(self.dataset).present, cache=self.cache)
        except DataError as error:
            return None, [Diagnostic.warning("cannot_split", str(error))]
        return plan, plan.warnings

    @property
    def headline(self) -> str:
        dataset = self.dataset
        return (
            f"{get_title(dataset)} ({dataset.format}): "
            f"{format_count(len(dataset.segments), 'clip')} in "
            f"{format_count(len(dataset.videos), 'video')}, "
            f"{format_count(len(dataset.classes), 'class', 'es')}, "
            f"{format_count(len(dataset.groups), 'group')}."
        )

    @cached_property
    def has_recordings(self) -> bool:
        return has_timeline_labels(self.dataset.present.segments)

    @cached_property
    def undeclared_fraction(self) -> float:
        return compute_undeclared_fraction(self.dataset)

    def to_class_rows(self) -> list[dict[str, Any]]:
        segments = self.dataset.segments
        clip_counts = Counter(segment.label for segment in segments)
        group_counts = Counter(
            label for label, _ in {(s.label, s.group) for s in segments if s.group}
        )
        return [
            {"class": c, "clips": clip_counts[c], "groups": group_counts[c]}
            for c in self.dataset.classes
        ]

    def to_group_rows(self) -> list[dict[str, Any]]:
        segments = self.dataset.segments
        clip_counts = Counter(segment.group for segment in segments)
        class_counts = Counter(group for group, _ in {(s.group, s.label) for s in segments})
        return [
            {"group": g, "clips": clip_counts[g], "classes": class_counts[g]}
            for g in self.dataset.groups
        ]

    def to_fold_rows(self) -> list[dict[str, Any]]:
        return [
            {"fold": fold.name, "training clips": len(fold.train), "test clips": len(fold.test)}
            for fold in (self.plan.folds if self.plan else ())
        ]
