"""A model's prediction for one clip."""

from dataclasses import dataclass, field
from typing import Any

from fgar.core.dataframes import DataFrame, build_dataframe
from fgar.core.segment import Segment

_PREDICTION_COLUMNS = ("label", "confidence", "calibrated", "unfamiliar", "new_scene", "reason")


@dataclass(frozen=True)
class Prediction:
    """A label with its confidence, or the reason for abstaining.

    Attributes:
        segment: The clip that was classified.
        label: The predicted class, or None if the model abstains.
        confidence: The probability of `label`, from 0 to 1.
        calibrated: Whether the probabilities were calibrated on held-out clips.
        unfamiliar: Whether the clip fits no class well. None without a novelty detector.
        new_scene: Whether the scene is unlike every training scene, whatever the action.
        reason: Why `label` is None.
        probabilities: The probability of each class.
        scores: The unnormalised decision scores from which `probabilities` were computed.
        note: A warning about how the video was processed, such as a crop mismatch.
    """

    segment: Segment
    label: str | None = None
    confidence: float | None = None
    calibrated: bool = False
    unfamiliar: bool | None = None
    new_scene: bool | None = None
    reason: str | None = None
    probabilities: dict[str, float] = field(default_factory=dict)
    scores: dict[str, float] = field(default_factory=dict)
    note: str | None = None

    @property
    def warning_text(self) -> str:
        """The comma-separated warnings that apply to the label: the column `remark`."""
        if self.label is None:
            return "no label"
        flags = {
            "unfamiliar": self.unfamiliar,
            "new scene": self.new_scene,
            "uncalibrated": not self.calibrated,
        }
        warnings = [flag for flag, applies in flags.items() if applies]
        return ", ".join([*warnings, self.note] if self.note else warnings)

    def to_json(self) -> dict[str, Any]:
        row = self.segment.observation.to_full_row() | {"label": self.label}
        if self.label is None:
            return row | {"confidence": None, "reason": self.reason}
        flags = {name: getattr(self, name) for name in ("calibrated", "unfamiliar", "new_scene")}
        return {**row, "confidence": self.confidence, **flags, "remark": self.warning_text}


class Predictions(list[Prediction]):
    """A list with one `Prediction` per clip."""

    def to_frame(self) -> DataFrame:
        """Return a row per clip, with a column such as `p(chop)` for each class's probability."""
        rows = [
            prediction.segment.observation.to_row()
            | {"start": prediction.segment.start, "end": prediction.segment.end}
            | {name: getattr(prediction, name) for name in _PREDICTION_COLUMNS}
            | {f"p({label})": value for label, value in prediction.probabilities.items()}
            for prediction in self
        ]
        return build_dataframe(rows, ("video", "start", "end", *_PREDICTION_COLUMNS))
