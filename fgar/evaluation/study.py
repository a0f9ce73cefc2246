"""The stored results of a sweep or a transfer study."""

from dataclasses import dataclass, field
from typing import Any

from fgar.core.diagnostic import Diagnostic
from fgar.core.segment import Segment
from fgar.core.settings import Settings
from fgar.storage import upgrades
from fgar.storage.container import FileFormat

SELECTION_BIAS_WARNING = (
    "The best score is optimistic: it was selected on these same test clips. "
    "Confirm it on new recordings before quoting it."
)


@dataclass(frozen=True)
class VariantPredictions:
    """One variant's prediction for each of the study's segments."""

    labels: list[str | None]
    confidences: list[float | None]


@dataclass(frozen=True)
class SweepRow:
    descriptor: str
    mixtures: int
    rank: int
    accuracy: float
    macro_f1: float
    predictions: VariantPredictions


@dataclass(frozen=True)
class TransferRow:
    """Accuracy without (`before`) and with (`after`) the background, for one variant."""

    mixtures: int
    clips_per_class: int | None
    before: float
    after: float
    before_per_class: dict[str, float]
    after_per_class: dict[str, float]
    before_predictions: VariantPredictions
    after_predictions: VariantPredictions


@dataclass(frozen=True)
class Study:
    """The results of `sweep` or `transfer`.

    Attributes:
        title: The data set's display name.
        fingerprint: A hash of the data set's segments.
        created: The time of creation.
        settings: The base settings.
        folds: A description of how the folds were made.
        chance: The accuracy of always predicting the majority class.
        problems: Errors and warnings about the data and the folds.
        segments: The test segments.
        background: The path of the background, if there was one.
        sweep: The variants of a sweep; empty in a transfer study.
        transfer: The variants of a transfer study; empty in a sweep.
    """

    title: str
    fingerprint: str
    created: str
    settings: Settings
    folds: str
    chance: float
    problems: list[Diagnostic]
    segments: list[Segment]
    background: str | None = None
    sweep: list[SweepRow] = field(default_factory=list)
    transfer: list[TransferRow] = field(default_factory=list)

    def to_display_rows(self) -> list[dict[str, Any]]:
        """Return the accuracies as display rows, with a column for each descriptor or condition."""
        table_rows: dict[tuple[int, int], dict[str, Any]] = {}
        for row in self.sweep:
            parameters = {"mixtures": row.mixtures, "rank": row.rank}
            table_rows.setdefault((row.mixtures, row.rank), parameters)[row.descriptor] = (
                row.accuracy
            )
        return list(table_rows.values()) or [
            {
                "mixtures": row.mixtures,
                "clips per class": str(row.clips_per_class or "all"),
                "before": row.before,
                "after": row.after,
            }
            for row in self.transfer
        ]

    def rows(self) -> list[dict[str, Any]]:
        """Return a row for each variant. Scores are fractions from 0 to 1.

        A sweep has the keys `descriptor`, `mixtures`, `rank`, `accuracy` and `macro_f1`. A transfer
        study has `mixtures`, `clips_per_class` (None for all), `before`, `after`,
        `before_per_class` and `after_per_class`.
        """
        return [*map(_get_scores, self.sweep), *map(_get_scores, self.transfer)]

    def per_clip(self) -> list[dict[str, Any]]:
        """Return a row for each variant and test segment, with `predicted` and `confidence`.

        In a transfer study, `transferred` is True for the variants that use the background.
        """
        variants: list[tuple[dict[str, Any], VariantPredictions]] = []
        for sweep_row in self.sweep:
            parameters = {
                name: getattr(sweep_row, name) for name in ("descriptor", "mixtures", "rank")
            }
            variants.append((parameters, sweep_row.predictions))
        for row in self.transfer:
            parameters = {"mixtures": row.mixtures, "clips_per_class": row.clips_per_class}
            variants.append((parameters | {"transferred": False}, row.before_predictions))
            variants.append((parameters | {"transferred": True}, row.after_predictions))
        return [
            parameters | segment.to_row() | {"predicted": label, "confidence": confidence}
            for parameters, predictions in variants
            for segment, label, confidence in zip(
                self.segments, predictions.labels, predictions.confidences, strict=True
            )
        ]


STUDY_FILE: FileFormat[Study] = FileFormat("study", Study, upgrades.STUDY)


def _get_scores(row: SweepRow | TransferRow) -> dict[str, Any]:
    return {
        name: value
        for name, value in vars(row).items()
        if not isinstance(value, VariantPredictions)
    }
