"""A labelled interval of an observation: the output of readers and of models."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from fgar.core.observation import Observation, format_interval

Split = Literal["train", "test"]


@dataclass(frozen=True)
class PredictionMetadata:
    """The metadata of a predicted label. A field is None if the source file omits it."""

    confidence: float | None = None
    is_novel: bool | None = None
    """Whether the scene or the motion is unlike the training data."""
    confirmed: tuple[tuple[float, float], ...] = ()
    """The spans within the segment to which a person gave the same label."""


@dataclass(frozen=True, init=False)
class Segment:
    """A labelled interval of an observation.

    Times are seconds from the observation's first frame, and the end is exclusive.

    Attributes:
        observation: The observation that contains the interval.
        label: The class name, or "" if there is no label.
        group: The cross-validation group, such as the subject. A group never spans two folds.
        start: The start time. None is the start of the observation.
        end: The end time. None is the end of the observation.
        split: "train" or "test" if the data set has a fixed split.
        is_sampled: Whether the interval was sampled for labelling, so that its edges are not bout
            boundaries.
        prediction: The model's confidence and novelty. None for a person's label.
    """

    observation: Observation
    label: str
    group: str | None
    start: float | None
    end: float | None
    split: Split | None
    is_sampled: bool
    prediction: PredictionMetadata | None = field(default=None, compare=False)

    def __init__(
        self,
        video: Observation | Path | str | None = None,
        label: str = "",
        group: str | None = None,
        start: float | None = None,
        end: float | None = None,
        split: Split | None = None,
        true_rate: float | None = None,
        *,
        observation: Observation | None = None,
        is_sampled: bool = False,
        prediction: PredictionMetadata | None = None,
    ) -> None:
        """Create a segment. The arguments not listed here set the attributes of the same name.

        Args:
            video: An observation, or the path of a video.
            true_rate: Frames per second, which replaces the observation's `true_rate`.
            observation: An alternative to `video`, which `dataclasses.replace` passes.
        """
        if (source := video or observation) is None:
            raise TypeError("A segment needs a video or an observation.")
        observation = Observation.from_video(source)
        if true_rate:
            observation = replace(observation, true_rate=true_rate)
        values = observation, label, group, start, end, split, is_sampled, prediction
        vars(self).update(zip(self.__dataclass_fields__, values, strict=True))

    @property
    def video(self) -> Path:
        """The path of the observation's first file."""
        return self.observation.video

    @property
    def true_rate(self) -> float | None:
        """The observation's `true_rate`, in frames per second."""
        return self.observation.true_rate

    @property
    def full_segment(self) -> Segment:
        """An unlabelled segment that covers the entire observation."""
        return Segment(self.observation)

    def with_observation(self, observation: Observation) -> Segment:
        """Return a copy on `observation`. This is much faster than `dataclasses.replace`."""
        segment = object.__new__(Segment)
        vars(segment).update(vars(self), observation=observation)
        return segment

    @property
    def span(self) -> tuple[float, float]:
        """The start and end in seconds, with the observation's in place of None."""
        first, last = self.observation.span
        return first if self.start is None else self.start, last if self.end is None else self.end

    @property
    def is_point(self) -> bool:
        """Whether the segment is a point event, with no duration."""
        return self.end is not None and self.start == self.end

    def __str__(self) -> str:
        if self.start is None and self.end is None:
            return str(self.observation)
        return f"{self.observation.name or self.video} {format_interval(self.start, self.end)}"

    def to_row(self) -> dict[str, Any]:
        """Return the observation's columns, then `label`, `group`, `start` and `end`."""
        columns = ("label", "group", "start", "end")
        return self.observation.to_row() | {name: getattr(self, name) for name in columns}


def group_by_observation(segments: Iterable[Segment]) -> dict[Observation, list[Segment]]:
    groups: dict[Observation, list[Segment]] = {}
    for segment in segments:
        groups.setdefault(segment.observation, []).append(segment)
    return groups


def are_in_recordings(segments: Iterable[Segment]) -> bool:
    """Return whether most of `segments` lie in recordings rather than in clips."""
    flags = [bool(segment.observation.is_recording) for segment in segments]
    return 2 * sum(flags) > len(flags)


def has_timeline_labels(labels: Sequence[Segment]) -> bool:
    """Return whether a timeline model can be trained on `labels`.

    One recording with several labels suffices. A few trimmed clips among untrimmed ones do not.
    """
    recordings = group_by_observation(label for label in labels if label.observation.is_recording)
    return any(len(members) > 1 for members in recordings.values()) or are_in_recordings(labels)
