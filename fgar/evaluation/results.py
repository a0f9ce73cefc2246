"""The stored results of a run: its setup, and its predictions for clips and timelines."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from fgar.core.diagnostic import Diagnostic
from fgar.core.formatting import format_count
from fgar.core.settings import Settings
from fgar.evaluation.clip_results import ClipResults
from fgar.evaluation.metrics import compute_accuracy_interval
from fgar.evaluation.timeline_metrics import (
    TIMELINE_METRIC_NAMES,
    HeldOutTimeline,
    TimelineScores,
    score_timelines,
)
from fgar.models.timeline.selection_summary import TimelineSelection

MIN_CLOSE_BASELINE_FRACTION = 0.8  # of the model's accuracy above chance
_BASELINE_WARNING = (
    " That is close to the model's accuracy, so the scene or the subject's appearance may reveal "
    "the class. Compare the first frames of the classes."
)


@dataclass(frozen=True, kw_only=True)
class RunSetup:
    """The data and the options from which a run was made."""

    title: str
    created: str
    source: Path
    read_flags: list[str]
    """The command-line options with which `source` was read."""
    settings: Settings
    background: str | None
    versions: dict[str, str]
    folds: str
    """A description of how the folds were made."""


@dataclass(frozen=True, kw_only=True)
class Results(RunSetup, ClipResults):
    """The setup, predictions and metrics of a run.

    `accuracy`, `macro_f1` and `mean_ap` summarise the test clips, and the `per_*` methods return
    tables. All metrics are fractions from 0 to 1.

    Attributes:
        holds_for: A sentence that states the data to which the score generalises.
        coverage: A sentence on how much of the labelled video was present, or None if all was.
        choice: A sentence on which descriptors were selected, and why.
        problems: Errors and warnings about the data and the folds.
        calibrated: Whether every fold's confidences are calibrated.
        head_accuracy: The accuracy of a fine-tuned descriptor's own classifier, on the same folds.
        timelines: The predicted timeline of each held-out recording.
        timeline_choice: Which sequence model was selected, and why.
        still_accuracy: The accuracy of the single-frame baseline, on the same folds.
        reported: The summary that was written with the run. Its values override recomputed
            `metrics`, because they may have been published.
    """

    holds_for: str | None
    coverage: str | None
    choice: str | None
    problems: list[Diagnostic]
    calibrated: bool
    head_accuracy: float | None
    timelines: list[HeldOutTimeline]
    timeline_choice: TimelineSelection | None
    still_accuracy: float | None = None
    reported: dict[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        clips = format_count(len(self.test_outcomes), "clip")
        return f"<Results of {self.title!r}: {self.accuracy:.1%} of {clips} correct, {self.folds}>"

    @property
    def accuracy_interval(self) -> tuple[float, float]:
        """The 95% Wilson interval of `accuracy`, widened for correlation within groups."""
        low, high = self.metrics["accuracy_interval"]
        return low, high

    @property
    def timeline_metrics(self) -> dict[str, float]:
        """The frame-level and bout-level metrics by name; empty without timelines."""
        return {name: self.metrics[name] for name in TIMELINE_METRIC_NAMES if self.timelines}

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """The metrics whose definition a later release may change, as first reported."""
        groups = [outcome.cluster for outcome in self.test_outcomes]
        metrics: dict[str, Any] = {
            "accuracy_interval": compute_accuracy_interval(self._is_correct, groups)
        }
        if scores := self.timeline_scores:
            metrics |= scores.to_json() | {"agreement": scores.to_class_rows()}
        return metrics | {name: self.reported[name] for name in metrics.keys() & self.reported}

    @cached_property
    def timeline_scores(self) -> TimelineScores | None:
        segments = [outcome.segment for outcome in self.outcomes]
        return score_timelines(self.timelines, segments, self.classes) if self.timelines else None

    @property
    def is_baseline_close(self) -> bool:
        """Whether the single-frame baseline nearly matches a model that is clearly above chance."""
        chance, baseline = self.confusion.chance, self.still_accuracy or 0.0
        is_close = baseline - chance >= MIN_CLOSE_BASELINE_FRACTION * (self.accuracy - chance)
        return self.accuracy_interval[0] > chance and is_close

    @property
    def caveats(self) -> list[str]:
        """The sentences to display with the score: baseline, coverage, scope and descriptors."""
        sentences = [self.coverage, self.holds_for, self.choice]
        if (accuracy := self.still_accuracy) is not None:
            warning = _BASELINE_WARNING if self.is_baseline_close else ""
            baseline = f"{accuracy:.1%} (chance {self.confusion.chance:.1%})"
            sentences.insert(0, f"Single-frame baseline: {baseline}.{warning}")
        return list(filter(None, sentences))
