"""The `Dataset` that loading produces, and conversions of video arguments to segments."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np

from fgar.core.dataframes import DataFrame, build_dataframe
from fgar.core.diagnostic import Diagnostic, DiagnosticValues
from fgar.core.errors import DataError, VideoError
from fgar.core.formatting import format_count, format_list
from fgar.core.observation import Observation, require_true_rate
from fgar.core.segment import Segment, group_by_observation
from fgar.core.timeline import ClassMetrics
from fgar.datasets.coverage import Coverage
from fgar.datasets.errors import ChoiceNeededError
from fgar.datasets.export import COLUMNS, create_label_rows
from fgar.datasets.in_memory import parse_segments
from fgar.datasets.observation_rows import assign_unique_names
from fgar.datasets.observation_types import resolve_observation_types
from fgar.datasets.observations import list_observations, read_observations
from fgar.datasets.options import ReadOptions
from fgar.datasets.tables import is_data_frame
from fgar.datasets.video_finder import is_absent
from fgar.video.decoding import probe_video
from fgar.video.sequence import HeaderReader

MISSING_VIDEO = "missing_video"


@dataclass(frozen=True)
class Dataset:
    """Labelled segments of video, as `load_dataset` returns them.

    Attributes:
        source: The label file or directory.
        format: The name of the detected label format.
        segments: The labels that have a duration, in file order.
        problems: The errors and warnings from loading. Each has a `code` and a `message`.
        options: The options with which `source` was read.
        points: The point events, each with `end` equal to `start`. No model is trained on them.
        unlabelled_segments: A full segment for each observation that was scored and has no label
            with a duration.
        absent_classes: The classes that the labels declare, and that never occur.
        is_reloadable: Whether loading `source` gives these segments. False for in-memory labels and
            subsets.
        has_missing_frame_rate: Whether some video's header has no frame rate, even if all its
            labels were rejected.
        unobserved: The intervals that were not visible or not scored. Each `label` is the reason.
        removed: Intervals in which a rater declared a class absent. An empty label marks a finished
            one.
        held_out_scores: The held-out scores, by class, of the model that predicted the labels.
        scored: The intervals that are declared to be scored exhaustively.
        training_videos: The training videos of the model that predicted the labels.
        outdated: The observations whose view or interval has changed since they were predicted.
    """

    source: Path
    format: str
    segments: tuple[Segment, ...]
    problems: tuple[Diagnostic, ...] = ()
    options: ReadOptions = field(default_factory=ReadOptions)
    unlabelled_segments: tuple[Segment, ...] = ()
    absent_classes: tuple[str, ...] = ()
    is_reloadable: bool = True
    has_missing_frame_rate: bool = False
    points: tuple[Segment, ...] = ()
    unobserved: tuple[Segment, ...] = ()
    removed: tuple[Segment, ...] = ()
    held_out_scores: ClassMetrics = field(default_factory=dict, hash=False)
    scored: Coverage = field(default_factory=Coverage)
    training_videos: frozenset[Path] = frozenset()
    outdated: tuple[Observation, ...] = ()

    def __repr__(self) -> str:
        sizes = [
            format_count(len(self.segments), "clip"),
            format_count(len(self.videos), "video"),
            format_count(len(self.classes), "class", "es"),
            format_count(len(self.groups), "group"),
        ]
        if self.points:
            sizes.append(format_count(len(self.points), "point event"))
        if self.problems:
            sizes.append(format_count(len(self.problems), "problem"))
        return f"<Dataset from {self.source}: {', '.join(sizes)}>"

    @property
    def classes(self) -> list[str]:
        """The distinct labels of `segments`, sorted."""
        return sorted({segment.label for segment in self.segments})

    @property
    def groups(self) -> list[str]:
        """The distinct groups of `segments`, sorted. Cross-validation never splits a group."""
        return sorted({segment.group for segment in self.segments if segment.group is not None})

    @property
    def observations(self) -> list[Observation]:
        """The observations with segments, then the scored observations without any."""
        return list(group_by_observation((*self.segments, *self.unlabelled_segments, *self.points)))

    @property
    def videos(self) -> list[Path]:
        """Every video file of the observations that have segments or point events."""
        labelled = group_by_observation((*self.segments, *self.points))
        return list(
            dict.fromkeys(video for observation in labelled for video in observation.videos)
        )

    @property
    def point_event_warnings(self) -> list[Diagnostic]:
        """The warning that point events are excluded from training and scores, if there are any."""
        if not self.points:
            return []
        labels = format_list(sorted({point.label for point in self.points}), 4)
        message = (
            "Excluded from training and scores, because they have no duration: "
            f"{format_count(len(self.points), 'point event')} of {labels}. `fgar summarise` "
            "counts them."
        )
        return [Diagnostic.warning("point_events_excluded", message, self.source.name)]

    @property
    def present(self) -> Self:
        """A copy without the labels of videos that do not exist, which cannot be scored."""
        absent = set(filter(is_absent, self.videos))
        segments, points = (
            tuple(label for label in labels if absent.isdisjoint(label.observation.videos))
            for labels in (self.segments, self.points)
        )
        return replace(self, segments=segments, points=points)

    @property
    def coverage(self) -> str | None:
        """A sentence that counts the `present` videos and clips, or None if none is absent."""
        present = self.present
        if len(present.videos) == len(self.videos):
            return None
        return (
            f"Absent videos are left out, which leaves {len(present.videos):,} of "
            f"{format_count(len(self.videos), 'video')} and {len(present.segments):,} of "
            f"{format_count(len(self.segments), 'clip')}."
        )

    def subset(
        self,
        rows: Callable[[Segment], bool] | Collection[Any] | None = None,
        *,
        classes: str | Iterable[str] | None = None,
        groups: str | Iterable[str] | None = None,
    ) -> Self:
        """Return a data set of the segments that meet every condition.

        Args:
            rows: A predicate on a segment, or indices into `segments`, or a boolean for each
                segment. Point events have no index, so indices and booleans exclude them.
            classes: The label or labels to keep.
            groups: The group or groups to keep.

        Raises:
            DataError: If an index is out of range, or a class or group does not occur.
        """
        selected = self._select_rows(rows)
        if classes is not None:
            labels = _validate_names(
                classes, sorted({*self.classes, *(point.label for point in self.points)}), "class"
            )
            selected = [segment for segment in selected if segment.label in labels]
        if groups is not None:
            names = _validate_names(groups, self.groups, "group")
            selected = [segment for segment in selected if segment.group in names]
        observations = group_by_observation(selected)
        segments, points = (
            tuple(label for label in selected if label.is_point == is_point)
            for is_point in (False, True)
        )
        return replace(
            self,
            segments=segments,
            points=points,
            unlabelled_segments=(),
            absent_classes=(),
            unobserved=tuple(
                interval for interval in self.unobserved if interval.observation in observations
            ),
            held_out_scores={},
            scored=self.scored.select_observations(
                observations, set(self.segments).difference(segments)
            ),
            is_reloadable=False,
        )

    def add_gaps(self, gaps: Sequence[Segment]) -> Self:
        """Return a copy in which `gaps`, a subset of `scored.gaps`, are segments."""
        observations, added = group_by_observation(gaps), set(gaps)
        return replace(
            self,
            segments=(*self.segments, *gaps),
            unlabelled_segments=tuple(
                segment
                for segment in self.unlabelled_segments
                if segment.observation not in observations
            ),
            scored=replace(
                self.scored, gaps=tuple(gap for gap in self.scored.gaps if gap not in added)
            ),
        )

    def to_frame(self) -> DataFrame:
        """Return a DataFrame with a row for each segment, which `load_dataset` accepts.

        The columns are the arguments of `Segment`.
        """
        return build_dataframe(create_label_rows(self.segments, str), COLUMNS)

    def _select_rows(
        self, rows: Callable[[Segment], bool] | Collection[Any] | None
    ) -> list[Segment]:
        if rows is None or callable(rows):
            return list(filter(rows, (*self.segments, *self.points)))
        try:
            indices = np.arange(len(self.segments))[list(rows)]
        except (IndexError, TypeError) as error:
            raise DataError(
                f"A subset takes indices below {len(self.segments)}, or that many booleans. "
                "Give names as classes=... or groups=..."
            ) from error
        return [self.segments[index] for index in indices]

    def report_missing_videos(self, can_search: bool) -> Self:
        """Return a copy whose `problems` begin with an error for the absent videos, if any.

        `can_search` is whether the format accepts `--videos`.
        """
        if not (absent := list(filter(is_absent, self.videos))):
            return self
        values = {"video": str(absent[0]), "count": str(len(absent)), "can_search": str(can_search)}
        description = describe_missing_videos(values, self.coverage)
        diagnostic = Diagnostic.error(MISSING_VIDEO, description, self.source.name, **values)
        return replace(self, problems=(diagnostic, *self.problems))


def describe_missing_videos(values: DiagnosticValues, consequence: str | None) -> str:
    """Return the description of a `MISSING_VIDEO` diagnostic with these `values`."""
    others = f" (the first of {count:,})" if (count := int(values["count"])) > 1 else ""
    remedy = " Correct the paths, or give their directory with --videos."
    remedy = remedy if values["can_search"] == str(True) else ""
    return f"{values['video']} does not exist{others}. {consequence}{remedy}"


def _validate_names(requested: str | Iterable[str], available: list[str], noun: str) -> set[str]:
    names = set(map(str, [requested] if isinstance(requested, str | int) else requested))
    if unknown_names := sorted(names.difference(available)):
        raise DataError(
            f"The data has no {noun} {format_list(unknown_names)}. It has "
            f"{format_list(available) or 'none'}."
        )
    return names


Video = Observation | Segment | str | Path
Videos = Dataset | Video | Iterable[Video]
"""A data set, a DataFrame, or one or several videos, directories, tables and segments.

