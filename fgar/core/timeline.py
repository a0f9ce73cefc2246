"""A model's predicted timeline of one recording."""

import json
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Any, Self

from fgar.core.dataframes import DataFrame, build_dataframe
from fgar.core.errors import FgarError
from fgar.core.observation import Observation
from fgar.core.segment import PredictionMetadata, Segment

_COLUMNS = (
    *("video", "start", "end", "label", "confidence", "unfamiliar", "reason"),
    *("observation", "subject"),
)

ClassMetrics = dict[str, dict[str, float | None]]
"""Every class that was scored, with a model's held-out metrics for it, if any."""


@dataclass(frozen=True)
class BoutFilter:
    """The user's thresholds for a predicted bout, in addition to the model's own."""

    min_confidence: float = 0.0
    min_duration: float = 0.0  # seconds

    def __post_init__(self) -> None:
        if not 0 <= self.min_confidence <= 1:
            raise FgarError(f"least_confidence is {self.min_confidence:g}. Give 0 to 1.")
        if not self.min_duration >= 0:
            raise FgarError(f"shortest_bout is {self.min_duration:g}. Give 0 s or more.")


class Reason(StrEnum):
    """Why an interval has no label. Files store `code`; the string is only for display."""

    code: str

    def __new__(cls, text: str, code: str = "") -> Self:
        member = str.__new__(cls, text)
        member._value_, member.code = text, code
        return member


class UnobservedReason(Reason):
    """Why an interval is unobserved. Such time is excluded from the denominator of `share`."""

    UNRECORDED = "no frame was recorded", "unrecorded"
    BLANK_FRAMES = "the picture is blank", "blank_frames"
    FROZEN_FRAMES = "one frame is held", "frozen_frames"
    SUBJECT_LOST = "the subject is not found", "subject_lost"
    UNSCORED = "it was not scored", "unscored"


_UNOBSERVED_REASON_BY_CODE = {reason.code: reason for reason in UnobservedReason}

CODES_OF_RELEASE_0_3 = {
    "no frame was recorded": "unrecorded",
    "the picture is blank": "blank_frames",
    "one frame is held": "frozen_frames",
    "the subject is not found": "subject_lost",
    "it was not scored": "unscored",
    "no class is probable enough": "improbable",
    "the movement is unlike every class": "novel_movement",
    "nothing moves": "motionless",
    "the classes are about equally probable": "ambiguous",
    "the confidence is below the least that was asked for": "below_min_confidence",
    "the bout is shorter than the shortest that was asked for": "below_min_duration",
}
"""The files of release 0.3.0 hold only these sentences. Never reword them."""


def parse_reason(text: str, code: str | None = None) -> str:
    """Return the `UnobservedReason` that a file's `code` names, or else `text`."""
    return _UNOBSERVED_REASON_BY_CODE.get(code or CODES_OF_RELEASE_0_3.get(text, ""), text)


@dataclass(frozen=True)
class Gap:
    """An interval without a label."""

    start: float
    end: float
    reason: str
    """A `Reason`, or any other text for display."""
    reason_code: str | None = None
    """Defaults to the code of `reason`. None for free text, such as a decoding error."""

    def __post_init__(self) -> None:
        code = getattr(self.reason, "code", None) or CODES_OF_RELEASE_0_3.get(self.reason)
        object.__setattr__(self, "reason_code", self.reason_code or code)

    @property
    def is_unobserved(self) -> bool:
        return self.reason_code in _UNOBSERVED_REASON_BY_CODE


