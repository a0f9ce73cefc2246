"""A run's results as JSON."""

from typing import Any

from fgar.evaluation.clip_results import build_outcome_row
from fgar.evaluation.results import Results


def build_summary(results: Results) -> dict[str, Any]:
    """Return the content of `summary.json`, and of the commands' `--json`."""
    timeline_summary: dict[str, Any] = {}
    if scores := results.timeline_scores:
        timeline_summary = results.timeline_metrics | {
            "agreement": results.metrics["agreement"],
            "per_recording": scores.to_recording_rows(),
            "timeline_choice": results.timeline_choice and str(results.timeline_choice),
        }
    return {
        **timeline_summary,
        "accuracy": results.accuracy,
        "accuracy_interval": results.accuracy_interval,
        "chance": results.confusion.chance,
        "macro_f1": results.macro_f1,
        "mean_ap": results.mean_ap,
        "calibrated": results.calibrated,
        "calibration_error": results.calibration_error,
        "cnn_head_accuracy": results.head_accuracy,
        "still_accuracy": results.still_accuracy,
        "stills_tell": results.is_baseline_close,
        "n_clips": len(results.test_outcomes),
        "data": results.title,
        "folds": results.folds,
        "holds_for": results.holds_for,
        "coverage": results.coverage,
        "choice": results.choice,
        "per_threshold": results.per_threshold(),
        "per_class": results.per_class(),
        "per_group": results.per_group(),
        "classes": results.classes,
        "confusion": results.confusion.counts.tolist(),
        "unlabelled": [build_outcome_row(o) for o in results.test_outcomes if o.predicted is None],
        "problems": [diagnostic.message for diagnostic in results.problems],
    }