A table is a table of observations. `Observation` objects are accepted too.
"""


def collect_segments(videos: Videos, diagnostics: list[Diagnostic] | None = None) -> list[Segment]:
    """Convert `videos` to segments. Warnings about tables are appended to `diagnostics`."""
    if isinstance(videos, Dataset):
        return list(videos.segments)
    is_single = is_data_frame(videos) or not isinstance(videos, Iterable) or isinstance(videos, str)
    items: Any = [videos] if is_single else videos
    segments = []
    for item in items:
        if isinstance(item, Segment | Observation):
            segments.append(item if isinstance(item, Segment) else Segment(item))
        elif not is_data_frame(item):
            segments += map(Segment, list_observations(item, diagnostics))
        elif _is_observation_frame(item):
            observations = read_observations(item, diagnostics)
            segments += [Segment(row, start=row.start, end=row.end) for row in observations]
        else:
            segments += parse_segments(item)
    named = assign_unique_names(segment.observation for segment in segments)
    renamed = {old: new for old, new in named.items() if new is not old}
    return [
        segment.with_observation(renamed.get(segment.observation, segment.observation))
        for segment in segments
    ]


def _is_observation_frame(frame: DataFrame) -> bool:
    """Return whether the rows are observations. Otherwise each row is a separate segment."""
    columns = set(frame.columns)
    if columns & {"label", "observation_start"} or columns <= set(COLUMNS):
        return False
    if columns & {"crop", "timestamps"}:
        return True
    if {"observation", "video"} <= columns:
        return not frame["observation"].equals(frame["video"])
    is_duplicate = frame.filter(["video", "subject", "start", "end"]).duplicated()
    return not (columns & {"group", "split"} or is_duplicate.any())


def collect_observations(
    videos: Videos, diagnostics: list[Diagnostic] | None = None
) -> list[Observation]:
    """Convert `videos` to observations.

    A data set gives its full observations. Any other segment gives an observation with that
    segment's span.
    """
    if isinstance(videos, Dataset):
        return videos.observations
    return list(dict.fromkeys(map(_as_observation, collect_segments(videos, diagnostics))))


def _as_observation(segment: Segment) -> Observation:
    observation = segment.observation
    if segment.span == observation.span:
        return observation
    name = observation.name and str(segment)
    return replace(
        observation, name=name, start=segment.span[0], end=segment.end or observation.end
    )


def resolve_segments(
    videos: Videos, true_rate: float | None = None, read_header: HeaderReader | None = None
) -> list[Segment]:
    """Return labels or plain videos with each observation's rate and `is_recording` resolved.

    The rate is resolved first, because the length that tells a clip from a recording depends on it.
    """
    return resolve_observation_types(
        apply_true_rate(collect_segments(videos), true_rate), read_header
    )


def apply_true_rate(
    segments: Iterable[Segment], true_rate: float | None, default_rate: float | None = None
) -> list[Segment]:
    """Set `true_rate` on every observation, or else `default_rate` on those without a rate."""
    require_true_rate(true_rate)

    @cache
    def apply_rate(observation: Observation) -> Observation:
        if true_rate or (default_rate and is_frame_rate_missing(observation)):
            return replace(observation, true_rate=true_rate or default_rate, timestamps=())
        return observation

    return [
        segment.with_observation(apply_rate(segment.observation))
        if true_rate or default_rate
        else segment
        for segment in segments
    ]


def require_frame_rates(dataset: Dataset) -> None:
    """Raise a `ChoiceNeededError` if a video has no frame rate, which every duration needs."""
    if dataset.has_missing_frame_rate and (
        unrated := list(filter(is_frame_rate_missing, dataset.observations))
    ):
        raise ChoiceNeededError(format_missing_rate(unrated), "true_rate")


def format_missing_rate(observations: Iterable[Observation]) -> str:
    names = format_list(dict.fromkeys(observation.video.name for observation in observations), 3)
    return (
        f"No frame rate is stated in {names}, and every duration depends on it. Give the true "
        "frame rate: with --true-rate, or in a column 'true_rate'."
    )


def is_frame_rate_missing(observation: Observation) -> bool:
    """Return whether neither `observation` nor its header has a clock. False if unreadable."""
    with suppress(VideoError):
        has_clock = observation.true_rate or observation.timestamps
        return not (has_clock or probe_video(observation).has_header_rate)
    return False