@dataclass(frozen=True)
class Timeline:
    """The predicted bouts of one recording, or the reason why there are none.

    Attributes:
        observation: The recording.
        duration: The scored time in seconds, from the observation's start.
        segments: The predicted bouts, sorted by start.
        unlabelled: The intervals without a label, each with its reason.
        reason: Why the entire recording has no labels, or None.
        notes: Warnings about how the video was processed.
        classes: The model's classes, each with its held-out metrics.
        is_in_training: Whether the model was trained on one of the observation's files.
    """

    observation: Observation
    duration: float = 0.0
    segments: tuple[Segment, ...] = ()
    unlabelled: tuple[Gap, ...] = ()
    reason: str | None = None
    notes: tuple[str, ...] = ()
    classes: ClassMetrics = field(default_factory=dict, hash=False)
    is_in_training: bool = False

    @property
    def confidences(self) -> tuple[float, ...]:
        """The confidence of each of `segments`, from 0 to 1."""
        return tuple(
            (bout.prediction or PredictionMetadata()).confidence or 0.0 for bout in self.segments
        )

    @property
    def unfamiliar(self) -> tuple[bool, ...]:
        """Whether each of `segments` is unlike the training data."""
        return tuple(bool(bout.prediction and bout.prediction.is_novel) for bout in self.segments)

    @property
    def video(self) -> Path:
        return self.observation.video

    @property
    def span(self) -> tuple[float, float]:
        start, _ = self.observation.span
        return start, start + self.duration

    @property
    def warning_text(self) -> str | None:
        """A summary of the unlabelled time, novel bouts and `notes`, or None."""
        seconds: dict[str, float] = {}
        for gap in self.unlabelled:
            seconds[gap.reason] = seconds.get(gap.reason, 0.0) + gap.end - gap.start
        parts = [f"{total:.1f} s have no label, as {reason}" for reason, total in seconds.items()]
        if novel_count := sum(self.unfamiliar):
            parts.append(f"{novel_count} of {len(self.segments)} segments are marked unfamiliar")
        parts += self.notes
        return "; ".join(parts) + "." if parts else None

    @property
    def placeholder_row(self) -> dict[str, Any]:
        """The table row of a timeline with no other rows. An unreadable recording has no times."""
        start, end = (round(time, 3) if self.duration else None for time in self.span)
        reason = self.reason or self.warning_text or "nothing was found"
        return {"start": start, "end": end, "reason": reason}

    @property
    def classes_cell(self) -> dict[str, str]:
        """The `classes` cell of the first row, which distinguishes zero counts from unscored."""
        return {"classes": json.dumps(self.classes, ensure_ascii=False)} if self.classes else {}

    def to_json(self) -> dict[str, Any]:
        rows = zip(self.segments, self.confidences, self.unfamiliar, strict=True)
        return self.observation.to_full_row() | {
            "duration": self.duration,
            "segments": [
                {
                    "label": segment.label,
                    "start": segment.start,
                    "end": segment.end,
                    "confidence": confidence,
                    "unfamiliar": is_novel,
                }
                for segment, confidence, is_novel in rows
            ],
            "unlabelled": [asdict(gap) for gap in self.unlabelled],
            "reason": self.reason,
            "true_rate": self.observation.true_rate,
            "notes": list(self.notes),
            "classes": self.classes,
            "in_training": self.is_in_training,
        }

    def to_frame(self) -> DataFrame:
        """Return a row per bout, and a row with a reason per unlabelled interval."""
        return Timelines([self]).to_frame()

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        observation = replace(Observation.from_row(values), is_recording=True)
        segments = (
            Segment(
                observation, row["label"], start=row["start"], end=row["end"], prediction=prediction
            )
            for row in values["segments"]
            for prediction in [PredictionMetadata(row["confidence"], row.get("unfamiliar", False))]
        )
        return cls(
            observation,
            values["duration"],
            tuple(segments),
            tuple(Gap(**gap) for gap in values.get("unlabelled", ())),
            values["reason"],
            tuple(values.get("notes", ())),
            values.get("classes", {}),
            values.get("in_training", False),
        )


class Timelines(list[Timeline]):
    """A list with one `Timeline` per recording."""

    def to_frame(self) -> DataFrame:
        """Return a row per bout, and a row with a reason per unlabelled interval or video."""
        rows = []
        for timeline in self:
            values, identity = timeline.to_json(), timeline.observation.to_full_row()
            parts = sorted(
                values["segments"] + values["unlabelled"], key=lambda part: part["start"]
            )
            identity |= {"in_training": True} if timeline.is_in_training else {}
            first, *others = parts or [timeline.placeholder_row]
            rows += [identity | part for part in (first | timeline.classes_cell, *others)]
        return build_dataframe(rows, _COLUMNS)
